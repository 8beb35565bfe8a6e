"""Which parts of an operator's result can be worked out alone, and what that work costs."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from workbench.ir.dtypes import FLOATS, Array, widened
from workbench.ir.graph import Step
from workbench.ir.kinds import ATTENTION, ATTENTION_GRADIENT, MAP, PRODUCT, REDUCE, ROW, Kind
from workbench.ir.shapes import Shape
from workbench.numerics.progress import advance

PIECE = 1 << 16  # elements, so that a reference's temporary arrays stay in the CPU's cache

Run = Callable[[Step, list[Array]], Array]
# For each axis of the result that can be cut: the axis to cut with it in each argument, or None.
Cuts = dict[int, list[int | None]]


def _leading(count: int, shapes: list[Shape], whole: int) -> Cuts:
    """The result's first axes broadcast with all but the last `whole` axes of each argument."""

    def axis_in(shape: Shape, axis: int) -> int | None:
        own = axis - count + len(shape) - whole
        return own if own >= 0 and shape[own] != 1 else None

    return {axis: [axis_in(shape, axis) for shape in shapes] for axis in range(count)}


def _by_elements(result: Shape, shapes: list[Shape]) -> Cuts:
    return _leading(len(result), shapes, 0)


def _by_rows(result: Shape, shapes: list[Shape]) -> Cuts:
    return _leading(max(map(len, shapes)) - 1, shapes, 1)


def _by_matrices(result: Shape, shapes: list[Shape]) -> Cuts:
    return _leading(max(map(len, shapes)) - 2, shapes, 2)


def _by_tiles(result: Shape, shapes: list[Shape]) -> Cuts:
    if min(len(shapes[0]), len(shapes[1])) < 2:
        return {}
    cuts = _by_elements(result, shapes)
    cuts[len(result) - 2][1] = cuts[len(result) - 1][0] = None  # those are the axes of the sum
    return cuts


def _terms_of_product(result: Shape, shapes: list[Shape]) -> int:
    return shapes[0][-1]


def _longest_axis(result: Shape, shapes: list[Shape]) -> int:
    return max(max(shape[-2:], default=1) for shape in shapes)


class _Rule(NamedTuple):
    cuts: Callable[[Shape, list[Shape]], Cuts] = lambda result, shapes: {}
    terms: Callable[[Shape, list[Shape]], int] = lambda result, shapes: 1  # of each element's sum
    terms_per_value: int = 1  # how many of those cost as much as one elementwise value


def _length_of_row(result: Shape, shapes: list[Shape]) -> int:
    return max((shape[-1] for shape in shapes if shape), default=1)


_RULES: dict[Kind, _Rule] = {
    MAP: _Rule(_by_elements),
    ROW: _Rule(_by_rows, _length_of_row, 1 << 62),
    REDUCE: _Rule(_by_rows, _length_of_row),
    PRODUCT: _Rule(_by_tiles, _terms_of_product, 1024),
    ATTENTION: _Rule(_by_matrices, _longest_axis, 128),
    ATTENTION_GRADIENT: _Rule(_by_matrices, _longest_axis, 128),
}


def _rule(step: Step) -> _Rule:
    return _RULES.get(step.op.kind, _Rule()) if step.typed else _Rule()


def cuts_of(step: Step) -> Cuts:
    return _rule(step).cuts(step.shape, [arg.shape for arg in step.args])


def terms_of(step: Step) -> int:
    """How long the sums behind each element of the result are."""
    return _rule(step).terms(step.shape, [arg.shape for arg in step.args])


def cost_of(step: Step) -> int:
    """In values of an elementwise operator."""
    read = max(arg.size for arg in step.args) // 8
    per_value = _rule(step).terms_per_value
    if step.op.kind in (ATTENTION, ATTENTION_GRADIENT):  # each score costs an exp, however narrow
        per_value = max(min(per_value, 2 * step.args[0].shape[-1]), 1)
    return max(step.size * (1 + terms_of(step) // per_value), read)


def in_float64(x: Array) -> Array:
    return widened(x) if x.dtype in FLOATS else x


def in_pieces(run: Run, step: Step, args: list[Array]) -> Array:
    """`run(step, args)` with the floats in float64, and a large step taken some rows at a time."""
    size = max(step.size, *(x.size for x in args))
    # A piece of a product would have to widen the whole of one factor again.
    cuts = {} if size <= 4 * PIECE or step.op.kind is PRODUCT else cuts_of(step)
    if not cuts or not step.size:
        advance(step.size)
        return run(step, [in_float64(x) for x in args])
    result = np.empty(step.shape, float if step.dtype in FLOATS else step.dtype)
    for piece in _pieces(step.shape[: len(cuts)], size):
        parts = [in_float64(x[_index_in(x, k, piece, cuts)]) for k, x in enumerate(args)]
        result[piece] = run(step, parts)
        advance(result[piece].size)
    return result


def _pieces(shape: Shape, size: int) -> Iterator[tuple[slice, ...]]:
    """Slices of these leading axes, of which each holds about PIECE of `size` elements."""
    slices = []
    for length in shape:
        stride = max(1, PIECE * length // size)
        slices.append([slice(at, at + stride) for at in range(0, length, stride)])
        size = math.ceil(size / length) * min(stride, length)
    return itertools.product(*slices)


def _index_in(x: Array, position: int, piece: tuple[slice, ...], cuts: Cuts) -> tuple[slice, ...]:
    index = [slice(None)] * x.ndim
    for axis, part in enumerate(piece):
        if (own := cuts[axis][position]) is not None:
            index[own] = part
    return tuple(index)
