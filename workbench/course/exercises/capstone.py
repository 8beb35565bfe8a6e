"""Lesson 10: the capstone."""

from collections.abc import Callable
from typing import Any

import numpy as np

import workbench as wb
from workbench import ops
from workbench.course.accuracy import truncated
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import call, number, pair, run, shown
from workbench.ir.dtypes import Array

_FUSED = "computes in float32 and rounds once"


def _swiglu(a: wb.Tensor, b: wb.Tensor) -> wb.Tensor:
    return ops.mul(ops.silu(a), b)


def _inputs(seed: int, dtype: Any) -> tuple[Array, Array]:
    a, b = np.random.RandomState(seed).standard_normal((2, 10_003)).astype(dtype)
    return a, b


def _outputs(a: Array, b: Array) -> tuple[dict[str, Array], dict[str, Array]]:
    """What right kernels and wrong ones would store for silu(a) * b."""
    dtype = a.dtype
    a, b = a.astype(np.float32), b.astype(np.float32)
    silu = a / (1 + np.exp(-a))
    fused = (silu * b).astype(dtype)
    right = {
        _FUSED: fused,
        "rounds after each operator": (silu.astype(dtype).astype(np.float32) * b).astype(dtype),
    }
    wrong = {
        "truncates when it stores": truncated((silu * b).astype(np.float64), dtype),
        "has 1.002 in place of 1 in the sigmoid": (a / (1 + np.exp(-1.002 * a)) * b).astype(dtype),
        "flushes results below 1e-4 to zero": np.where(abs(silu * b) < 1e-4, dtype.type(0), fused),
        "leaves its last 3 elements at zero": np.append(fused[:-3], np.zeros(3, dtype)),
    }
    return right, wrong


@exercise(
    "triage",
    hint="No one tolerance can do it: at its worst, a truncating store errs less than a right "
    "eager run. Ask whether any rounding habit explains the output.",
)
def triage(answer: Any) -> str:
    inputs = _inputs(1, np.float16)
    right, wrong = _outputs(*inputs)
    for habit, output in (right | wrong).items():
        _expect_verdict(answer, _swiglu, inputs, output, habit, habit in wrong)
    a, b = inputs
    for habit, output in {"is correctly rounded": a * b, "adds instead": a + b}.items():
        _expect_verdict(answer, ops.mul, inputs, output, habit, habit == "adds instead")
    return f"It clears {len(right) + 1} right kernels and convicts {len(wrong) + 1} wrong ones."


def _expect_verdict(
    answer: Any, fn: Any, inputs: tuple[Array, Array], output: Array, habit: str, is_bug: bool
) -> None:
    said = call(answer, fn, inputs, output)
    if not isinstance(said, bool | np.bool_):
        hint = 'Turn a report into one of the two, as in `diagnosis.verdict == "bug"`.'
        raise Mistake(f"Return True or False, not {type(said).__name__}.", hint)
    if said == is_bug:
        return
    formula, hint = "silu(a) * b", ""
    if fn is not _swiglu:
        formula, hint = "a * b", "Judge by the `fn` that you are given: it is not always the same."
    elif habit == _FUSED:
        hint = "True means a bug. A right kernel may differ from eager mode, and from the exact."
    raise Mistake(f"You say {said} for a float16 {formula} kernel that {habit}.", hint)


_RTOL_HIDES = "Your rtol lets that through. One rounding costs at most the unit roundoff."
_ATOL_HIDES = "Your atol lets that through. A product does not cancel, so it needs next to none."


