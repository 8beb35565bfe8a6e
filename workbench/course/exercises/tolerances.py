"""Lesson 6: IsClose and tolerances."""

from collections.abc import Callable
from typing import Any

import numpy as np

import workbench as wb
from workbench import ops
from workbench.course.accuracy import every_value, truncated
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import array_like, call, hint_for, run
from workbench.course.shortcuts import forbid
from workbench.ir.dtypes import Array

Kernel = Callable[[Array], Array]

_INFINITY = "inf - inf is NaN, and rtol · inf is inf. Infinities need a rule of their own."
_NAN = "NaN is close to nothing."
# actual, expected, rtol and atol
_FINITE = [
    (1.0, 1.5, 0.125, 0.0),
    (1.5, 1.0, 0.125, 0.0),
    (1.0, 1.0, 0.0, 0.0),
    (1.25, 1.0, 0.0, 0.5),
    (1.5, 1.0, 0.0, 0.5),
    (105.0, 100.0, 0.1, 0.0),
    (9.0, 10.0, 0.1, 0.0),
    (10.0, 9.0, 0.1, 0.0),
    (-9.5, -10.0, 0.1, 0.0),
    (-10.0, 10.0, 0.1, 0.0),
    (1e-9, 0.0, 0.1, 0.0),
    (1e-9, 0.0, 0.0, 1e-8),
    (11.5, 10.0, 0.1, 1.0),
]
_SPECIAL = [
    (np.inf, np.inf, 0.1, 0.0, _INFINITY),
    (-np.inf, -np.inf, 0.1, 0.0, _INFINITY),
    (1.0, np.inf, 0.1, 0.0, _INFINITY),
    (1.0, -np.inf, 0.1, 0.0, _INFINITY),
    (-np.inf, np.inf, 0.1, 0.0, "An infinity is close only to the one of the same sign."),
    (np.inf, 1.0, 0.1, 0.0, _INFINITY),
    (np.nan, np.nan, 0.1, 1.0, _NAN),
    (np.nan, 1.0, 0.1, 1.0, _NAN),
    (1.0, np.nan, 0.1, 1.0, _NAN),
]


@exercise("isclose", hint="Begin with |actual - expected| ≤ atol + rtol · |expected|.")
def isclose(answer: Any) -> str:
    ready_made = {"isclose", "allclose", "IsClose", "assert_allclose", "assert_close", "compare"}
    forbid(answer, ready_made, "Write the inequality yourself, with np.abs and <=.")
    said = [_verdicts(answer, [a, a], [b, b], rtol, atol)[0] for a, b, rtol, atol in _FINITE]
    cases = [*((*case, _inequality_hint(np.array(said))) for case in _FINITE), *_SPECIAL]
    for a, b, rtol, atol, hint in cases:
        _expect_numpys_verdicts(answer, [a, a], [b, b], rtol, atol, hint)
    actual, expected = [case[0] for case in cases], [case[1] for case in cases]
    together = "Each pair is right alone, but not among others. Decide for each element by itself."
    _expect_numpys_verdicts(answer, actual, expected, 0.125, 0.0, together)
    return f"It agrees with NumPy on {len(cases)} cases, infinities and NaN included."


def _inequality_hint(said: Array) -> str:
    """One verdict could come from any mistake, so this goes by those on all the finite cases."""
    a, b, rtol, atol = np.array(_FINITE).T
    gap, bound = np.abs(a - b), atol + rtol * np.abs(b)
    either_side = "The difference counts on either side."
    asymmetry = "The tolerance grows with |expected| alone."
    mistakes = [
        (a - b <= bound, either_side),
        (b - a <= bound, either_side),
        (gap < bound, "The bound itself counts as close."),
        (gap <= rtol * np.abs(b), "atol is the allowance that does not depend on the size."),
        (gap <= atol + rtol, "rtol is a share of |expected|."),
        (gap <= atol + rtol * np.abs(a), asymmetry),
        (gap <= atol + rtol * np.maximum(np.abs(a), np.abs(b)), asymmetry),
        (gap <= atol + rtol * b, "A tolerance is never negative."),
        (np.abs(np.abs(a) - np.abs(b)) <= bound, "Subtract first, and take the size afterwards."),
        (gap <= np.maximum(atol, rtol * np.abs(b)), "The two tolerances add up."),
    ]
    # An answer may accept equal values by a rule of their own.
    return hint_for(said[a != b], [(verdicts[a != b], hint) for verdicts, hint in mistakes])


def _verdicts(answer: Any, actual: list[float], expected: list[float], *tolerances: float) -> Array:
    result = call(answer, np.array(actual), np.array(expected), *tolerances)
    return array_like(result, (len(actual),), np.bool_)


def _expect_numpys_verdicts(
    answer: Any, actual: list[float], expected: list[float], rtol: float, atol: float, hint: str
) -> None:
    said = _verdicts(answer, actual, expected, rtol, atol)
    for k in np.flatnonzero(said != np.isclose(actual, expected, rtol, atol)):
        raise Mistake(
            f"With actual = {actual[k]:g}, expected = {expected[k]:g}, rtol = {rtol:g} and "
            f"atol = {atol:g} you say {said[k]}, and NumPy says {not said[k]}.",
            hint,
        )


def _celu(x: Array) -> Array:
    """In the dtype of x, with no help from the workbench's kernels."""
    return np.where(x > 0, x, np.expm1(np.minimum(x, 0)))


