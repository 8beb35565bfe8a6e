"""A graph of operator calls. It knows shapes, dtypes and strides, but holds no data."""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from workbench.dtypes import DType
from workbench.ir.operator import Form, Typed
from workbench.ir.trace import in_order

Shape: TypeAlias = tuple[int, ...]


@functools.lru_cache(maxsize=1024)
def c_strides(shape: Shape) -> Shape:
    """The strides of a C-ordered array, in elements."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Node:
    """A value in a graph: an array, or a scalar that reaches the kernel as an argument."""

    __slots__ = ("dtype", "inputs", "shape", "strides")

    def __init__(self, shape: Shape, dtype: DType, strides: Shape) -> None:
        self.shape = shape
        self.dtype = dtype
        self.strides = strides
        self.inputs: tuple[Node, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        if self.strides == c_strides(self.shape):
            return True
        pairs = zip(self.shape, self.strides, c_strides(self.shape), strict=True)
        return self.size == 0 or all(n == 1 or ours == usual for n, ours, usual in pairs)

    def signature(self) -> Any:
        """All that a kernel depends on, besides which nodes are the inputs."""
        return self.shape, self.dtype, self.strides


class Scalar(Node):
    """A Python number or a float attribute, in the compute dtype."""

    __slots__ = ("name",)

    def __init__(self, dtype: DType, name: str) -> None:
        super().__init__((), dtype, ())
        self.name = name

    def signature(self) -> Any:
        return self.dtype


class View(Node):
    """Another node's memory, reshaped, or transposed by `axes`."""

    __slots__ = ("axes",)

    def __init__(self, base: Node, shape: Shape, strides: Shape, axes: Shape | None) -> None:
        super().__init__(shape, base.dtype, strides)
        self.inputs = (base,)
        self.axes = axes


class Operation(Node):
    """An operator's result. The inputs are its tensors, then its float attributes."""

    __slots__ = ("domain", "form", "typed")

    def __init__(self, form: Form, typed: Typed, inputs: Sequence[Node]) -> None:
        # The domain is the shape that the kernel loops over; a reduction's result is smaller.
        self.domain, self.shape, self.strides = _shapes(form, tuple([x.shape for x in inputs]))
        self.dtype = typed.result
        self.inputs = tuple(inputs)
        self.form = form
        self.typed = typed

    def signature(self) -> Any:
        return self.typed


@functools.lru_cache(maxsize=1024)
def _shapes(form: Form, shapes: tuple[Shape, ...]) -> tuple[Shape, Shape, Shape]:
    shape = domain = _broadcast(form, shapes)
    if form.op.loop == "reduce":
        shape = (*domain[:-1], 1) if form.options["keep_dims"] else domain[:-1]
    return domain, shape, c_strides(shape)


def _broadcast(form: Form, shapes: tuple[Shape, ...]) -> Shape:
    rank = max(map(len, shapes))
    axes = [set(sizes) - {1} for sizes in zip(*(padded(s, rank) for s in shapes), strict=True)]
    if any(len(sizes) > 1 for sizes in axes):
        named = (f"{form.op.input_name(k)} {shape}" for k, shape in enumerate(shapes) if shape)
        raise ValueError(f"{form.op.name}: the shapes of {' and '.join(named)} do not broadcast")
    return tuple(sizes.pop() if sizes else 1 for sizes in axes)


def padded(shape: Shape, rank: int) -> Shape:
    """The shape with ones in front, as broadcasting sees it."""
    return (1,) * (rank - len(shape)) + shape


def reshaped(node: Node, shape: Shape) -> View | None:
    """The node in another shape of equal size, or None if its layout needs a copy for that."""
    if node.is_contiguous:
        return View(node, shape, c_strides(shape), None)
    if [n for n in node.shape if n != 1] != [n for n in shape if n != 1]:
        return None
    strides = iter(stride for n, stride in zip(node.shape, node.strides, strict=True) if n != 1)
    return View(node, shape, tuple(0 if n == 1 else next(strides) for n in shape), None)


def transposed(node: Node, axes: Shape) -> View:
    shape = tuple(node.shape[axis] for axis in axes)
    return View(node, shape, tuple(node.strides[axis] for axis in axes), axes)


def base_of(node: Node) -> Node:
    """The node that owns the memory which this one reads."""
    while isinstance(node, View):
        node = node.inputs[0]
    return node


class Graph:
    """The nodes that some outputs need, each after its inputs. Dead nodes drop out here."""

    def __init__(self, outputs: Sequence[Node]) -> None:
        self.outputs = list(outputs)
        self.nodes: list[Node] = in_order(outputs, lambda node: node.inputs)
        self.leaves = [node for node in self.nodes if not node.inputs]

    def structure(self) -> tuple[Any, ...]:
        """A key that is equal for two graphs when the same kernels run both."""
        position = {node: k for k, node in enumerate(self.nodes)}
        nodes = [
            (node.signature(), getattr(node, "axes", None), *[position[x] for x in node.inputs])
            for node in self.nodes
        ]
        return (*nodes, tuple([position[node] for node in self.outputs]))
