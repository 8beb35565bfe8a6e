"""Shapes and strides. A stride is how many elements lie between neighbours along an axis."""

import functools
import math
from typing import NamedTuple, TypeAlias

Shape: TypeAlias = tuple[int, ...]


@functools.lru_cache(maxsize=1024)
def c_strides(shape: Shape) -> Shape:
    """The strides of a C-ordered array."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def padded(shape: Shape, rank: int) -> Shape:
    """The shape with ones in front, as broadcasting sees it."""
    return (1,) * (rank - len(shape)) + shape


def broadcast(shapes: tuple[Shape, ...]) -> Shape | None:
    """The shape that all stretch to, or None if there is none."""
    rank = max(map(len, shapes))
    axes = [set(sizes) - {1} for sizes in zip(*(padded(s, rank) for s in shapes), strict=True)]
    if any(len(sizes) > 1 for sizes in axes):
        return None
    return tuple(sizes.pop() if sizes else 1 for sizes in axes)


class Strided(NamedTuple):
    """Where an array's elements lie. The first is `offset` elements into the memory."""

    shape: Shape
    strides: Shape
    offset: int = 0

    @property
    def is_contiguous(self) -> bool:
        pairs = zip(self.shape, self.strides, c_strides(self.shape), strict=True)
        return 0 in self.shape or all(n == 1 or ours == usual for n, ours, usual in pairs)

    def sliced(self, ranges: tuple[range, ...]) -> "Strided":
        """The positions that a range for each axis picks."""
        pairs = list(zip(ranges, self.strides, strict=True))
        if not all(ranges):
            return contiguous(tuple(map(len, ranges)))
        offset = self.offset + sum(each.start * stride for each, stride in pairs)
        # A step that is never taken may be too large for a kernel's int64.
        steps = tuple(each.step * stride if len(each) > 1 else stride for each, stride in pairs)
        return Strided(tuple(map(len, ranges)), steps, offset)


def contiguous(shape: Shape) -> Strided:
    return Strided(shape, c_strides(shape))


def broadcast_strides(frame: Shape, strides: Shape) -> Shape:
    """Strides for a loop of the frame's rank: 0 along every axis that the array lacks."""
    strides = (0,) * (len(frame) - len(strides)) + strides
    # An empty axis counts as contiguous: a "repeated" element would be read, and there is none.
    return tuple({1: 0, 0: 1}.get(n, stride) for n, stride in zip(frame, strides, strict=True))
