"""Is there any tolerance that passes the right kernel and catches every planted bug?"""

from dataclasses import dataclass

import numpy as np

from workbench.ir.dtypes import Array
from workbench.ui.labs.tolerance.trials import RIGHT, Trials

# Far finer than the map's steps: every rtol of two digits.
RTOLS = np.array([0, *(float(f"{m}e{k}") for k in range(-19, -1) for m in range(10, 100)), 1])


@dataclass(frozen=True)
class Separation:
    """The best that a tolerance can do. `pair` is None if the right kernel fails them all."""

    pair: tuple[float, float] | None
    slipping: list[str]

    @property
    def is_complete(self) -> bool:
        return self.pair is not None and not self.slipping


def best_separation(trials: Trials) -> Separation:
    """For each rtol, the best atol is the least one that lets the right kernel pass."""
    rtols = np.union1d(RTOLS, trials.suggested[0])
    least = _least_atols(trials.gaps[RIGHT], trials.sizes, rtols)
    if not np.isfinite(least).all():
        return Separation(None, [])
    # A bug is caught by any atol below its own least one.
    limits = np.array([_least_atols(trials.gaps[x], trials.sizes, rtols) for x in trials.bugs])
    caught = limits.reshape(-1, rtols.size) > least * (1 + 1e-6)
    [best] = np.nonzero(caught.sum(0) == caught.sum(0).max())
    at = best[np.abs(rtols[best] - trials.suggested[0]).argmin()]
    limit = limits.reshape(caught.shape)[caught[:, at], at].min(initial=np.inf)
    slipping = [name for name, row in zip(trials.bugs, caught, strict=True) if not row[at]]
    return Separation((float(rtols[at]), _short_number(least[at], limit)), slipping)


def _least_atols(gaps: Array, sizes: Array, rtols: Array) -> Array:
    """For each rtol, the atol at which a kernel with these gaps begins to pass."""
    if not np.isfinite(gaps).all():
        return np.full(rtols.shape, np.inf)
    order = np.argsort(sizes)
    gaps, sizes = gaps[order], sizes[order]
    # Only a gap above those of all smaller results can decide, and there are few of them.
    decides = gaps > np.maximum.accumulate(np.concatenate([[0], gaps[:-1]]))
    gaps, sizes = gaps[decides], sizes[decides]
    return np.array([(gaps - rtol * sizes).max(initial=0) for rtol in rtols])


def _short_number(low: float, high: float) -> float:
    """A number of few digits between the two, or 0 if `low` is."""
    middle = min((low + high) / 2, 2 * low)
    numbers = (float(f"{middle:.{digits}e}") for digits in range(17))
    return next((x for x in numbers if low < x < high), float(low))
