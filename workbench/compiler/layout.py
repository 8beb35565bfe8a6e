"""How a kernel walks through memory. Broadcasting is a stride of zero, so nothing is copied."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from workbench.ir.shapes import Shape

Axis = tuple[int, Shape]  # its size, and each array's stride along it


@dataclass(frozen=True)
class Access:
    """How one array is reached. The numbers themselves are arguments of the kernel."""

    along_row: Literal["contiguous", "repeated", "strided"]
    offset: int | None  # which of `Layout.offsets` finds the start of a row; None if it is always 0
    step: int | None  # which of `Layout.steps` is the stride of a strided row


@dataclass(frozen=True)
class Layout:
    """A loop over `outer` axes, and inside it one along a row of `length` elements."""

    outer: Shape
    length: int
    offsets: tuple[Shape, ...]  # strides along the outer axes
    steps: tuple[int, ...]
    accesses: tuple[Access, ...]

    @property
    def rows(self) -> int:
        return math.prod(self.outer)

    def named_numbers(self) -> dict[str, int]:
        """The kernel's `layout` argument, under the names that its source gives them."""
        numbers = {"length": self.length} if self.outer else {}
        numbers |= {f"size{axis}": size for axis, size in enumerate(self.outer) if axis}
        for k, strides in enumerate(self.offsets):
            numbers |= {f"stride{k}_{axis}": stride for axis, stride in enumerate(strides)}
        return numbers | {f"step{k}": step for k, step in enumerate(self.steps)}


def broadcast_strides(frame: Shape, strides: Shape) -> Shape:
    """Strides for a loop of the frame's rank: 0 along every axis that the array lacks."""
    strides = (0,) * (len(frame) - len(strides)) + strides
    # An empty axis counts as contiguous: a "repeated" element would be read, and there is none.
    return tuple({1: 0, 0: 1}.get(n, stride) for n, stride in zip(frame, strides, strict=True))


def by_elements(shape: Shape, strides: Sequence[Shape]) -> Layout:
    """The simplest loops that visit `shape` in arrays with these strides."""
    *outer, (length, along) = _merge(_axes(shape, strides)) or [(1, ())]
    # For one element any stride would do, and this one needs no further kernel.
    return _layout(outer, length, (1,) * len(strides) if length == 1 else along)


def by_rows(shape: Shape, strides: Sequence[Shape]) -> Layout:
    """Likewise, but the inner loop is exactly the last axis."""
    *outer, (length, along) = _axes(shape, strides)
    return _layout(_merge(outer) or [(1, (0,) * len(strides))], length, along)


def _axes(shape: Shape, strides: Sequence[Shape]) -> list[Axis]:
    return [(size, tuple(each[axis] for each in strides)) for axis, size in enumerate(shape)]


def _layout(outer: list[Axis], length: int, along: Shape) -> Layout:
    offsets: dict[Shape, int] = {}
    steps: dict[int, int] = {}
    accesses = []
    for k, stride in enumerate(along):
        across = tuple(each[k] for _, each in outer)
        offset = offsets.setdefault(across, len(offsets)) if any(across) else None
        if stride in (0, 1):
            accesses.append(Access("contiguous" if stride else "repeated", offset, None))
        else:
            accesses.append(Access("strided", offset, steps.setdefault(stride, len(steps))))
    sizes = tuple(size for size, _ in outer)
    return Layout(sizes, length, tuple(offsets), tuple(steps), tuple(accesses))


def _merge(axes: list[Axis]) -> list[Axis]:
    """Join neighbouring axes wherever every array runs on from one into the other."""
    merged: list[Axis] = []
    for size, strides in axes:
        if size == 1:
            continue
        if merged and merged[-1][1] == tuple(size * stride for stride in strides):
            size *= merged.pop()[0]
        merged.append((size, strides))
    return merged
