"""The ways in which kernels go wrong, each as a change to one operator in a replay.

`tolerance` plants them to see what a test would catch, and `diagnose` tries them on a bug.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from workbench.ir import dtypes
from workbench.ir.dtypes import FLOATS, Array, DType, widened
from workbench.ir.formats import Format
from workbench.ir.graph import Scalar, Step
from workbench.ir.kinds import ATTENTION, ATTENTION_GRADIENT, PRODUCT, Kind
from workbench.ir.number_format import Mode
from workbench.ir.rows import ROW_SUM
from workbench.ir.value import Primitive, Value
from workbench.numerics.replay import emulation
from workbench.numerics.replay.emulation import Change, instead_of
from workbench.numerics.replay.pieces import terms_of
from workbench.numerics.replay.program import Program

T = TypeVar("T")

# The kinds that multiply matrices, and how many of their first arguments are factors.
FACTORS: dict[Kind, int] = {PRODUCT: 2, ATTENTION: 3, ATTENTION_GRADIENT: 4}


def applied(program: Program, change: Change) -> Array:
    """The result with this one change, and no rounding."""

    def run(step: Step, args: list[Array]) -> Array:
        y = change(step, args)
        return step.exact(args) if y is None else y

    return program.run(run)


def primitives(step: Step, *kinds: Primitive) -> list[Value]:
    steps = step.typed.trace.steps if step.typed else ()
    return [value for value in steps if value.primitive.plain in kinds and value.dtype in FLOATS]


def multiplies_matrices(step: Step) -> bool:
    return step.op.kind in FACTORS and step.dtype in FLOATS


def has_sums(step: Step) -> bool:
    is_own = step.op.kind is PRODUCT and step.dtype in FLOATS
    return is_own or bool(primitives(step, ROW_SUM))


def queries_and_keys(step: Step, args: Sequence[T]) -> Sequence[T]:
    """Of attention or its gradient, whose last three factors are q, k and v."""
    return args[FACTORS[step.op.kind] - 3 :][:2]


def length_of_sums(step: Step) -> int:
    """0 if it has none. Of attention's, those over the keys."""
    if has_sums(step):
        return terms_of(step)
    return queries_and_keys(step, step.args)[1].shape[-2] if multiplies_matrices(step) else 0


def with_argument(target: Step, position: int, new: Callable[[Array], Array]) -> Change:
    def result(args: list[Array]) -> Array:
        return target.exact([new(x) if k == position else x for k, x in enumerate(args)])

    return instead_of(target, result)


def with_primitive(target: Step, chosen: Value, new: Callable[[list[Array]], Array]) -> Change:
    def adjust(value: Value, operands: list[Array], result: Array) -> Array:
        return new(operands) if value is chosen else result

    return instead_of(target, lambda args: emulation.by_formula(target, args, adjust))


def rebound(step: Step, **attributes: Any) -> Step:
    other = copy.copy(step)
    other.call = step.op.bind(**(step.call.attributes | attributes))
    return other


def with_short_factors(format_: Format, mode: Mode) -> Change:
    """Every product reads its factors in a narrower format."""

    def change(step: Step, args: list[Array]) -> Array | None:
        if not multiplies_matrices(step):
            return None
        count = FACTORS[step.op.kind]
        return step.exact([*(format_.round(x, mode) for x in args[:count]), *args[count:]])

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
        if not has_sums(step):
            return None
        if step.op.kind is not PRODUCT:
            return emulation.by_formula(step, args, adjust)
        total = total_of(_partial_products(widened(args[0]), widened(args[1]), block))
        return with_product(step, args, total)

    return change


def with_product(step: Step, args: list[Array], product: Array) -> Array:
    """The operator's result, with this in the place of its a @ b. A bias is still added."""
    return np.asarray(step.exact(args) - args[0] @ args[1] + product)


def _partial_products(a: Array, b: Array, block: int) -> Iterator[Array]:
    for at in range(0, a.shape[-1], block):
        some = slice(at, at + block)
        yield np.asarray(a[..., some] @ (b[..., some, :] if b.ndim > 1 else b[some]))


def without_last_terms(step: Step, count: int) -> Iterator[Change]:
    """Each of the operator's sums in turn, and then all of them, stop `count` terms early."""

    def cleared(x: Array) -> Array:
        return np.where(np.arange(x.shape[-1]) < x.shape[-1] - count, x, 0)

    if step.op.kind is PRODUCT:
        yield with_argument(step, 0, cleared)
    elif step.op.kind in FACTORS:
        yield with_keys(step, lambda query, key: key < key.size - count)
    sums = primitives(step, ROW_SUM)[::-1]
    for chosen in [*([each] for each in sums[:3]), *[sums] * (len(sums) > 1)]:

        def adjust(value: Value, operands: list[Array], y: Array, chosen: Any = chosen) -> Array:
            is_chosen = any(value is each for each in chosen)
            return cleared(operands[0]).sum(axis=-1, keepdims=True) if is_chosen else y

        yield instead_of(step, lambda args, f=adjust: emulation.by_formula(step, args, f))  # type: ignore[misc]


def with_keys(step: Step, sees: Callable[[Array, Array], Array], **attributes: Any) -> Change:
    """Attention in which a query sees a key only if `sees` says so, of their positions."""
    other = rebound(step, **attributes)

    def result(args: list[Array]) -> Array:
        q, k = queries_and_keys(step, args)
        mask = sees(np.arange(q.shape[-2])[:, None], np.arange(k.shape[-2]))
        return other.call.exact(*args, np.atleast_2d(mask), dtype=step.args[0].dtype)

    return instead_of(step, result)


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
