"""`x[index]`, by NumPy's rules: a slice for the plain parts, and then a gather for the arrays.

A tensor of indices stays where it is. A mask is read on the host, as it decides the result's shape.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from workbench.catalog import axes
from workbench.catalog.moving import bounds, gathering, scattering, shaping, views
from workbench.ir.dtypes import INTEGERS, bool_, int64
from workbench.ir.operator import Operator
from workbench.ir.shapes import Shape, broadcast
from workbench.ir.tensors import Tensor, runtime


def indexed(x: Tensor, index: Any) -> Tensor:
    items = [_read(item) for item in (index if isinstance(index, tuple) else (index,))]
    if len(items) == 1 and _is_mask(mask := items[0]) and 0 < mask.ndim <= x.ndim:
        positions = _positions(mask, x.shape[: mask.ndim], 0)
        return runtime.as_fixed_graph(_marked, (x, positions), mask.ndim)
    return runtime.as_one_graph(_indexed, x, items)


def _marked(x: Tensor, positions: Tensor, rank: int) -> Tensor:
    """x[mask], which depends on the mask only through these, so a repeated call can be reused."""
    rows = axes.reshaped(x, (math.prod(x.shape[:rank]), *x.shape[rank:]))
    return gathering.gathered(rows, positions, 0)


def _indexed(x: Tensor, items: list[Any]) -> Tensor:
    plain, arrays, place = _sliced(x, items)
    if not arrays:
        return plain
    picks = _merged(plain, arrays, place)
    return gathering.gathered(picks.source, picks.flat, place)


def updated(op: Operator, x: Tensor, index: tuple[Any, ...], new: Tensor) -> Tensor:
    """x, after `scatter` or `scatter_add` of `new` at x[index]. Its slices must all be `:`."""
    return runtime.as_one_graph(_updated, op, x, list(map(_read, index)), new)


def _updated(op: Operator, x: Tensor, items: list[Any], new: Tensor) -> Tensor:
    plain, arrays, place = _sliced(x, items, picks=True)
    source, flat, order = _merged(plain, arrays, place)
    before, after = source.shape[:place], source.shape[place + 1 :]
    shape = (*before, *flat.shape, *after)
    spare = max(new.ndim - len(shape), 0)
    if broadcast((new.shape, shape)) != (1,) * spare + shape:
        raise ValueError(f"Values of shape {new.shape} do not fit the {shape} that are indexed")
    new = bounds.spread(axes.reshaped(new, new.shape[spare:]), shape)
    indices = axes.reshaped(flat, (1,) * place + (flat.size,) + (1,) * len(after))
    new = axes.reshaped(new, (*before, flat.size, *after))
    result = scattering.put_along(op, source, indices, new, place)
    moved = axes.reshaped(result, tuple(plain.shape[k] for k in order))
    return axes.reshaped(axes.transposed(moved, shaping.inverse(order)), x.shape)


def _read(item: Any) -> Any:
    """A slice, None, the ellipsis, a tensor of integers, or an array of integers or bool."""
    if _is_plain(item):
        return item
    if isinstance(item, list | tuple | range) and not np.size(item):
        return np.array(item, np.int64)
    is_array = hasattr(item, "dtype") or isinstance(item, int | list | tuple | range)
    tensor = runtime.as_tensor(item, "an index") if is_array else None
    if tensor is None or (tensor.dtype not in INTEGERS and tensor.dtype != bool_):
        got = type(item).__name__ if tensor is None else tensor.dtype
        raise IndexError(f"An index is an int, a slice, None, ..., integers or bools; got {got}")
    return tensor if tensor.ndim and tensor.dtype in INTEGERS else runtime.values(tensor)


def _is_plain(item: Any) -> bool:
    return item is None or item is ... or isinstance(item, slice)


def _is_mask(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype == bool_


def _axes_taken(item: Any) -> int:
    return 0 if item is None or item is ... else item.ndim if _is_mask(item) else 1


def _without_ellipsis(items: list[Any], rank: int) -> list[Any]:
    left = rank - sum(map(_axes_taken, items))
    places = [k for k, item in enumerate(items) if item is ...] or [len(items)]
    if left < 0 or len(places) > 1:
        cause = f"{rank - left} indices for {rank} axes" if left < 0 else "more than one ellipsis"
        raise IndexError(f"Cannot index a Tensor with {cause}")
    return [*items[: places[0]], *[slice(None)] * left, *items[places[0] + 1 :]]


def _sliced(
    x: Tensor, items: list[Any], picks: bool = False
) -> tuple[Tensor, dict[int, Tensor], int]:
    """x after the slices and new axes; the arrays, by their axis in that; and where theirs go."""
    where = [k for k, item in enumerate(items) if not _is_plain(item)]
    picks = picks or any(items[k].ndim or _is_mask(items[k]) for k in where)
    ranges: list[range] = []
    shape: list[int] = []
    arrays: dict[int, Tensor] = {}
    for item in _without_ellipsis(items, x.ndim):
        axis = len(ranges)
        sizes = x.shape[axis : axis + _axes_taken(item)]
        if item is None:
            shape.append(1)
        elif isinstance(item, slice):
            ranges.append(range(sizes[0])[item])
            shape.append(len(ranges[-1]))
        elif picks:
            arrays[len(shape)] = _positions(item, sizes, axis)
            ranges += map(range, sizes)
            shape.append(math.prod(sizes))
        else:
            [size] = sizes
            at = int(bounds.check_indices(item, lowest=-size, size=size, axis=axis, who="Tensor"))
            ranges.append(range(at, at + 1))
    is_whole = picks and ranges == list(map(range, x.shape))
    plain = axes.reshaped(x if is_whole else views.slice_(x, ranges=tuple(ranges)), tuple(shape))
    # NumPy leaves the arrays' axes in their place if the arrays stand together, or else first.
    return plain, arrays, min(arrays) if arrays and where[-1] - where[0] < len(where) else 0


def _positions(item: Any, sizes: Shape, axis: int) -> Tensor:
    """Not negative. For a mask, they count through all of its axes."""
    if not _is_mask(item):
        indices = runtime.as_tensor(item, "an index")
        return bounds.checked(indices, bounds.check_for(indices, sizes[0], axis, "Tensor", True))
    if item.shape != sizes:
        raise IndexError(f"A mask of shape {item.shape} does not fit axes of sizes {sizes}")
    return runtime.as_tensor(np.flatnonzero(item), "an index")


class _Picks(NamedTuple):
    source: Tensor  # in which the axes that have arrays are one
    flat: Tensor  # the indices along that one
    order: Shape  # in which the axes were put, before they were merged


def _merged(x: Tensor, arrays: dict[int, Tensor], place: int) -> _Picks:
    """Bring the arrays' axes together at `place`."""
    if broadcast(tuple(each.shape for each in arrays.values())) is None:
        shapes = " and ".join(str(each.shape) for each in arrays.values())
        raise IndexError(f"Arrays of indices with shapes {shapes} do not broadcast")
    flat: Any
    (_, flat), *later = arrays.items()
    for axis, positions in later:
        flat = shaping.cast(flat, dtype=int64) * x.shape[axis] + positions
    rest = [k for k in range(x.ndim) if k not in arrays]
    order = (*rest[:place], *arrays, *rest[place:])
    sizes = [x.shape[k] for k in rest]
    sizes.insert(place, math.prod(x.shape[k] for k in arrays))
    return _Picks(axes.reshaped(axes.transposed(x, order), tuple(sizes)), flat, order)