@exercise(
    "defend-a-tolerance",
    hint="One rounding costs at most the unit roundoff, and a product does not cancel. "
    "wb.tolerance can confirm your reasoning.",
)
def defend_a_tolerance(answer: Any) -> str:
    rtol, atol = pair(answer, "rtol", "atol")
    if not (rtol >= 0 and atol >= 0):
        raise Mistake(f"rtol and atol should be 0 or more, not {shown(answer)}.")
    for seed in (2, 3, 4):
        a, b = _inputs(seed, wb.bfloat16)
        exact = wb.exact(_swiglu, a, b)
        right, wrong = _outputs(a, b)
        fused = right[_FUSED].astype(np.float64)
        allowed = atol + rtol * np.abs(exact)
        for k in np.flatnonzero(~(np.abs(fused - exact) <= allowed)):
            raise Mistake(
                f"It rejects a right kernel: at a = {a[k]!s}, b = {b[k]!s} that stores "
                f"{fused[k]:.6g} for the exact {exact[k]:.6g}.",
                "rtol comes first, and must cover one rounding to bfloat16's 8 significant bits.",
            )
        for fault, output in wrong.items():
            error = np.abs(output.astype(np.float64) - exact)
            if np.all(error <= allowed):
                k = np.argmax(error / np.abs(exact))
                raise Mistake(
                    f"It accepts a kernel that {fault}: at a = {a[k]!s}, b = {b[k]!s} that stores "
                    f"{float(output[k]):.6g} for the exact {exact[k]:.6g}.",
                    _RTOL_HIDES if np.all(error <= rtol * np.abs(exact)) else _ATOL_HIDES,
                )
    return f"On three fresh samples it accepts the right kernel and stops {len(wrong)} wrong ones."


def _through_float32(formula: Callable[[Array], Array]) -> Callable[[Array], Array]:
    def kernel(x: Array) -> Array:
        with np.errstate(all="ignore"):
            return formula(np.asarray(x).astype(np.float32)).astype(np.float16)

    return kernel


_SPECIAL = "Try the infinities and NaN too, and count a wrong one: an audit's max_ulp does not."
# The operator that each claims to be, its kernel, its fault if it has one, and a hint.
_LIBRARY = [
    ("tanh", _through_float32(np.tanh), "", ""),
    (
        "softplus",
        _through_float32(lambda x: np.log1p(np.exp(x))),
        "returns inf at x = 100",
        "Try large inputs too, and count a wrong infinity: an audit's max_ulp does not.",
    ),
    ("elu", _through_float32(lambda x: np.where(x > 0, x, np.expm1(x))), "", ""),
    ("elu", _through_float32(lambda x: np.where(x > 0, x, np.expm1(x) * 0.9999)), "", ""),
    ("softsign", _through_float32(lambda x: x / (1 + abs(x))), "returns nan at x = inf", _SPECIAL),
    ("relu", _through_float32(lambda x: np.where(x > 0, x, 0)), "returns 0 at x = nan", _SPECIAL),
    (
        "tanh",
        _through_float32(lambda x: np.where(np.abs(x) < 0.15, x, np.tanh(x))),
        "returns x itself at x = 0.14, which is 7 ULP too much",
        "Measure in ULPs, with wb.ulp_error. An absolute tolerance hides this.",
    ),
    ("relu", _through_float32(lambda x: np.where(x == 1, x + 2**-10, np.maximum(x, 0))), "", ""),
    (
        "relu",
        _through_float32(lambda x: np.where(x == 1.2353515625, x + 2**-9, np.maximum(x, 0))),
        "is 2 ULP too high at x = 1.235, and nowhere else",
        "Try all 65,536 inputs, and report anything above 1 ULP.",
    ),
]


@exercise(
    "counterexample",
    hint="Return the input itself, not its index, and only if its error is above 1 ULP. NaN for "
    "NaN is no error.",
)
def counterexample(answer: Any) -> str:
    for name, kernel, fault, hint in _LIBRARY:
        found = run(answer, kernel, name)
        if found is None and fault:
            raise Mistake(f"You find nothing wrong with a {name} kernel that {fault}.", hint)
        if found is not None:
            x = np.array([number(found, "The input")]).astype(np.float16)
            actual, exact = kernel(x), wb.exact(getattr(ops, name), x)
            if wb.ulp_error(actual, exact)[0] <= 1:
                raise Mistake(
                    f"You accuse a {name} kernel at x = {x[0]:g}, but it returns {actual[0]:g} "
                    f"there, and the exact value is {exact[0]:.6g}."
                )
    return "It finds a real fault in each faulty kernel, and accuses no right one."
