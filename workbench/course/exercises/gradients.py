"""Lesson 5: gradients in low precision."""

import math
from typing import Any

import numpy as np

import workbench as wb
from workbench import ops
from workbench.course.accuracy import WRONG_FORMULA, expect_accurate, expect_stable, spread
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import call, number, run
from workbench.ir.dtypes import Array


def _tanh_hint(x: float, actual: float) -> str:
    tail = (
        "Out here the slope is about 4 · exp(-2|x|), so build it from that. A subtraction from 1 "
        "cancels, a positive exponent overflows, and a cut-off loses it."
    )
    return tail if abs(x) > 10 else ""


def _tanh_inputs(dtype: Any) -> Array:
    x, reach = spread(dtype), 40 if dtype is np.float32 else 350
    return x[(np.abs(x) <= reach) | (np.abs(x) > 2 * reach)]  # between, the slope is subnormal


@exercise(
    "tanh-slope",
    hint="1 - tanh(x)² cancels once tanh(x) is near ±1. Work from x, with e = exp(-2|x|).",
)
def tanh_slope(answer: Any) -> str:
    expect_stable(answer, wb.grad(ops.tanh), lambda x: 16, _tanh_hint, _tanh_inputs)
    return "It is within 16 ULP in float32 and float64, in both tails."


def _entropy_hint(p: float, actual: float) -> str:
    if p == 0:
        not_flat = "At 0 the result must not depend on p. Give the logarithm 1 there, with where()."
        return not_flat if np.isfinite(actual) else ""
    if not np.isfinite(actual):
        return "For so small a p, 1 / p overflows." if p < 0.01 else WRONG_FORMULA
    if p < 0.01:
        return "An epsilon or a threshold changes the answer for a small p. Only 0 needs a guard."
    return "Use only `ops`, since NumPy records no gradient, and add no epsilon."


@exercise(
    "safe-entropy",
    hint="The backward pass also visits the branch that where() did not choose, and 0 · inf is "
    "NaN. Give that branch an input at which it is harmless.",
)
def safe_entropy(answer: Any) -> str:
    ordinary = np.array([0.5, 0.25, 0.75], np.float32)
    exact = -ordinary * np.log(ordinary.astype(np.float64))
    result = call(answer, wb.Tensor(ordinary))
    expect_accurate(ordinary, result, exact, 1000, lambda *_: WRONG_FORMULA, ", for the value,")
    tiny = [*np.geomspace(1e-3, 1e-44, 42), 2.0**-149]  # down to the smallest float32
    for values in ([0.5, 0.25, *tiny], [1.0, 0.0, 0.5]):
        p = np.array(values, np.float32)
        log = np.log(np.where(p > 0, p, 1).astype(np.float64))
        value = call(answer, wb.Tensor(p))
        expect_accurate(p, value, -p * log, 8, _entropy_hint, ", for the value,")
        slope = run(lambda t: wb.grad(answer)(t), p)
        exact = np.where(p > 0, -log - 1, 0)
        expect_accurate(p, slope, exact, 8, _entropy_hint, ", for the gradient,")
    return "The value and the gradient are right at 0, and down to the smallest float32."


_LIMIT = "The limit is 65504, a little below 2^16, and a gradient may reach it exactly."
_GRADIENTS = [
    ([0.003], ""),
    ([3e-6, 1e-9], "The largest gradient decides, and the scale has no cap."),
    ([1e-7, -0.02, 0.0], "It is the size that counts, so mind the negative gradients."),
    ([2.0**-10], _LIMIT),
    ([65504 / 1024], _LIMIT),
    ([65504.5 / 1024], _LIMIT),
    ([-1e6, 2.0], "A power of two can be less than 1."),
    ([1e-30], "The scale has no cap, and may not fit in an integer of NumPy's."),
    ([1e-40], "65504 / 1e-40 overflows in float32. Convert the gradient with float() first."),
]


@exercise(
    "loss-scale", hint="The largest size decides: round the exponent of 65504 / |gradient| down."
)
def loss_scale(answer: Any) -> str:
    for case, hint in _GRADIENTS:
        gradients = np.array(case, np.float32)
        scale = number(call(answer, gradients), "The scale")
        largest = float(np.abs(gradients).max()) * scale
        said = f"For the gradients {case} you choose {scale:.9g}"
        if math.frexp(scale)[0] != 0.5:
            not_a_power = "Return 2^k for a whole k. Any other factor rounds."
            is_first = case == _GRADIENTS[0][0]
            raise Mistake(
                f"{said}, which is not a power of two.", not_a_power if is_first else hint
            )
        if largest > 65504:
            raise Mistake(f"{said}, and the largest becomes {largest:g}, above 65504.", hint)
        if 2 * largest <= 65504:
            raise Mistake(f"{said}, but {2 * scale:.9g} would fit too.", hint)
    return "It picks the largest safe power of two each time."
