"""The tolerance lab's data: a right kernel and buggy ones, ready to be judged by any tolerance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench import context
from workbench.introspection.explain import explain
from workbench.ir import dtypes, formats
from workbench.ir.dtypes import Array, DType
from workbench.ir.operator import Operator
from workbench.numerics.accuracy.closeness import gaps, passes
from workbench.numerics.replay.program import as_function
from workbench.numerics.tolerances.tolerance import tolerance
from workbench.runtime.jit import jit

RIGHT = "right kernel"

# RandomState's stream is the same in every NumPy.
INPUTS: dict[str, Callable[[np.random.RandomState], Array]] = {
    "normal × 2": lambda random: 2 * random.standard_normal((64, 64)),
    "normal × 0.001": lambda random: 0.001 * random.standard_normal((64, 64)),
    "uniform, ±10": lambda random: random.uniform(-10, 10, (64, 64)),
    "8 values, 0 to 1": lambda random: random.uniform(0, 1, (2, 4)),
}


def inputs_for(op: Operator, kind: str, dtype: DType) -> list[Array]:
    random, count = np.random.RandomState(0), len(op.inputs) + 7 * op.variadic
    return [dtypes.convert(INPUTS[kind](random), dtype) for _ in range(count)]


@dataclass(frozen=True)
class Trials:
    """`gaps` has each kernel's distance from `exact`: the right one's, then each planted bug's."""

    dtype: str
    exact: Array
    gaps: dict[str, Array]
    descriptions: dict[str, str]
    suggested: tuple[float, float]  # rtol and atol
    suggested_line: str
    is_modelled: bool  # the right kernel is NumPy's model of one, and not our own

    @property
    def bugs(self) -> list[str]:
        return [name for name in self.gaps if name != RIGHT]

    def pytest_line(self, rtol: float, atol: float) -> str:
        """`wb.tolerance`'s line, for any tolerance."""
        if (rtol, atol) == self.suggested:
            return self.suggested_line
        old = "rtol={:g}, atol={:g}".format(*self.suggested)
        return self.suggested_line.replace(old, f"rtol={rtol!r}, atol={atol!r}")

    def fails(self, name: str, rtol: float, atol: float) -> Array:
        return ~passes(self.gaps[name], self.exact, rtol, atol)

    def excess(self, name: str, rtol: float, atol: float) -> float:
        """The worst error as a multiple of what is allowed. Above 1, the test fails."""
        gap = self.gaps[name]
        with np.errstate(all="ignore"):
            ratio = np.where(gap == 0, 0, gap / (atol + rtol * self.sizes))
        return float(np.where(np.isnan(ratio), np.inf, ratio).max())

    def failures(self, name: str, steps: Array) -> Array:
        """How many elements fail, for each of `steps` as rtol (rows) and as atol (columns)."""
        # One sort for each rtol answers for every atol.
        needed = (np.sort(self.gaps[name] - rtol * self.sizes) for rtol in steps)
        return np.array([each.size - np.searchsorted(each, steps, "right") for each in needed])

    @property
    def sizes(self) -> Array:
        return np.where(np.isfinite(self.exact), np.abs(self.exact), 0)


def run_trials(fn: Any, inputs: Sequence[Any], rounding: str = "kernel") -> Trials:
    """The right kernel is ours, and really runs. The bugs are `wb.tolerance`'s, made in NumPy."""
    advice = tolerance(fn, *inputs, rounding=rounding)
    fused = jit(as_function(fn, None, "tolerance_lab"))
    with context.settings(rounding=rounding):
        # Several kernels round between them, so they cannot stand for one that rounds once.
        is_modelled = rounding == "kernel" and len(explain(fused, *inputs).kernels) > 1
        ours = advice.correct if is_modelled else fused(*inputs).asnumpy()
    exact, format_ = advice.exact.ravel(), formats.get(ours.dtype)
    outputs = {RIGHT: ours} | advice.bugs
    return Trials(
        dtype=advice.dtype,
        exact=exact,
        gaps={name: gaps(y.astype(float).ravel(), exact, format_) for name, y in outputs.items()},
        descriptions={each.name: each.description for each in advice.trials[1:]},
        suggested=(advice.rtol, advice.atol),
        suggested_line=advice.pytest_line,
        is_modelled=is_modelled,
    )


@dataclass(frozen=True)
class ToleranceMap:
    """For each rtol (rows) and atol (columns) of `steps`, what the test would say."""

    steps: Array
    wrongly_failed: Array  # the share of the right kernel's elements
    slipping: Array  # the number of bugs that pass

    @property
    def has_good_pair(self) -> bool:
        return bool(((self.wrongly_failed == 0) & (self.slipping == 0)).any())

    @staticmethod
    def of(trials: Trials) -> "ToleranceMap":
        lowest = {"float64": -18, "float32": -12}.get(trials.dtype, -9)
        steps = np.array([0, *(float(f"{m}e{k}") for k in range(lowest, 0) for m in (1, 2, 5)), 1])
        failed = trials.failures(RIGHT, steps) / trials.exact.size
        slipping = np.zeros(failed.shape, int)
        for name in trials.bugs:
            slipping += trials.failures(name, steps) == 0
        return ToleranceMap(steps, failed, slipping)
