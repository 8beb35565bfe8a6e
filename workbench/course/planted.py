"""The kernels of lesson 16's first exercise. Reading this file spoils it.

They are here, and not in the notebook, because a reproducer copies a notebook's function in full,
but only imports a module's.
"""

import functools
from collections.abc import Callable

import numpy as np

import workbench as wb
from workbench.ir.dtypes import Array


def attention(letter: str, q: Array, k: Array, v: Array) -> Array:
    def wide(x: Array) -> Array:
        return x.astype(np.float32)

    scores = wide(q) @ wide(k).T * (0.125 if letter == "D" else q.shape[1] ** -0.5)
    scores = np.where(np.tri(len(q), k=int(letter == "A"), dtype=bool), scores, -np.inf)
    weights = np.exp(scores - (0 if letter == "E" else scores.max(1, keepdims=True)))
    used = wide(weights.astype(q.dtype)) if letter == "B" else weights
    out = used @ wide(v) / weights.sum(1, keepdims=True)
    stored = wb.formats.get(q.dtype).round(out, "toward_zero" if letter == "C" else "nearest")
    return np.asarray(stored, q.dtype)


def suspects() -> dict[str, Callable[[Array, Array, Array], Array]]:
    """Five kernels for causal attention, by letter. Each has one bug at most."""
    return {letter: functools.partial(attention, letter) for letter in "ABCDE"}
