"""The summation lab's data: the same terms added in several orders and widths."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np

from workbench import ops
from workbench.ir import dtypes, formats
from workbench.ir.dtypes import Array, DType

# Two counts to each doubling, so that the powers of two at which sums stall are among them.
COUNTS = np.unique(np.rint(2 ** (np.arange(2, 41) / 2)).astype(int))
LANES = 8

TERMS: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "all 0.01": lambda _, count: np.full(count, 0.01),
    "all 1": lambda _, count: np.ones(count),
    "uniform, 0 to 0.1": lambda random, count: random.uniform(0, 0.1, count),
    "normal, mean 0": lambda random, count: random.standard_normal(count),
    "1, 1/2, 1/3, …": lambda _, count: 1 / np.arange(1, count + 1),
}


def left_to_right(x: Array) -> float:
    """NumPy's `sum` is pairwise, but `cumsum` has to go in order, and rounds every total."""
    return float(np.cumsum(x, dtype=x.dtype)[-1])


def smallest_first(x: Array) -> float:
    """Floats of one sign sort as their bits do, and much sooner. So the sign bit is put last."""
    bits, top = x.view(dtypes.bits_dtype(x.dtype)), 8 * x.itemsize - 1
    ordered = np.sort(bits << 1 | bits >> top)
    return left_to_right((ordered >> 1 | ordered << top).view(x.dtype))


def in_lanes(x: Array) -> float:
    """As SIMD code does: each lane has a running total, and they are added at the end."""
    rows = np.concatenate([x, np.zeros(-x.size % LANES, x.dtype)]).reshape(-1, LANES)
    return left_to_right(np.cumsum(rows, axis=0, dtype=x.dtype)[-1])


def pairwise(x: Array) -> float:
    """Add neighbours, then neighbouring sums, and so on."""
    while x.size > 1:
        even = x.size - x.size % 2
        x = np.concatenate([x[0:even:2] + x[1:even:2], x[even:]])
    return float(x[0])


def kahan(x: Array) -> float:
    """Left to right, carrying what each addition lost into the next."""
    format_ = formats.get(x.dtype)
    # Splitting by this factor rounds a float64 to the format's digits (Veltkamp).
    split = 2.0 ** (52 - format_.fraction_bits) + 1 if format_.bits < 64 else 0.0
    return float(_compiled_kahan()(x.astype(float), split, format_.max))


@functools.cache
def _compiled_kahan() -> Any:
    """numba has no 16-bit floats, so the loop works in float64 and rounds each result itself.

    That gives the format's very results: float64 has more than twice its digits, so rounding
    twice does no harm, and a sum that is subnormal is exact.
    """

    @numba.njit  # type: ignore[untyped-decorator]
    def narrow(value: float, split: float, largest: float) -> float:
        if split and math.isfinite(value):
            scaled = value * split
            value = scaled - (scaled - value)
        return math.copysign(math.inf, value) if abs(value) > largest else value

    @numba.njit  # type: ignore[untyped-decorator]
    def loop(terms: Array, split: float, largest: float) -> float:
        total = lost = 0.0
        for term in terms:
            corrected = narrow(term - lost, split, largest)
            new_total = narrow(total + corrected, split, largest)
            lost = narrow(narrow(new_total - total, split, largest) - corrected, split, largest)
            total = new_total
        return total

    return loop


ORDERS: dict[str, Callable[[Array], float]] = {
    "left to right": left_to_right,
    "smallest first": smallest_first,
    f"{LANES} lanes": in_lanes,
    "pairwise": pairwise,
    "Kahan": kahan,
}


class Sums:
    """Totals of the first so many terms. Each is worked out once."""

    def __init__(self, terms: str, dtype: DType) -> None:
        self.terms = dtypes.convert(TERMS[terms](np.random.default_rng(0), COUNTS[-1]), dtype)
        self._converted: dict[DType, Array] = {}
        self._totals: dict[tuple[str, DType, int], float] = {}
        self._kernel_totals: dict[int, float] = {}
        # Each exact total is kept in two parts, so that even a float64 sum can be judged.
        self._exact = {0: (0.0, 0.0)}

    def totals(self, order: str, accumulator: DType, counts: Sequence[int]) -> Array:
        """What is in the accumulator at the end. The terms are first converted to its dtype."""
        if accumulator not in self._converted:
            self._converted[accumulator] = dtypes.convert(self.terms, accumulator)
        x = self._converted[accumulator]
        with np.errstate(all="ignore"):
            for n in counts:
                if (order, accumulator, n) not in self._totals:
                    self._totals[order, accumulator, n] = ORDERS[order](x[:n])
        return np.array([self._totals[order, accumulator, n] for n in counts])

    def kernel_totals(self, counts: Sequence[int]) -> Array:
        """From `ops.sum`, which adds in float64 and rounds once to the terms' dtype."""
        for n in set(counts) - self._kernel_totals.keys():
            self._kernel_totals[n] = float(ops.sum(self.terms[:n]))
        return np.array([self._kernel_totals[n] for n in counts])

    def exact(self, count: int) -> tuple[float, float]:
        """The nearest float64 to the true total, and the rest."""
        if count not in self._exact:
            start = max(n for n in self._exact if n < count)
            terms = [*self._exact[start], *self.terms[start:count].astype(float).tolist()]
            nearest = math.fsum(terms)
            self._exact[count] = nearest, math.fsum([*terms, -nearest])
        return self._exact[count]

    def relative_error(self, totals: Array, counts: Sequence[int]) -> Array:
        """Infinite if the sum overflowed."""
        exact, rest = np.array([self.exact(n) for n in counts]).T
        with np.errstate(all="ignore"):
            error = np.abs(totals - exact - rest)
            return np.where(error == 0, 0, np.where(np.isnan(error), np.inf, error / abs(exact)))
