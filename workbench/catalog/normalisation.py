"""Operators that rescale each row of the last axis by what the whole row holds."""

import math

import numpy as np

from workbench import dtypes
from workbench.catalog.reductions import exact_sum
from workbench.catalog.registry import along_axes
from workbench.dtypes import Array
from workbench.ir.attributes import NonNegative
from workbench.ir.primitives import (
    fma,
    log1p,
    maximum,
    narrow,
    row_length,
    row_max,
    row_sum,
    row_sum_of_squares,
    short,
    sqrt,
    where,
    wide,
)
from workbench.ir.trace import Operand, Value, cast, constant, operator_dtype


def _below_top(x: Value) -> Value:
    """x minus the row's maximum, so that exp cannot overflow. +inf is at the top, not NaN."""
    top = row_max(x, may_skip_nan=True)  # a NaN reaches the sum in any case
    gap = wide(x) - wide(top)
    return where(top < math.inf, gap, where(wide(x) == math.inf, 0, gap))


def _scores(x: Array) -> Array:
    return np.where(x == np.inf, 0, x - x.max(axis=-1, keepdims=True, initial=-np.inf))


def _probabilities(x: Array) -> Array:
    """For the references; in long double, whose extra digits their differences need."""
    weights = np.exp(_scores(x.astype(np.longdouble)))
    return weights / exact_sum(weights)


@along_axes(loop="row", latex=r"\frac{e^{x_i}}{\sum_j e^{x_j}}")
def softmax(x: Value) -> Value:
    """Probabilities from scores. -inf is a mask; a row with nothing else gives NaN."""
    weight = short("exp", _below_top(x))
    return weight * wide(1 / row_sum(weight))


@softmax.gradient
def _(dy: Value, x: Value) -> Value:
    score = _below_top(x)
    weight = short("exp", score)
    scale = 1 / row_sum(weight)
    # Adding a constant to dy changes nothing. Making it 0 at the top entry avoids the
    # cancellation in dy - mean(dy) when that entry holds nearly all the weight.
    centred = wide(dy) - row_max(where(score == 0, wide(dy), -math.inf))
    return weight * wide(scale) * (centred - wide(row_sum(centred * weight) * scale))


@softmax.reference
def _(x: Array) -> Array:
    return _probabilities(x).astype(float)


@softmax.gradient_reference
def _(dy: Array, x: Array) -> Array:
    p = _probabilities(x)
    dy = np.broadcast_to(dy, p.shape)
    lead = dy - np.take_along_axis(dy, p.argmax(axis=-1)[..., None], axis=-1)
    return (p * (lead - exact_sum(p * lead))).astype(float)


def _split_weights(score: Value) -> tuple[Value, Value]:
    """How many entries are at the top, and the weight of the rest, which 1 + rest would lose."""
    ties = row_sum(cast(score == 0, score.dtype))
    rest = row_sum(where(score == 0, 0, short("exp", score)))
    return ties, rest


@along_axes(loop="row", latex=r"x_i - \log \sum_j e^{x_j}")
def log_softmax(x: Value) -> Value:
    """The log of softmax. A dominant entry keeps its small negative value."""
    score = _below_top(x)
    ties, rest = _split_weights(score)
    return score - wide(log1p(rest + (ties - 1)))


@log_softmax.gradient
def _(dy: Value, x: Value) -> Value:
    score = _below_top(x)
    ties, rest = _split_weights(score)
    total, scale = row_sum(dy), 1 / (ties + rest)
    # dy - p * total, rearranged at the top entries, where p may round to 1.
    at_top = (dy * ties - total + dy * rest) * scale
    return narrow(where(score == 0, at_top, dy - short("exp", score) * (total * scale)))


@log_softmax.reference
def _(x: Array) -> Array:
    scores = _scores(x.astype(np.longdouble))
    others = np.exp(np.sort(scores, axis=-1)[..., :-1])
    result = scores - np.log1p(exact_sum(others))
    return np.where(np.isnan(scores).any(axis=-1, keepdims=True), np.nan, result).astype(float)


@log_softmax.gradient_reference
def _(dy: Array, x: Array) -> Array:
    p = _probabilities(x)
    dy = np.broadcast_to(dy, p.shape)
    is_top = np.arange(p.shape[-1]) == p.argmax(axis=-1)[..., None]
    at_top = dy * exact_sum(np.where(is_top, 0, p)) - p * exact_sum(np.where(is_top, 0, dy))
    return np.where(is_top, at_top, dy - p * exact_sum(dy)).astype(float)


