"""The cross entropy of each row of logits. `losses.py` has the function that users call.

There is one operator for a target that is a row of probabilities, and one for a class index.
Neither stores the softmax: the gradient computes it again.
"""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np

from workbench.catalog import errors
from workbench.catalog.norms.softmax import below_top, by_log_sum, log_softmax, split_weights
from workbench.catalog.reducing.reductions import exact_sum
from workbench.catalog.registry import along_axes, on_tensors
from workbench.ir import dtypes
from workbench.ir.dtypes import Array, float32, float64
from workbench.ir.functions import exp, fma, log, log1p, maximum, narrow, short, where, wide
from workbench.ir.kinds import REDUCE
from workbench.ir.parameters import Index, Rule
from workbench.ir.primitives import EXP
from workbench.ir.rows import ROW_SUM, row_index, row_length, row_max, row_sum
from workbench.ir.tracing import cast, operator_dtype
from workbench.ir.traits import Keep
from workbench.ir.value import Operand, Value

Share = Annotated[Value | float, Rule("from 0 to 1", lambda a: 0 <= a <= 1, (0.0, 1.0))]


def _weighted(mass: Value, surprise: Value) -> Value:
    """A class with no mass costs nothing, even if its logit is -inf."""
    return where(mass == 0, 0, mass * surprise)


def _smoothed(target: Value, smoothing: Operand) -> Value:
    return fma(wide(target), 1 - wide(smoothing), wide(smoothing / row_length()))


@along_axes(
    kind=REDUCE,
    latex=r"-\sum_i w_i \, t_i \log \frac{e^{x_i}}{\sum_j e^{x_j}}",
)
def cross_entropy(
    x: Value,
    target: Value,
    weight: Value,
    *,
    label_smoothing: Share = 0.0,
    keep_dims: bool = False,
) -> Value:
    """The loss of a row of logits. `ops.cross_entropy` also takes class indices for a target."""
    score = below_top(x).named("score")
    ties, rest = split_weights(score)
    mass = (_smoothed(target, label_smoothing) * weight).named("mass")
    # Taken apart like this, all the sums share one pass, and no term has the other sign.
    return narrow(row_sum(mass) * log1p(rest + (ties - 1)) + row_sum(_weighted(mass, -score)))


@cross_entropy.gradient
def _(
    dy: Value, x: Value, target: Value, weight: Value, *, label_smoothing: Value, keep_dims: bool
) -> tuple[Value, ...]:
    smoothed, surprise = _smoothed(target, label_smoothing), -log_softmax(x)
    return (
        log_softmax.backward(0)((smoothed * weight * -dy).named("dz"), x),
        narrow(_weighted((1 - wide(label_smoothing)) * weight * dy, surprise)),
        narrow(_weighted(smoothed * dy, surprise)),
    )


def _spread_out(target: Array, x: Array, smoothing: float) -> Array:
    return target * (1 - smoothing) + smoothing / x.shape[-1]


def _costs(mass: Array, x: Array) -> Array:
    return np.where(mass == 0, 0, -mass * log_softmax.bind().exact(x))


def _losses(mass: Array, x: Array, keep_dims: bool) -> Array:
    return exact_sum(_costs(mass, x), keep_dims).astype(float)


def _slopes(mass: Array, x: Array) -> Array:
    return log_softmax.backward(0).bind().exact(-mass, x)


def _textbook_slopes(keep: Keep, mass: Array, x: Array) -> Array:
    mass = np.broadcast_to(mass, x.shape)
    return np.asarray(by_log_sum(keep, x) * mass.sum(axis=-1, keepdims=True) - mass)


def _loss_terms(mass: Array, x: Array, keep_dims: bool) -> Array:
    """A kernel may take x - logsumexp(x), which is off by roundings of the largest logit."""
    size = np.abs(mass) * (1 + np.abs(x.max(axis=-1, keepdims=True)) / 2)
    return np.asarray((size + np.abs(_costs(mass, x))).sum(axis=-1, keepdims=keep_dims))


