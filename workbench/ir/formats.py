"""Floating-point formats: their bits, their spacing, and correct rounding to them.

All of it is worked out in float64, which holds every value of every format exactly. So nothing
here depends on ml_dtypes' own rounding from float64, which its older releases do twice.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

from workbench.ir.dtypes import Array, DType
from workbench.ir.tables import html_table, text_table


class Fields(NamedTuple):
    """The bits of one number, as strings of 0 and 1."""

    sign: str
    exponent: str
    fraction: str

    def __str__(self) -> str:
        return " ".join(self)


@dataclass(frozen=True, repr=False)
class Format:
    """A binary format. Its methods take a number or an array, and give float64 unless they say."""

    name: str
    exponent_bits: int
    fraction_bits: int
    dtype: DType  # what NumPy stores it in
    has_infinity: bool = True  # without, the top exponent holds numbers too, and one NaN

    @property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @property
    def eps(self) -> float:
        """The spacing at 1. Rounding moves a normal number by at most half this share of it."""
        return 2.0**-self.fraction_bits

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def smallest_subnormal(self) -> float:
        return self.smallest_normal * self.eps

    @property
    def max(self) -> float:
        """The largest finite value."""
        if self.has_infinity:
            return (2 - self.eps) * 2.0**self.bias
        return (2 - 2 * self.eps) * 2.0 ** (self.bias + 1)

    def spacing(self, x: ArrayLike) -> Any:
        """One ULP at x: the gap from |x| upward. It stays constant below the smallest normal."""
        size = np.clip(np.abs(_float64(x)), self.smallest_normal, self.max)
        # Clearing a float64's fraction leaves the power of two below it.
        power = (size.view(np.uint64) & np.uint64(0x7FF << 52)).view(np.float64)
        return np.where(np.isnan(size), np.nan, power * self.eps)[()]

    def round(self, x: ArrayLike, mode: Literal["nearest", "toward_zero"] = "nearest") -> Any:
        """x rounded once, with ties to even. Overflow gives infinity, or NaN if there is none."""
        if mode not in ("nearest", "toward_zero"):
            raise ValueError(f"round: mode must be 'nearest' or 'toward_zero', got {mode!r}")
        x = _float64(x)
        step = self.spacing(x)
        with np.errstate(all="ignore"):
            if mode == "nearest":
                result = np.rint(x / step) * step
            else:
                held = np.clip(np.trunc(x / step) * step, -self.max, self.max)
                result = np.where(np.isinf(x), x, held)
        beyond = np.copysign(np.inf if self.has_infinity else np.nan, x)
        return np.where(np.abs(result) > self.max, beyond, result)[()]

    def cast(self, x: ArrayLike) -> Array:
        """x rounded once, as an array of this format's NumPy dtype."""
        with np.errstate(all="ignore"):
            return np.asarray(self.round(x)).astype(self.dtype)

    def neighbours(self, x: ArrayLike) -> tuple[Any, Any]:
        """The nearest values strictly below and above x. Past the last one comes infinity."""
        x = _float64(x)
        return -self._next_up(-x), self._next_up(x)

    def _next_up(self, x: Array) -> Any:
        with np.errstate(all="ignore"):
            start = np.nextafter(x, np.inf)
            step = self.spacing(start)
            above = np.maximum(np.ceil(start / step) * step, -self.max)
            # A quotient that underflows must not round a tiny positive number down to 0.
            above = np.where((start > 0) & (above == 0), step, above)
        return np.where(above > self.max, np.inf, above)[()]

    def encode(self, x: ArrayLike) -> Any:
        """The bit pattern of x once rounded, as an unsigned integer."""
        stored = self.cast(x).view(f"u{self.dtype.itemsize}")
        return (stored >> stored.dtype.type(self._padding))[()]

    def decode(self, pattern: ArrayLike) -> Any:
        """The value of a bit pattern."""
        given = np.asarray(pattern)
        if given.dtype.kind not in "iu":
            raise TypeError(f"decode: a bit pattern must be an integer, got {given.dtype}")
        if given.size and not 0 <= int(given.min()) <= int(given.max()) < 1 << self.bits:
            raise ValueError(f"decode: a {self.name} pattern is from 0 to {(1 << self.bits) - 1}")
        stored = given.astype(f"u{self.dtype.itemsize}")
        shifted = np.asarray(stored << stored.dtype.type(self._padding))
        return _float64(shifted.view(self.dtype))[()]

    @property
    def _padding(self) -> int:
        return 8 * self.dtype.itemsize - self.bits

    def fields(self, x: float) -> Fields:
        """The sign, exponent and fraction bits of one number, once rounded."""
        digits = format(int(self.encode(x)), f"0{self.bits}b")
        return Fields(digits[0], digits[1 : -self.fraction_bits], digits[-self.fraction_bits :])

    def values(self) -> Array:
        """Every bit pattern in order, NaNs included, in this format's NumPy dtype."""
        if self.bits > 19:
            raise ValueError(f"{self.name} has 2^{self.bits} values, too many for one array")
        patterns = np.arange(1 << self.bits) << self._padding
        return patterns.astype(f"u{self.dtype.itemsize}").view(self.dtype)

    def to_dict(self) -> dict[str, Any]:
        names = "name bits exponent_bits fraction_bits bias eps max smallest_normal"
        return {n: getattr(self, n) for n in [*names.split(), "smallest_subnormal", "has_infinity"]}

    def _rows(self) -> list[tuple[str, str]]:
        layout = f"1 sign, {self.exponent_bits} exponent, {self.fraction_bits} fraction"
        return [
            (self.name, f"{self.bits} bits: {layout}"),
            ("spacing at 1", f"2^-{self.fraction_bits} = {self.eps:.4g}"),
            ("largest", f"{self.max:.6g}" + ("" if self.has_infinity else " (no infinity)")),
            ("smallest normal", f"{self.smallest_normal:.4g}"),
            ("smallest subnormal", f"{self.smallest_subnormal:.4g}"),
        ]

    def __str__(self) -> str:
        return text_table(self._rows())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        header, *rows = self._rows()
        return html_table(header, rows)


