"""Lesson 4: cancellation and overflow. Each check includes float64, which has nothing wider."""

import functools
from typing import Any

import numpy as np

from workbench import ops
from workbench.course.accuracy import expect_stable, spread
from workbench.course.checking import exercise
from workbench.course.shortcuts import forbid
from workbench.ir.dtypes import Array


def _log_sigmoid_hint(x: float, actual: float) -> str:
    if x > 0:
        return "Here the sigmoid is close to 1, and a sum absorbs the small part that matters."
    return "Far to the left the result is x itself. Take that part out of the log, unclipped."


@exercise("log-sigmoid", hint="How is it related to softplus?")
def log_sigmoid(answer: Any) -> str:
    expect_stable(answer, ops.logsigmoid, lambda x: 8, _log_sigmoid_hint)
    return "It is within 8 ULP in float32 and float64, from -inf to inf."


def _gelu_ulps(x: Array) -> Array:
    wide = np.minimum(x.astype(np.float64), 0)
    condition: Array = 1 + 1.6 * np.abs(wide + 3 * 0.044715 * wide**3)  # of exp(2u), in the tail
    return 8 * condition


def _gelu_hint(x: float, actual: float) -> str:
    if x > 0:
        return "On the right nothing cancels. Check each constant, and that the result tends to x."
    return "The tail is tiny, but not 0. Avoid 1 + tanh(u), and any cut-off." if actual == 0 else ""


@exercise(
    "gelu-tail",
    hint="For negative u, tanh(u) is near -1, and 1 + tanh(u) cancels. Write tanh with "
    "exponentials and add the 1 on paper.",
)
def gelu_tail(answer: Any) -> str:
    gelu = functools.partial(ops.gelu, approximate="tanh")
    expect_stable(answer, gelu, _gelu_ulps, _gelu_hint, lambda dtype: spread(dtype, -9))
    return "It is within 8 ULP times the condition number, in float32 and float64, from -9 up."


def _elu_hint(x: float, actual: float) -> str:
    if x > 0:
        return "For a positive x, ELU is x itself."
    return "Far to the left, exp(x) - 1 is accurate, and a series is not." if x < -1 else ""


@exercise(
    "elu-without-expm1",
    hint="Near 0, use a form with no subtraction of near equals: a Taylor series, or an identity "
    "with t = tanh(x / 2).",
)
def elu_without_expm1(answer: Any) -> str:
    borrowed = {"expm1", "exprel", "elu", "celu", "selu", "Elu", "CeLU", "SeLU", "ELU", "CELU"}
    forbid(answer, borrowed, "This chip has no expm1, and no ELU to borrow. It does have tanh.")
    expect_stable(answer, ops.elu, lambda x: 8, _elu_hint)
    return "It is within 8 ULP in float32 and float64, from -inf to inf."
