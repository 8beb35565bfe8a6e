"""Lesson 3: kernels by hand, and operators."""

import contextlib
import itertools
from typing import Any

import numpy as np

import workbench as wb
from workbench import ops
from workbench.course.accuracy import ORDINARY, expect_accurate, expect_formula, range_hint, spread
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import call, run, shown
from workbench.ir.dtypes import Array
from workbench.runtime.user_operators import UserOperator

_NAN_HINT = "With NaN, <, <=, ==, >= and > are all false, and != is true. Which way does it go?"
_UNWRITTEN = 12345


def _softsign_hint(x: float, actual: float) -> str:
    if np.isnan(x):
        return _NAN_HINT
    if np.isinf(x) and np.isfinite(actual):
        return "The limit is 1 on the right, and -1 on the left."
    return range_hint(x, actual) or "x / (1 + |x|) is accurate as it stands, for every finite x."


@exercise("softsign-kernel", hint="Loop over range(x.size), and store x / (1 + |x|) in out.")
def softsign_kernel(answer: Any) -> str:
    x = ORDINARY.astype(np.float32)
    expect_formula(x, _stored_by(answer, x), wb.exact(ops.softsign, x))
    x = np.append(spread(np.float32), np.array([np.nan, 1], np.float32))  # an odd length
    expect_accurate(x, _stored_by(answer, x), wb.exact(ops.softsign, x), 2, _softsign_hint)
    if not hasattr(answer, "py_func"):
        raise Mistake("The function is not compiled.", "Put @numba.njit above it.")
    return f"It is within 2 ULP on {x.size:,} float32 inputs, infinities and NaN included."


def _stored_by(kernel: Any, x: Array) -> Array:
    # numba checks no index, so leave room for a loop that goes too far.
    memory = np.full((2, x.size + 64), _UNWRITTEN, x.dtype)
    given, out = memory[0, : x.size], memory[1, : x.size]
    given[:] = x
    run(kernel, given, out)
    for k in np.flatnonzero(given.view(np.uint32) != x.view(np.uint32)):
        raise Mistake(
            f"The kernel changed its input: x[{k}] was {x[k]}, and is now {given[k]}.",
            "Only read x, and store each result in out.",
        )
    if np.any(memory[1, x.size :] != _UNWRITTEN):
        raise Mistake(f"With {x.size:,} elements, the kernel writes past the end of out.")
    for k in np.flatnonzero(out == _UNWRITTEN):
        rebinding = (
            "Store into out[i]. Neither `out = ...` nor `return` changes the caller's array."
        )
        raise Mistake(
            f"With {x.size:,} elements, out[{k}] was never written.",
            rebinding if np.all(out == _UNWRITTEN) else "Each index and each branch needs a store.",
        )
    return out


@exercise(
    "share",
    hint="size // workers leaves a remainder. Where does worker k start if you multiply first "
    "and divide afterwards?",
)
def share(answer: Any) -> str:
    for size, workers in [(8, 2), (10, 4), (1000, 7), *itertools.product(range(32), range(1, 13))]:
        shares = [_indices(call(answer, size, workers, k)) for k in range(workers)]
        _expect_fair(shares, size, f"With size = {size} and workers = {workers}")
    return "Every element goes to one worker, and the shares differ by one element at most."


def _expect_fair(shares: list[range], size: int, case: str) -> None:
    ends = "k counts from 0, and `stop` is the first index that a worker does not take."
    hint = ends if (size, len(shares)) == (8, 2) else ""  # which leaves no remainder
    owners = np.zeros(size, int)
    for each in filter(None, shares):
        if each[0] < 0 or each[-1] >= size:
            outside = each[0] if each[0] < 0 else each[-1]
            raise Mistake(f"{case}, index {outside} is outside the array.", hint)
        owners[each.start : each.stop] += 1
    for i in np.flatnonzero(owners != 1):
        raise Mistake(f"{case}, element {i} goes to {owners[i]} workers.", hint)
    lengths = [len(each) for each in shares]
    if max(lengths) - min(lengths) > 1:
        raise Mistake(
            f"{case}, the shares have lengths {lengths}: some workers would wait.",
            "Spread the remainder over the workers, one element each.",
        )


def _indices(bounds: Any) -> range:
    try:
        start, stop = bounds
        return range(start, stop)
    except (TypeError, ValueError):
        message = f"Return two integers, start and stop, not {shown(bounds)}."
        raise Mistake(message, "/ gives a float, and // an integer.") from None


def _isru_hint(x: float, actual: float) -> str:
    if np.isnan(x):
        return _NAN_HINT
    if abs(x) > 1e9 and (actual == 0 or not np.isfinite(actual)):
        return "x * x overflows long after the result has settled at its limit. Try p.clip."
    if abs(x) > 1:
        return "The limits are ±1 / sqrt(alpha), and are reached only when |x| is in the thousands."
    return "Near 0 the formula is accurate as it stands, and 1 / (x * x) would overflow."


@exercise("isru", hint="Use p.sqrt, and keep alpha after the * as an attribute.")
def isru(answer: Any) -> str:
    if not isinstance(answer, UserOperator):
        with contextlib.suppress(Mistake):
            call(answer, ORDINARY)  # a blank is still a blank
        raise Mistake("The answer is not an operator.", "Put @wb.operator above the function.")
    for dtype, alpha in [(np.float32, 1.0), (np.float32, 0.25), (np.float32, 4.0), (np.float16, 1)]:
        where = f", with alpha = {alpha:g},"
        x = ORDINARY.astype(np.float32)
        expect_formula(x, call(answer, x, alpha=alpha), _exact_isru(x, alpha), where=where)
        x = np.append(spread(dtype), np.array(np.nan, dtype))
        result, ulps = call(answer, x, alpha=alpha), 3 if dtype is np.float32 else 0.501
        expect_accurate(x, result, _exact_isru(x, alpha), ulps, _isru_hint, where)
    x = ORDINARY.astype(np.float32)
    default = "Keep the blank's default, alpha=1.0."
    expect_formula(x, call(answer, x), _exact_isru(x, 1), default, ", with no alpha given,")
    return "It is within 3 ULP in float32 and 0.501 ULP in float16, from -inf to inf."


def _exact_isru(x: Array, alpha: float) -> Array:
    wide = np.clip(x.astype(np.float64), -1e100, 1e100)
    exact: Array = wide / np.sqrt(1 + alpha * wide**2)
    return exact
