"""Lesson 10: the capstone."""

from collections.abc import Callable
from typing import Any

import numpy as np

import workbench as wb
from workbench import ops
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import call, number, run, shown, truncated
from workbench.dtypes import Array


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
        "computes in float32 and rounds once": fused,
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
    hint="No one tolerance can do it: a truncating store errs less than a right eager run. Ask "
    "whether any rounding habit explains the output.",
)
def triage(answer: Any) -> str:
    inputs = _inputs(1, np.float16)
    right, wrong = _outputs(*inputs)
    for habit, output in (right | wrong).items():
        said = call(answer, _swiglu, inputs, output)
        if not isinstance(said, bool | np.bool_):
            raise Mistake(f"Return True or False, not {shown(said)}.")
        if said != (habit in wrong):
            raise Mistake(f"You say {said} for a float16 silu(a) * b kernel that {habit}.")
    return f"It clears {len(right)} right kernels and convicts {len(wrong)} wrong ones."


@exercise(
    "defend-a-tolerance",
    hint="One rounding costs at most the unit roundoff, and a product does not cancel. "
    "wb.tolerance can confirm your reasoning.",
)
def defend_a_tolerance(answer: Any) -> str:
    if not isinstance(answer, tuple | list) or len(answer) != 2:
        raise Mistake(f"The answer should be a pair (rtol, atol), not {shown(answer)}.")
    rtol, atol = number(answer[0], "rtol"), number(answer[1], "atol")
    for seed in (2, 3, 4):
        a, b = _inputs(seed, wb.bfloat16)
        exact = wb.exact(_swiglu, a, b)
        right, wrong = _outputs(a, b)
        fused = right["computes in float32 and rounds once"].astype(np.float64)
        allowed = atol + rtol * np.abs(exact)
        for k in np.flatnonzero(~(np.abs(fused - exact) <= allowed)):
            raise Mistake(
                f"It rejects a right kernel: at a = {a[k]!s}, b = {b[k]!s} that stores "
                f"{fused[k]:.6g} for the exact {exact[k]:.6g}."
            )
        for fault, output in wrong.items():
            error = np.abs(output.astype(np.float64) - exact)
            if np.all(error <= allowed):
                k = np.argmax(error / np.abs(exact))
                raise Mistake(
                    f"It accepts a kernel that {fault}: at a = {a[k]!s}, b = {b[k]!s} that stores "
                    f"{float(output[k]):.6g} for the exact {exact[k]:.6g}."
                )
    return f"On three fresh samples it accepts the right kernel and stops {len(wrong)} wrong ones."


def _through_float32(formula: Callable[[Array], Array]) -> Callable[[Array], Array]:
    def kernel(x: Array) -> Array:
        with np.errstate(all="ignore"):
            return formula(np.asarray(x).astype(np.float32)).astype(np.float16)

    return kernel


# The operator that each claims to be, its kernel, and the fault if it has one.
_LIBRARY = [
    ("tanh", _through_float32(np.tanh), ""),
    ("softplus", _through_float32(lambda x: np.log1p(np.exp(x))), "returns inf at x = 100"),
    ("elu", _through_float32(lambda x: np.where(x > 0, x, np.expm1(x))), ""),
    ("softsign", _through_float32(lambda x: x / (1 + np.abs(x))), "returns nan at x = inf"),
    ("relu", _through_float32(lambda x: np.where(x > 0, x, 0)), "returns 0 at x = nan"),
    (
        "tanh",
        _through_float32(lambda x: np.where(np.abs(x) < 0.15, x, np.tanh(x))),
        "returns x itself at x = 0.14, which is 7 ULP too much",
    ),
]


@exercise(
    "counterexample",
    hint="An audit's max_ulp covers only the finite results. Wrong NaNs and infinities count too.",
)
def counterexample(answer: Any) -> str:
    for name, kernel, fault in _LIBRARY:
        found = run(answer, kernel, name)
        if found is None and fault:
            raise Mistake(f"You find nothing wrong with a {name} kernel that {fault}.")
        if found is not None:
            x = np.array([number(found, "The input")]).astype(np.float16)
            actual, exact = kernel(x), wb.exact(getattr(ops, name), x)
            both_nan = np.isnan(actual[0]) and np.isnan(exact[0])
            if both_nan or wb.ulp_error(actual, exact)[0] <= 1:
                raise Mistake(
                    f"You accuse a {name} kernel at x = {x[0]:g}, but it returns {actual[0]:g} "
                    f"there, and the exact value is {exact[0]:.6g}."
                )
    return "It finds a real fault in each faulty kernel, and accuses no right one."