@exercise(
    "impostor",
    hint="List what the typical test never feeds a kernel, and what atol = 1e-3 cannot see.",
)
def impostor(answer: Any) -> str:
    def outputs(x: Array) -> tuple[Array, Array]:
        actual = array_like(call(answer, x), x.shape, x.dtype)
        return actual.astype(np.float64), wb.exact(ops.celu, x)

    x = np.random.RandomState(0).standard_normal(100).astype(np.float16)
    actual, exact = outputs(x)
    for k in np.flatnonzero(~np.isclose(actual, exact, rtol=1e-3, atol=1e-3)):
        raise Mistake(
            f"The typical test stops it: at x = {x[k]:g} you give {actual[k]:g}, not {exact[k]:g}.",
            "Its inputs lie within ±3. There, stay within 0.001 of CeLU.",
        )
    x = every_value(np.float16)
    x = x[np.isfinite(x)]
    actual, exact = outputs(x)
    wrong = np.count_nonzero(~np.isclose(actual, exact, rtol=0.1, atol=0))
    if wrong < x.size / 4:
        raise Mistake(
            f"It passes the typical test, but is too honest: only {wrong:,} of the {x.size:,} "
            "finite float16 inputs are off by more than 10%."
        )
    return f"It passes the typical test, and is off by more than 10% on {wrong:,} finite inputs."


def _rounded(x: Array) -> Array:
    return _celu(x.astype(np.float32)).astype(np.float16)


def _except_where(region: Callable[[Array], Any], value: float) -> Kernel:
    return lambda x: np.where(region(x), np.float16(value), _rounded(x))


def _truncating(x: Array) -> Array:
    """Not the tiny results, where a tight atol would catch it however loose the rtol."""
    return np.where(abs(x) < 0.01, _rounded(x), truncated(_celu(x.astype(float)), np.float16))


def _without_tail(x: Array) -> Array:
    y = _rounded(x).ravel()
    y[y.size // 8 * 8 :] = 0
    return y.reshape(x.shape)


_HONEST: dict[str, Kernel] = {
    "computes in float32 and rounds once": _rounded,
    "computes in float64 and rounds once": lambda x: _celu(x.astype(float)).astype(np.float16),
}
_TINY = (
    "Your test tries such inputs, but its atol hides the error. Half a subnormal step is enough."
)
_TOO_LOOSE = "Your test tries such inputs, but forgives the error. Is the tolerance that loose?"
_BLIND = "It even accepts results of half the right size. Check its comparison, and its returns."
_NAN_SKIPPED = (
    "Your test tries it, but misses the result: NaN > tolerance is false, and masks hide it."
)
# Each kernel, what it does, and a hint for a test that brings the fault out and still accepts it.
_IMPOSTORS: list[tuple[Kernel, str, str]] = [
    (_except_where(lambda x: abs(x) < 5e-4, 0), "returns 0 at x = 0.0004", _TINY),
    (_except_where(lambda x: x > 1000, 1000), "returns 1000 at x = 2000", _TOO_LOOSE),
    (_except_where(np.isnan, 0), "returns 0 at x = nan", _NAN_SKIPPED),
    (_except_where(np.isneginf, np.nan), "returns nan at x = -inf", _NAN_SKIPPED),
    (
        _except_where(lambda x: abs(x) < 2e-7, 0),
        "flushes the smallest subnormals, and so returns 0 at x = 1.8e-07",
        _TINY,
    ),
    (
        _truncating,
        "truncates in place of rounding, and so returns -0.9995 at x = -9",
        "Rounding errs by half a ULP at most, so rtol can be about 2^-11, against an exact value.",
    ),
    (
        _without_tail,
        "skips the elements after the last multiple of 8, such as the last of 1,001",
        "Your test tries such a length, but does not look closely at the last elements.",
    ),
]


@exercise("strict-test", hint="Use every float16 input, an exact reference and a tight tolerance.")
def strict_test(answer: Any) -> str:
    for habit, kernel in _HONEST.items():
        if not _accepts(answer, kernel, []):
            raise Mistake(
                f"Your test rejects a right kernel, which {habit}: it returns -0.632 at x = -1, "
                "and nan at x = nan.",
                "Allow half a ULP and a little more. Let NaN equal NaN, and infinity itself.",
            )
    for kernel, fault, forgiven in _IMPOSTORS:
        tried: list[Array] = []
        if _accepts(answer, kernel, tried):
            is_seen = any(not np.array_equal(kernel(x), _rounded(x), equal_nan=True) for x in tried)
            unseen = "None of your inputs brings that out. " + (
                "Try an odd length too, of ordinary values: 65,536 is a multiple of 8."
                if kernel is _without_tail
                else "Try every bit pattern, infinities and NaN included."
            )
            if is_seen and _accepts(answer, lambda x: _rounded(x) / np.float16(2), []):
                forgiven = _BLIND
            raise Mistake(
                f"Your test accepts a kernel that {fault}.", forgiven if is_seen else unseen
            )
    return f"It accepts {len(_HONEST)} right kernels, and stops all {len(_IMPOSTORS)} impostors."


def _accepts(test: Any, kernel: Kernel, tried: list[Array]) -> bool:
    """The test's verdict on this kernel. Each array that it tries is added to `tried`."""

    def celu_kernel(x: Array) -> Array:
        if getattr(x, "dtype", None) != np.float16:
            raise Mistake(
                "The kernels take float16 arrays, and your test passed something else.",
                "Convert the inputs with .astype(np.float16).",
            )
        tried.append(np.array(x))
        return kernel(np.asarray(x))

    def outcome(celu_kernel: Kernel) -> Any:
        try:
            return test(celu_kernel)
        except AssertionError:  # a test may also reject a kernel as pytest would
            return False

    verdict = run(outcome, celu_kernel)
    if not isinstance(getattr(verdict, "ok", verdict), bool | np.bool_):  # or a report
        raise Mistake(
            f"The test should return True or False, not {type(verdict).__name__}.",
            "Return one verdict for all the elements, also when the kernel passes.",
        )
    return bool(verdict)
