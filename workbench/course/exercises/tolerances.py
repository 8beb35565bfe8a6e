"""Lesson 6: IsClose and tolerances."""

from collections.abc import Callable
from typing import Any

import numpy as np

import workbench as wb
from workbench import ops
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import array_like, call, every_value, run, truncated
from workbench.dtypes import Array

Kernel = Callable[[Array], Array]

_ASYMMETRY = "The tolerance grows with |expected| alone."
_INFINITY = "inf - inf is NaN, and rtol · inf is inf. Infinities need a rule of their own."
_CASES = [
    (1.0, 1.0, 0.0, 0.0, "The bound itself counts as close."),
    (1.0, 1.5, 0.1, 0.0, ""),
    (9.0, 10.0, 0.1, 0.0, _ASYMMETRY),
    (10.0, 9.0, 0.1, 0.0, _ASYMMETRY),
    (-9.5, -10.0, 0.1, 0.0, "A tolerance is never negative."),
    (1e-9, 0.0, 0.1, 0.0, ""),
    (1e-9, 0.0, 0.0, 1e-8, ""),
    (11.5, 10.0, 0.1, 1.0, "The two tolerances add up."),
    (np.inf, np.inf, 0.1, 0.0, _INFINITY),
    (1.0, np.inf, 0.1, 0.0, _INFINITY),
    (-np.inf, np.inf, 0.1, 0.0, _INFINITY),
    (np.inf, 1.0, 0.1, 0.0, _INFINITY),
    (np.nan, np.nan, 0.1, 1.0, "NaN is close to nothing."),
    (np.nan, 1.0, 0.1, 1.0, "NaN is close to nothing."),
]


@exercise("isclose", hint="Begin with |actual - expected| ≤ atol + rtol · |expected|.")
def isclose(answer: Any) -> str:
    for a, b, rtol, atol, hint in _CASES:
        actual, expected = np.array([a]), np.array([b])
        said = array_like(call(answer, actual, expected, rtol, atol), (1,), np.bool_)[0]
        if said != np.isclose(actual, expected, rtol, atol)[0]:
            case = f"actual = {a:g}, expected = {b:g}, rtol = {rtol:g} and atol = {atol:g}"
            raise Mistake(f"With {case} you say {said}, and NumPy says {not said}.", hint)
    return f"It agrees with NumPy on {len(_CASES)} cases, infinities and NaN included."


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
            f"The typical test stops it: at x = {x[k]:g} you give {actual[k]:g}, not {exact[k]:g}."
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


def _without_tail(x: Array) -> Array:
    y = _rounded(x).ravel()
    y[y.size // 8 * 8 :] = 0
    return y.reshape(x.shape)


_HONEST: dict[str, Kernel] = {
    "computes in float32 and rounds once": _rounded,
    "computes in float64 and rounds once": lambda x: _celu(x.astype(float)).astype(np.float16),
}
# What each does, an input that shows it, and a hint.
_IMPOSTORS: list[tuple[Kernel, str, str]] = [
    (_except_where(lambda x: abs(x) < 5e-4, 0), "returns 0 at x = 0.0004", "atol hides this."),
    (_except_where(lambda x: x > 1000, 1000), "returns 1000 at x = 2000", "Try every input."),
    (_except_where(np.isnan, 0), "returns 0 at x = nan", "Include NaN, and compare it."),
    (_except_where(np.isneginf, np.nan), "returns nan at x = -inf", "Include the infinities."),
    (
        _except_where(lambda x: abs(x) < 6e-5, 0),
        "flushes subnormals, and so returns 0 at x = 1e-05",
        "atol should be about half of the smallest subnormal.",
    ),
    (
        lambda x: truncated(_celu(x.astype(float)), np.float16),
        "truncates in place of rounding, and so returns -0.9995 at x = -9",
        "Rounding errs by half a ULP at most, so rtol can be about 2^-11.",
    ),
    (
        _without_tail,
        "skips the elements after the last multiple of 8, such as the last of 1,001",
        "65,536 is a multiple of every vector width. Try an odd length too, of ordinary values.",
    ),
]


@exercise("strict-test", hint="Use every float16 input, an exact reference and a tight tolerance.")
def strict_test(answer: Any) -> str:
    for habit, kernel in _HONEST.items():
        if not _accepts(answer, kernel):
            raise Mistake(
                f"Your test rejects a right kernel, which {habit}: it returns -0.632 at x = -1, "
                "and nan at x = nan.",
                "Allow half a ULP and a little more, and let NaN equal NaN.",
            )
    for kernel, fault, hint in _IMPOSTORS:
        if _accepts(answer, kernel):
            raise Mistake(f"Your test accepts a kernel that {fault}.", hint)
    return f"It accepts {len(_HONEST)} right kernels, and stops all {len(_IMPOSTORS)} impostors."


def _accepts(test: Any, kernel: Kernel) -> bool:
    def celu_kernel(x: Array) -> Array:
        if getattr(x, "dtype", None) != np.float16:
            raise Mistake("The kernels take float16 arrays, and your test passed something else.")
        return kernel(np.asarray(x))

    def outcome(celu_kernel: Kernel) -> Any:
        try:
            return test(celu_kernel)
        except AssertionError:  # a test may also reject a kernel as pytest would
            return False

    verdict = run(outcome, celu_kernel)
    if not isinstance(getattr(verdict, "ok", verdict), bool | np.bool_):  # or a report
        raise Mistake(f"The test should return True or False, not {type(verdict).__name__}.")
    return bool(verdict)