def _probability_terms(mass: Array, x: Array) -> Array:
    """Or it takes the exponential of that, which turns the error into a relative one."""
    logs, top = log_softmax.bind().exact(x), x.max(axis=-1, keepdims=True)
    total = np.abs(np.broadcast_to(mass, x.shape)).sum(axis=-1, keepdims=True)
    return np.asarray(total * np.exp(logs) * (1 + (np.abs(top) - np.maximum(logs, -100)) / 2))


@cross_entropy.reference
def _(x: Array, target: Array, weight: Array, *, label_smoothing: float, keep_dims: bool) -> Array:
    return _losses(_spread_out(target, x, label_smoothing) * weight, x, keep_dims)


@cross_entropy.gradient_reference
def _(dy: Array, x: Array, target: Array, weight: Array, **attributes: Any) -> tuple[Array, ...]:
    smoothing = attributes["label_smoothing"]
    shares = dy * _spread_out(target, x, smoothing)
    return _slopes(shares * weight, x), _costs(dy * weight * (1 - smoothing), x), _costs(shares, x)


@cross_entropy.error_terms
def _(y: Array, x: Array, target: Array, weight: Array, **attributes: Any) -> Array:
    mass = _spread_out(target, x, attributes["label_smoothing"]) * weight
    return _loss_terms(mass, x, attributes["keep_dims"])


@cross_entropy.gradient_error_terms
def _(dy: Array, x: Array, target: Array, weight: Array, **attributes: Any) -> tuple[Array, ...]:
    shares = dy * _spread_out(target, x, attributes["label_smoothing"])
    size = 1 + np.abs(x.max(axis=-1, keepdims=True)) / 2
    return _probability_terms(shares * weight, x), np.abs(dy * weight) * size, np.abs(shares) * size


@cross_entropy.gradient_textbook
def _(keep: Keep, dy: Array, x: Array, target: Array, weight: Array, **attributes: Any) -> Array:
    shares = dy * _spread_out(target, x, attributes["label_smoothing"])
    return _textbook_slopes(keep, shares * weight, x)


def _shift_for(top: Value) -> Value:
    """What to take off a row so that exp neither overflows nor vanishes.

    In float32, x - top would round, and exp magnifies that. The shift here is 0 if the top is from
    0 to 59, and else a whole number that brings it there. The difference is then exact, but for
    weights below e**-59 of the top's.
    """
    if operator_dtype() != float32:
        return top
    wanted = where(top > 0, maximum(top - 59, 0), top)
    whole = cast(cast(wanted, dtypes.int32), float32)
    return where(abs(top) < 2.0**20, whole, top)


def _times(weight: Value, scale: Value) -> Value:
    """A weight times a float64. Two float32 parts of that do as well, if they are in range."""
    if operator_dtype() != float32:
        return weight * narrow(scale)
    head = narrow(scale)
    fits = (abs(scale) > 1e-30) & (abs(scale) < 1e30)
    return where(fits, fma(weight, head, weight * narrow(scale - head)), narrow(weight * scale))


class _Row:
    """The target's weight is kept apart from the rest, which a sum of both could lose."""

    def __init__(self, x: Value, target: Value) -> None:
        self.is_target = (row_index(target.dtype) == target).named("is_target")
        top = row_max(x, may_skip_nan=True).named("top")  # a NaN reaches a sum or `own` anyway
        self._shift = _shift_for(top).named("shift")
        self._is_finite = top < math.inf
        self.weight = short(EXP, self.score(x)).named("weight")
        self.own = self.score(cast(self.at_target(x), float64)).named("own")
        self.rest = row_sum(where(self.is_target, 0, self.weight)).named("rest")
        self.total = (self.rest + exp(self.own)).named("total")

    def at_target(self, x: Value) -> Value:
        """A sum of one term is exact, so it needs no wider dtype."""
        return ROW_SUM(where(self.is_target, x, 0))

    def score(self, x: Value) -> Value:
        """As in softmax, +inf gets all the weight."""
        gap = x - self._shift
        return where(self._is_finite, gap, where(x == math.inf, 0, gap))

    def surprise(self) -> Value:
        """-log of the target's probability."""
        odds_against = self.rest * exp(-self.own)
        return where(self.own > -600, log1p(odds_against), log(self.rest) - self.own)


