"""A replay with some operators changed. The error model and the faults are both built on this."""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from workbench.ir import dtypes
from workbench.ir.dtypes import FLOATS, Array, DType, widened
from workbench.ir.formats import Format
from workbench.ir.graph import Scalar, Step
from workbench.ir.number_format import Mode
from workbench.ir.primitives import FMA, LOG1P, MUL
from workbench.ir.rows import ROW_SUM
from workbench.ir.tracing import CONSTANT
from workbench.ir.value import Primitive, Value
from workbench.numerics.replay.pieces import in_float64
from workbench.numerics.replay.program import Program, Read, as_given
from workbench.numerics.replay.steps import inexact_primitives

# Is shown each operator and its arguments, and may return a result to stand for the operator's.
Change = Callable[[Step, list[Array]], Array | None]


def applied(program: Program, change: Change, read: Read = as_given) -> Array:
    """The result with this one change, and no rounding."""

    def run(step: Step, args: list[Array]) -> Array:
        y = change(step, args)
        return step.exact(args) if y is None else y

    return program.run(run, read)


def instead_of(target: Step, result: Callable[[list[Array]], Array | None]) -> Change:
    return lambda step, args: result(args) if step is target else None


def primitives(step: Step, *kinds: Primitive) -> list[Value]:
    steps = step.typed.trace.steps if step.typed else ()
    return [value for value in steps if value.primitive.plain in kinds and value.dtype in FLOATS]


def multiplies_matrices(step: Step) -> bool:
    return len(step.factors) > 1


def is_sum_of_terms(step: Step) -> bool:
    return bool(step.factors) and step.op.kind.is_multilinear


def has_sums(step: Step) -> bool:
    """It has sums whose running totals a replay can follow."""
    return is_sum_of_terms(step) or bool(primitives(step, ROW_SUM))


def with_argument(target: Step, position: int, new: Callable[[Array], Array]) -> Change:
    def result(args: list[Array]) -> Array:
        return target.exact([new(x) if k == position else x for k, x in enumerate(args)])

    return instead_of(target, result)


def with_result(target: Step, new: Callable[[Array], Array]) -> Change:
    return instead_of(target, lambda args: np.asarray(new(target.exact(args))))


def with_primitives(
    target: Step, chosen: Sequence[Value], new: Callable[[list[Array]], Array]
) -> Change:
    def adjust(value: Value, operands: list[Array], result: Array) -> Array:
        return new(operands) if any(value is each for each in chosen) else result

    return instead_of(target, lambda args: target.by_formula(args, adjust))


def with_each_value(step: Step, new: Callable[[Array], Array]) -> Iterator[Change]:
    """Each value inside the operator changes in turn: a textbook's first, and then our own."""
    names = [name for name, x in kept_values(step).items() if x is None]
    yield from (with_kept(step, name, new) for name in names)
    for value in primitives(step, *(x.plain for x in inexact_primitives(step.typed))):
        yield _with_value(step, value, new)
        if value.primitive.plain is LOG1P:  # which textbooks write as log(1 + x)
            yield with_primitives(step, [value], lambda xs: new(np.log(new(1 + widened(xs[0])))))


def by_steps(step: Step, args: list[Array], keep: Callable[[Any, Array], Array]) -> Array:
    """The result, with each value that may be rounded put through `keep` beside a key for it."""
    if rule := step.op.errs.textbook:
        return rule(keep, *args, **step.call.attributes)
    return step.by_formula(
        args, lambda x, _, y: keep(x, y) if x.dtype in FLOATS and x.primitive.rounds else y
    )


def _with_value(step: Step, chosen: Value, new: Callable[[Array], Array]) -> Change:
    return instead_of(
        step, lambda args: step.by_formula(args, lambda x, _, y: new(y) if x is chosen else y)
    )


def rebound(step: Step, **attributes: Any) -> Step:
    other = copy.copy(step)
    other.call = step.op.bind(**(step.call.attributes | attributes))
    return other


def with_factors(step: Step, args: Sequence[Array], new: Callable[[Array], Array]) -> list[Array]:
    return [new(x) if k in step.factors else x for k, x in enumerate(args)]


