"""torch's tensors as NumPy's arrays and back, with no copy."""

import weakref
from typing import Any

import ml_dtypes
import numpy as np

from workbench.ir import formats
from workbench.ir.dtypes import Array, DType
from workbench.ir.packing import unpack_nibbles

# torch and NumPy exchange these only as integers of the same width.
AS_INTEGERS = (
    *("bfloat16", "float8_e4m3fn", "float8_e5m2"),
    *("float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"),
)
_widened_from: dict[int, DType] = {}  # by the array's id


def float8_as_float32(x: Array) -> Array:
    """A Tensor cannot hold float8, but a torch function has to be given the dtype that it was."""
    wide = x.astype(np.float32)
    if x.dtype.name in AS_INTEGERS:
        _widened_from[id(wide)] = x.dtype
        weakref.finalize(wide, _widened_from.pop, id(wide))
    return wide


def dtype_before_widening(x: Array) -> DType | None:
    return _widened_from.get(id(x))


def as_array(tensor: Any) -> Array:
    import torch

    tensor, name = tensor.detach().cpu(), str(tensor.dtype).removeprefix("torch.")
    if name == "float4_e2m1fn_x2":
        return unpack_nibbles(tensor.view(torch.uint8).numpy()).view(formats.float4_e2m1.dtype)
    if name not in AS_INTEGERS:
        return np.asarray(tensor.numpy(force=True))
    integers = tensor.resolve_neg().view(torch.int16 if name == "bfloat16" else torch.int8)
    return np.asarray(integers.numpy(force=True).view(getattr(ml_dtypes, name)))


def as_torch(x: Array) -> Any:
    import torch

    if x.dtype.isbuiltin == 1 or x.dtype.name not in AS_INTEGERS:
        return torch.from_numpy(x)
    return torch.from_numpy(x.view(f"i{x.itemsize}")).view(getattr(torch, x.dtype.name))
