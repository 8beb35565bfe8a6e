"""Probabilities from a row of scores, and their logarithms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from workbench.catalog import axes, gradients
from workbench.catalog.double_double import extended
from workbench.catalog.moving import shaping
from workbench.catalog.names import public
from workbench.catalog.reducing.reductions import exact_sum, finite_mean, rms, size_of_mean, sum_
from workbench.catalog.registry import along_axes
from workbench.ir.dtypes import Array
from workbench.ir.functions import log1p, narrow, short, where, wide
from workbench.ir.kinds import ROW
from workbench.ir.primitives import EXP
from workbench.ir.rows import row_max, row_sum
from workbench.ir.tensors import Axes, Tensor, TensorLike
from workbench.ir.tracing import cast
from workbench.ir.traits import Counterpart, Keep
from workbench.ir.value import Value


def below_top(x: Value) -> Value:
    """x minus the row's maximum, so that exp cannot overflow. +inf is at the top, not NaN."""
    top = row_max(x, may_skip_nan=True).named("top")  # a NaN reaches the sum in any case
    gap = (wide(x) - wide(top)).named("gap")
    return where(top < math.inf, gap, where(wide(x) == math.inf, 0, gap))


def _scores(x: Array) -> Array:
    top, is_infinite = x.max(axis=-1, keepdims=True, initial=-np.inf), x == np.inf
    return extended(np.where(is_infinite, 0, x)) - np.where(is_infinite, 0, top)


def _probabilities(x: Array) -> Array:
    """For the references; not yet rounded, as their differences need the extra digits."""
    weights = np.exp(_scores(x))
    return weights / exact_sum(weights)


@along_axes(kind=ROW, latex=r"\frac{e^{x_i}}{\sum_j e^{x_j}}", counterpart=Counterpart("Softmax"))
def softmax(x: Value) -> Value:
    """Probabilities from scores. -inf is a mask; a row with nothing else gives NaN."""
    weight = short(EXP, below_top(x)).named("weight")
    return weight * wide(1 / row_sum(weight))


@softmax.gradient
def _(dy: Value, x: Value) -> Value:
    score = below_top(x).named("score")
    weight = short(EXP, score).named("weight")
    scale = (1 / row_sum(weight)).named("scale")
    # Adding a constant to dy changes nothing. Making it 0 at the top entry avoids the
    # cancellation in dy - mean(dy) when that entry holds nearly all the weight.
    centred = (wide(dy) - row_max(where(score == 0, wide(dy), -math.inf))).named("centred")
    return weight * wide(scale) * (centred - wide(row_sum(centred * weight) * scale))


@softmax.reference
def _(x: Array) -> Array:
    return _probabilities(x).astype(float)


@softmax.gradient_reference
def _(dy: Array, x: Array) -> Array:
    p = _probabilities(x)
    dy = np.broadcast_to(dy, p.shape)
    lead = extended(dy) - np.take_along_axis(dy, x.argmax(axis=-1)[..., None], axis=-1)
    return (p * (lead - exact_sum(p * lead))).astype(float)


def _weights_and_gaps(x: Array) -> tuple[Array, Array]:
    """For the error terms. A rounding of its gap to the top moves a weight by that share of it."""
    top = x.max(axis=-1, keepdims=True)
    weights = np.exp(x - top)
    return weights / weights.sum(axis=-1, keepdims=True), np.minimum(top - x, 100)


@softmax.error_terms
def _(y: Array, x: Array) -> Array:
    p, gap = _weights_and_gaps(x)
    return p * gap / 2


@softmax.gradient_error_terms
def _(dy: Array, x: Array) -> Array:
    """Flash attention takes the mean of dy from another sum, which errs by the size of any dy."""
    p, gap = _weights_and_gaps(x)
    other = rms(np.broadcast_to(dy, x.shape)) * p.max(axis=-1, keepdims=True)
    return p * (np.abs(dy) + (p * np.abs(dy)).sum(axis=-1, keepdims=True) + other) * (1 + gap / 4)


@softmax.narrow_error_terms
def _(y: Array, x: Array) -> Array:
    p, gap = _weights_and_gaps(x)
    return p * (gap + (p * gap).sum(axis=-1, keepdims=True)) / 2


@softmax.gradient_narrow_error_terms
def _(dy: Array, x: Array) -> Array:
    p, gap = _weights_and_gaps(x)
    dy = np.broadcast_to(dy, x.shape)
    mean = np.abs((p * dy).sum(axis=-1, keepdims=True))
    wander = np.sqrt((p * p * (dy * dy * (1 + gap / 2) ** 2 + rms(dy) ** 2)).sum(-1, keepdims=True))
    return p * ((np.abs(dy) + mean) * (1 + gap / 2) + wander)


@softmax.fault("padding counted", "the sum in {op} counts zeros that pad the row to 2ⁿ")
def _(x: Array) -> Array | None:
    n = x.shape[-1]
    padding = np.zeros((*x.shape[:-1], (1 << (n - 1).bit_length()) - n))
    return _weights_and_gaps(np.concatenate([x, padding], -1))[0][..., :n] if padding.size else None


@public(softmax, function="softmax", torch="softmax.int")
def softmax_along(input: TensorLike, axis: Axes = -1, *, dtype: Any = None) -> Tensor:
    """Probabilities from scores, which are first cast to `dtype`. -inf is a mask."""
    scores = input if dtype is None else shaping.cast_anything(input, dtype)
    return axes.along_rows(softmax, scores, axis)


@public(softmax, method="softmax")
def softmax_of_tensor(x: Tensor, axis: Axes, dtype: Any = None) -> Tensor:
    """Probabilities from scores, which are first cast to `dtype`. -inf is a mask."""
    return softmax_along(x, axis, dtype=dtype)


