"""For `diagnose`: what a bug's pattern suggests, and which operator's rounding is to blame."""

import copy
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from workbench.ir import formats
from workbench.ir.dtypes import FLOATS, Array
from workbench.ir.formats import Format
from workbench.ir.graph import Leaf, Node, Step, exact_step
from workbench.numerics.accuracy.ulp import same, ulps
from workbench.numerics.formatting import number
from workbench.numerics.replay import emulation
from workbench.numerics.replay.intervals import rounded
from workbench.numerics.replay.noise import is_inexact
from workbench.numerics.replay.program import Program

MOST_BLAMED = 32  # each costs a replay


class Blame(NamedTuple):
    """What rounding this operator's result, and no other, does to the final result."""

    operator: str
    max_ulp: float
    share: float  # of the sum of all the operators' mean errors


class Cancellation(NamedTuple):
    """An operator whose result is far smaller than its terms, so their errors loom large."""

    operator: str
    elements: int
    factor: float  # the most that it magnifies a relative error


def truncates(result: Array, unrounded: Array, format_: Format) -> bool:
    """Wherever the two ways of storing differ, `result` nearly always has the truncated one."""
    down, near = format_.round(unrounded, "toward_zero"), format_.round(unrounded)
    differ = np.isfinite(near) & (down != near)
    # A kernel that is merely a little low would also be low where the two agree.
    follows = same(result, down)
    if np.unique(unrounded[differ]).size < 16:
        return False
    return bool(follows[differ].mean() > 0.9 and follows.mean() > 0.9)


def patterns(
    program: Program, how: emulation.Habit, result: Array, wrong: Array, format_: Format
) -> tuple[list[str], list[str]]:
    """Sentences about the wrong elements: the signs of a bug, and the inputs that it affects."""
    known = emulation.values(program, how, keep=True)
    wanted = np.reshape(format_.round(known[program.output]), wrong.shape)
    signs = [
        *_special_values(result[wrong]),
        *_other_options(program, how, result - wanted, wrong),
        *_positions(wrong),
        *_lean(result[wrong], wanted[wrong]),
    ]
    return signs, list(_input_ranges(program, known, wrong))


def _special_values(wrong: Array) -> Iterator[str]:
    for name, count in (("NaN", np.isnan(wrong).sum()), ("infinite", np.isinf(wrong).sum())):
        if count:
            yield f"{count:,} of them are {name}"
    if not wrong.any():
        yield "they are all 0: perhaps never written, or flushed"


def _other_options(
    program: Program, how: emulation.Habit, departure: Array, wrong: Array
) -> Iterator[str]:
    """Such as the erf form of GELU for the tanh form."""
    format_ = formats.get(program.output.dtype)
    usual = format_.round(emulation.values(program, how)[program.output])
    for step, name, choice in _alternatives(program):
        other = copy.copy(step)
        other.call = step.op.bind(**(step.call.attributes | {name: choice}))
        change = emulation.instead_of(step, other.exact)
        shift = format_.round(emulation.values(program, how, change)[program.output]) - usual
        if np.nansum(np.abs(departure - shift)[wrong]) < np.nansum(np.abs(departure)[wrong]) / 20:
            yield f"they are what {program.label(step)} gives with {name}={choice!r}"


def _alternatives(program: Program) -> Iterator[tuple[Step, str, str]]:
    for step in program.steps:
        for name, attribute in step.op.attributes.items():
            choices = attribute.choices if attribute.kind is str else ()
            yield from ((step, name, c) for c in choices if c != step.call.attributes[name])


def _positions(wrong: Array) -> Iterator[str]:
    flat = np.flatnonzero(wrong)
    from_end = wrong.size - int(flat[0])
    if from_end <= wrong.size / 4 and flat.size >= from_end / 4:
        yield f"they are all among the last {from_end:,} elements: look at the loop's tail"
        return
    for axis, indices in enumerate(np.nonzero(wrong)):
        first, last, length = int(indices.min()), int(indices.max()), wrong.shape[axis]
        # A few failures would sometimes fall close together by chance.
        if ((last - first + 1) / length) ** (flat.size - 1) < 1e-4 and last - first < length / 4:
            tail = ", its end: look at the loop's tail" if last == length - 1 else ""
            yield f"they are all within {first}:{last + 1} of axis {axis}{tail}"
    if flat.size > 4 and (period := int(np.gcd.reduce(np.diff(flat)))) > 1:
        yield f"they are a multiple of {period:,} elements apart"


def _input_ranges(program: Program, known: dict[Node, Array], wrong: Array) -> Iterator[str]:
    """The narrowest range of one operator's input that holds them all, if much of it is wrong."""
    found, count = [], int(wrong.sum())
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


def _lean(got: Array, wanted: Array) -> Iterator[str]:
    usable = np.isfinite(got) & np.isfinite(wanted) & (wanted != 0) & (got != 0)
    if usable.sum() < 10:
        return
    gap, relative = (got - wanted)[usable], (got / wanted - 1)[usable]
    ways = {"large": relative > 0, "small": relative < 0, "high": gap > 0, "low": gap < 0}
    way = max(ways, key=lambda name: ways[name].mean())
    if ways[way].mean() >= 0.9:
        yield f"the departure is systematic: {ways[way].mean():.0%} of them are too {way}"


def blame(program: Program, exact: Array, format_: Format) -> list[Blame]:
    """The operators in order of the error that their rounding brings, largest first."""
    steps = [s for s in program.steps if s.dtype in FLOATS and (is_inexact(s) or s.op.casts)]
    errors = {}
    for chosen in steps[-MOST_BLAMED:]:

        def run(step: Step, args: list[Array], chosen: Step = chosen) -> Array:
            return rounded(step.exact(args), step.dtype) if step is chosen else step.exact(args)

        errors[chosen] = ulps(program.replay(Leaf.exact, run)[program.output], exact, format_)
    # An overflow counts as an error that is very large, so that shares still add up.
    means = {step: float(np.minimum(error, 1e12).mean()) for step, error in errors.items()}
    total = sum(means.values()) or 1.0
    blamed = [Blame(program.label(s), float(errors[s].max()), means[s] / total) for s in errors]
    return sorted(blamed, key=lambda each: -each.share)


def cancellations(program: Program) -> list[Cancellation]:
    """The sums that lose three bits or more, of terms that an earlier operator may have rounded."""
    known = program.replay(Leaf.exact, exact_step, keep=True)
    is_computed: dict[Node, bool] = dict.fromkeys(program.leaves, False)
    found = []
    for step in program.steps:
        terms = [np.abs(known[arg]) for arg in step.args if is_computed[arg]]
        is_computed[step] = bool(terms) or is_inexact(step) or step.op.casts
        cancels = step.op.errs.cancels
        if not (cancels and terms and step.dtype in FLOATS):
            continue
        size = cancels(terms) if step.op.kind.keeps_shape else cancels(terms).reshape(step.shape)
        factor = size / np.abs(known[step])
        if (lossy := np.isfinite(factor) & (factor >= 8)).any():
            found.append(
                Cancellation(program.label(step), int(lossy.sum()), float(factor[lossy].max()))
            )
    return sorted(found, key=lambda each: -each.factor)
