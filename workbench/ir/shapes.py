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
    """Where an array's elements lie."""

    shape: Shape
    strides: Shape

    @property
    def is_contiguous(self) -> bool:
        pairs = zip(self.shape, self.strides, c_strides(self.shape), strict=True)
        return 0 in self.shape or all(n == 1 or ours == usual for n, ours, usual in pairs)


def contiguous(shape: Shape) -> Strided:
    return Strided(shape, c_strides(shape))
