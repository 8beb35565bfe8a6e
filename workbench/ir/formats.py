"""The floating-point formats that are in use, and finding one from a name or a dtype."""

from typing import Any

import ml_dtypes
import numpy as np

from workbench.ir.dtypes import DType
from workbench.ir.number_format import Fields as Fields
from workbench.ir.number_format import Format as Format
from workbench.ir.number_format import PowersOfTwo

_ONLY_NUMBERS = {"has_infinity": False, "has_nan": False}
_UNSIGNED_ZERO = {"has_infinity": False, "has_negative_zero": False}

float64 = Format("float64", 11, 52, np.dtype(np.float64))
float32 = Format("float32", 8, 23, np.dtype(np.float32))
tf32 = Format("tf32", 8, 10, np.dtype(np.float32))
float16 = Format("float16", 5, 10, np.dtype(np.float16))
bfloat16 = Format("bfloat16", 8, 7, np.dtype(ml_dtypes.bfloat16))
# The e4m3 of accelerators (OCP), which NumPy, torch and jax call float8_e4m3fn.
float8_e4m3 = Format("float8_e4m3", 4, 3, np.dtype(ml_dtypes.float8_e4m3fn), has_infinity=False)
float8_e5m2 = Format("float8_e5m2", 5, 2, np.dtype(ml_dtypes.float8_e5m2))
float8_e4m3fnuz = Format(
    "float8_e4m3fnuz", 4, 3, np.dtype(ml_dtypes.float8_e4m3fnuz), **_UNSIGNED_ZERO
)
float8_e5m2fnuz = Format(
    "float8_e5m2fnuz", 5, 2, np.dtype(ml_dtypes.float8_e5m2fnuz), **_UNSIGNED_ZERO
)
float6_e2m3 = Format("float6_e2m3", 2, 3, np.dtype(ml_dtypes.float6_e2m3fn), **_ONLY_NUMBERS)
float6_e3m2 = Format("float6_e3m2", 3, 2, np.dtype(ml_dtypes.float6_e3m2fn), **_ONLY_NUMBERS)
float4_e2m1 = Format("float4_e2m1", 2, 1, np.dtype(ml_dtypes.float4_e2m1fn), **_ONLY_NUMBERS)
float8_e8m0: Format = PowersOfTwo(
    "float8_e8m0", 8, 0, np.dtype(ml_dtypes.float8_e8m0fnu), **_UNSIGNED_ZERO
)

FORMATS = {
    each.name: each
    for each in (
        *(float64, float32, tf32, float16, bfloat16),
        *(float8_e4m3, float8_e5m2, float8_e4m3fnuz, float8_e5m2fnuz),
        *(float6_e2m3, float6_e3m2, float4_e2m1, float8_e8m0),
    )
}

_BY_DTYPE = {each.dtype: each for each in FORMATS.values() if each is not tf32}
# What other libraries call them. To those, our short float8_e4m3 is another format.
_BY_FULL_NAME = {dtype.name: each for dtype, each in _BY_DTYPE.items()} | {
    "fp64": float64,
    "fp32": float32,
    "fp16": float16,
    "bf16": bfloat16,
}
_BY_LAYOUT = {name.partition("_")[2]: each for name, each in FORMATS.items() if "_" in name}
_BY_NAME = FORMATS | _BY_FULL_NAME | _BY_LAYOUT

_LOOKALIKES = {
    "float8_e4m3": "that dtype ends at 240 and has infinities, unlike our float8_e4m3, "
    "which its library calls float8_e4m3fn",
    "float4_e2m1fn_x2": "that dtype is a pair of float4_e2m1",
}


def of(dtype: DType) -> Format | None:
    """The format that arrays of this dtype hold, if they hold floats."""
    return _BY_DTYPE.get(dtype if dtype.isnative else dtype.newbyteorder("="))


def get(dtype: Any, who: str = "formats.get") -> Format:
    """The format meant by a name, or by a dtype of NumPy, torch, jax or MindSpore."""
    found: Format | None
    if isinstance(dtype, Format):
        found = dtype
    elif isinstance(dtype, np.dtype) or (isinstance(dtype, type) and issubclass(dtype, np.generic)):
        found = of(np.dtype(dtype))
    else:
        found = (_BY_NAME if isinstance(dtype, str) else _BY_FULL_NAME).get(_name_of(dtype))
    if found is None:
        error = ValueError if isinstance(dtype, str) else TypeError
        known = ", ".join(FORMATS)
        raise error(f"{who}: dtype must be one of {known}; got {dtype!r}{lookalike(dtype)}")
    return found


def lookalike(dtype: Any) -> str:
    """The end of an error's message, for a refused dtype whose name is like one of ours."""
    name = _name_of(dtype)
    return f" ({_LOOKALIKES[name]})" if name in _LOOKALIKES else ""


def _name_of(dtype: Any) -> str:
    return str(getattr(dtype, "__name__", dtype)).lower().removeprefix("torch.")
