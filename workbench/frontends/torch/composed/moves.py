"""Operators that only move values.

Where a pattern is intricate, torch applies it to the elements' positions, and we gather by those.
So its rules of indexing and its checks of bounds are torch's own.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from workbench.catalog import axes, views
from workbench.catalog.gathering import gathered, scatter_add
from workbench.frontends.torch import values
from workbench.frontends.torch.rules import rule
from workbench.frontends.torch.writes import overwritten
from workbench.ir.dtypes import FLOATS, float64
from workbench.ops import functional as F
from workbench.runtime.tensor import Tensor

aten = torch.ops.aten


@rule("detach")
def detach(x: Tensor) -> Tensor:
    """The interpreter has stopped the gradient."""
    return x


@rule("t numpy_T")
def reversed_axes(x: Tensor) -> Tensor:
    return x.T


@rule("expand_as")
def expand_as(x: Tensor, other: Tensor) -> Tensor:
    return F.broadcast_to(x, other.shape)


@rule("slice.Tensor")
def slice_(x: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Any:
    return views.along(x, dim % x.ndim, range(x.shape[dim])[start:end:step])


@rule("select.int")
def select(x: Tensor, dim: int, index: int) -> Tensor:
    return x[(*[slice(None)] * (dim % x.ndim), index)]


@rule("unbind.int")
def unbind(x: Tensor, dim: int) -> list[Tensor]:
    return [select(x, dim, k) for k in range(x.shape[dim])]


@rule("flip")
def flip(x: Tensor, dims: list[int]) -> Tensor:
    flipped = axes.checked_axes(dims, x.ndim, "flip: dims") if dims else ()
    return x[tuple(slice(None, None, -1 if k in flipped else 1) for k in range(x.ndim))]


@rule("cat concat concatenate", promotes=True)
def cat(tensors: list[Tensor], dim: int) -> Tensor:
    """torch lets an empty vector join tensors of any shape."""
    parts = [x for x in tensors if x.shape != (0,)] or tensors[:1]
    return parts[0] if len(parts) == 1 else F.concat(parts, dim)


rule("stack", promotes=True)(F.stack)


@rule("copy")
def copy(x: Tensor, source: Any) -> Tensor:
    new = values.held_as(source, x.dtype) if isinstance(source, Tensor) else Tensor(source, x.dtype)
    return F.broadcast_to(new.reshape(new.shape[max(new.ndim - x.ndim, 0) :]), x.shape)


rule("fill.Tensor fill.Scalar")(copy)


@rule("index.Tensor")
def index(x: Tensor, indices: list[Tensor | None]) -> Tensor:
    return x[tuple(slice(None) if each is None else each for each in indices)]


@rule("index_select")
def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    return F.gather(x, index.reshape(-1), dim)


def positions(x: Tensor) -> Any:
    return torch.arange(x.size).reshape(x.shape)


def picked(x: Tensor, places: Any) -> Any:
    """The elements at these places of the flattened x."""
    return gathered(x.reshape(-1), np.array(places.numpy(), order="C"), 0)


@rule("gather")
def gather(x: Tensor, dim: int, index: Tensor) -> Any:
    return picked(x, positions(x).gather(dim, values.theirs(index)))


@rule("diagonal")
def diagonal(x: Tensor, offset: int, dim1: int, dim2: int) -> Any:
    return picked(x, positions(x).diagonal(offset, dim1, dim2))


@rule("unfold")
def unfold(x: Tensor, dim: int, size: int, step: int) -> Any:
    return picked(x, positions(x).unfold(dim, size, step))


@rule("repeat")
def repeat(x: Tensor, repeats: list[int]) -> Tensor:
    shape = (1,) * (len(repeats) - x.ndim) + x.shape
    pairs = list(zip(repeats, shape, strict=True))
    apart = x.reshape([n for size in shape for n in (1, size)])
    spread = F.broadcast_to(apart, [n for pair in pairs for n in pair])
    return spread.reshape([times * size for times, size in pairs])


@rule("constant_pad_nd")
def pad(x: Tensor, widths: list[int], value: float) -> Tensor:
    """The widths come in pairs, from the last axis on. A negative one cuts."""
    for k, (before, after) in enumerate(zip(widths[::2], widths[1::2], strict=True)):
        axis = x.ndim - 1 - k
        x = slice_(x, axis, max(-before, 0), x.shape[axis] - max(-after, 0), 1)
        shapes = ((*x.shape[:axis], max(n, 0), *x.shape[axis + 1 :]) for n in (before, after))
        left, right = (F.broadcast_to(Tensor(value, x.dtype), shape) for shape in shapes)
        x = F.concat([left, x, right], axis)
    return x


def _written(x: Tensor, new: Any, write: Callable[[Any, Any], Any]) -> Any:
    """`write(target, source)` is torch's operator, which here moves the positions of `new`."""
    new = values.held_as(new, x.dtype)
    return overwritten(x, new, write(torch.full(x.shape, -1), positions(new)).numpy())


def _added(x: Tensor, places: Any, terms: Tensor) -> Tensor:
    """x, with each of the terms added at its place in the flattened x."""
    flat = places.numpy().ravel()
    edges = np.concatenate([[0], np.cumsum(np.bincount(flat, minlength=x.size))])
    terms = values.widened(terms) if terms.dtype in FLOATS else values.held_as(terms, float64)
    sums = scatter_add(terms.reshape(1, flat.size, 1), np.argsort(flat, kind="stable"), edges)
    return x + sums.reshape(x.shape)  # type: ignore[no-any-return]


@rule("index_put")
def index_put(x: Tensor, indices: list[Tensor | None], new: Tensor, accumulate: bool) -> Any:
    where = values.all_theirs(indices)
    if accumulate:
        places = aten.index(positions(x), where)
        return _added(x, places, F.broadcast_to(new, places.shape))
    return _written(x, new, lambda target, source: aten.index_put(target, where, source))


@rule("scatter.src")
def scatter(x: Tensor, dim: int, index: Tensor, new: Tensor) -> Any:
    where = values.theirs(index)
    return _written(x, new, lambda target, source: target.scatter(dim, where, source))


@rule("scatter.value")
def scatter_value(x: Tensor, dim: int, index: Tensor, value: float) -> Tensor:
    mask = torch.zeros(x.shape, dtype=torch.bool).scatter(dim, values.theirs(index), True)
    return F.masked_fill(x, mask.numpy(), value)


@rule("scatter_add")
def scatter_sum(x: Tensor, dim: int, index: Tensor, terms: Tensor) -> Tensor:
    places = positions(x).gather(dim, values.theirs(index))
    return _added(x, places, terms[tuple(map(slice, index.shape))])


@rule("masked_scatter")
def masked_scatter(x: Tensor, mask: Tensor, new: Tensor) -> Any:
    where = values.theirs(mask)
    return _written(x, new, lambda target, source: target.masked_scatter(where, source))


@rule("masked_select")
def masked_select(x: Tensor, mask: Tensor) -> Any:
    return picked(x, positions(x).masked_select(values.theirs(mask)))


@rule("slice_scatter")
def slice_scatter(x: Tensor, new: Tensor, dim: int, start: Any, end: Any, step: int) -> Any:
    return _written(x, new, lambda to, source: to.slice_scatter(source, dim, start, end, step))


@rule("select_scatter")
def select_scatter(x: Tensor, new: Tensor, dim: int, index: int) -> Any:
    return _written(x, new, lambda target, source: target.select_scatter(source, dim, index))
