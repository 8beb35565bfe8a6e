"""Attention and its gradient in NumPy. `keep` is shown each value that a kernel may round."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench.ir.dtypes import Array
from workbench.ir.traits import Keep


def unrounded(name: str, x: Any) -> Any:
    return x


def gaps_to_top(
    q: Array, k: Array, masks: tuple[Array, ...], scale: Any, is_causal: bool, keep: Keep
) -> Iterator[tuple[slice, Array]]:
    """Each score less its query's largest, for some queries at a time, to save memory."""
    queries, keys = q.shape[-2], k.shape[-2]
    for first in range(0, max(queries, 1), 256):
        rows = slice(first, first + 256)
        some = q[..., rows, :]
        if keep is not unrounded and scale:  # some kernels scale q, and not the scores
            some = keep("scaled q", some * scale) / scale
        scores = keep("scores", keep("q k", some @ k.swapaxes(-1, -2)) * scale)
        for mask in masks:
            part = np.broadcast_to(mask, (*mask.shape[:-2], queries, keys))[..., rows, :]
            bias = np.where(part, 0, -np.inf) if part.dtype == bool else part
            scores = np.where(bias == -np.inf, -np.inf, scores + bias)
        if is_causal:
            scores = np.where(np.arange(keys) <= np.arange(queries)[rows, None], scores, -np.inf)
        top = scores.max(axis=-1, keepdims=True, initial=-np.inf)
        yield rows, scores - np.where(top == -np.inf, 0, top)


def softmax_of(gaps: Array, keep: Keep = unrounded) -> Array:
    """Flash attention rounds the weights before it divides by their sum, and eager code after."""
    weights = np.exp(gaps)
    total = keep("total", weights.sum(axis=-1, keepdims=True))
    return np.asarray(keep("p", keep("weights", weights) / np.where(total == 0, 1, total)))


def probabilities(
    q: Array,
    k: Array,
    masks: tuple[Array, ...],
    scale: Any,
    is_causal: bool,
    keep: Keep = unrounded,
) -> Iterator[tuple[slice, Array]]:
    """For some queries at a time."""
    blocks = gaps_to_top(q, k, masks, scale, is_causal, keep)
    return ((rows, softmax_of(gaps, keep)) for rows, gaps in blocks)


def weighted(p: Array, x: Array) -> Array:
    """p @ x, where a weight of 0 takes nothing from x, not even a NaN."""
    is_finite = np.isfinite(x)
    if is_finite.all():
        return p @ x
    result = p @ np.where(is_finite, x, 0)
    for odd, places in ((np.nan, np.isnan(x)), (np.inf, x == np.inf), (-np.inf, x == -np.inf)):
        for sign in (1, -1):
            result = result + np.where((sign * p > 0) @ places, sign * odd, 0)
    return result


def end_to_end(*parts: Any) -> Array:
    return np.concatenate([x.reshape(*x.shape[:-2], math.prod(x.shape[-2:])) for x in parts], -1)


def forward(keep: Keep, q: Array, k: Array, v: Array, *mask: Array, **options: Any) -> Array:
    blocks = probabilities(q, k, mask, keep=keep, **options)
    return np.concatenate([weighted(p, v) for _, p in blocks], axis=-2)


def backward(
    keep: Keep, dy: Array, q: Array, k: Array, v: Array, *mask: Array, **options: Any
) -> Array:
    dq, dk, dv = [], np.zeros(()), np.zeros(())
    for rows, p in probabilities(q, k, mask, keep=keep, **options):
        dp = keep("dp", np.where(p == 0, 0, dy[..., rows, :] @ v.swapaxes(-1, -2)))
        delta = keep("delta", (p * dp).sum(axis=-1, keepdims=True))
        ds = np.where(p == 0, 0, keep("ds", p * (dp - delta)))
        dq.append(weighted(ds, k))
        dk = dk + ds.swapaxes(-1, -2) @ q[..., rows, :]
        dv = dv + p.swapaxes(-1, -2) @ dy[..., rows, :]
    unscaled = keep("dq", np.concatenate(dq, axis=-2)), keep("dk", dk)
    return end_to_end(*(x * options["scale"] for x in unscaled), dv)
