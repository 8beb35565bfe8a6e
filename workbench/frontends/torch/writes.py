"""What an operation in place does to the other views of the same memory."""

from typing import Any

import numpy as np
import torch

from workbench.catalog.gathering import gathered
from workbench.frontends.torch import aten, values
from workbench.ir.dtypes import Array
from workbench.ops import functional as F


def share_memory(views: Any, written: Any) -> bool:
    """Of the export's stand-ins, which lie in memory as torch's tensors would."""
    if isinstance(views, list | tuple):
        return any(share_memory(view, written) for view in views)
    return torch.is_tensor(views) and views.untyped_storage() is written.untyped_storage()


def updated(old: Any, view: Any, new: Any, written: Any) -> Any:
    """The values of `view`, once the view `written` has been given the values `new`."""
    if not share_memory(view, written):
        return old
    if isinstance(view, list | tuple):
        return [updated(x, each, new, written) for x, each in zip(old, view, strict=True)]
    if view is written or _layout(view) == _layout(written):
        return new
    # For each element of the memory, which of the new values lands there.
    sources = np.full(written.untyped_storage().nbytes() // written.itemsize, -1)
    sources[_addresses(written).ravel()] = np.arange(written.numel())
    return overwritten(old, new, np.asarray(sources[_addresses(view)]))


def overwritten(old: Any, new: Any, sources: Array) -> Any:
    """`old`, with the element of the flattened `new` wherever `sources` names one, and not -1."""
    if not (sources >= 0).any():
        return old
    picked: Any = gathered(values.ours(new).reshape(-1), np.asarray(np.maximum(sources, 0)), 0)
    if (sources >= 0).all():
        return picked
    return F.where(np.asarray(sources >= 0), picked, values.ours(old))


def _layout(view: Any) -> tuple[Any, ...]:
    if not aten.has_fixed_shape(view):
        raise NotImplementedError("from_torch: cannot write to a view of `x[mask]`")
    return tuple(view.shape), view.stride(), view.storage_offset()


def _addresses(view: Any) -> Array:
    shape, strides, offset = _layout(view)
    steps = (np.arange(n) * stride for n, stride in zip(shape, strides, strict=True))
    return np.asarray(offset + sum(np.ix_(*steps)))
