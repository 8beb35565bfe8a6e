"""The order of a map's loops on the CPU. Its elements may be computed in any order.

The inner loop follows the result, unless that would make it too short to fill a vector. An array
whose elements then lie apart has its neighbours along some other axis. That axis becomes the next
loop, and a long row is cut, so that each cache line is used up before it is dropped.
"""

from workbench.backends.lanes import SQUARE
from workbench.compiler.layout import Axis
from workbench.ir.shapes import c_strides

WORTH_ORDERING = 1024  # elements
_SHORTEST_ROW, _WHOLE_VECTOR = SQUARE, 32
_LONGEST_ROW = 2048


def for_the_cache(axes: list[Axis]) -> list[Axis]:
    """Loops over the same elements, of which a few may come up twice."""
    *outer, inner = axes
    longer = [axis for axis in outer if axis[0] >= _WHOLE_VECTOR]
    if inner[0] < _SHORTEST_ROW and longer and not _can_join_rows(axes):
        best = min(longer, key=lambda axis: sum(map(abs, axis[1])))
        outer.remove(best)
        outer, inner = [*outer, inner], best
    partners = [axis for axis in outer if _gain(axis, inner) > 1]
    if not partners:
        return [*outer, inner]
    partner = max(reversed(partners), key=lambda axis: _gain(axis, inner))
    outer.remove(partner)
    *cuts, inner = _cut(inner)
    return [*outer, *cuts, partner, inner]


def _can_join_rows(axes: list[Axis]) -> bool:
    """As `codegen/maps/short.py` does, where the result has no gaps and no row is strided."""
    sizes, of_result = tuple(size for size, _ in axes), tuple(each[-1] for _, each in axes)
    return of_result == c_strides(sizes) and set(axes[-1][1]) <= {0, 1}


def _gain(axis: Axis, inner: Axis) -> float:
    """How many times nearer the neighbours along this axis are, in the array that gains most."""
    pairs = zip(axis[1], inner[1], strict=True)
    return max((abs(along / across) for across, along in pairs if across), default=0)


def _cut(axis: Axis) -> list[Axis]:
    """Into pieces of one length. They overlap by the remainder, so that is kept small."""
    length, strides = axis
    if length <= _LONGEST_ROW:
        return [axis]
    apart = min(range(_LONGEST_ROW // 2, _LONGEST_ROW // 8, -1), key=lambda n: length % n)
    return [(length // apart, tuple(apart * n for n in strides)), (apart + length % apart, strides)]
