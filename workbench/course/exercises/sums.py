"""Lesson 7: AddN, sums and softmax."""

import math
from typing import Any

import numpy as np

from workbench.course.accuracy import WRONG_FORMULA
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import call, hint_for, number, pair, shown
from workbench.course.shortcuts import forbid
from workbench.ir.dtypes import Array


@exercise(
    "variance",
    hint="mean(x²) - mean(x)² subtracts two large and nearly equal numbers. Subtract first, and "
    "square afterwards.",
)
def variance(answer: Any) -> str:
    ready_made = {"var", "nanvar", "std", "nanstd", "cov", "pvariance", "pstdev", "stdev"}
    forbid(answer, ready_made, "Write the definition out, with x.mean() or x.sum().")
    noise = np.random.RandomState(7).standard_normal(1000)
    samples: list[Array] = [
        np.array([1, 2, 4, 8, 16], np.float32),
        noise.astype(np.float32),
        (1e4 + noise).astype(np.float32),
        1e9 + noise,
        1e-6 * noise[:100],
    ]
    for x in samples:
        exact = float(np.var(x.astype(np.float64) - float(x[0])))
        actual = number(call(answer, x), "The variance")
        # A running mean, as in Welford's sound method, loses a few digits to a large offset.
        if not math.isclose(actual, exact, rel_tol=1e-2 if x.mean() > 1000 else 1e-4):
            raise Mistake(
                f"For {x.dtype} values {shown(x)} you get {actual:.6g}, not {exact:.6g}.",
                _variance_hint(x, actual, exact),
            )
    return "It is accurate even when the mean is a billion times the spread."


def _variance_hint(x: Array, actual: float, exact: float) -> str:
    if x.mean() > 1000:
        return ""
    if exact < 1e-6:
        return "Add no epsilon: that belongs to the normalisation, not to the variance."
    mistakes = [
        (exact * x.size / (x.size - 1), "Layer normalisation divides by n, not by n - 1."),
        (exact * x.size, "That is the sum of the squares. Divide it by n."),
        (math.sqrt(exact), "That is the standard deviation. The variance is its square."),
    ]
    return hint_for(actual, mistakes) or WRONG_FORMULA


def _log_sum_exp(x: Array) -> float:
    return float(np.logaddexp.reduce(x.astype(np.float64)))


_ADD_IT_BACK = "Whatever you take out of the sum has to be added back, outside the logarithm."
_ONLY_THE_MAXIMUM = "Shift by the maximum: only that keeps every exponent at or below 0."
_SCORES = [
    ([0, 0], WRONG_FORMULA),
    ([1, 2, 3], WRONG_FORMULA),
    ([1000, 1001], ""),
    (
        [-1000, -1001],
        "Every term underflows here, unless you shift by the maximum, negative or not.",
    ),
    ([-1000, -1000, 1000], _ONLY_THE_MAXIMUM),
    ([-1000, 1000, 999, -1000, -1000], _ONLY_THE_MAXIMUM),
    ([7], "One score is its own log-sum-exp."),
    ([-np.inf, 5, 4], "A masked score adds exp(-inf), which is 0. It must not be the shift."),
    ([-1000, -np.inf], "A masked score adds exp(-inf), which is 0. No finite score stands for it."),
    ([-np.inf, -np.inf], "The maximum is -inf here, and -inf - -inf is NaN. Return early."),
]


@exercise("logsumexp", hint="Take the maximum out of the sum, as softmax does, and add it back.")
def logsumexp(answer: Any) -> str:
    for row, hint in _SCORES:
        x = np.array(row, np.float32)
        actual, exact = number(call(answer, x), "The result"), _log_sum_exp(x)
        if not math.isclose(actual, exact, rel_tol=1e-6):
            known = [(exact - x.max(), _ADD_IT_BACK)] if np.isfinite(exact) else []
            message = f"For x = {shown(x)} you get {actual:.7g}, not {exact:.7g}."
            raise Mistake(message, hint_for(actual, known) or hint)
    return "It survives large scores, small scores, scores far apart and masks."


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
        ([2, 1], [2]),
        ([-900], [-901, -902]),
    ]
    for left, right in pieces:
        a, b, whole = (_summary(np.array(x, float)) for x in (left, right, left + right))
        top, total = pair(call(answer, a, b), "the maximum", "the total")
        if top != whole[0] or not math.isclose(total, whole[1], rel_tol=1e-12):
            raise Mistake(
                f"The pieces {left} and {right} have the summaries {a} and {b}. You merge them "
                f"into ({top:g}, {total:.7g}), but the whole has ({whole[0]:g}, {whole[1]:.7g}).",
                "" if top == whole[0] else "The first of the pair is the larger of the two maxima.",
            )
    return "Merged summaries equal the summary of the whole, even for scores 1,800 apart."
