"""The dtypes, under MindSpore's module name. Each is a NumPy dtype."""

from typing import TYPE_CHECKING

from workbench import dtypes as _dtypes
from workbench.dtypes import (
    bool_,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

if TYPE_CHECKING:
    from workbench.dtypes import bfloat16

__all__ = [
    "bfloat16",
    "bool_",
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]


def __getattr__(name: str) -> _dtypes.DType:
    """For bfloat16, which is loaded on first use."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _dtypes.as_dtype(name)


def __dir__() -> list[str]:
    return __all__
