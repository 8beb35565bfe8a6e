"""Lesson 4: cancellation and overflow. Each check includes float64, which has nothing wider."""

from typing import Any

import numpy as np

import workbench as wb
from workbench import ops
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import call, expect_accurate, spread

_DTYPES = (np.float32, np.float64)


def _log_sigmoid_hint(x: float) -> str:
    if x > 0:
        return "Here the sigmoid is close to 1, so 1 + exp(-x) absorbs the part that matters."
    return "Here exp(-x) overflows, or exp(x) underflows. Take the large part out of the log."


@exercise("log-sigmoid", hint="How is it related to softplus?")
def log_sigmoid(answer: Any) -> str:
    for dtype in _DTYPES:
        x = spread(dtype)
        expect_accurate(x, call(answer, x), wb.exact(ops.logsigmoid, x), 8, _log_sigmoid_hint)
    return "It is within 8 ULP in float32 and float64, from -inf to inf."


@exercise(
    "gelu-tail",
    hint="For negative u, tanh(u) is near -1, and 1 + tanh(u) cancels. Write tanh with "
    "exponentials and add the 1 on paper.",
)
def gelu_tail(answer: Any) -> str:
    for dtype in _DTYPES:
        x = spread(dtype, -9, 1e4)
        wide = np.minimum(x.astype(np.float64), 0)
        condition = 1 + 1.6 * np.abs(wide + 3 * 0.044715 * wide**3)  # of exp(2u), in the tail
        exact = wb.exact(lambda t: ops.gelu(t, approximate="tanh"), x)
        expect_accurate(x, call(answer, x), exact, 8 * condition)
    return "It is within 8 ULP times the condition number, in float32 and float64, from -9 up."


@exercise(
    "elu-without-expm1",
    hint="Near 0, use a form with no subtraction of near equals: a Taylor series, or an identity "
    "with t = tanh(x / 2).",
)
def elu_without_expm1(answer: Any) -> str:
    if {"expm1", "elu", "celu"} & set(getattr(getattr(answer, "__code__", None), "co_names", ())):
        raise Mistake("This chip has no expm1, and no ELU to borrow.")
    for dtype in _DTYPES:
        x = spread(dtype)
        expect_accurate(x, call(answer, x), wb.exact(ops.elu, x), 8)
    return "It is within 8 ULP in float32 and float64, from -inf to inf."
