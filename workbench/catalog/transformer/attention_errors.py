"""How far sound kernels of attention, and of its gradient, may be off."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from workbench.catalog.transformer.attention_weights import (
    backward,
    end_to_end,
    forward,
    gaps_to_top,
    probabilities,
    softmax_of,
    unrounded,
    weighted,
)
from workbench.ir.dtypes import Array
from workbench.ir.formats import float32
from workbench.ir.traits import ErrorRule


class _Block(NamedTuple):
    """Some queries' weights, and the size of what is rounded on the way to each score."""

    rows: slice
    gaps: Array
    p: Array
    products: Array  # the terms of q @ k, as the root of their squares
    scores: Array  # the score, with and without its mask
    depth: int


def _blocks(
    q: Array, k: Array, masks: tuple[Array, ...], scale: float, is_causal: bool
) -> Iterator[_Block]:
    keys = k.swapaxes(-1, -2)
    for rows, gaps in gaps_to_top(q, k, masks, scale, is_causal, unrounded):
        products = abs(scale) * np.sqrt(np.square(q[..., rows, :]) @ np.square(keys))
        scores = np.abs(scale * q[..., rows, :] @ keys)
        for mask in (each for each in masks if each.dtype != bool):
            scores = scores + np.abs(
                np.broadcast_to(mask, (*mask.shape[:-2], q.shape[-2], k.shape[-2]))[..., rows, :]
            )
        sizes = (np.where((gaps > -np.inf) & np.isfinite(x), x, 0) for x in (products, scores))
        yield _Block(rows, gaps, softmax_of(gaps), next(sizes), next(sizes), q.shape[-1])


class _Off(NamedTuple):
    """How far each weight is off, in units of u."""

    by_score: Any
    own: Any
    shared: Any = 0.0  # as a share of each weight, which is the same for all of a query's


Roundings = Callable[[_Block], _Off]


def _in_float32(block: _Block) -> _Off:
    """After the score's sum come taking off the largest score, exp, and the sums over the keys."""
    growth, u = 1 + math.sqrt(block.depth) / 4, float32.eps / 2
    by_score = block.p * (block.products + block.scores) * growth
    if block.scores.max(initial=0) * growth * u > 0.01:  # otherwise the first order is enough
        by_score = by_score + _beyond_first_order(growth * u, block).by_score / u
    own = 1 + math.sqrt(block.p.shape[-1] + block.depth) / 4
    weights = np.exp(block.gaps)
    total = np.fmax(weights.sum(axis=-1, keepdims=True), 1)
    # Nearly equal weights all round the same way, if they are added one at a time.
    running = np.fmax(np.cumsum(weights, axis=-1, dtype=np.float32)[..., -1:], 1)
    drift = np.abs(running / total - 1).sum(axis=-1, keepdims=True) / u
    # A weight may be exp(score - log-sum). That log-sum is exact if one key has all the weight.
    log_sum = (block.p * block.scores).sum(axis=-1, keepdims=True) + np.log(total)
    shared = np.hypot(drift / 2, np.fmin(log_sum, np.log(total) / u))
    return _Off(by_score, block.p * own, shared)


def _score_in_16_bits(block: _Block) -> Array:
    """Eager code rounds the scores too, and some kernels round q once they have scaled it."""
    return np.sqrt(np.square(block.products) + 2 * np.square(block.scores)) / 1.5


def _in_16_bits(block: _Block) -> _Off:
    return _Off(block.p * _score_in_16_bits(block), 0.7 * block.p)


def _beyond_first_order(u: float, block: _Block) -> _Off:
    """Where a rounding moves the scores by 1 or more, a key with no weight at all can win."""
    own = u * _score_in_16_bits(block)
    # Two roundings of its score, and two of the winner's, may all go against it.
    shift = 2 * (own + (block.p * own).sum(axis=-1, keepdims=True))
    most = np.exp(np.minimum(block.gaps + shift, 0)) * block.p.max(-1, keepdims=True, initial=0)
    return _Off(np.fmax(most - block.p * (1 + shift), 0) / 2, 0.0)


def _when_fused(block: _Block) -> _Off:
    """Sound kernels round the weights for the second product, and save the result in 16 bits."""
    return _Off(0.0, block.p)


def _forward_terms(
    roundings: Roundings, y: Array, q: Array, k: Array, v: Array, *mask: Array, **options: Any
) -> Array:
    parts = []
    for block in _blocks(q, k, mask, **options):
        off = roundings(block)
        moved, own = np.broadcast_arrays(np.square(off.by_score), np.square(off.own))
        mean = y[..., block.rows, :]
        # A score's error moves the result toward its own value, which is nothing if it is the mean.
        by_scores = weighted(moved, v * v) - 2 * mean * weighted(moved, v)
        in_total = ((moved + own).sum(axis=-1, keepdims=True) + off.shared**2) * mean * mean
        parts.append(np.sqrt(np.abs(by_scores + weighted(own, v * v) + in_total)))
    return np.concatenate(parts, axis=-2)


