"""The tolerance lab: is a tolerance loose enough for rounding, and tight enough for bugs?"""

from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets

from workbench.catalog import OPERATORS, lookup
from workbench.ir import dtypes
from workbench.ir.operator import Operator
from workbench.runtime.jit import check_callable
from workbench.ui import controls
from workbench.ui.drawing import number
from workbench.ui.lab import Lab
from workbench.ui.tolerance_figures import tolerance_lab_figure
from workbench.ui.trials import INPUTS, ToleranceMap, inputs_for, run_trials

WHO = "tolerance_lab"
_WITH_SUMS = ("addn", "sum", "mean", "softmax", "log_softmax")


def tolerance_lab(
    fn: Any = "celu",
    *inputs: Any,
    dtype: Any = None,
    rtol: float = 1e-3,
    atol: float = 1e-3,
) -> "ToleranceLab":
    """Move rtol and atol, and see whether a right kernel passes and which planted bugs do too.

    Args:
        fn: an operator or its name; or, with `inputs`, any function or Cell over `ops`.
        *inputs: arrays or Tensors to test on. Without them, there is a choice of inputs.
        dtype: of that choice of inputs; float16 unless given.
        rtol, atol: where the sliders start.
    """
    if isinstance(fn, str | Operator):
        fn = lookup(fn, WHO)
    else:
        check_callable(fn, WHO)
        if not inputs:
            raise TypeError(f"{WHO}: a function needs its inputs, as in {WHO}(fn, x)")
    if inputs and dtype is not None:
        raise TypeError(f"{WHO}: give inputs or dtype, not both; the inputs have a dtype already")
    return ToleranceLab(fn, inputs, "float16" if dtype is None else dtype, rtol, atol)


class ToleranceLab(Lab):
    def __init__(
        self, fn: Any, inputs: Sequence[Any], dtype: Any, rtol: float, atol: float
    ) -> None:
        super().__init__("Tolerance lab")
        self._given = (fn, inputs) if inputs else None
        if not inputs:
            menu = {
                name: op
                for name, op in sorted(OPERATORS.items())
                if name in _WITH_SUMS or (op.family == "activation" and len(op.inputs) == 1)
            }
            if fn not in menu.values():
                menu[f"{fn.name} (yours)" if fn.name in menu else fn.name] = fn
            self.add("operator", controls.choice("operator", menu, fn, WHO))
            self.add("dtype", controls.dtype_choice("dtype", dtype, WHO))
            self.add("inputs", controls.choice("inputs", list(INPUTS), next(iter(INPUTS)), WHO))
        self.add("rtol", controls.log_slider("rtol", rtol, WHO))
        self.add("atol", controls.log_slider("atol", atol, WHO))
        self.add("bug", controls.choice("draw bug", {"(none)": ""}, "", WHO))
        self.controls["suggest"] = widgets.Button(description="use suggested")
        self.controls["suggest"].on_click(lambda _: self._use_suggested())
        self._about = controls.html()
        self._case: object = None
        self.start([controls.row(*self.controls.values())], [self._about])

    def draw(self) -> None:
        self._run_if_changed()
        rtol, atol, bug = map(self.value_of, ["rtol", "atol", "bug"])
        trials = self._trials
        self.picture.show(tolerance_lab_figure(trials, self._map, rtol, atol, bug, self.figure))
        suggested = ", ".join(map("{}={}".format, ["rtol", "atol"], map(number, trials.suggested)))
        self._about.value = controls.paragraph(
            f"An element passes if |actual − exact| ≤ atol + rtol × |exact|. wb.tolerance suggests "
            f"{suggested}. The bugs are modelled in NumPy; one that changes no result on these "
            "inputs is left out, since no tolerance could catch it."
        ) + controls.table(["bug", "planted as"], trials.descriptions.items())

    def _run_if_changed(self) -> None:
        case = [] if self._given else [self.value_of(x) for x in ("operator", "inputs", "dtype")]
        if case == self._case:
            return
        if self._given:
            self._trials = run_trials(*self._given)
        else:
            op, kind, dtype = case
            self._trials = run_trials(op, inputs_for(op, kind, dtypes.as_dtype(dtype)))
        menu, bugs = self.controls["bug"], self._trials.bugs
        wanted = "wrong constant" if self._case is None else menu.value
        self._map, self._case = ToleranceMap.of(self._trials), case
        menu.options = [("(none)", ""), *((name, name) for name in bugs)]
        menu.value = wanted if wanted in bugs else ""

    def _use_suggested(self) -> None:
        with self._drawing():  # one redraw for both sliders
            for name, value in zip(["rtol", "atol"], self._trials.suggested, strict=True):
                self.controls[name].options = list(controls.log_steps(value).items())
                self.controls[name].value = value
        self.refresh()
