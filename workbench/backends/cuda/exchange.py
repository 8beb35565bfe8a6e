"""Sharing device memory with torch, CuPy and others, by `__cuda_array_interface__`."""

import math
from typing import Any

import numpy as np

from workbench import dtypes
from workbench.backends.cuda import driver
from workbench.backends.cuda.array import DeviceArray
from workbench.ir.graph import c_strides

DEFAULT_STREAM = 1  # the interface's number for the stream that all our kernels go to


def borrow(owner: Any, who: str) -> DeviceArray:
    """Another library's array, with no copy. It stays alive as long as the result does."""
    interface = owner.__cuda_array_interface__
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    if str(getattr(owner, "dtype", "")).endswith("bfloat16"):
        dtype = dtypes.bfloat16  # the interface has no name for it
    if dtype not in dtypes.ALL or interface.get("mask") is not None:
        raise TypeError(f"{who} must be unmasked, of a dtype among {dtypes.names(dtypes.ALL)}")
    size = dtype.itemsize
    strides = tuple(interface.get("strides") or [n * size for n in c_strides(shape)])
    if any(stride < 0 or stride % size for stride in strides):
        raise ValueError(f"{who} has strides {strides} on the GPU; make it contiguous first")
    if reason := driver.why_unusable():
        raise RuntimeError(f"{who} is in a GPU's memory, but {reason}")
    if math.prod(shape) == 0:
        return DeviceArray(driver.empty(1, dtype), shape, dtype)
    span = 1 + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True)) // size
    flat = interface | {
        "shape": (span,),
        "strides": None,
        "typestr": dtypes.storage_dtype(dtype).str,
    }
    return DeviceArray(driver.borrow(flat, owner), shape, dtype, strides)


def interface_of(array: Any) -> dict[str, Any]:
    """AttributeError is how the protocol says that an array is not on a GPU."""
    flat = getattr(array, "flat", None) if isinstance(array, DeviceArray) else None
    if not hasattr(flat, "__cuda_array_interface__"):
        raise AttributeError("only a Tensor on a real GPU has __cuda_array_interface__")
    return {
        "shape": array.shape,
        "strides": array.strides,
        "typestr": array.dtype.str,
        "data": (array.flat.__cuda_array_interface__["data"][0], False),
        "stream": DEFAULT_STREAM,
        "version": 3,
    }
