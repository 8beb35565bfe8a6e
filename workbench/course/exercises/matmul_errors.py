"""Lesson 12: why matmuls disagree."""

from collections.abc import Callable
from typing import Any

import numpy as np

import workbench as wb
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import array_like, call, number
from workbench.course.shortcuts import forbid
from workbench.ir.dtypes import Array

Dot = Callable[[Any, Any], Array]


def _normal(m: int, k: int, n: int) -> tuple[Array, Array]:
    random = np.random.RandomState(k)
    a, b = (random.standard_normal(shape).astype(np.float32) for shape in [(m, k), (k, n)])
    return a, b


def _exact(a: Array, b: Array) -> Array:
    return np.asarray(a.astype(float) @ b.astype(float))


def _rms(x: Array) -> float:
    return float(np.sqrt(np.mean(np.square(x))))


def _in_order(a: Any, b: Any) -> Array:
    """The lesson's `in_order`: float32 products, added from left to right."""
    a, b = np.asarray(a, np.float32), np.asarray(b, np.float32)
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != len(b):
        raise Mistake(
            f"`dot` was given arrays of shapes {a.shape} and {b.shape}, which do not match.",
            "It takes two matrices. Cut the columns of a and the rows of b at the same places.",
        )
    if len(b) == 0:
        return np.zeros((len(a), b.shape[1]), np.float32)
    return np.array(np.cumsum(a.T[:, :, None] * b[:, None, :], axis=0)[-1])


def _said(a: Array, b: Array) -> str:
    return f"For a of shape {a.shape} and b of shape {b.shape}"


def _multiplied(answer: Any, a: Array, b: Array, dot: Dot) -> Array:
    result = call(answer, a, b, dot)
    if np.shape(np.asarray(result, object)) != (len(a), b.shape[1]):
        raise Mistake(
            f"{_said(a, b)}, the result should have shape {(len(a), b.shape[1])}.",
            "Return one matrix: the sum of what the calls of `dot` give.",
        )
    if getattr(result, "dtype", None) == np.float64:
        raise Mistake(
            f"{_said(a, b)}, the result should be float32, but is float64.",
            "np.zeros gives float64 unless it is told otherwise.",
        )
    return array_like(result, (len(a), b.shape[1]), np.float32)


def _expect_only_dot(answer: Any, dot: Dot) -> None:
    """If `dot` gives only zeros, whatever is left was multiplied in some other way."""
    if _multiplied(answer, *_normal(3, 150, 4), lambda a, b: 0 * dot(a, b)).any():
        raise Mistake(
            "Some of your products do not go through `dot`.",
            "Multiply only with the `dot` that is passed in, and not with @ or another function.",
        )


_BY_INDEX = (
    "Where the runs end must not depend on k. Give them a fixed length in place of a fixed number, "
    "and add them one after another."
)


@exercise(
    "fixed-order",
    hint="Cut k into runs of a fixed length, such as 64. Call dot on each, and add the results in "
    "order.",
)
def fixed_order(answer: Any) -> str:
    def product(a: Array, b: Array) -> Array:
        return _multiplied(answer, a, b, _in_order)

    for shape in [(3, 1024, 4), (3, 1001, 4), *((2, k, 5) for k in range(1, 260))]:
        a, b = _normal(*shape)
        if not (worst := np.abs(product(a, b) - _exact(a, b)).max()) < 1e-3:
            hint = "k need not be a multiple of a run's length. Take the short last run too."
            message = f"{_said(a, b)}, a result is off by {worst:.2g}."
            raise Mistake(message, "" if shape[1] == 1024 else hint)
    _expect_only_dot(answer, _in_order)
    _expect_invariance(product)
    a, b = _normal(16, 4000, 16)
    yours, plain = (_rms(y - _exact(a, b)) for y in (product(a, b), _in_order(a, b)))
    if yours > plain / 2:
        raise Mistake(
            f"{_said(a, b)}, your root mean square error is {yours:.2g}, and that of one call of "
            f"`dot` is {plain:.2g}. It should be at most half of that.",
            "With runs of length r, a term passes through up to r + k / r additions. Which r "
            "makes that small?",
        )
    return "No bit depends on the batch or on zeros at the end, and the error is less than half."


def _expect_invariance(product: Dot) -> None:
    a, b = _normal(260, 1100, 6)
    whole = product(a, b)
    parts = [np.s_[:count, :] for count in (1, 2, 9, 40)] + [np.s_[:, :1]]
    for rows, columns in parts + [np.s_[i : i + 1, :1] for i in range(8)]:
        part = product(a[rows], b[:, columns])
        if not np.array_equal(part, whole[rows, columns]):
            raise Mistake(
                f"With k = 1,100, a part of the result of shape {part.shape} has other bits alone "
                f"than within the whole, of shape {whole.shape}.",
                "np.sum chooses its order by the array's shape. Add the runs in a loop of your own."
                if part.size == 1
                else "The length of a run must not depend on the number of rows or columns.",
            )
    for k, zeros in [(1100, 1), (1100, 948), (40, 260), (300, 4700)]:
        left, right = a[:4, :k], b[:k]
        longer = product(np.pad(left, [(0, 0), (0, zeros)]), np.pad(right, [(0, zeros), (0, 0)]))
        if not np.array_equal(longer, product(left, right)):
            message = f"The bits change when zeros make k grow from {k:,} to {k + zeros:,}."
            raise Mistake(message, _BY_INDEX)


