"""Planted bugs: what a program's kernel would give with each of some common faults in it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from workbench.ir import dtypes, formats
from workbench.ir.dtypes import FLOATS, HALVES, Array, widened
from workbench.ir.graph import Leaf, Step
from workbench.ir.kinds import PRODUCT
from workbench.ir.primitives import ADD, DIV, FMA, MUL, SUB
from workbench.ir.rows import ROW_SUM
from workbench.ir.tracing import CONSTANT
from workbench.ir.value import Value
from workbench.numerics.accuracy.ulp import same
from workbench.numerics.replay import emulation, faults, jitter
from workbench.numerics.replay.emulation import Change, instead_of
from workbench.numerics.replay.intervals import Bounds, certain, rounded, widen
from workbench.numerics.replay.noise import Noise, is_elementary, is_inexact
from workbench.numerics.replay.program import Program
from workbench.numerics.tolerances import fitting

Candidates = Iterator[tuple[str, Change]]


class Mutant(NamedTuple):
    name: str
    description: str
    output: Array


def mutants(program: Program, rounding: str) -> list[Mutant]:
    """Each bug that changes the correct kernel's output on these inputs."""
    format_, how = formats.get(program.output.dtype), emulation.habit(rounding, program)
    unrounded = emulation.replayed(program, how)
    correct = format_.round(unrounded)

    def outputs(candidates: Candidates) -> Iterator[tuple[str, Array]]:
        for description, change in candidates:
            yield description, emulation.replayed(program, how, change)

    if rounding == "primitive":  # whose last step has rounded already
        unrounded = emulation.replayed(program, emulation.habit("kernel", program))
    truncated = format_.round(unrounded, "toward_zero")
    tries = {
        "truncating store": iter([("the result is rounded toward zero", truncated)]),
        "wrong constant": outputs(_wrong_constants(program)),
        "dropped term": outputs(_dropped_terms(program)),
        "clamped range": outputs(_clamps(program, how)),
        "16-bit accumulator": outputs(_narrow_sums(program)),
        "tf32 operands": outputs(_tf32(program)),
        "all zeros": iter([("nothing is written", np.zeros(correct.shape))]),
    }
    # A change that float32 arithmetic could also make is no bug, so the next candidate is taken.
    sound = _float32_noise(program, how).each(format_.round)
    found = []
    for name, results in tries.items():
        for description, result in results:
            output = format_.round(result)
            if not (
                same(output, correct) if name == "truncating store" else sound.holds(output)
            ).all():
                found.append(Mutant(name, description, format_.cast(output)))
                break
    return found


def _float32_noise(program: Program, how: emulation.Habit) -> Bounds:
    if not fitting.needs_jitter(program):
        return emulation.bounds(program, how, Noise(roundings=2))
    radius = fitting.DEVIATIONS * jitter.spread(program, program.run()).deviation
    return widen(certain(emulation.replayed(program, how)), radius)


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
                change = faults.with_argument(step, k, lambda x: np.array(_mistyped(float(x))))
                found.append((float(arg.value), step, change))
        for name, value in () if step.op.kind.is_traced else step.call.floats.items():
            other = faults.rebound(step, **{name: _mistyped(value)})
            found.append((value, step, instead_of(step, other.exact)))
        for user in faults.primitives(step, ADD, SUB, MUL, DIV, FMA):
            constants = [arg for arg in user.args if arg.primitive is CONSTANT]
            for value in (each for each in constants if each.number % 0.5):  # nobody mistypes 1
                wrong = np.array(_mistyped(value.number))
                found.append(
                    (value.number, step, faults.with_primitive(step, value, _always(wrong)))
                )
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
            yield text, faults.with_argument(step, len(step.args) - 1, np.zeros_like)
    for step in steps:
        if faults.multiplies_matrices(step):
            text = f"a sum in {program.label(step)} stops one element early"
            yield text, next(faults.without_last_terms(step, 1))
        for value in reversed(faults.primitives(step, ROW_SUM)):
            text = f"a sum in {program.label(step)} stops one element early"
            yield (
                text,
                faults.with_primitive(
                    step, value, lambda xs: xs[0][..., :-1].sum(-1, keepdims=True)
                ),
            )
        for value in faults.primitives(step, ADD, SUB, FMA):
            keep = (lambda xs: xs[2]) if value.primitive is FMA else (lambda xs: xs[0])
            text = f"a term inside {program.label(step)} is left out"
            yield text, faults.with_primitive(step, value, keep)


def _clamps(program: Program, how: emulation.Habit) -> Candidates:
    """As a table or a polynomial does, which covers all but the largest inputs."""
    largest: dict[Step, float] = {}

    def watch(step: Step, args: list[Array]) -> None:
        x = args[1 if step.op.gradient_of else 0]
        if step.typed and x.dtype.kind == "f" and np.isfinite(x).any():
            largest[step] = max(largest.get(step, 0), np.abs(x[np.isfinite(x)]).max())

    emulation.replayed(program, how, watch)
    for step in sorted(largest, key=lambda step: not is_elementary(step)):
        position, edge = 1 if step.op.gradient_of else 0, float(f"{0.75 * largest[step]:.2g}")
        change = faults.with_argument(step, position, lambda x, edge=edge: np.clip(x, -edge, edge))  # type: ignore[misc]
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
        if step.op.kind is PRODUCT:  # a tensor core adds 16 products before it rounds
            return faults.with_running_sums(half, 16)(step, args)
        has_sums = faults.primitives(step, ADD, SUB, FMA, ROW_SUM)
        return emulation.by_formula(step, args, adjust) if has_sums else None

    yield f"sums are kept in {half.name}", change


def _tf32(program: Program) -> Candidates:
    if any(
        faults.multiplies_matrices(s) and s.args[0].dtype == dtypes.float32 for s in program.steps
    ):
        yield "the factors are rounded to tf32", faults.with_short_factors(formats.tf32, "nearest")