def _backward_terms(
    roundings: Roundings,
    y: Array,
    dy: Array,
    q: Array,
    k: Array,
    v: Array,
    *mask: Array,
    **options: Any,
) -> Array:
    dq, dk, dv = [], 0, 0
    for block in _blocks(q, k, mask, **options):
        rows, p = block.rows, block.p
        (by_score, own, shared), seeds = roundings(block), dy[..., rows, :]
        # A score's error moves its own weight, and through their sum all the others.
        moved = np.square(np.broadcast_to(by_score, p.shape))
        by_others = np.square(p) * np.fmax(moved.sum(axis=-1, keepdims=True) - moved, 0)
        off = np.sqrt(moved + by_others + np.square(own + p * shared))
        # The size of dP is that of its terms, or more if they agree in sign.
        terms = np.square(seeds) @ np.square(v).swapaxes(-1, -2)
        dp = np.nan_to_num(np.fmax(terms, np.square(seeds @ v.swapaxes(-1, -2)) / 2), posinf=0)
        ds = np.square(off * options["scale"]) * (dp + (p * dp).sum(axis=-1, keepdims=True))
        # An error in the mean of dP moves all of a query's scores the same way.
        dq.append(weighted(ds, k * k) + ds.sum(axis=-1, keepdims=True) * weighted(p, k) ** 2)
        dk = dk + ds.swapaxes(-1, -2) @ np.square(q[..., rows, :])
        dv = dv + np.square(off).swapaxes(-1, -2) @ np.square(seeds)
        if np.any(shared):  # queries that are alike err alike
            dv = dv + np.square((p * shared).swapaxes(-1, -2) @ seeds)
    return 1.4 * np.sqrt(end_to_end(np.concatenate(dq, axis=-2), dk, dv))


def _lost(error: float, x: Array, y: Array) -> Array:
    """The deviation of x @ y if each of x errs by this much. Those that are less all become 0."""
    lost = np.fmin(np.abs(x), error)
    flushed = weighted(np.where(lost < error, x, 0), y)
    return np.asarray(weighted(lost * lost, y * y) + flushed * flushed)


def _forward_underflow(
    error: float, y: Array, q: Array, k: Array, v: Array, *mask: Array, **options: Any
) -> Array:
    blocks = probabilities(q, k, mask, **options)
    return np.sqrt(np.concatenate([_lost(error, p, v) for _, p in blocks], axis=-2))


def _backward_underflow(
    error: float, y: Array, dy: Array, q: Array, k: Array, v: Array, *mask: Array, **options: Any
) -> Array:
    """The weights are rounded, and so is the scores' gradient, before or after it is scaled."""
    dq, dk, dv, scale = [], np.zeros(()), np.zeros(()), abs(options["scale"])
    for rows, p in probabilities(q, k, mask, **options):
        dp = np.where(p == 0, 0, dy[..., rows, :] @ v.swapaxes(-1, -2))
        dp = (dp - (p * dp).sum(axis=-1, keepdims=True)) * scale
        by_weight = np.square(np.fmin(p, error) * dp)
        ds, least = p * dp, error * max(scale, 1)
        dq.append(_lost(least, ds, k) + weighted(by_weight, k * k))
        some = q[..., rows, :]
        dk = (
            dk
            + _lost(least, ds.swapaxes(-1, -2), some)
            + by_weight.swapaxes(-1, -2) @ (some * some)
        )
        dv = dv + _lost(error, p.swapaxes(-1, -2), dy[..., rows, :])
    return np.sqrt(end_to_end(np.concatenate(dq, axis=-2), dk, dv))


def _with_drift(terms: Callable[..., Array], y: Array, *inputs: Array, **options: Any) -> Array:
    """Values of one sign add up, so each addition rounds nearly all of the result."""
    # A forward pass adds over the keys, and a backward pass over the queries too.
    count = max(x.shape[-2] for x in inputs[1:3])
    return np.hypot(terms(_in_float32, y, *inputs, **options), y * math.sqrt(count + 4) / 4)


def _second_order(
    terms: Callable[..., Array], u: float, y: Array, *inputs: Array, **options: Any
) -> Array:
    return terms(functools.partial(_beyond_first_order, u), y, *inputs, **options)


def _errors(
    terms: Callable[..., Array],
    underflow: Callable[..., Array],
    textbook: Callable[..., Array],
) -> ErrorRule:
    return ErrorRule(
        terms=functools.partial(_with_drift, terms),
        narrow_terms=functools.partial(terms, _in_16_bits),
        fused_terms=functools.partial(terms, _when_fused),
        second_order_terms=functools.partial(_second_order, terms),
        underflow_terms=underflow,
        textbook=textbook,
        inner_name="the scores",
    )


FORWARD_ERRORS = _errors(_forward_terms, _forward_underflow, forward)
BACKWARD_ERRORS = _errors(_backward_terms, _backward_underflow, backward)
