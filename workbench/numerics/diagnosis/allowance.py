"""What rounding allows each element, and the tests of a result against that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench.ir.dtypes import Array
from workbench.ir.formats import Format
from workbench.numerics.replay.excerpts import Picks, picked
from workbench.numerics.replay.intervals import Bounds
from workbench.numerics.replay.jitter import LIMIT

# The most that a sound kernel's errors come to, as a root mean square of deviations.
ROOT_MEAN_SQUARE = 1.2
QUIET_LIMIT = 5  # in deviations, for one element among others that show no noise at all


def excess(values: Array, centre: Array, store: Format) -> Array:
    """The least that a value was off before it was stored. It is 0 where either is not finite."""
    gap = np.abs(values - centre) - store.spacing(np.fmax(np.abs(values), np.abs(centre))) / 2
    return np.where(np.isfinite(gap), np.maximum(gap, 0), 0)


def noise_before_store(values: Array, centre: Array, store: Format, unit: Array) -> Array:
    """Squares, in these units, whose mean is the variance that the values had before their store.

    A small error shows only when it tips the rounding, and then only a part of it shows.
    """
    seen = excess(values, centre, store) / unit
    return np.where(seen > 0, seen * (seen + 2 * store.spacing(centre) / unit), 0)


@dataclass(frozen=True)
class Allowance:
    store: Format
    centre: Array
    deviation: Array  # of a sound kernel's error, just before its store
    steady: Array  # an error this small may be the same in every element, and still be sound
    scatter: float  # see `Spread`
    least: Array | None = None  # the part of the deviation that every kernel has, if not all

    @property
    def unit(self) -> Array:
        """The deviation once the value is stored. It is infinite where an element says nothing."""
        unit = np.hypot(self.deviation, self.store.spacing(self.centre) / math.sqrt(12))
        return np.where(np.isfinite(self.store.round(self.centre)) & (unit > 0), unit, np.inf)

    def part(self, picks: Picks) -> "Allowance":
        deviation = picked(self.deviation, picks)
        return Allowance(self.store, picked(self.centre, picks), deviation, deviation, self.scatter)

    def widened_by(self, shift: Array) -> "Allowance":
        """For a kernel that may also have a shift like this one, or any part of it."""
        size = np.where(np.isfinite(shift), np.abs(shift), 0)
        least = None if self.least is None else np.hypot(self.least, size)
        deviation, steady = np.hypot(self.deviation, size), self.steady + 1.5 * size
        return replace(self, deviation=deviation, steady=steady, least=least)

    def moved_toward(self, values: Array, shifts: Sequence[Array]) -> "Allowance":
        """For a kernel that may have any of these shifts. Each is taken if it comes nearer."""
        centre, unit = self.centre, self.unit
        for shift in shifts:
            gaps = ((values - each) / unit for each in (centre, centre + shift))
            before, after = (np.nansum(np.minimum(np.square(gap), 1e4)) for gap in gaps)
            centre = centre + np.nan_to_num(shift, posinf=0, neginf=0) if after < before else centre
        return replace(self, centre=centre)

    def outliers(self, values: Array, limit: float) -> Array:
        return self._beyond(values, limit * self.deviation)

    def far_out(self, values: Array) -> Array:
        """A kernel that makes little of the noise that it may make has no excuse for much."""
        if self.least is None:
            return self.outliers(values, LIMIT)
        loudness = self.loudness(values) + 1 / math.sqrt(values.size)  # a few show little
        limit = min(QUIET_LIMIT + 3 * LIMIT * loudness, LIMIT)
        return self._beyond(values, np.fmax(limit * self.deviation, LIMIT * self.least))

    def _beyond(self, values: Array, radius: Array) -> Array:
        radius = np.fmin(radius, np.finfo(float).max)
        bounds = Bounds(self.centre, self.centre - radius, self.centre + radius)
        return ~bounds.each(self.store.round).holds(values)

    def loudness(self, values: Array) -> float:
        """The root mean square of what the values add to the store's own error, in deviations."""
        unit = self.unit
        counts = np.isfinite(unit) & np.isfinite(values) & (self.deviation > 0)
        # A rare jump, as at a kink, is for `outliers` to judge. It must not swamp the rest here.
        error, least = (
            np.minimum(np.square((x - self.centre) / unit), 25)
            for x in (values, self.store.round(self.centre))
        )
        return math.sqrt(max((error - least).sum(where=counts), 0) / max(counts.sum(), 1))

    def is_too_noisy(self, values: Array) -> bool:
        by_chance = 6 * self.scatter + 40 / max(int((self.deviation > 0).sum()), 1)
        return self.loudness(values) ** 2 > ROOT_MEAN_SQUARE**2 + by_chance

    def admits(self, values: Array) -> bool:
        return not self.far_out(values).any() and not self.is_too_noisy(values)
