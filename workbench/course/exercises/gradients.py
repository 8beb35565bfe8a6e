"""Lesson 5: gradients in low precision."""

import math
from typing import Any

import numpy as np

import workbench as wb
from workbench import ops
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import call, expect_accurate, number, run, spread


def _tanh_hint(x: float) -> str:
    return "Something overflows here. The slope is even, so use -|x|." if abs(x) > 20 else ""


@exercise(
    "tanh-slope",
    hint="1 - tanh(x)² cancels once tanh(x) is near ±1. Work from x, with e = exp(-2|x|).",
)
def tanh_slope(answer: Any) -> str:
    for dtype, reach in [(np.float32, 40), (np.float64, 350)]:
        x = spread(dtype)
        x = x[(np.abs(x) <= reach) | (np.abs(x) > 2 * reach)]  # between, the slope is subnormal
        exact = wb.exact(wb.grad(ops.tanh), x)
        expect_accurate(x, call(answer, x), exact, 16, _tanh_hint)
    return "It is within 16 ULP in float32 and float64, in both tails."


@exercise(
    "safe-entropy",
    hint="The backward pass also visits the branch that where() did not choose, and 0 · inf is "
    "NaN. Give that branch an input at which it is harmless.",
)
def safe_entropy(answer: Any) -> str:
    p = np.array([0.5, 0.25, 1.0, 0.0, 1e-3, 1e-30], np.float32)
    wide = p.astype(np.float64)
    log = np.log(np.where(p > 0, wide, 1))
    bias = "A small epsilon changes the answer for a small p. Use a second where() instead."

    def hint(x: float) -> str:
        return bias if 0 < x < 0.01 else ""

    expect_accurate(p, call(answer, wb.Tensor(p)), -wide * log, 8, hint, ", for the value,")
    slope = run(lambda t: wb.grad(answer)(t), p)
    expect_accurate(p, slope, np.where(p > 0, -log - 1, 0), 8, hint, ", for the gradient,")
    return "The value and the gradient are right, at 0 and at 1e-30 too."


@exercise(
    "loss-scale",
    hint="The largest magnitude decides, and 65504 is the limit. Mind the negative gradients.",
)
def loss_scale(answer: Any) -> str:
    cases = [[3e-6, 1e-9], [1e-7, -0.02, 0.0], [2.0**-10], [65504 / 1024], [-1e6, 2.0], [0.9999]]
    for case in cases:
        scale = number(call(answer, np.array(case, np.float32)), "The scale")
        largest = float(np.abs(np.array(case, np.float32)).max())
        said = f"For the gradients {case} you choose {scale:.9g}"
        if math.frexp(scale)[0] != 0.5:
            raise Mistake(f"{said}, which is not a power of two.", "Any other factor rounds.")
        if largest * scale > 65504:
            raise Mistake(f"{said}, and the largest becomes {largest * scale:g}, above 65504.")
        if largest * scale * 2 <= 65504:
            raise Mistake(f"{said}, but {2 * scale:.9g} would fit too.")
    return "It picks the largest safe power of two each time."
