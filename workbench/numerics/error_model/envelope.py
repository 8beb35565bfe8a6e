"""The envelope of a sound kernel's error, and the tests of a result's size against it."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from workbench.ir.dtypes import Array
from workbench.ir.formats import Format
from workbench.numerics.accuracy.ulp import same
from workbench.numerics.error_model import constants as c
from workbench.numerics.error_model.ties import Ties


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


def is_within(values: Array, centre: Array, radius: Array, store: Format) -> Array:
    """Where some number this near to the centre would be stored as the value."""
    radius = np.fmin(radius, np.finfo(float).max)
    low, high = (store.round(centre + each) for each in (-radius, radius))
    if not store.has_infinity:  # an overflow gives NaN, or else the largest number
        low, high = (
            np.where(np.isnan(low), -store.max, low),
            np.where(np.isnan(high), store.max, high),
        )
    held = np.asarray((low <= values) & (values <= high))
    if held.all():
        return held
    is_anything = radius == np.finfo(float).max
    is_usable = store.has_infinity or ~np.isnan(centre)
    return np.asarray(held & is_usable | same(values, store.round(centre)) | is_anything)


def _reach(chance: float, count: int) -> float:
    """In deviations: noise takes any of so many elements further with this chance."""
    return float(-special.stdtrit(c.REPLAYS, chance / 2 / count))


@dataclass(frozen=True)
class Envelope:
    store: Format
    centre: Array
    deviation: Array  # the standard deviation of a sound kernel's error, just before its store
    scatter: float  # how much the mean square of a whole replay, in deviations, differs by chance
    has_jumps: bool = False  # larger noise has had more than its share of effect
    steady: Array | float = 0.0  # an error this small is no evidence of a bias
    slack: Array | float = 0.0  # the bias that sound arithmetic has, as a tensor core's does
    least: Array | None = None  # the part of the deviation that every kernel has, if not all
    ties: Ties | None = None

    @functools.cached_property
    def unit(self) -> Array:
        """The deviation once the value is stored. It is infinite where an element says nothing."""
        unit = np.hypot(self.deviation, self.store.spacing(self.centre) / math.sqrt(12))
        return np.where((np.abs(self.centre) <= self.store.max) & (unit > 0), unit, np.inf)

    def widened_by(self, shift: Array, is_biased: bool = True) -> "Envelope":
        """For a kernel that may also have a shift like this one, or any part of it."""
        size = np.where(np.isfinite(shift), np.abs(shift), 0)
        least = None if self.least is None else np.hypot(self.least, size)
        bias = 1.5 * size * is_biased
        deviation, steady = np.hypot(self.deviation, size), self.steady + bias
        return replace(
            self, deviation=deviation, steady=steady, slack=self.slack + bias, least=least
        )

    def misfits(self, values: Array, centres: Sequence[Array]) -> list[float]:
        """For each centre, the sum of the squares of the errors, in deviations."""
        squares = (noise_before_store(values, x, self.store, self.unit) for x in centres)
        return [float(np.nansum(np.minimum(each, 1e4))) for each in squares]

    def around(self, values: Array, shifts: Sequence[Array] = ()) -> "Envelope":
        """Centred on the outcome of each tie, and on each of these shifts, that comes nearer."""
        centre = self.ties.nearest(values, self.centre) if self.ties else self.centre
        left = [np.nan_to_num(shift, posinf=0, neginf=0) for shift in shifts]
        # The best comes first, since shifts that are alike would otherwise stand in for it.
        while left:
            own, *fits = self.misfits(values, [centre, *(centre + shift for shift in left)])
            if min(fits) >= own:
                break
            centre = centre + left.pop(int(np.argmin(fits)))
        return replace(self, centre=centre, ties=None)

    def outliers(self, values: Array, limit: float) -> Array:
        return ~is_within(values, self.centre, limit * self.deviation, self.store)

    def far_out(self, values: Array) -> Array:
        """A kernel that makes little of the noise that it may make has no excuse for much."""
        if self.least is None:
            return self.outliers(values, c.LIMIT)
        # The worst element is no excuse for itself, and a few elements show little.
        others = max(self.normalised_rms(values) ** 2 - c.RMS_CAP**2 / values.size, 0)
        shown = math.sqrt(others) + 1 / math.sqrt(values.size)
        limit = min(c.QUIET_LIMIT + 3 * c.LIMIT * shown, _reach(c.FAR_CHANCE, values.size), c.LIMIT)
        radius = np.fmax(limit * self.deviation, c.LIMIT * self.least)
        return ~is_within(values, self.centre, radius, self.store)

    def normalised_rms(self, values: Array) -> float:
        """The root mean square of what the values add to the store's own error, in deviations."""
        unit = self.unit
        counts = np.isfinite(unit) & np.isfinite(values) & (self.deviation > 0)
        error, least = (
            np.minimum(np.square((x - self.centre) / unit), c.RMS_CAP**2)
            for x in (values, self.store.round(self.centre))
        )
        return math.sqrt(max((error - least).sum(where=counts), 0) / max(counts.sum(), 1))

    def is_too_noisy(self, values: Array) -> bool:
        # The replays show how far a mean square strays. One of n terms has a long tail besides.
        by_chance = 6 * self.scatter + 40 / max(int((self.deviation > 0).sum()), 1)
        return self.normalised_rms(values) ** 2 > c.RMS_LIMIT**2 + by_chance

    def barely_admits(self, values: Array) -> bool:
        """The limits leave room for a deviation that few replays or few elements have shown."""
        limit = _reach(c.NARROW_CHANCE, values.size)
        radius = np.fmax(
            limit * self.deviation, c.LIMIT * (0 if self.least is None else self.least)
        )
        is_noisy = self.normalised_rms(values) ** 2 > c.NARROW_RMS**2 + 2 / values.size
        return is_noisy or not is_within(values, self.centre, radius, self.store).all()

    def admits(self, values: Array) -> bool:
        return not self.far_out(values).any() and not self.is_too_noisy(values)

    @functools.cached_property
    def admits_zeros(self) -> bool:
        """Rounding may be as large as the result."""
        return self.admits(np.zeros(self.centre.shape))
