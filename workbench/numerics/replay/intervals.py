"""One operator on values that are only known to lie in intervals."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from workbench.ir import dtypes
from workbench.ir.dtypes import FLOATS, Array, DType, widened
from workbench.ir.graph import Step
from workbench.ir.kinds import MAP, ROW
from workbench.numerics.accuracy.ulp import same
from workbench.numerics.replay.noise import Noise, compute_format, is_elementary, is_inexact


class Bounds(NamedTuple):
    """From -inf to inf stands for anything, NaN included."""

    mid: Array
    low: Array
    high: Array

    @property
    def is_certain(self) -> bool:
        return self.low is self.high

    def each(self, function: Callable[[Array], Array]) -> "Bounds":
        return certain(function(self.mid)) if self.is_certain else Bounds(*map(function, self))

    def holds(self, x: Array) -> Array:
        is_anything = (self.low == -np.inf) & (self.high == np.inf)
        return np.asarray(((self.low <= x) & (x <= self.high)) | same(x, self.mid) | is_anything)


def certain(x: Array) -> Bounds:
    return Bounds(x, x, x)


def rounded(x: Array, dtype: DType) -> Array:
    """Rounded once, and back in float64."""
    return widened(dtypes.convert(np.asarray(x), dtype))


def with_noise(
    step: Step,
    args: list[Bounds],
    evaluate: Callable[[Sequence[Array]], Array],
    noise: Noise,
    is_stored: bool,
) -> Bounds:
    """One operator on intervals, widened by its own noise."""
    if not is_inexact(step):
        return spread(step, args, evaluate)
    if is_elementary(step) and step.op.kind is MAP:
        # exp(x) is often 2 ** (x * log2(e)), whose first rounding acts as one of x.
        args = [
            widen(x, np.abs(x.mid) * noise.relative(step) / 2) if x.mid.dtype.kind == "f" else x
            for x in args
        ]
    result = spread(step, args, evaluate)
    radius = noise.of(step, [widened(x.mid) for x in args], result.mid)
    if step.op.errs.is_ieee and (is_stored or not noise.reorders) and not noise.is_narrow:
        # IEEE arithmetic is exact when it can be. That decides the ties, of which sums have many.
        fits = rounded(result.mid, compute_format(step).dtype) == result.mid
        radius = np.where(fits & (result.low == result.high), 0, radius)
    return widen(result, radius)


def widen(x: Bounds, radius: Array) -> Bounds:
    radius = np.where(np.isfinite(radius), radius, 0)
    return Bounds(x.mid, np.asarray(x.low - radius), np.asarray(x.high + radius))


def hull(a: Bounds, b: Bounds) -> Bounds:
    return Bounds(a.mid, np.fmin(a.low, b.low), np.fmax(a.high, b.high))


def spread(step: Step, args: list[Bounds], evaluate: Callable[[Sequence[Array]], Array]) -> Bounds:
    """The range of the results, as the arguments move within their intervals."""
    mids = [x.mid for x in args]
    mid = evaluate(mids)
    if all(x.is_certain for x in args):
        return certain(mid)
    low, high, is_doubtful = mid, mid, np.zeros(mid.shape, bool)
    for y in map(evaluate, _corners(step, args)):
        low, high, is_doubtful = (
            np.fmin(low, y),
            np.fmax(high, y),
            is_doubtful | (np.isnan(y) != np.isnan(mid)),
        )
    if step.dtype not in FLOATS:
        return Bounds(mid, low, high)
    if _is_tangled(step):  # the corners were only a sample, so allow twice as much either way
        radius = 2 * np.fmax(high - mid, mid - low)
        low, high = np.fmin(low, mid - radius), np.fmax(high, mid + radius)
    elif sum(not x.is_certain for x in args) > 1:
        below, above = _one_at_a_time(args, mid, evaluate)
        low, high = np.fmin(low, below), np.fmax(high, above)
    return Bounds(mid, np.where(is_doubtful, -np.inf, low), np.where(is_doubtful, np.inf, high))


def _is_tangled(step: Step) -> bool:
    """Each result rises with some elements of the row and falls with others."""
    return step.op.kind is ROW or not step.op.errs.is_monotone


def _corners(step: Step, args: list[Bounds]) -> Iterator[list[Array]]:
    yield [x.low for x in args]
    yield [x.high for x in args]
    if any(((x.low < 0) & (x.high > 0)).any() for x in args):  # abs and square turn at 0
        yield [np.clip(np.zeros((), x.mid.dtype), x.low, x.high) for x in args]
    if _is_tangled(step):
        random = np.random.default_rng(0)
        outward = [x.mid > x.mid.mean(axis=-1 if x.mid.ndim else None, keepdims=True) for x in args]
        for ups in (outward, *([random.random(x.mid.shape) < 0.5 for x in args] for _ in range(3))):
            yield [np.where(up, x.high, x.low) for x, up in zip(args, ups, strict=True)]
            yield [np.where(up, x.low, x.high) for x, up in zip(args, ups, strict=True)]


def _one_at_a_time(
    args: list[Bounds], mid: Array, evaluate: Callable[[Sequence[Array]], Array]
) -> tuple[Array, Array]:
    """Move each argument alone, and add up the effects."""
    below, above = mid, mid
    for k, x in enumerate(args):
        if not x.is_certain:
            ends = [
                evaluate([end if j == k else other.mid for j, other in enumerate(args)]) - mid
                for end in (x.low, x.high)
            ]
            below, above = below + np.fmin(np.fmin(*ends), 0), above + np.fmax(np.fmax(*ends), 0)
    return below, above
