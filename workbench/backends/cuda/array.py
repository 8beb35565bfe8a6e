"""An array in a GPU's memory, or in the simulator's."""

import math
from typing import Any

import numpy as np

from workbench import dtypes
from workbench.dtypes import Array, DType
from workbench.ir.graph import Shape, c_strides


class DeviceArray:
    """A flat run of device memory, with a shape and strides. The strides are in bytes."""

    def __init__(self, flat: Any, shape: Shape, dtype: DType, strides: Shape | None = None) -> None:
        self.flat = flat
        self.shape = shape
        self.dtype = dtype
        self.strides = strides or tuple([n * dtype.itemsize for n in c_strides(shape)])
        self.base: DeviceArray | None = None

    def reshape(self, shape: Shape) -> "DeviceArray":
        """Of a C-ordered array only."""
        result = DeviceArray(self.flat, shape, self.dtype)
        result.base = self  # whose death would hand the memory back to the pool
        return result

    def to_host(self) -> Array:
        if math.prod(self.shape) == 0:
            return np.empty(self.shape, self.dtype)
        flat = self.flat.copy() if isinstance(self.flat, np.ndarray) else self.flat.copy_to_host()
        return np.asarray(np.ndarray(self.shape, self.dtype, flat, strides=self.strides), order="C")


def packed(array: Array) -> Array:
    """The same values, laid out as they go to the device: C-ordered, but still broadcast."""
    if 0 not in array.strides or array.size == 0:
        return np.asarray(array, order="C")
    distinct = array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]
    return np.broadcast_to(np.asarray(distinct, order="C"), array.shape)


def flat_view(array: Array) -> Array:
    """The memory of a packed array, as the kernels see it."""
    distinct = array[(..., *(slice(None) if stride else slice(1) for stride in array.strides))]
    return distinct.reshape(-1).view(dtypes.storage_dtype(array.dtype))