def _float64(x: ArrayLike) -> Array:
    array = np.asarray(x)
    if array.dtype.kind in "USc":
        raise TypeError(f"expected real numbers, got {array.dtype}")
    with np.errstate(invalid="ignore"):  # widening a signalling NaN
        return array.astype(np.float64, copy=False)


float64 = Format("float64", 11, 52, np.dtype(np.float64))
float32 = Format("float32", 8, 23, np.dtype(np.float32))
tf32 = Format("tf32", 8, 10, np.dtype(np.float32))
float16 = Format("float16", 5, 10, np.dtype(np.float16))
bfloat16 = Format("bfloat16", 8, 7, np.dtype(ml_dtypes.bfloat16))
# The e4m3 of accelerators (OCP), which NumPy, torch and jax call float8_e4m3fn.
float8_e4m3 = Format("float8_e4m3", 4, 3, np.dtype(ml_dtypes.float8_e4m3fn), has_infinity=False)
float8_e5m2 = Format("float8_e5m2", 5, 2, np.dtype(ml_dtypes.float8_e5m2))

FORMATS = {f.name: f for f in (float64, float32, tf32, float16, bfloat16, float8_e4m3, float8_e5m2)}

_BY_DTYPE = {f.dtype: f for f in FORMATS.values() if f is not tf32}
_BY_NAME = FORMATS | {
    "float8_e4m3fn": float8_e4m3,
    "e4m3": float8_e4m3,
    "e5m2": float8_e5m2,
    "fp64": float64,
    "fp32": float32,
    "fp16": float16,
    "bf16": bfloat16,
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
        name = str(getattr(dtype, "__name__", dtype))
        found = _BY_NAME.get(name.lower().removeprefix("torch."))
    if found is None:
        error = ValueError if isinstance(dtype, str) else TypeError
        raise error(f"{who}: dtype must be one of {', '.join(FORMATS)}; got {dtype!r}")
    return found
