"""The rule of closeness, applied to one pair of arrays a chunk at a time."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from scipy import linalg

from workbench.ir import formats
from workbench.ir.dtypes import Array, DType, is_long_double, widened
from workbench.ir.formats import Format
from workbench.numerics.accuracy.report import SHOWN, Comparison, Mismatch, excess, worst_of
from workbench.numerics.accuracy.ulp import same
from workbench.numerics.formatting import unravel

CHUNK = 1 << 16
PLOTTED = 4096

# Flat parts of actual and of expected, and their elements' positions in C order.
Chunk = tuple[Array, Array, Array]

# (rtol, atol). The first four pairs are torch's; docs/numerics.md lists where our rule differs.
DEFAULTS = {
    "float64": (1e-7, 1e-7),
    "float32": (1.3e-6, 1e-5),
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
}


def default_tolerances(format_: Format | None, is_on_both_sides: bool) -> tuple[float, float]:
    """Beyond the table, one ULP. The coarsest formats get only what a correct rounding needs."""
    if format_ is None:  # integers
        return 0.0, 0.0
    if format_.name in DEFAULTS and format_ == formats.FORMATS[format_.name]:
        return DEFAULTS[format_.name]
    if format_.bits >= 8 and format_.fraction_bits >= 2:
        return format_.eps, format_.smallest_subnormal
    if is_on_both_sides:
        return 0.0, 0.0
    if format_ is formats.float8_e8m0:  # 1.5 rounds to 2; half a ULP would pass a halved scale
        return 0.34, 0.0
    return format_.eps / 2, format_.smallest_subnormal / 2


def checked_tolerance(value: Any, name: str, who: str) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{who}: {name} must be a number, got {value!r}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{who}: {name} must be finite and 0 or more, got {value!r}")
    return float(value)


def gaps(actual: Array, expected: Array, overflows: Format | None) -> Array:
    """|actual - expected| of wide floats: 0 where they are the same, NaN or inf included.

    With `overflows`, actual's format, an overflow that is correctly rounded is also no gap.
    """
    with np.errstate(all="ignore"):
        gap: Array = np.abs(actual - expected)
    if (odd := ~np.isfinite(gap)).any():
        wanted = expected[odd]
        if overflows and overflows.has_nan:  # the others saturate, which is a gap like any other
            wanted = overflows.round(wanted)
        gap[odd] = np.where(same(actual[odd], wanted), 0, gap[odd])
    return gap


def passes(gap: Array, expected: Array, rtol: float, atol: float) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray((gap == 0) | (np.isfinite(gap) & (gap <= atol + rtol * np.abs(expected))))


class Comparer:
    """Builds a Comparison from flat chunks, so that neither side need fit in memory.

    `held` has the format of each side whose dtype does not tell it.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        dtypes: tuple[DType, DType],
        rtol: Any,
        atol: Any,
        who: str,
        held: tuple[Format | None, Format | None] = (None, None),
    ) -> None:
        ours, theirs = (given or formats.of(each) for given, each in zip(held, dtypes, strict=True))
        self._overflows = ours
        self._format = max(filter(None, (ours, theirs)), key=lambda f: f.eps, default=None)
        name = self._format.name if self._format else dtypes[0].name
        default_rtol, default_atol = default_tolerances(self._format, ours == theirs)
        self.result = Comparison(
            shape,
            (dtypes[0].name, dtypes[1].name),
            name,
            default_rtol if rtol is None else checked_tolerance(rtol, "rtol", who),
            default_atol if atol is None else checked_tolerance(atol, "atol", who),
            _format=self._format,
        )

    def run(self, chunks: Iterable[Chunk], equal_nan: bool) -> Comparison:
        for actual, expected, positions in chunks:
            with np.errstate(all="ignore"):
                self._add(actual, expected, positions, equal_nan)
        return self.result

    def _add(self, actual: Array, expected: Array, at: Array, equal_nan: bool) -> None:
        result = self.result
        a, e = widened(actual), widened(expected)
        gap = self._gaps(actual, expected, a, e)
        if not equal_nan:
            gap[np.isnan(a)] = np.nan
        failed = ~passes(gap, e, result.rtol, result.atol)
        finite = np.isfinite(a) & np.isfinite(e)
        ulps = gap / self._format.spacing(e) if self._format else gap
        result.count += a.size
        both_nan = int((np.isnan(a) & np.isnan(e)).sum())
        result._both_nan += both_nan * bool(equal_nan)
        result._refused_nan += both_nan * (not equal_nan)
        largest = float(np.abs(e).max(where=finite, initial=0))
        result._largest_expected = max(result._largest_expected, largest)
        result._lengthen(_length(np.where(finite, x, 0)) for x in (a, e, gap))
        self._add_maxima(gap, np.abs(e), ulps, finite & (gap > 0))
        self._add_points(e, gap, failed)
        if (bad := np.flatnonzero(failed)).size:
            is_nan = np.isnan(a[bad]) | np.isnan(e[bad])
            result.mismatches += bad.size
            result.nan_mismatches += int(is_nan.sum())
            result.inf_mismatches += int((~finite[bad] & ~is_nan).sum())
            flat = at[bad]
            self._add_region(flat)
            self._add_worst(flat, actual[bad], expected[bad], gap[bad], ulps[bad])

    def _gaps(self, actual: Array, expected: Array, a: Array, e: Array) -> Array:
        """`a` and `e` are the two in float64, which long doubles and large integers outgrow."""
        if longs := [x.dtype for x in (actual, expected) if is_long_double(x.dtype)]:
            sides = actual.astype(longs[0]), expected.astype(longs[0])
            return widened(gaps(*sides, self._overflows))
        gap = gaps(a, e, self._overflows)
        if not any(x.dtype.kind in "iu" and x.itemsize == 8 for x in (actual, expected)):
            return gap
        exact = np.abs(a - e + (_lost(actual, a) - _lost(expected, e)))
        return np.where(np.isfinite(exact), exact, gap)

    def _add_maxima(self, gap: Array, size: Array, ulps: Array, counted: Array) -> None:
        result = self.result
        if not counted.any():
            return
        gap, size, ulps = gap[counted], size[counted], ulps[counted]
        # A little extra, so that the rule's own rounding cannot fail the smallest tolerance.
        safe = gap * (1 + 2.0**-50)
        by_rtol = np.where(gap > result.atol, (safe - result.atol) / size, 0)
        by_atol = np.where(gap > result.rtol * size, safe - result.rtol * size, 0)
        result.max_abs = max(result.max_abs, float(gap.max()))
        result.max_rel = max(result.max_rel, float((gap / size).max()))
        result.max_ulp = max(result.max_ulp, float(ulps.max()))
        result.min_rtol = max(result.min_rtol, float(by_rtol.max()))
        result.min_atol = max(result.min_atol, float(by_atol.max()))

    def _add_points(self, expected: Array, gap: Array, failed: Array) -> None:
        """Keep an even sample for the plot, and a few failures however rare they are."""
        stride = max(1, math.prod(self.result.shape) // PLOTTED)
        kept = np.arange(0, gap.size, stride)
        if self.result.mismatches < PLOTTED:
            kept = np.union1d(kept, np.flatnonzero(failed)[: PLOTTED // 8])
        self.result._points.append(np.stack([np.abs(expected[kept]), gap[kept], failed[kept]]))

    def _add_region(self, flat: Array) -> None:
        result = self.result
        axes = np.unravel_index(flat, result.shape) if result.shape else ()
        new = [(int(axis.min()), int(axis.max())) for axis in axes]
        pairs = zip(new, result.region or new, strict=True)
        result.region = [(min(a[0], b[0]), max(a[1], b[1])) for a, b in pairs]

    def _add_worst(
        self, flat: Array, actual: Array, expected: Array, gap: Array, ulps: Array
    ) -> None:
        result = self.result
        allowed = result.atol + result.rtol * np.abs(widened(expected))
        for k in np.lexsort((flat, -excess(gap, allowed)))[:SHOWN]:
            values = _python(actual[k]), _python(expected[k]), float(gap[k]), float(allowed[k])
            at = unravel(flat[k], result.shape)
            result.worst.append(Mismatch(at, *values, float(ulps[k])))
        result.worst = worst_of(sorted(result.worst, key=lambda each: each.at))


def _length(x: Array) -> float:
    """BLAS scales the elements, so their squares neither overflow nor vanish."""
    return float(linalg.norm(x, check_finite=False))


def _python(value: Any) -> float:
    return int(value) if value.dtype.kind in "biu" else float(value)


def _lost(x: Array, rounded: Array) -> Array | float:
    """What float64 rounded off integers. It holds each half of a 64-bit one exactly."""
    if x.dtype.kind not in "iu" or x.itemsize < 8:
        return 0.0
    high, low = widened(x >> x.dtype.type(32)), widened(x & x.dtype.type(0xFFFFFFFF))
    return np.asarray(high * 2.0**32 - rounded + low)
