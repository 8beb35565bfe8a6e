"""Sentences about where the unexplained elements lie, and what they have in common."""

import math
from collections.abc import Iterator

import numpy as np

from workbench.ir.dtypes import FLOATS, Array
from workbench.ir.formats import Format
from workbench.numerics.diagnosis.allowance import excess
from workbench.numerics.formatting import number
from workbench.numerics.replay import emulation
from workbench.numerics.replay.program import Program

LARGEST_TILE = 256


def special_values(wrong: Array) -> Iterator[str]:
    for name, count in (("NaN", np.isnan(wrong).sum()), ("infinite", np.isinf(wrong).sum())):
        if count:
            yield f"{count:,} of them are {name}"
    if not wrong.any():
        yield "they are all 0: perhaps never written, or flushed"


def positions(wrong: Array) -> Iterator[str]:
    count = int(wrong.sum())
    from_end = wrong.size - int(wrong.argmax())
    if from_end <= wrong.size / 4 and count >= from_end / 4:
        yield f"they are all among the last {from_end:,} elements: look at the loop's tail"
        return
    spans = [_span(wrong, axis) for axis in range(wrong.ndim)]
    # A few failures would sometimes fall close together by chance.
    narrow = [
        axis
        for axis, (span, length) in enumerate(zip(spans, wrong.shape, strict=True))
        if (len(span) / length) ** (count - 1) < 1e-4 and len(span) <= length / 2
    ]
    if _is_a_tile(spans, narrow, count):
        yield f"they are all in one tile, [{', '.join(f'{s.start}:{s.stop}' for s in spans)}]"
        return
    for axis in narrow:
        span, length = spans[axis], wrong.shape[axis]
        tail = ", its end: look at the loop's tail" if span.stop == length else ""
        if len(span) <= length / 4 + 1:
            yield f"they are all within {span.start}:{span.stop} of axis {axis}{tail}"
    if 4 < count < 1 << 20 and (period := int(np.gcd.reduce(np.diff(np.flatnonzero(wrong))))) > 1:
        yield f"they are a multiple of {period:,} elements apart"


def _span(wrong: Array, axis: int) -> range:
    used = np.flatnonzero(wrong.any(axis=tuple(k for k in range(wrong.ndim) if k != axis)))
    return range(used[0], used[-1] + 1)


def _is_a_tile(spans: list[range], narrow: list[int], count: int) -> bool:
    """A small box, which is narrow along two axes or more, and fairly full."""
    sizes = [len(span) for span in spans]
    is_box = len(narrow) > 1 and min(sizes[-2:]) > 1 and max(sizes) <= LARGEST_TILE
    return is_box and count >= math.prod(sizes) / 8


def input_ranges(program: Program, wrong: Array) -> Iterator[str]:
    """The narrowest range of one operator's input that holds them all, if much of it is wrong."""
    found, count = [], int(wrong.sum())
    known = emulation.values(program, emulation.UNROUNDED)
    uses = [(step, arg) for step in program.steps for arg in step.args]
    for step, arg in uses:
        if arg.shape != wrong.shape or arg.dtype not in FLOATS or count < 5:
            continue
        which = f"{'an' if len(step.args) > 1 else 'the'} input of {program.label(step)}"
        for label, x in ((which, known[arg]), (f"the size of {which}", np.abs(known[arg]))):
            low, high = x[wrong].min(), x[wrong].max()
            inside = int(((x >= low) & (x <= high)).sum())
            if 0 < inside <= min(wrong.size * 0.6, count * 4):
                found.append((inside, f"{label} is from {number(low)} to {number(high)}"))
    if found:
        yield f"they are all where {min(found, key=lambda each: each[0])[1]}"


def direction(got: Array, wanted: Array) -> Iterator[str]:
    usable = np.isfinite(got) & np.isfinite(wanted) & (wanted != 0) & (got != 0)
    if usable.sum() < 10:
        return
    gap, relative = (got - wanted)[usable], (got / wanted - 1)[usable]
    ways = {"large": relative > 0, "small": relative < 0, "high": gap > 0, "low": gap < 0}
    way = max(ways, key=lambda name: ways[name].mean())
    if ways[way].mean() >= 0.9:
        yield f"the departure is systematic: {ways[way].mean():.0%} of them are too {way}"


def by_rows(values: Array, exact: Array, store: Format) -> str | None:
    """Each row is right but for one number, which points at a statistic of the row."""
    if exact.ndim < 2 or exact.shape[-1] < 16:
        return None
    true, error = (np.nan_to_num(x, posinf=0, neginf=0) for x in (exact, values - exact))
    whole = np.square(excess(values, exact, store)).sum()
    for name, shape in (("a factor", true), ("an offset", np.ones(true.shape))):
        size = np.nan_to_num((error * shape).sum(axis=-1) / np.square(shape).sum(axis=-1))
        if np.square(excess(values, exact + size[..., None] * shape, store)).sum() < whole / 10:
            return f"each row is off by {name} of its own: look at the sums along a row"
    return None