@public(softmax, primitive="Softmax", cell="Softmax")
def softmax_layer(x: TensorLike, *, axis: Axes = -1) -> Tensor:
    return axes.along_rows(softmax, x, axis)


@public(gradient="SoftmaxGrad")
def softmax_grad_by_output(y: TensorLike, dy: TensorLike) -> Tensor:
    """The gradient of softmax along the last axis, from its output."""
    y, dy = gradients.float_tensors("softmax_grad", y=y, dy=dy)
    gradients.check_shape(dy, y.shape, "softmax_grad: dy")

    def steps(y: Any, dy: Any) -> list[Tensor]:
        return [y * (dy - axes.reduce(sum_, y * dy, -1, True))]

    return gradients.rounded_once(steps, [y, dy], like=[y])[0]


def split_weights(score: Value) -> tuple[Value, Value]:
    """How many entries are at the top, and the weight of the rest, which 1 + rest would lose."""
    ties = row_sum(cast(score == 0, score.dtype)).named("ties")
    rest = row_sum(where(score == 0, 0, short(EXP, score))).named("rest")
    return ties, rest


@along_axes(kind=ROW, latex=r"x_i - \log \sum_j e^{x_j}", counterpart=Counterpart("LogSoftmax"))
def log_softmax(x: Value) -> Value:
    """The log of softmax. A dominant entry keeps its small negative value."""
    score = below_top(x).named("score")
    ties, rest = split_weights(score)
    return score - wide(log1p(rest + (ties - 1)))


@log_softmax.gradient
def _(dy: Value, x: Value) -> Value:
    score = below_top(x).named("score")
    ties, rest = split_weights(score)
    total, scale = row_sum(dy).named("total"), (1 / (ties + rest)).named("scale")
    # dy - p * total, rearranged at the top entries, where p may round to 1.
    at_top = (dy * ties - total + dy * rest) * scale
    return narrow(where(score == 0, at_top, dy - short(EXP, score) * (total * scale)))


@log_softmax.reference
def _(x: Array) -> Array:
    others = np.exp(_scores(np.sort(x, axis=-1))[..., :-1])
    result = (_scores(x) - np.log1p(exact_sum(others))).astype(float)
    return np.where(np.isnan(result).any(axis=-1, keepdims=True), np.nan, result)


@log_softmax.gradient_reference
def _(dy: Array, x: Array) -> Array:
    p = _probabilities(x)
    dy = np.broadcast_to(dy, p.shape)
    is_top = np.arange(p.shape[-1]) == x.argmax(axis=-1)[..., None]
    at_top = dy * exact_sum(p * ~is_top) - p * exact_sum(np.where(is_top, 0, dy))
    return np.where(is_top, at_top, dy - p * exact_sum(dy)).astype(float)


@log_softmax.error_terms
def _(y: Array, x: Array) -> Array:
    return 1 + np.abs(x.max(axis=-1, keepdims=True)) / 2


@log_softmax.gradient_error_terms
def _(dy: Array, x: Array) -> Array:
    """Many kernels take exp(x - y) from a log-sum y, which has been rounded."""
    p, gap = _weights_and_gaps(x)
    dy = np.broadcast_to(dy, x.shape)
    by_log_sum = np.abs(finite_mean(dy) * x.max(axis=-1, keepdims=True)) / 2
    return np.abs(dy) + p * x.shape[-1] * (finite_mean(np.abs(dy)) * (1 + gap / 4) + by_log_sum)


@log_softmax.gradient_narrow_error_terms
def _(dy: Array, x: Array) -> Array:
    """Kernels take the exponential of their saved result, which makes its error a relative one."""
    p, gap = _weights_and_gaps(x)
    total = size_of_mean(np.broadcast_to(dy, x.shape)) * x.shape[-1]
    return np.abs(dy) + p * total * (1 + (gap - np.log(p.max(axis=-1, keepdims=True))) / 2)


def by_log_sum(keep: Keep, x: Array) -> Array:
    """The probabilities, as a backward pass gets them from what its forward pass has saved."""
    top = x.max(axis=-1, keepdims=True)
    log_total = keep("log", np.log(np.exp(x - top).sum(axis=-1, keepdims=True)))
    return np.asarray(np.exp(keep("log p", x - keep("log-sum", top + log_total))))


@log_softmax.gradient_textbook
def _(keep: Keep, dy: Array, x: Array) -> Array:
    """The forward pass saves its result, and so has no reason to round a log-sum."""
    p = by_log_sum(lambda name, value: value if name == "log-sum" else keep(name, value), x)
    return np.asarray(dy - p * np.broadcast_to(dy, x.shape).sum(axis=-1, keepdims=True))


@public(log_softmax, function="log_softmax", torch="log_softmax.int")
def log_softmax_along(logits: TensorLike, axis: Axes = -1) -> Tensor:
    return axes.along_rows(log_softmax, logits, axis)


@public(log_softmax, primitive="LogSoftmax", cell="LogSoftmax")
def log_softmax_layer(x: TensorLike, *, axis: Axes = -1) -> Tensor:
    return axes.along_rows(log_softmax, x, axis)


@public(gradient="LogSoftmaxGrad")
def log_softmax_grad_by_output(y: TensorLike, dy: TensorLike, *, axis: Axes = -1) -> Tensor:
    """The gradient of log_softmax, from its output."""
    y, dy = gradients.float_tensors("log_softmax_grad", y=y, dy=dy)
    gradients.check_shape(dy, y.shape, "log_softmax_grad: dy")

    def steps(y: Any, dy: Any) -> list[Tensor]:
        return [dy - y.exp() * axes.reduce(sum_, dy, -1 if axis is None else axis, True)]

    return gradients.rounded_once(steps, [y, dy], like=[y])[0]
