"""The attention lab's inputs: q, k, v and a mask, checked, and taken one head at a time."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.ir import dtypes
from workbench.ir.dtypes import FLOATS, Array
from workbench.runtime.tensor import as_tensor

WHO = "attention_lab"
# Of one head, since a slider goes through all of its keys and values at each move.
MOST_KEYS, MOST_ELEMENTS = 1 << 16, 1 << 22

# A float mask hides a key with −inf, or with a number so low that it does nearly the same: the
# dtype's least, as Hugging Face's masks have, or −1e9, or BERT's −10,000 (−9,984 in bfloat16).
HIDING = -9000

TOKENS, CHANNELS = 64, 16
PADDING = np.arange(TOKENS) >= 20  # the text starts at token 20
_PLACE = np.linspace(0, 1, TOKENS)
# What each example adds to a key's score, and how far the scores scatter around that.
EXAMPLES: dict[str, tuple[Array, float]] = {
    "rising scores": (4 * _PLACE, 0.7),
    "random scores": (0 * _PLACE, 1.0),
    "the first key wins": (6.0 * (_PLACE == 0), 1.0),
    "scores near 1,000": (1000 + 4 * _PLACE, 0.7),
}


def example(name: str) -> tuple[Array, Array, Array]:
    """Every query has a 1 in its first channel, so a key's first channel sets its usual score."""
    trend, scatter = EXAMPLES[name]
    q, k, v = np.random.RandomState(3).standard_normal((3, TOKENS, CHANNELS))
    k *= scatter
    q[:, 0], k[:, 0] = 1, trend * math.sqrt(CHANNELS)
    return q, k, v


@dataclass(frozen=True)
class Head:
    """k and v are in float64. `mask` has a row for each query, if there is one."""

    q: Array
    k: Array
    v: Array
    mask: Array | None
    scale: float

    def scores(
        self, queries: Array, keys: Array, is_masked: bool, is_causal: bool
    ) -> tuple[Array, Array]:
        """Of these queries against these keys, and which of them are hidden.

        A mask's False or −inf gives −inf, whatever the key holds. Any number is added, as the
        operator adds it, and a score that outweighs it is not hidden.
        """
        is_hidden = np.zeros((len(queries), len(keys)), bool)
        k = self.k if len(keys) == len(self.k) else self.k[keys]
        with np.errstate(all="ignore"):
            scores: Array = self.q[queries].astype(float) @ k.T * self.scale
            if is_masked and self.mask is not None:
                mask = self.mask[np.ix_(queries, keys)]
                bias = np.where(mask, 0, -np.inf) if mask.dtype == bool else mask.astype(float)
                scores = np.where(bias == -np.inf, -np.inf, scores + bias)
                is_hidden = (bias <= HIDING) & (scores <= HIDING / 2)
        if is_causal:
            scores[keys > queries[:, None]] = -np.inf
        return scores, is_hidden | (scores == -np.inf)


class Heads:
    """The arguments of `ops.scaled_dot_product_attention`. Heads are numbered in C order."""

    def __init__(
        self, q: Any, k: Any, v: Any, mask: Any, scale: float | None, enable_gqa: bool
    ) -> None:
        self._arrays = _read(q, "q"), _read(k, "k"), _read(v, "v")
        self.batch = _batch_of(*self._arrays, enable_gqa)
        self.queries, self.keys = (x.shape[-2] for x in self._arrays[:2])
        self._scale = 1 / math.sqrt(self._arrays[0].shape[-1]) if scale is None else scale
        self._mask = None if mask is None else _mask(mask, (*self.batch, self.queries, self.keys))

    def __len__(self) -> int:
        return math.prod(self.batch)

    def index(self, number: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(number, self.batch)))

    def head(self, number: int) -> Head:
        index = self.index(number)
        q, k, v = (self._part(x, index) for x in self._arrays)
        mask = None if self._mask is None else self._mask[index]
        return Head(q, _widened(k), _widened(v), mask, self._scale)

    def _part(self, x: Array, index: tuple[int, ...]) -> Array:
        """Along an axis that is shorter than the batch's, neighbouring heads share an entry."""
        x = x[(None,) * (len(index) + 2 - x.ndim)]
        part: Array = x[tuple(i * x.shape[a] // self.batch[a] for a, i in enumerate(index))]
        return part


def _widened(x: Array) -> Array:
    with np.errstate(invalid="ignore"):  # a cache that is not yet full may hold signalling NaNs
        return x.astype(float, order="C")


def _read(x: Any, name: str) -> Array:
    array = as_tensor(x, f"{WHO}: {name}").asnumpy()
    if array.dtype not in FLOATS:
        raise TypeError(f"{WHO}: {name} must hold floats, got {array.dtype}")
    if array.ndim < 2 or array.size == 0:
        raise ValueError(
            f"{WHO}: {name} must end in (tokens, channels) and not be empty, got {array.shape}"
        )
    return array


def _batch_of(q: Array, k: Array, v: Array, enable_gqa: bool) -> tuple[int, ...]:
    given = f"q {q.shape}, k {k.shape} and v {v.shape}"
    if q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise ValueError(f"{WHO}: q and k need as many channels, and k and v as many keys: {given}")
    if k.shape[-2] > MOST_KEYS or k.shape[-2] * max(k.shape[-1], v.shape[-1]) > MOST_ELEMENTS:
        raise ValueError(
            f"{WHO}: a head of k or v may have {MOST_KEYS:,} keys and {MOST_ELEMENTS:,} elements "
            f"at most, got {given}. Pass a slice of the keys."
        )
    leading = [x.shape[:-2] for x in (q, k, v)]
    if enable_gqa:
        if not all(leading) or k.shape[-3] != v.shape[-3] or q.shape[-3] % k.shape[-3]:
            raise ValueError(f"{WHO}: the heads of k and v must divide those of q, got {given}")
        leading = [(*each[:-1], q.shape[-3]) for each in leading]
    try:
        return np.broadcast_shapes(*leading)
    except ValueError:
        advice = "" if enable_gqa else ". If k and v have fewer heads, pass enable_gqa=True."
        raise ValueError(f"{WHO}: the leading axes do not broadcast in {given}{advice}") from None


def _mask(mask: Any, scores: tuple[int, ...]) -> Array:
    array = as_tensor(mask, f"{WHO}: attn_mask").asnumpy()
    if array.dtype not in (dtypes.bool_, *FLOATS):
        raise TypeError(f"{WHO}: attn_mask must hold bools or floats, got {array.dtype}")
    try:
        return np.broadcast_to(array, scores)
    except ValueError:
        message = f"{WHO}: attn_mask {array.shape} does not broadcast to the scores {scores}"
        raise ValueError(message) from None
