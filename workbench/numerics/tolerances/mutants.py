"""Planted bugs: what a program's kernel would give with each of six common faults in it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from workbench.ir import dtypes, formats
from workbench.ir.dtypes import FLOATS, HALVES, Array, widened
from workbench.ir.graph import Leaf, Node, Step
from workbench.ir.primitives import ADD, DIV, FMA, MUL, SUB
from workbench.ir.rows import ROW_SUM
from workbench.ir.tracing import CONSTANT
from workbench.ir.value import Primitive, Value
from workbench.numerics.accuracy.ulp import same
from workbench.numerics.replay import emulation
from workbench.numerics.replay.emulation import Change, instead_of
from workbench.numerics.replay.intervals import rounded
from workbench.numerics.replay.noise import Noise, is_elementary, is_inexact
from workbench.numerics.replay.program import Program

Candidates = Iterator[tuple[str, Change]]


class Mutant(NamedTuple):
    name: str
    description: str
    output: Array


def mutants(program: Program, how: emulation.Habit) -> tuple[Array, list[Mutant]]:
    """The correct kernel's output, and each bug that changes it on these inputs."""
    format_ = formats.get(program.output.dtype)
    known = emulation.values(program, how, keep=True)
    unrounded = known[program.output]
    correct = format_.cast(unrounded)

    def outputs(candidates: Candidates) -> Iterator[tuple[str, Array]]:
        for description, change in candidates:
            yield description, emulation.values(program, how, change)[program.output]

    fused = emulation.values(program, emulation.habit("kernel", program))[program.output]
    truncated = format_.round(fused if how.name == "primitive" else unrounded, "toward_zero")
    tries = {
        "truncating store": iter([("the result is rounded toward zero", truncated)]),
        "wrong constant": outputs(_wrong_constants(program)),
        "dropped term": outputs(_dropped_terms(program)),
        "clamped range": outputs(_clamps(program, known)),
        "16-bit accumulator": outputs(_narrow_sums(program)),
        "all zeros": iter([("nothing is written", np.zeros(correct.shape))]),
    }
    # A change that float32 arithmetic could also make is no bug, so the next candidate is taken.
    sound = emulation.bounds(program, how, Noise(roundings=2)).each(format_.round)
    found = []
    for name, results in tries.items():
        for description, result in results:
            output = format_.cast(result)
            is_same = same(widened(output), widened(correct))
            if not (is_same if name == "truncating store" else sound.holds(widened(output))).all():
                found.append(Mutant(name, description, output))
                break
    return correct, found


def _with_argument(target: Step, position: int, new: Callable[[Array], Array]) -> Change:
    def result(args: list[Array]) -> Array:
        return target.exact([new(x) if k == position else x for k, x in enumerate(args)])

    return instead_of(target, result)


def _with_primitive(target: Step, chosen: Value, new: Callable[[list[Array]], Array]) -> Change:
    def adjust(value: Value, operands: list[Array], result: Array) -> Array:
        return new(operands) if value is chosen else result

    return instead_of(target, lambda args: emulation.by_formula(target, args, adjust))


def _primitives(step: Step, *kinds: Primitive) -> list[Value]:
    steps = step.typed.trace.steps if step.typed else ()
    return [value for value in steps if value.primitive.plain in kinds and value.dtype in FLOATS]


def _mistyped(number: float) -> float:
    """Cut to three digits or, if it has no more than that, 0.1% off."""
    short = float(f"{number:.3g}")
    return short if abs(short - number) > 1e-4 * abs(number) else number * 1.001


def _wrong_constants(program: Program) -> Candidates:
    """Long constants first, since those are the ones that get cut short."""
    found: list[tuple[float, Step, Change]] = []
    for step in filter(is_inexact, program.steps):
        for k, arg in enumerate(step.args):
            if isinstance(arg, Leaf) and arg.is_number:
                change = _with_argument(step, k, lambda x: np.array(_mistyped(float(x))))
                found.append((float(arg.value), step, change))
        for user in _primitives(step, ADD, SUB, MUL, DIV, FMA):
            constants = [arg for arg in user.args if arg.primitive is CONSTANT]
            for value in (each for each in constants if each.number % 0.5):  # nobody mistypes 1
                wrong = np.array(_mistyped(value.number))
                found.append((value.number, step, _with_primitive(step, value, _always(wrong))))
    usable = [each for each in found if 1e-20 < abs(each[0]) < 1e15]
    for number, step, change in sorted(usable, key=lambda each: -len(f"{abs(each[0]):.6g}")):
        yield f"{_mistyped(number):.6g} for {number:.6g} in {program.label(step)}", change
    if isinstance(last := program.output, Step):
        yield (
            "the result is 0.1% too large",
            instead_of(last, lambda args: last.exact(args) * 1.001),
        )


def _always(result: Array) -> Callable[[list[Array]], Array]:
    return lambda operands: result


def _dropped_terms(program: Program) -> Candidates:
    steps = [step for step in reversed(program.steps) if is_inexact(step)]
    for step in steps:
        if step.op.errs.adds_inputs:
            text = f"{program.label(step)} leaves out its last term"
            yield text, _with_argument(step, len(step.args) - 1, np.zeros_like)
    for step in steps:
        for value in reversed(_primitives(step, ROW_SUM)):
            text = f"a sum in {program.label(step)} stops one element early"
            yield (
                text,
                _with_primitive(step, value, lambda xs: xs[0][..., :-1].sum(-1, keepdims=True)),
            )
        for value in _primitives(step, ADD, SUB, FMA):
            keep = (lambda xs: xs[2]) if value.primitive is FMA else (lambda xs: xs[0])
            text = f"a term inside {program.label(step)} is left out"
            yield text, _with_primitive(step, value, keep)


def _clamps(program: Program, known: dict[Node, Array]) -> Candidates:
    """As a table or a polynomial does, which covers all but the largest inputs."""
    for step in sorted(program.steps, key=lambda step: not is_elementary(step)):
        position = 1 if step.op.gradient_of else 0
        x = known[step.args[position]]
        if step.typed is None or x.dtype.kind != "f" or not np.isfinite(x).any():
            continue
        edge = float(f"{0.75 * np.abs(x[np.isfinite(x)]).max():.2g}")
        change = _with_argument(step, position, lambda x, edge=edge: np.clip(x, -edge, edge))  # type: ignore[misc]
        yield f"the input of {program.label(step)} is held within ±{edge:g}", change


def _narrow_sums(program: Program) -> Candidates:
    used = [node.dtype for node in (program.output, *program.leaves) if node.dtype in HALVES]
    half = used[0] if used else dtypes.float16

    def adjust(value: Value, operands: list[Array], result: Array) -> Array:
        if value.dtype not in FLOATS or not result.size:
            return result
        if value.primitive.plain is ROW_SUM and operands[0].size:
            running = np.add.accumulate(dtypes.convert(operands[0], half), axis=-1, dtype=half)
            return widened(running[..., -1:])
        return rounded(result, half) if value.primitive in (ADD, SUB, FMA) else result

    def change(step: Step, args: list[Array]) -> Array | None:
        has_sums = _primitives(step, ADD, SUB, FMA, ROW_SUM)
        return emulation.by_formula(step, args, adjust) if has_sums else None

    yield f"sums are kept in {half.name}", change
