"""Python's values as a kernel's parameters, converted to the types that it declares."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.ir import dtypes
from workbench.virtual_gpu.sources import tensors
from workbench.virtual_gpu.sources.cuda_cpp.signature import Parameter


@dataclass(frozen=True)
class ArrayArgument:
    name: str
    array: Any  # NumPy's, torch's, or one with the CUDA Array Interface


Argument = ArrayArgument | bytes


def convert(kernel: str, parameters: Sequence[Parameter], values: Sequence[Any]) -> list[Argument]:
    if len(values) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        raise TypeError(f"{kernel}({names}) takes {len(parameters)} arguments; got {len(values)}")
    return [
        (_pointer if parameter.is_pointer else _value)(parameter, value)
        for parameter, value in zip(parameters, values, strict=True)
    ]


def _is_array(value: Any) -> bool:
    is_known = isinstance(value, np.ndarray) or tensors.is_tensor(value)
    return is_known or hasattr(value, "__cuda_array_interface__")


def _pointer(parameter: Parameter, value: Any) -> Argument:
    name, wanted = parameter.name, parameter.dtype
    if value is None:
        return bytes(8)
    if not _is_array(value) or isinstance(value, np.ma.MaskedArray):
        raise TypeError(
            f"{name} is a pointer, and takes a NumPy array, a device array, a torch tensor or "
            f"None; got {type(value).__name__}"
        )
    given = str(value.dtype).removeprefix("torch.")
    # A pointer to bytes may see any memory, and an integer's sign is the kernel's to choose.
    is_bytes = wanted is not None and wanted.kind in "iu" and wanted.itemsize == 1
    if wanted is not None and not is_bytes and given.lstrip("u") != wanted.name.lstrip("u"):
        raise TypeError(f"{name} points to {wanted.name}; got an array of {given}")
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        raise TypeError(f"{name} is an array of Python objects, which a kernel cannot read")
    if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
        raise ValueError(
            f"{name} is not C-contiguous, and the kernel gets only its address. "
            "Pass np.ascontiguousarray of it"
        )
    return ArrayArgument(name, value)


def _value(parameter: Parameter, value: Any) -> bytes:
    name, dtype = parameter.name, parameter.dtype
    if dtype is None:
        return _struct(parameter, value)
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    is_float = dtype.kind not in "biu"
    if not isinstance(value, numbers.Real if is_float else numbers.Integral):
        wanted = "a number" if is_float else "an integer"
        raise TypeError(f"{name} is {dtype.name}, and takes {wanted}; got {type(value).__name__}")
    if is_float:
        return dtypes.convert(np.array(float(value)), dtype).tobytes()
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    whole: Any = value
    if not least <= whole <= most:
        raise OverflowError(f"{name} is {dtype.name}, which cannot hold {value}")
    return np.array(whole, dtype).tobytes()


def _struct(parameter: Parameter, value: Any) -> bytes:
    try:
        data = value.tobytes() if isinstance(value, np.generic) else memoryview(value).tobytes()
    except TypeError:
        data = None
    if data is None or len(data) != parameter.size:
        got = type(value).__name__ if data is None else f"{len(data)} bytes"
        raise TypeError(
            f"{parameter.name} is a struct of {parameter.size} bytes, and takes a NumPy record, an "
            f"array or a ctypes.Structure of that size; got {got}"
        )
    return data
