"""From what a user passes to a NumPy array that the kernels can read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.backends import dlpack
from workbench.backends.cpu import memory
from workbench.ir import dtypes
from workbench.ir.dtypes import Array, DType


def readable(array: Array, who: str) -> Array:
    """The array itself if possible; a copy if its bytes are swapped or misaligned."""
    if type(array) is np.ndarray and array.dtype in dtypes.ALL and array.flags.aligned:
        return array
    _refuse_masks(array, who)
    array = np.asarray(array)
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    if native not in dtypes.ALL:
        raise TypeError(f"{who} must have a dtype among {dtypes.names(dtypes.ALL)}; got {native}")
    return array if array.dtype == native and array.flags.aligned else array.astype(native)


def _refuse_masks(data: Any, who: str) -> None:
    """NumPy would take the values under a mask, from any depth of a list."""
    if isinstance(data, np.ndarray):
        if hasattr(data, "mask"):
            raise TypeError(f"{who} is a masked array, whose mask would be lost; use .filled()")
    elif isinstance(data, Sequence) and not set(map(type, data)) <= {bool, int, float}:
        for k, item in enumerate(data):
            _refuse_masks(item, f"{who}[{k}]")


def copied(data: Any, dtype: DType | None, who: str) -> Array:
    """A new array. Arrays keep their dtype; Python floats become float32, and ints int64."""
    if isinstance(data, np.ndarray | np.generic):
        array = readable(np.asanyarray(data), who)
    elif isinstance(data, bool | int | float | list | tuple | range):
        array, dtype = _from_python(data, dtype, who)
    elif hasattr(data, "__array__") or dlpack.device_of(data):
        array = readable(_from_library(data, who), who)
    else:
        raise TypeError(
            f"{who} must be a Tensor, a NumPy array, a number or a list of numbers; "
            f"got {type(data).__name__}"
        )
    if dtype is None or dtype == array.dtype:
        copy = memory.allocator(array.shape, array.dtype)()  # large ones start on a cache line
        copy[...] = array
        return copy
    return dtypes.convert(array, dtype)


def snapshot(array: Array) -> Array:
    """A copy that is laid out like the array. What is broadcast is not repeated."""
    distinct = array[(..., *(slice(None) if stride else slice(1) for stride in array.strides))]
    copy = np.array(distinct, order="K")
    return copy if copy.shape == array.shape else np.broadcast_to(copy, array.shape)


def have_same_bits(a: Array, b: Array) -> bool:
    bits = dtypes.bits_dtype(a.dtype)
    return a.dtype == b.dtype and np.array_equal(a.view(bits), b.view(bits))


def holds_floats(data: Any) -> bool:
    """Python's floats, which have more digits than the float32 that they become by default."""
    is_python = isinstance(data, float | list | tuple) and not _holds_arrays(data)
    return is_python and _from_python(data, None, "a list")[1] == dtypes.float32


def _from_library(data: Any, who: str) -> Array:
    if hasattr(data, "__array__"):
        try:
            array: Array = np.asanyarray(data)  # with its mask, if it has one
            return array
        except TypeError:  # how torch refuses bfloat16, for which NumPy has no dtype of its own
            if dlpack.device_of(data) is None:
                raise
    return dlpack.borrow_on_host(data, who)


def _from_python(data: Any, dtype: DType | None, who: str) -> tuple[Array, DType | None]:
    """The numbers with nothing lost yet, and the dtype that they should get."""
    try:
        array = np.array(data)
    except ValueError:
        raise ValueError(f"{who} is ragged: its rows must all have the same length") from None
    if array.dtype.kind not in "SUO":  # which are refused below, and may nest without end
        _refuse_masks(data, who)
    if _holds_arrays(data) or array.dtype.kind not in "iufO":
        return readable(array, who), dtype
    if array.dtype.kind in "iuO" or (array.size and array.max() >= 2.0**63):
        items = np.array(data, dtype=object) if array.dtype.kind in "fO" else array
        if array.dtype.kind in "iu" or all(isinstance(item, int) for item in items.flat):
            return _from_integers(items, dtypes.int64 if dtype is None else dtype, who)
    return readable(array, who), dtypes.float32 if dtype is None else dtype


def _from_integers(items: Array, dtype: DType, who: str) -> tuple[Array, DType]:
    if dtype not in dtypes.INTEGERS:
        is_huge = items.dtype == object
        return (np.vectorize(dtypes.as_float)(items) if is_huge else items), dtype
    for extreme in (items.min(), items.max()) if items.size else ():
        dtypes.checked_integer(int(extreme), dtype, who)
    return items.astype(dtype), dtype


def _holds_arrays(data: Any) -> bool:
    """A list of arrays keeps their dtype, as one array would."""
    while isinstance(data, list | tuple) and data:
        data = data[0]
    return hasattr(data, "dtype")