def _average(x: Value) -> Value:
    return row_sum(x) / row_length()


def _centre(x: Value) -> tuple[Value, Value]:
    """x minus its mean in float64, where squares cannot overflow, and what it was scaled by."""
    if operator_dtype() != dtypes.float64:
        roomy = cast(x, dtypes.float64)
        return roomy - _average(roomy), constant(1, dtypes.float64)
    # float64 has nothing wider: shrink a huge row, and take the mean's rounding error off too.
    shrink = where(row_max(abs(x)) > 1e140, constant(2.0**-560, x.dtype), 1)
    rough = x * shrink - _average(x * shrink)
    return rough - _average(rough), shrink


def _standardise(x: Value, epsilon: Operand) -> tuple[Value, Value]:
    """(x - mean) / deviation, and 1 / deviation."""
    centred, shrink = _centre(x)
    # The mean of squares minus the squared mean would cancel; so subtract first.
    variance = row_sum_of_squares(centred) / row_length()
    if shrink.primitive == "constant":
        scale = 1 / sqrt(variance + epsilon)
        return centred * scale, scale
    scale = 1 / sqrt(
        variance + where(shrink < 1, maximum(epsilon * shrink * shrink, 1e-300), epsilon)
    )
    return centred * scale, where(variance == 0, 1 / sqrt(epsilon), scale * shrink)


def _deviations(x: Array) -> Array:
    rough = x - exact_sum(x) / x.shape[-1]
    return rough - exact_sum(rough) / x.shape[-1]


def _spread(x: Array, epsilon: float) -> Array:
    return np.sqrt(exact_sum(_deviations(x) ** 2) / x.shape[-1] + epsilon)


@along_axes(loop="row", latex=r"\gamma \, \frac{x - \mu}{\sqrt{\sigma^2 + \epsilon}} + \beta")
def layer_norm(x: Value, gamma: Value, beta: Value, *, epsilon: NonNegative = 1e-5) -> Value:
    """Each row brought to mean 0 and variance 1, then scaled by gamma and shifted by beta."""
    standard, _ = _standardise(x, epsilon)
    return fma(wide(standard), gamma, beta)


@layer_norm.gradient
def _(dy: Value, x: Value, gamma: Value, beta: Value, *, epsilon: Value) -> tuple[Value, ...]:
    standard, scale = _standardise(x, epsilon)
    pull = cast(dy, dtypes.float64) * gamma
    by_x = scale * (pull - _average(pull) - standard * _average(pull * standard))
    return narrow(by_x), narrow(dy * standard), dy


@layer_norm.reference
def _(x: Array, gamma: Array, beta: Array, *, epsilon: float) -> Array:
    return (gamma * _deviations(x) / _spread(x, epsilon) + beta).astype(float)


@layer_norm.gradient_reference
def _(dy: Array, x: Array, gamma: Array, beta: Array, *, epsilon: float) -> tuple[Array, ...]:
    spread = _spread(x, epsilon)
    z, g = _deviations(x) / spread, np.broadcast_to(dy * gamma, x.shape)
    by_x = (_deviations(g) - z * exact_sum(g * z) / x.shape[-1]) / spread
    return by_x.astype(float), (dy * z).astype(float), dy


@along_axes(loop="reduce", latex=r"\frac{1}{n} \sum_i (x_i - \mu)^2")
def variance(x: Value, *, keep_dims: bool = False) -> Value:
    """The mean squared distance from the mean: the third result of `P.LayerNorm`."""
    centred, shrink = _centre(x)
    return row_sum_of_squares(centred) / row_length() / shrink / shrink


@variance.gradient
def _(dy: Value, x: Value, *, keep_dims: bool) -> Value:
    centred, shrink = _centre(x)
    return narrow(centred * (2 / row_length()) * dy / shrink)


@variance.reference
def _(x: Array, *, keep_dims: bool) -> Array:
    return np.asarray(exact_sum(_deviations(x) ** 2, keep_dims) / x.shape[-1]).astype(float)


@variance.gradient_reference
def _(dy: Array, x: Array, *, keep_dims: bool) -> Array:
    return (2 * dy * _deviations(x) / x.shape[-1]).astype(float)