def with_short_factors(format_: Format, mode: Mode) -> Change:
    """Every product reads its factors in a narrower format."""

    def change(step: Step, args: list[Array]) -> Array | None:
        if not multiplies_matrices(step):
            return None
        return step.exact(with_factors(step, args, lambda x: format_.round(x, mode)))

    return change


def with_running_sums(dtype: DType, block: int = 1, rounds_blocks: bool = True) -> Change:
    """Every sum is kept in `dtype`, and takes `block` terms at a time."""

    def total_of(parts: Iterable[Array]) -> Array:
        total = np.zeros((), dtype)
        for part in parts:
            total = (total + (part.astype(dtype) if rounds_blocks else part)).astype(dtype)
        return widened(total)

    def adjust(value: Value, operands: list[Array], result: Array) -> Array:
        is_sum = value.primitive.plain is ROW_SUM and value.dtype in FLOATS
        if not (is_sum and operands[0].size):
            return result
        starts = range(0, operands[0].shape[-1], block)
        parts = np.add.reduceat(widened(operands[0]), starts, axis=-1)
        if rounds_blocks:  # the same as below, but quicker
            return widened(np.add.accumulate(dtypes.convert(parts, dtype), -1, dtype)[..., -1:])
        return total_of(np.moveaxis(parts, -1, 0))[..., None]

    def change(step: Step, args: list[Array]) -> Array | None:
        if not is_sum_of_terms(step):
            return step.by_formula(args, adjust) if has_sums(step) else None
        if block == 1 and (quick := step.op.kind.running(step.site, args, dtype)) is not None:
            return quick
        bias = step.partial(args, slice(0))
        starts = range(0, step.terms, block)
        return bias + total_of(step.partial(args, slice(at, at + block)) - bias for at in starts)

    return change


def kept_values(step: Step) -> dict[str, Any]:
    """The names in the operator's textbook form. A constant has its value, and the rest None."""
    found: dict[str, Any] = {}

    def note(name: str, x: Any) -> Any:
        found[name] = x if isinstance(x, float) else None
        return x

    if rule := step.op.errs.textbook:
        args = [in_float64(np.zeros((1,) * max(len(x.shape), 1), x.dtype)) for x in step.args]
        rule(note, *args, **step.call.attributes)
    return found


def with_kept(step: Step, chosen: str, new: Callable[[Array], Array]) -> Change:
    """This value changes, in the operator's textbook form."""

    def keep(name: str, x: Any) -> Any:
        return new(x) if name == chosen else x

    rule = step.op.errs.textbook
    return instead_of(step, lambda args: rule and rule(keep, *args, **step.call.attributes))


def with_narrow_constants(step: Step, narrow: Format) -> list[Change]:
    """One change for each constant that the operator's formula multiplies by: it is rounded."""
    if constants := [name for name, x in kept_values(step).items() if x is not None]:
        return [with_kept(step, name, narrow.round) for name in constants]
    args = dict.fromkeys(arg for user in primitives(step, MUL, FMA) for arg in user.args)
    return [
        with_primitives(
            step, [x], functools.partial(lambda y, _: y, np.array(narrow.round(x.number)))
        )
        for x in args
        if x.primitive is CONSTANT
        and 0 < abs(narrow.round(x.number) - x.number) < abs(x.number) / 100
    ]


def with_narrow_numbers(step: Step, narrow: Format) -> Change | None:
    """The operator's Python numbers and float attributes are rounded, if that changes any."""

    def rounded(x: Any) -> Any:
        return narrow.round(x) if 0 < abs(narrow.round(x)) < np.inf else x

    if all(rounded(x.value) == x.value for x in step.inputs if isinstance(x, Scalar)):
        return None
    other = rebound(step, **{name: float(rounded(x)) for name, x in step.call.floats.items()})

    def result(args: list[Array]) -> Array:
        pairs = zip(step.args, args, strict=True)
        return other.exact(
            [np.asarray(rounded(x)) if isinstance(arg, Scalar) else x for arg, x in pairs]
        )

    return instead_of(step, result)