def _tf32(a: Any, b: Any) -> Array:
    return wb.tensor_core_matmul(a, b, format="tf32")


@exercise(
    "three-products",
    hint="Write each matrix as big + small, where big is what tf32 keeps and small is the rest. "
    "Multiply out, and leave out the least of the four products.",
)
def three_products(answer: Any) -> str:
    calls = 0

    def dot(a: Any, b: Any) -> Array:
        nonlocal calls
        calls += 1
        return _tf32(a, b)

    for shape, scale in [((12, 16, 10), 1.0), ((9, 5, 7), 1e6), ((8, 24, 8), 1e-9)]:
        a, b = (x * np.float32(scale) for x in _normal(*shape))
        said, calls = f"{_said(a, b)}, with values of about {scale:g}", 0
        actual, exact = _multiplied(answer, a, b, dot), _exact(a, b)
        if calls > 3:
            hint = "One of the four products is so small that it can be left out."
            raise Mistake(f"{said}, you call `dot` {calls} times. Three must do.", hint)
        yours, plain = _rms(actual - exact), _rms(_tf32(a, b) - exact)
        if not yours <= plain / 100:
            raise Mistake(
                f"{said}, your root mean square error is {yours:.2g}, and that of one call of "
                f"`dot` is {plain:.2g}. It should be 100 times smaller.",
                _split_hint(scale, calls, yours / plain),
            )
    _expect_only_dot(answer, _tf32)
    return "On the model of a tensor core, three products have under 1% of the error of one."


def _split_hint(scale: float, calls: int, ratio: float) -> str:
    if scale != 1:
        return "float16 has tf32's precision, but not its range. Use wb.formats.tf32.cast."
    if calls < 2:
        return ""
    if ratio > 10:
        return "(big + small) · (big + small) has four terms. Leave out only small · small."
    return (
        "Both a and b lose digits, so each small part needs a product with the other matrix. And "
        "small must be just what `dot` loses of the matrix that you pass as big: it truncates."
    )


_ROOM = 30  # how many times the largest sound error a tolerance may be
_SAME_SIGN = (
    "When the terms have one sign, the running total grows like k, not like √k. Measure it by "
    "the size of the result."
)
_SCALE = "Errors grow in proportion to the values. Take the scale from a and b, or from a @ b."
_GROWTH = (
    "Each of k additions errs by about u times the running total, and errors of random sign add "
    "up like √k. The worst-case bound grows much faster."
)
# k, what a and b are multiplied by, whether their values are all positive, and the hint.
_TOLERANCES = [
    (256, (1, 1), False, ""),
    (16, (1, 1), False, _GROWTH),
    (16384, (1, 1), False, _GROWTH),
    (256, (1000, 1), False, _SCALE),
    (256, (1, 1e-4), False, _SCALE),
    (256, (1, 1), True, _SAME_SIGN),
    (16384, (1, 1), True, _SAME_SIGN),
    (6, (49, 1), False, "One sample in a hundred is as unlucky as this. Leave a wider margin."),
    (38, (783, 1), False, "These errors happen to be small. A margin of 2 to 5 times is enough."),
    (4096, (-100, 1), True, "An error has a size, whatever the sign of the result. Take abs."),
]


@exercise(
    "matmul-atol",
    hint="An addition errs by about u = 2⁻²⁴ times the running total, and k errors of random sign "
    "add up to √k times one of them. Leave a margin of a few times that.",
)
def matmul_atol(answer: Any) -> str:
    forbid(answer, {"tolerance"}, "Work it out from u, k and the size of the values.")
    for k, scales, has_one_sign, hint in _TOLERANCES:
        factors = zip(_normal(8, k, 8), np.array(scales, np.float32), strict=True)
        a, b = (scale * (np.abs(x) if has_one_sign else x) for x, scale in factors)
        exact = _exact(a, b)
        orders = _in_order(a, b), _in_order(a[:, ::-1], b[::-1])
        worst = max(float(np.abs(y - exact).max()) for y in orders)
        atol = number(call(answer, a, b), "The atol")
        kind = "terms of one sign" if has_one_sign else "terms of both signs"
        said = (
            f"With k = {k:,}, {kind}, and values of about {scales[0]:g} in a and {scales[1]:g} in "
            f"b, your atol is {atol:.2g}. A sound kernel errs by up to {worst:.2g}"
        )
        if not atol >= worst:
            raise Mistake(f"{said}, so it would fail.", hint)
        if atol > _ROOM * worst:
            raise Mistake(f"{said}, and yours is over {_ROOM} times that, so bugs can hide.", hint)
    return "It passes sound kernels with little to spare, whatever k, the scale and the signs."
