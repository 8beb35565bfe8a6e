"""`wb.formats`: floating-point formats, their bits, and correct rounding to them."""

from workbench.ir.formats import (
    FORMATS,
    Fields,
    Format,
    bfloat16,
    float8_e4m3,
    float8_e5m2,
    float16,
    float32,
    float64,
    get,
    tf32,
)

__all__ = [
    "FORMATS",
    "Fields",
    "Format",
    "bfloat16",
    "float8_e4m3",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "get",
    "tf32",
]
