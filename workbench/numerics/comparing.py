"""`compare` and `assert_close`: allclose, with an account of what failed."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from workbench.dtypes import Array, DType
from workbench.numerics import formats
from workbench.numerics.formats import Format
from workbench.numerics.libraries import to_numpy, widened
from workbench.numerics.summary import (
    Part,
    Summary,
    Table,
    digits_for,
    index_text,
    number,
    rounded_up,
    share,
    unravel,
)
from workbench.numerics.ulp import same

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CHUNK = 1 << 16
SHOWN = 5
PLOTTED = 4096

# Flat parts of actual and of expected, and their elements' positions in C order.
Chunk = tuple[Array, Array, Array]

# (rtol, atol). The first four are torch's, so a test that moves here keeps its meaning.
DEFAULTS = {
    "float64": (1e-7, 1e-7),
    "float32": (1.3e-6, 1e-5),
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float8_e4m3": (2.0**-3, 2.0**-9),
    "float8_e5m2": (2.0**-2, 2.0**-16),
}


class ShapeMismatch(AssertionError, ValueError):
    """A failed assertion to a test, and a bad argument to anything else."""


class Mismatch(NamedTuple):
    at: tuple[int, ...]
    actual: float
    expected: float
    difference: float
    allowed: float
    ulps: float


@dataclass(repr=False, eq=False)
class Comparison(Summary):
    """The result of `compare`. The maxima are over the pairs in which both values are finite."""

    shape: tuple[int, ...]
    dtypes: tuple[str, str]
    ulp_dtype: str  # the narrower of the two
    rtol: float
    atol: float
    count: int = 0
    mismatches: int = 0
    nan_mismatches: int = 0
    inf_mismatches: int = 0
    max_abs: float = 0.0
    max_rel: float = 0.0
    max_ulp: float = 0.0
    min_rtol: float = 0.0  # the smallest that passes with this atol
    min_atol: float = 0.0  # the smallest that passes with this rtol
    region: list[tuple[int, int]] = field(default_factory=list)  # first and last failure, by axis
    worst: list[Mismatch] = field(default_factory=list)
    _points: list[Array] = field(default_factory=list)  # a sample: |expected|, difference, failed

    @property
    def ok(self) -> bool:
        return self.mismatches == 0

    def __bool__(self) -> bool:
        return self.ok

    def _parts(self) -> list[Part]:
        rule = f"|actual - expected| <= {self.atol:g} + {self.rtol:g} * |expected|"
        largest = f"{number(self.max_abs)} absolute, {number(self.max_rel)} relative"
        if self.ulp_dtype in DEFAULTS:
            largest += f", {number(self.max_ulp)} ULP of {self.ulp_dtype}"
        rows = [
            ("arrays", f"{self.dtypes[0]} against {self.dtypes[1]}, shape {self.shape}"),
            ("rule", rule),
            ("largest difference", largest),
        ]
        if self.ok:
            return [f"Close: all {self.count:,} elements pass.", Table((), rows)]
        if self.nan_mismatches or self.inf_mismatches:
            special = f"{self.nan_mismatches:,} NaN and {self.inf_mismatches:,} inf mismatches"
            rows.append(("not finite", f"{special}, which no tolerance passes"))
        if self.region:
            spans = [f"{a}" if a == b else f"{a}:{b + 1}" for a, b in self.region]
            rows.append(("where", f"all within [{', '.join(spans)}]"))
        if self.mismatches > self.nan_mismatches + self.inf_mismatches:
            finite = " the rest" if self.nan_mismatches or self.inf_mismatches else ""
            rows.append((f"to pass{finite}", self._smallest_tolerances()))
        headline = f"Not close: {share(self.mismatches, self.count)} elements fail."
        return [headline, Table((), rows), "The worst:", self._examples()]

    def _smallest_tolerances(self) -> str:
        by_atol = f"atol={rounded_up(self.min_atol):g} with this rtol"
        if math.isinf(self.min_rtol):
            return f"{by_atol}; no rtol is enough where expected is 0"
        return f"rtol={rounded_up(self.min_rtol):g} with this atol, or {by_atol}"

    def _examples(self) -> Table:
        digits = digits_for(self.ulp_dtype)
        rows = [
            [index_text(at), number(actual, digits), number(expected, digits), *map(number, rest)]
            for at, actual, expected, *rest in self.worst
        ]
        return Table(("index", "actual", "expected", "difference", "allowed", "ULP"), rows)

    def plot(self) -> "Figure":
        """The difference against |expected|, under the line of what is allowed."""
        from workbench.ui.result_figures import comparison_figure

        size, difference, failed = np.concatenate([np.empty((3, 0)), *self._points], axis=1)
        title = str(self._parts()[0])
        return comparison_figure(size, difference, failed > 0, self.rtol, self.atol, title)


def checked_tolerance(value: Any, name: str, who: str) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{who}: {name} must be a number, got {value!r}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{who}: {name} must be finite and 0 or more, got {value!r}")
    return float(value)


def gaps(actual: Array, expected: Array, overflows: Format | None) -> Array:
    """|actual - expected| of float64 arrays: 0 where they are the same, NaN or inf included.

    With `overflows`, actual's format, an overflow that is correctly rounded is also no gap.
    """
    with np.errstate(all="ignore"):
        gap: Array = np.abs(actual - expected)
    if (odd := ~np.isfinite(gap)).any():
        wanted = overflows.round(expected[odd]) if overflows else expected[odd]
        gap[odd] = np.where(same(actual[odd], wanted), 0, gap[odd])
    return gap


def passes(gap: Array, expected: Array, rtol: float, atol: float) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray((gap == 0) | (np.isfinite(gap) & (gap <= atol + rtol * np.abs(expected))))


class Comparer:
    """Builds a Comparison from flat chunks, so that neither side need fit in memory."""

    def __init__(
        self, shape: tuple[int, ...], dtypes: tuple[DType, DType], rtol: Any, atol: Any, who: str
    ) -> None:
        floats = [f for f in map(formats.of, dtypes) if f is not None]
        self._format = max(floats, key=lambda f: f.eps, default=None)
        self._actual_format = formats.of(dtypes[0])
        name = self._format.name if self._format else dtypes[0].name
        default_rtol, default_atol = DEFAULTS.get(name, (0.0, 0.0))
        self.result = Comparison(
            shape,
            (dtypes[0].name, dtypes[1].name),
            name,
            default_rtol if rtol is None else checked_tolerance(rtol, "rtol", who),
            default_atol if atol is None else checked_tolerance(atol, "atol", who),
        )

    def run(self, chunks: Iterable[Chunk], equal_nan: bool = True) -> Comparison:
        for actual, expected, positions in chunks:
            with np.errstate(all="ignore"):
                self._add(actual, expected, positions, equal_nan)
        return self.result

    def _add(self, actual: Array, expected: Array, at: Array, equal_nan: bool) -> None:
        result = self.result
        a, e = widened(actual), widened(expected)
        if actual.dtype.kind in "iu" and expected.dtype.kind in "iu":
            gap = _integer_gaps(actual, expected)
        else:
            gap = gaps(a, e, self._actual_format)
        if not equal_nan:
            gap[np.isnan(a)] = np.nan
        failed = ~passes(gap, e, result.rtol, result.atol)
        finite = np.isfinite(a) & np.isfinite(e)
        ulps = gap / self._format.spacing(e) if self._format else gap
        result.count += a.size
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
        for k in np.lexsort((flat, -_excess(gap, allowed)))[:SHOWN]:
            values = _python(actual[k]), _python(expected[k]), float(gap[k]), float(allowed[k])
            at = unravel(flat[k], result.shape)
            result.worst.append(Mismatch(at, *values, float(ulps[k])))
        result.worst.sort(key=lambda each: (-_excess(each.difference, each.allowed), each.at))
        del result.worst[SHOWN:]


def _excess(gap: Any, allowed: Any) -> Any:
    """How badly an element fails: the multiple of what is allowed. NaN and inf come first."""
    return np.where(np.isfinite(gap), gap / np.where(allowed > 0, allowed, 1e-200), np.inf)


def _python(value: Any) -> float:
    return int(value) if value.dtype.kind in "biu" else float(value)


def _integer_gaps(a: Array, b: Array) -> Array:
    """float64 cannot tell large integers apart, so subtract their two halves separately."""

    def halves(x: Array) -> tuple[Array, Array]:
        x = x.astype(np.uint64 if x.dtype.kind == "u" else np.int64)
        return widened(x >> x.dtype.type(32)), widened(x & x.dtype.type(0xFFFFFFFF))

    (a_high, a_low), (b_high, b_low) = halves(a), halves(b)
    return np.asarray(np.abs((a_high - b_high) * 2.0**32 + (a_low - b_low)))


def _chunks(actual: Array, expected: Array) -> Iterator[Chunk]:
    flat = [x.reshape(-1) if x.flags.c_contiguous else x.flat for x in (actual, expected)]
    for start in range(0, actual.size, CHUNK):
        a, e = (each[start : start + CHUNK] for each in flat)
        yield a, e, np.arange(start, start + a.size)


def _compare(
    who: str, actual: Any, expected: Any, rtol: Any, atol: Any, equal_nan: bool
) -> Comparison:
    __tracebackhide__ = True
    a, e = to_numpy(actual, f"{who}: actual"), to_numpy(expected, f"{who}: expected")
    if e.shape not in (a.shape, ()):
        raise ShapeMismatch(f"{who}: actual has shape {a.shape}, but expected has shape {e.shape}")
    a, e = (widened(x) if x.dtype == np.longdouble else x for x in (a, e))
    comparer = Comparer(a.shape, (a.dtype, e.dtype), rtol, atol, who)
    return comparer.run(_chunks(a, np.broadcast_to(e, a.shape)), equal_nan)


def compare(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    *,
    equal_nan: bool = True,
) -> Comparison:
    """Check |actual - expected| <= atol + rtol * |expected|, and describe the failures.

    Each side is an array or tensor of NumPy, workbench, torch, jax or MindSpore. Their shapes must
    be equal, unless `expected` is one number. A tolerance left out follows the narrower dtype.
    """
    return _compare("compare", actual, expected, rtol, atol, equal_nan)


def assert_close(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    *,
    equal_nan: bool = True,
) -> None:
    """Raise an AssertionError with `compare`'s report, unless every element passes."""
    __tracebackhide__ = True  # pytest then points at the caller's line
    result = _compare("assert_close", actual, expected, rtol, atol, equal_nan)
    if not result.ok:
        raise AssertionError(str(result))
