"""Finding the value on the way whose overflow would spoil just the elements that are wrong."""

import functools
from collections.abc import Iterator

import numpy as np

from workbench.ir.dtypes import FLOATS, Array
from workbench.ir.formats import Format
from workbench.ir.graph import Step
from workbench.ir.kinds import PRODUCT
from workbench.ir.value import Value
from workbench.numerics.formatting import number
from workbench.numerics.replay import emulation, faults
from workbench.numerics.replay.emulation import Change, instead_of
from workbench.numerics.replay.noise import is_inexact
from workbench.numerics.replay.program import Program

MOST_TRIED = 8
NAMES = {"result": "", "scores": "an unscaled score of "}
# An operator, and which value in it: the id of a step of its formula, its scores, or its result
Place = tuple[Step, int | str]


def overflow(program: Program, exact: Array, narrow: Format, wrong: Array) -> str | None:
    for place, largest in list(_too_large(program, narrow).items())[:MOST_TRIED]:
        spoilt = np.isnan(faults.applied(program, _spoiling(place, narrow))) & ~np.isnan(exact)
        if (spoilt & wrong).sum() > max(0.9 * wrong.sum(), 0.1 * spoilt.sum()):
            step, which = place
            what = NAMES[which] if isinstance(which, str) else "a value inside "
            return (
                f"an overflow on the way to a result that fits: {what}{program.label(step)} "
                f"reaches {number(largest)}, and {narrow.name} ends at {number(narrow.max, 5)}"
            )
    return None


def _is_attention(step: Step) -> bool:
    return faults.multiplies_matrices(step) and step.op.kind is not PRODUCT


def _scores(step: Step, args: list[Array]) -> Iterator[Array]:
    """The largest of each query, for some queries at a time."""
    q, k = faults.queries_and_keys(step, args)
    for first in range(0, q.shape[-2], 256):
        yield np.abs(q[..., first : first + 256, :] @ k.swapaxes(-1, -2)).max(-1, keepdims=True)


def _too_large(program: Program, narrow: Format) -> dict[Place, float]:
    found: dict[Place, float] = {}

    def look(place: Place, x: Array) -> Array:
        largest = float(np.abs(x).max(where=np.isfinite(x), initial=0))
        if largest > narrow.max:
            found[place] = max(largest, found.get(place, 0))
        return x

    def inside(step: Step, value: Value, operands: list[Array], y: Array) -> Array:
        return look((step, id(value)), y) if value.primitive.rounds and value.dtype in FLOATS else y

    def watch(step: Step, args: list[Array]) -> Array:
        y = step.exact(args)
        if is_inexact(step):
            look((step, "result"), y)
            if _is_attention(step):
                look((step, "scores"), np.concatenate(list(_scores(step, args)), axis=-2))
            else:
                emulation.by_formula(step, args, functools.partial(inside, step))
        return y

    program.run(watch)
    return found


def _spoiling(place: Place, narrow: Format) -> Change:
    """NaN stands in for what overflows there, since it reaches all that it touches."""
    step, which = place

    def spoilt(x: Array) -> Array:
        return np.where(np.abs(x) > narrow.max, np.nan, x)

    def result(args: list[Array]) -> Array:
        if isinstance(which, int):
            return emulation.by_formula(
                step, args, lambda v, _, y: spoilt(y) if id(v) == which else y
            )
        if which == "result":
            return spoilt(step.exact(args))
        scores = np.concatenate(list(_scores(step, args)), axis=-2)
        q, _ = faults.queries_and_keys(step, range(len(args)))
        return step.exact([x + 0 * spoilt(scores) if k == q else x for k, x in enumerate(args)])

    return instead_of(step, result)