@on_tensors(kind=REDUCE)
def cross_entropy_by_index(
    x: Value,
    target: Index,
    weight: Value,
    *,
    label_smoothing: Share = 0.0,
    is_smoothed: bool = False,
    is_weighted: bool = False,
    keep_dims: bool = False,
) -> Value:
    """The target is one class for each row, or -1 for a row that does not count."""
    row = _Row(x, target)
    mass = cast(row.at_target(weight) if is_weighted else weight, float64)
    loss = _weighted(mass * (1 - cast(label_smoothing, float64)), row.surprise())
    if is_smoothed:
        scores = row_sum(_weighted(weight, row.score(wide(x))))
        everywhere = row_sum(weight) * log(row.total) - scores
        loss = loss + everywhere * (label_smoothing / row_length())
    return narrow(where(target < 0, 0, loss))


@cross_entropy_by_index.gradient
def _(
    dy: Value, x: Value, target: Value, weight: Value, *, label_smoothing: Value, **options: bool
) -> tuple[Value, None, Value]:
    row = _Row(x, target)
    kept, even = dy * (1 - cast(label_smoothing, float64)), dy * (label_smoothing / row_length())
    mass = (kept * (row.at_target(weight) if options["is_weighted"] else weight)).named("mass")
    spread = even * row_sum(weight) if options["is_smoothed"] else None
    scale = ((mass if spread is None else mass + spread) / row.total).named("scale")
    # At the target the slope is p - 1, which would cancel. It is minus the share of the rest.
    at_target = -mass * row.rest if spread is None else spread * exp(row.own) - mass * row.rest
    by_x = where(row.is_target, narrow(at_target / row.total), _times(row.weight, scale))
    by_weight = where(row.is_target, _weighted(kept, row.surprise()), 0)
    if spread is not None:
        by_x = fma(-narrow(even), weight, by_x)
        by_weight = by_weight + even * (log(row.total) - row.score(wide(x)))
    return where(target < 0, 0, by_x), None, where(target < 0, 0, narrow(by_weight))


def _as_shares(target: Array, x: Array, attributes: dict[str, Any]) -> Array:
    one_hot = np.arange(x.shape[-1]) == target
    return np.where(target < 0, 0, _spread_out(one_hot, x, attributes["label_smoothing"]))


@cross_entropy_by_index.reference
def _(x: Array, target: Array, weight: Array, **attributes: Any) -> Array:
    return _losses(_as_shares(target, x, attributes) * weight, x, attributes["keep_dims"])


@cross_entropy_by_index.gradient_reference
def _(dy: Array, x: Array, target: Array, weight: Array, **attributes: Any) -> tuple[Any, ...]:
    shares = dy * _as_shares(target, x, attributes)
    by_x, by_weight = _slopes(shares * weight, x), _costs(shares, x)
    return np.where(target < 0, 0, by_x), None, np.where(target < 0, 0, by_weight)


@cross_entropy_by_index.error_terms
def _(y: Array, x: Array, target: Array, weight: Array, **attributes: Any) -> Array:
    return _loss_terms(_as_shares(target, x, attributes) * weight, x, attributes["keep_dims"])


@cross_entropy_by_index.gradient_error_terms
def _(dy: Array, x: Array, target: Array, weight: Array, **attributes: Any) -> tuple[Any, ...]:
    shares = dy * _as_shares(target, x, attributes)
    size = 1 + np.abs(x.max(axis=-1, keepdims=True)) / 2
    return _probability_terms(shares * weight, x), 0.0, np.abs(shares) * size


@cross_entropy_by_index.gradient_textbook
def _(keep: Keep, dy: Array, x: Array, target: Array, weight: Array, **attributes: Any) -> Array:
    return _textbook_slopes(keep, dy * _as_shares(target, x, attributes) * weight, x)


errors.may_round_inside(cross_entropy)
errors.may_round_inside(cross_entropy_by_index)
