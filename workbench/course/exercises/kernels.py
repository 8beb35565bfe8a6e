"""Lesson 3: kernels by hand, and operators."""

from typing import Any

import numpy as np

import workbench as wb
from workbench import ops
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import call, expect_accurate, run, shown, spread
from workbench.custom import UserOperator


def _softsign_hint(x: float) -> str:
    if np.isnan(x):
        return "Every comparison with NaN is false. Which branch does it take?"
    return "inf / inf is NaN. What is the limit there?" if np.isinf(x) else ""


@exercise("softsign-kernel", hint="Loop over range(x.size), and store x / (1 + |x|) in out.")
def softsign_kernel(answer: Any) -> str:
    x = np.append(spread(np.float32), np.float32(np.nan))
    given, out = x.copy(), np.full_like(x, 12345)
    run(answer, given, out)
    if not hasattr(answer, "py_func"):
        raise Mistake("The function is not compiled.", "Put @numba.njit above it.")
    for k in np.flatnonzero(given.view(np.uint32) != x.view(np.uint32)):
        raise Mistake(f"The kernel changed its input: x[{k}] was {x[k]}, and is now {given[k]}.")
    for k in np.flatnonzero(out == 12345):
        raise Mistake(f"With {x.size:,} elements, out[{k}] was never written.")
    expect_accurate(x, out, wb.exact(ops.softsign, x), 2, _softsign_hint)
    return f"It is within 2 ULP on {x.size:,} float32 inputs, infinities and NaN included."


@exercise(
    "share",
    hint="size // workers leaves a remainder. Where does worker k start if you multiply first "
    "and divide afterwards?",
)
def share(answer: Any) -> str:
    for size, workers in [(8, 2), (10, 4), (1000, 7), (3, 8), (0, 2), (5, 1)]:
        shares = [_indices(call(answer, size, workers, k)) for k in range(workers)]
        case = f"With size = {size} and workers = {workers}"
        taken = [i for each in shares for i in each]
        for i in sorted({*taken, *range(size)}):
            if not 0 <= i < size:
                raise Mistake(f"{case}, index {i} is outside the array.")
            if taken.count(i) != 1:
                raise Mistake(f"{case}, element {i} goes to {taken.count(i)} workers.")
        lengths = [len(each) for each in shares]
        if max(lengths) - min(lengths) > 1:
            raise Mistake(f"{case}, the shares have lengths {lengths}: some workers would wait.")
    return "Every element goes to one worker, and the shares differ by one element at most."


def _indices(bounds: Any) -> range:
    try:
        start, stop = bounds
        return range(start, stop)
    except (TypeError, ValueError):
        raise Mistake(f"Return two integers, start and stop, not {shown(bounds)}.") from None


def _isru_hint(x: float) -> str:
    if abs(x) > 1e9:
        return "x * x overflows long after the result has settled at its limit. Try p.clip."
    return ""


@exercise("isru", hint="Use p.sqrt, and keep alpha after the * as an attribute.")
def isru(answer: Any) -> str:
    for dtype, alpha in [(np.float32, 1.0), (np.float32, 0.25), (np.float32, 4.0), (np.float16, 1)]:
        x = np.append(spread(dtype), np.array(np.nan, dtype))
        result = call(answer, x, alpha=alpha)
        if not isinstance(answer, UserOperator):
            raise Mistake("The function is not an operator.", "Put @wb.operator above it.")
        wide = np.clip(x.astype(np.float64), -1e100, 1e100)
        exact = wide / np.sqrt(1 + alpha * wide**2)
        ulps = 3 if dtype is np.float32 else 0.501
        expect_accurate(x, result, exact, ulps, _isru_hint, f", with alpha = {alpha:g},")
    return "It is within 3 ULP in float32 and 0.501 ULP in float16, from -inf to inf."
