"""Lesson 7: AddN, sums and softmax."""

import math
from typing import Any

import numpy as np

from workbench.course.checking import Mistake, exercise
from workbench.course.judging import array_like, call, number, shown
from workbench.dtypes import Array


@exercise(
    "variance",
    hint="mean(x²) - mean(x)² subtracts two large and nearly equal numbers. Subtract first, and "
    "square afterwards.",
)
def variance(answer: Any) -> str:
    noise = np.random.RandomState(7).standard_normal(1000)
    for dtype, centre in [(np.float32, 0), (np.float32, 1e4), (np.float64, 1e9)]:
        x = (centre + noise).astype(dtype)
        exact = float(np.var(x.astype(np.float64) - centre))
        actual = number(call(answer, x), "The variance")
        if not math.isclose(actual, exact, rel_tol=1e-4):
            by_n = math.isclose(actual, exact * 1000 / 999, rel_tol=1e-4)
            raise Mistake(
                f"For {x.dtype} values {shown(x)} you get {actual:.6g}, not {exact:.6g}.",
                "Layer normalisation divides by n, not by n - 1." if by_n else "",
            )
    return "It keeps four digits even when the mean is a billion times the spread."


def _log_sum_exp(x: Array) -> float:
    return float(np.logaddexp.reduce(x.astype(np.float64)))


@exercise("logsumexp", hint="Take the maximum out of the sum, as softmax does, and add it back.")
def logsumexp(answer: Any) -> str:
    masked = "The maximum is -inf here, and -inf - -inf is NaN. Shift by something finite."
    rows = [[0, 0], [1, 2, 3], [1000, 1001], [-1000, -1001], [5, -np.inf], [-np.inf, -np.inf]]
    for row in rows:
        x = np.array(row, np.float32)
        actual, exact = number(call(answer, x), "The result"), _log_sum_exp(x)
        if not math.isclose(actual, exact, rel_tol=1e-6):
            raise Mistake(
                f"For x = {shown(x)} you get {actual:.7g}, not {exact:.7g}.",
                masked if exact == -np.inf else "",
            )
    return "It survives large scores, small scores and masks."


def _summary(x: Array) -> tuple[float, float]:
    return float(x.max()), float(np.exp(x - x.max()).sum())


@exercise(
    "online-softmax",
    hint="Each total is measured from its own maximum. Rescale both to the common maximum before "
    "adding, with exponents that are never positive.",
)
def online_softmax(answer: Any) -> str:
    pieces = [
        ([0, 1], [1, -2]),
        ([1, 2], [3, 5]),
        ([4, 3], [0]),
        ([900, 901], [-900]),
        ([0], [800]),
    ]
    for left, right in pieces:
        a, b, whole = (_summary(np.array(x, float)) for x in (left, right, left + right))
        top, total = array_like(call(answer, a, b), (2,), np.float64)
        if top != whole[0] or not math.isclose(total, whole[1], rel_tol=1e-12):
            raise Mistake(
                f"The pieces {left} and {right} have the summaries {a} and {b}. You merge them "
                f"into ({top:g}, {total:.7g}), but the whole has ({whole[0]:g}, {whole[1]:.7g})."
            )
    return "Merged summaries equal the summary of the whole, even for scores 1,800 apart."
