"""A small table for a lesson's results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.introspection import report


@dataclass(frozen=True, repr=False)
class Table(report.Report):
    header: list[str]
    rows: list[list[str]]

    def _parts(self) -> list[report.Part]:
        return [report.Table(self.header, self.rows)]


def table(header: Sequence[str], rows: Iterable[Iterable[Any]], digits: int = 4) -> Table:
    """Rows under a header. Floats of any dtype are shown to `digits` significant digits."""
    cells = [[_spelled(cell, digits) for cell in row] for row in rows]
    for row in cells:
        if len(row) != len(header):
            raise ValueError(f"table: the header has {len(header)} columns, but a row is {row}")
    return Table(list(header), cells)


def _spelled(cell: Any, digits: int) -> str:
    if isinstance(cell, str | bool | np.bool_):
        return str(cell)
    if isinstance(cell, np.ndarray) and cell.ndim > 0:
        return f"[{', '.join(_spelled(each, digits) for each in cell)}]"
    if isinstance(cell, int | np.integer):
        return f"{cell:,}"
    try:
        value = float(cell)
    except (TypeError, ValueError):
        return str(cell)
    # 2,047 reads better than 2e+03.
    return f"{value:,.0f}" if 10 ** min(digits, 3) <= abs(value) < 1e6 else f"{value:.{digits}g}"
