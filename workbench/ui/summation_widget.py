"""The summation lab: how the order, the accumulator's width and the count change a sum."""

from numbers import Integral
from typing import Any

import numpy as np

from workbench.ir import dtypes
from workbench.ir.dtypes import FLOATS
from workbench.ui import controls
from workbench.ui.lab import Lab
from workbench.ui.summation_figures import summation_figure
from workbench.ui.sums import COUNTS, ORDERS, TERMS, Sums

WHO = "summation_lab"


def summation_lab(
    terms: str = "uniform, 0 to 0.1",
    *,
    dtype: Any = "float16",
    accumulator: Any = None,
    order: str = "left to right",
    count: int = 4096,
) -> "SummationLab":
    """Add the same terms in different orders and widths, and see the error grow with the count.

    Args:
        terms: one of the choices that the widget lists.
        dtype: what the terms are stored in.
        accumulator: what the running total is kept in; `dtype` unless given.
        order: "left to right", "smallest first", "8 lanes", "pairwise" or "Kahan".
        count: from 2 to 2**20. The slider starts at its nearest step.
    """
    if not isinstance(count, Integral) or isinstance(count, bool):
        raise TypeError(f"{WHO}: count must be an int, got {count!r}")
    if not COUNTS[0] <= count <= COUNTS[-1]:
        raise ValueError(f"{WHO}: count must be from {COUNTS[0]} to {COUNTS[-1]}, got {count}")
    nearest = int(COUNTS[np.abs(COUNTS - count).argmin()])
    return SummationLab(terms, dtype, dtype if accumulator is None else accumulator, order, nearest)


class SummationLab(Lab):
    def __init__(self, terms: str, dtype: Any, accumulator: Any, order: str, count: int) -> None:
        super().__init__("Summation lab")
        self.add("terms", controls.choice("terms", list(TERMS), terms, WHO))
        self.add("dtype", controls.dtype_choice("dtype", dtype, WHO))
        self.add("accumulator", controls.dtype_choice("accumulator", accumulator, WHO))
        self.add("order", controls.choice("order", list(ORDERS), order, WHO))
        self.add("count", controls.steps_slider("count", {f"{n:,}": int(n) for n in COUNTS}, count))
        self._totals = controls.html()
        self._case: object = None
        self.start([controls.row(*self.controls.values())], [self._totals])

    def draw(self) -> None:
        terms, dtype, accumulator, order, count = (each.value for each in self.controls.values())
        if self._case != (terms, dtype):
            self._sums, self._case = Sums(terms, dtypes.as_dtype(dtype)), (terms, dtype)
        sums, width = self._sums, dtypes.as_dtype(accumulator)
        figure = summation_figure(
            COUNTS,
            {each.name: sums.relative_error(sums.totals(order, each)) for each in FLOATS},
            {each: sums.relative_error(sums.totals(each, width)) for each in ORDERS},
            sums.relative_error(sums.kernel_totals),
            order=order,
            accumulator=accumulator,
            count=count,
            into=self.figure,
        )
        self.picture.show(figure)
        rows = {"exact": sums.exact} | {each: sums.totals(each, width) for each in ORDERS}
        rows["ops.sum"] = sums.kernel_totals
        at, digits = list(COUNTS).index(count), 17 if accumulator == "float64" else 9
        totals = [f"{each[at]:.{digits}g}" for each in rows.values()]
        self._totals.value = controls.table(["", *rows], [["total", *totals]]) + controls.paragraph(
            f"“Exact” is the true sum of the terms as {dtype} stores them, so all of the error "
            "comes from adding them, and from converting them to a narrower accumulator."
        )
