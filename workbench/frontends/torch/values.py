"""The values of a graph that is being run.

Floats, and all that depends on them, are our Tensors. Positions, masks and other whole numbers stay
torch's: they are exact and have no gradient, so they need no kernel of ours.
"""

from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from workbench.catalog import rounding, shaping
from workbench.frontends.torch.arrays import as_array, as_torch
from workbench.ir import dtypes, formats
from workbench.ir.dtypes import FLOATS, DType
from workbench.runtime.tensor import Tensor, as_tensor, wrap

WHO = "from_torch: a tensor"


def _name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def torch_dtype(x: Any) -> Any:
    """The dtype of any library's array, as torch's."""
    name = x.dtype.name if isinstance(x.dtype, np.dtype) else _name(x.dtype)
    if not isinstance(dtype := getattr(torch, name, None), torch.dtype):
        raise TypeError(f"from_torch: torch has no dtype {name}")
    return dtype


def is_float8(dtype: Any) -> bool:
    return _name(dtype).startswith("float8")


def our_dtype(dtype: Any) -> DType:
    """A Tensor cannot hold float8, so those values are kept in float32."""
    return dtypes.float32 if is_float8(dtype) else dtypes.as_dtype(_name(dtype), "from_torch")


def is_supported(dtype: Any) -> bool:
    return is_float8(dtype) or _name(dtype) in {each.name for each in dtypes.ALL}


def taken(x: Any) -> Any:
    """An input or a weight, as a value of the graph."""
    tensor = ours(x)
    return tensor if tensor.dtype in FLOATS else theirs(tensor)


def can_share(weight: Any) -> bool:
    is_plain = weight.is_cpu and weight.layout == torch.strided and not weight.is_neg()
    return is_plain and _name(weight.dtype) in {each.name for each in FLOATS}


def shared(weight: Any) -> Tensor:
    """A Tensor over the weight's own memory, in which each change in place shows at once.

    A weight that is mapped from a file may lie at any address. No kernel needs its inputs aligned.
    """
    return wrap(as_array(weight), shared=True)


def ours(x: Any) -> Tensor:
    x = as_array(x) if isinstance(x, torch.Tensor) else x
    if not isinstance(x, Tensor) and is_float8(x.dtype):
        x = np.asarray(x).astype(np.float32)
    return as_tensor(x, WHO)


def theirs(x: Tensor) -> Any:
    """This runs what has been recorded so far."""
    return as_torch(np.array(x._peek(), order="C"))


def all_ours(tree: Any) -> Any:
    return pytree.tree_map_only(torch.Tensor, ours, tree)


def all_theirs(tree: Any) -> Any:
    return pytree.tree_map_only(Tensor, theirs, tree)


def held_as(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else shaping.cast(x, dtype=dtype)


def cast(x: Tensor, dtype: Any) -> Tensor:
    """To one of torch's dtypes."""
    x = held_as(x, our_dtype(dtype))
    return rounding.to_float8(x, format=formats.get(dtype).name) if is_float8(dtype) else x


def widened(x: Any) -> Any:
    """16-bit floats in float32, as torch has them inside one operator."""
    return held_as(x, dtypes.compute_dtype(x.dtype)) if isinstance(x, Tensor) else x
