"""The numbers in a program that a kernel may have wrong: its constants, and any scale."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from workbench.ir.dtypes import FLOATS
from workbench.ir.graph import Leaf, Step
from workbench.numerics.formatting import number
from workbench.numerics.replay import faults
from workbench.numerics.replay.emulation import Change, instead_of
from workbench.numerics.replay.noise import is_inexact, is_simple
from workbench.numerics.replay.pieces import terms_of
from workbench.numerics.replay.program import Program

NUDGE = 2.0**-10  # by which to turn a knob, to see what it does
MOST = 24
BUDGET = 1 << 26  # for one replay with each


class Knob(NamedTuple):
    turned: Callable[[float], Change]  # from the factor that it is off by
    describe: Callable[[float], str]


def knobs(program: Program) -> list[Knob]:
    """The constants come first, and the last operators before the earlier ones."""
    steps = [step for step in reversed(program.steps) if is_inexact(step)]
    found = [knob for step in steps for knob in _constants(program, step)]
    if isinstance(last := program.output, Step):
        scaled = lambda by: instead_of(last, lambda args: last.exact(args) * by)  # noqa: E731
        found.append(Knob(scaled, functools.partial(_wrong_scale, program, "the result")))
    found += [knob for step in steps if not is_simple(step) for knob in _scales(program, step)]
    return found[: min(BUDGET // max(program.cost, 1), MOST)]


def _constants(program: Program, step: Step) -> Iterator[Knob]:
    def describe(name: str, value: float, factor: float) -> str:
        wrong = number(value * factor, _digits(factor)) if factor > 0.02 else "0"
        return f"the {name} of {program.label(step)} is {wrong}, and not {value:.6g}"

    def attribute(name: str, value: float, factor: float) -> Change:
        try:
            return instead_of(step, faults.rebound(step, **{name: value * factor}).exact)
        except ValueError:  # the operator takes no such value
            return instead_of(step, step.exact)

    for name, value in step.call.floats.items():
        if value:
            yield Knob(*(functools.partial(each, name, value) for each in (attribute, describe)))  # type: ignore[arg-type]
    for k, arg in enumerate(step.args):
        value = float(arg.value) if isinstance(arg, Leaf) and arg.is_number else 0.0
        if 0 < abs(value) < 1e15 and value != 1:  # 1 often stands for a weight that is left out
            name = "epsilon or constant" if step.op.errs.adds_inputs else "scale"
            yield Knob(
                functools.partial(_scaled, step, k), functools.partial(describe, name, value)
            )


def _scales(program: Program, step: Step) -> Iterator[Knob]:
    for k, arg in enumerate(step.args):
        if arg.dtype in FLOATS and arg.shape:
            what = f"{step.op.input_name(k)} in {program.label(step)}"
            yield Knob(
                functools.partial(_scaled, step, k), functools.partial(_wrong_scale, program, what)
            )


def _scaled(step: Step, position: int, factor: float) -> Change:
    return faults.with_argument(step, position, lambda x: x * factor)


def _wrong_scale(program: Program, what: str, factor: float) -> str:
    text = f"{what} has a wrong scale, of {number(factor, _digits(factor))}"
    counts = sorted({terms_of(step) for step in program.steps} - {0, 1})
    for n, power in itertools.product(counts, (1, 0.5)):  # a mean, or the root of a variance
        if abs(abs(factor - 1) * n / power - 1) < 0.1:
            return f"{text}, as when a sum of {n:,} terms is divided by {n - 1:,} or {n + 1:,}"
    return text


def _digits(factor: float) -> int:
    """Enough to show how far off it is."""
    return int(min(3 - math.log10(min(abs(factor - 1) or 1, 1)), 9))
