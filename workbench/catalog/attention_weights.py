"""Attention's probabilities in NumPy, for its references and for the ways in which it errs."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from workbench.ir.dtypes import Array
from workbench.ir.traits import ErrorRule


def probabilities(
    q: Array, k: Array, masks: tuple[Array, ...], scale: Any, is_causal: bool
) -> Iterator[tuple[slice, Array]]:
    """For some queries at a time, so that even a reference never holds all the scores."""
    queries, keys = q.shape[-2], k.shape[-2]
    for first in range(0, max(queries, 1), 256):
        rows = slice(first, first + 256)
        scores = q[..., rows, :] @ k.swapaxes(-1, -2) * scale
        for mask in masks:
            part = np.broadcast_to(mask, (*mask.shape[:-2], queries, keys))[..., rows, :]
            bias = np.where(part, 0, -np.inf) if part.dtype == bool else part
            scores = np.where(bias == -np.inf, -np.inf, scores + bias)
        if is_causal:
            scores = np.where(np.arange(keys) <= np.arange(queries)[rows, None], scores, -np.inf)
        top = scores.max(axis=-1, keepdims=True, initial=-np.inf)
        weights = np.exp(scores - np.where(top == -np.inf, 0, top))
        total = weights.sum(axis=-1, keepdims=True)
        yield rows, weights / np.where(total == 0, 1, total)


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


# (some queries, the keys, the scale) -> by how many roundings each weight is off
Roundings = Callable[[Array, Array, float], Any]


def _in_float32(q: Array, k: Array, scale: float) -> Array:
    """A weight has the error of its score's sum, and those of exp and of the sums that it joins."""
    keys = k.swapaxes(-1, -2)
    size = np.nan_to_num(np.sqrt(np.square(q) @ np.square(keys)) + np.abs(q @ keys), posinf=0)
    return abs(scale) * size * (1 + math.sqrt(q.shape[-1]) / 4) + 1 + math.sqrt(k.shape[-2]) / 4


def _in_16_bits(q: Array, k: Array, scale: float) -> float:
    """Sound kernels round the weights for the second product, and save the result in 16 bits."""
    return 1.0


def _forward_terms(
    roundings: Roundings, y: Array, q: Array, k: Array, v: Array, *mask: Array, **options: Any
) -> Array:
    parts = []
    for rows, p in probabilities(q, k, mask, **options):
        off = p * roundings(q[..., rows, :], k, options["scale"])
        in_total = np.sqrt(np.square(off).sum(axis=-1, keepdims=True))
        parts.append(np.sqrt(weighted(off * off, v * v)) + in_total * np.abs(y[..., rows, :]))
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
    for rows, p in probabilities(q, k, mask, **options):
        off, seeds = p * roundings(q[..., rows, :], k, options["scale"]), dy[..., rows, :]
        pull = np.nan_to_num(np.square(seeds) @ np.square(v).swapaxes(-1, -2), posinf=0)
        ds = np.square(off * options["scale"]) * (pull + (p * pull).sum(axis=-1, keepdims=True))
        # An error in the mean pull moves all of a query's scores the same way.
        dq.append(weighted(ds, k * k) + ds.sum(axis=-1, keepdims=True) * weighted(p, k) ** 2)
        dk = dk + ds.swapaxes(-1, -2) @ np.square(q[..., rows, :])
        dv = dv + np.square(off).swapaxes(-1, -2) @ np.square(seeds)
    return 2 * np.sqrt(end_to_end(np.concatenate(dq, axis=-2), dk, dv)) + np.abs(y)


def _errors(terms: Callable[..., Array]) -> ErrorRule:
    wide, narrow = (functools.partial(terms, each) for each in (_in_float32, _in_16_bits))
    return ErrorRule(terms=wide, narrow_terms=narrow, is_monotone=False)


FORWARD_ERRORS, BACKWARD_ERRORS = _errors(_forward_terms), _errors(_backward_terms)
