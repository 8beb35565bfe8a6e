"""Inputs to try an answer on, and comparisons in ULPs that name a failing input."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

import workbench as wb
from workbench.course.checking import Mistake
from workbench.course.judging import array_like, call, shown
from workbench.ir.dtypes import Array

# From a failing input and the learner's result there, a hint, or "" for the general one.
Hint = Callable[[float, float], str]

# Nothing cancels badly or overflows at these, so an error here is in the mathematics.
ORDINARY = np.array([1.0, -1.0, 0.5, -0.5, 1.5, -1.5])
WRONG_FORMULA = "This is an ordinary input, so rounding is not to blame. Check the formula itself."


def every_value(dtype: Any) -> Array:
    """All 65,536 bit patterns of a 16-bit dtype."""
    values: Array = np.arange(2**16, dtype=np.uint16).view(dtype)
    return values


def spread(dtype: Any, low: float = -np.inf) -> Array:
    """Values of every size that the dtype holds from `low` up, most of them near 1."""
    info = ml_dtypes.finfo(dtype)
    sizes = np.exp2(np.linspace(np.log2(float(info.tiny)), np.log2(float(info.max)) - 0.01, 2000))
    sizes = np.concatenate([sizes, np.geomspace(1e-4, 1, 800), np.arange(1, 1600) / 16, [np.inf]])
    x: Array = np.concatenate([-sizes, [0], sizes]).astype(dtype)
    return x[x >= low]


def truncated(exact: Array, dtype: Any) -> Array:
    """A planted bug: rounding toward zero, in place of to nearest, into a 16-bit dtype."""
    nearest = exact.astype(dtype)
    too_big = np.abs(nearest.astype(np.float64)) > np.abs(exact)
    stored: Array = (nearest.view(np.uint16) - too_big.astype(np.uint16)).view(dtype)
    return stored


def range_hint(x: float, actual: float) -> str:
    """Why a NaN or an infinity usually appears where none should."""
    if np.isfinite(actual):
        return ""
    if np.isinf(x):
        return "inf / inf, inf - inf and inf · 0 are NaN. What is the limit there?"
    if x == 0:
        return "0 / 0 and 0 · inf are NaN. What is the limit there?"
    return "Something on the way overflows or underflows, though the result does not."


def expect_formula(x: Array, result: Any, exact: Array, hint: str = "", where: str = "") -> None:
    """Raise a Mistake if `result` is further from `exact` than rounding could take it."""
    ulps = 1e-5 / float(np.finfo(x.dtype).eps)
    expect_accurate(x, result, exact, ulps, lambda *_: hint or WRONG_FORMULA, where)


def expect_accurate(
    x: Array, result: Any, exact: Array, ulps: float | Array, hint: Hint, where: str = ""
) -> None:
    """Raise a Mistake at a telling input, unless `result` is within `ulps` of `exact`."""
    actual = array_like(result, x.shape, x.dtype)
    allowed = np.broadcast_to(ulps, x.shape)
    error = wb.ulp_error(actual, exact)
    failing = np.flatnonzero(error > allowed)
    if failing.size == 0:
        return
    # Of the inputs that fail badly, the one nearest to 1 in size is the easiest to try by hand.
    remoteness = np.abs(np.log2(np.abs(x[failing].astype(np.float64))))
    k = failing[np.lexsort((remoteness, -np.minimum(error[failing], 1000)))[0]]
    by = f", which is {error[k]:.3g} ULP away ({allowed[k]:.3g} allowed)"
    is_near = error[k] < 1e6  # beyond that, the two values say it better
    raise Mistake(
        f"At x = {shown(x[k])} in {x.dtype}{where} you get {shown(actual[k])}, but the exact value "
        f"is {exact[k]:.{17 if x.dtype == np.float64 else 9}g}{by if is_near else ''}. "
        f"{failing.size:,} of {x.size:,} inputs fail.",
        hint(float(x[k]), float(actual[k])),
    )


def expect_stable(
    answer: Any,
    reference: Callable[..., Any],
    ulps: Callable[[Array], float | Array],
    hint: Hint = lambda x, actual: "",
    inputs: Callable[[Any], Array] = spread,
) -> None:
    """Judge a NumPy function on ordinary inputs, then in float32, then in float64.

    Each stage rules out a kind of mistake, so that the hint of the next can be sure of itself.
    """

    def in_float32(x: float, actual: float) -> str:
        return range_hint(x, actual) or hint(x, actual)

    def in_float64(x: float, actual: float) -> str:
        return range_hint(x, actual) or (
            "It is right in float32. Either a wider format hid a fault there, or a constant, a "
            "cut-off or a series has too few digits for float64."
        )

    expect_formula(ORDINARY, call(answer, ORDINARY), wb.exact(reference, ORDINARY))
    for dtype, why in [(np.float32, in_float32), (np.float64, in_float64)]:
        x = inputs(dtype)
        expect_accurate(x, call(answer, x), wb.exact(reference, x), ulps(x), why)
