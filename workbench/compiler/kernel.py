"""A kernel before it is text: what it reads, its steps, what it writes, and its loops."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workbench.compiler import layout
from workbench.compiler.expand import Expansion
from workbench.compiler.fuse import Group
from workbench.compiler.layout import Access, Layout, broadcast_strides
from workbench.ir.dtypes import HALVES, float64
from workbench.ir.graph import Node, Operation, Scalar
from workbench.ir.kinds import MAP, ROW, Kind
from workbench.ir.shapes import Shape
from workbench.ir.tracing import CAST, INPUT, in_order
from workbench.ir.value import Value


@dataclass(frozen=True, eq=False)
class Operand:
    """An argument of the kernel, and the value that is loaded from it or stored to it."""

    node: Node
    value: Value
    access: Access | None  # None for a scalar
    once_a_row: bool = False


class Kernel:
    """There is a subclass for each kind."""

    kind: Kind
    arrange: Callable[[Shape, Sequence[Shape]], Layout]

    def __init__(self, group: Group, rounding: str) -> None:
        self.operations = group.operations
        self._group = group
        self._loads: dict[tuple[Node, bool], Value] = {}
        expansion = Expansion(group.operations, self._load, rounding)
        self.origin = expansion.origin
        self.results = expansion.results
        self.live = set(in_order(expansion.results[node] for node in group.stored))

        reads = [(*key, value) for key, value in self._loads.items() if value in self.live]
        arrays = [read for read in reads if not isinstance(read[0], Scalar)]
        writes = [(node, node in group.squeezed, self.results[node]) for node in group.stored]
        strides = [self._strides(node, squeezed) for node, squeezed, _ in arrays + writes]
        self.layout = self.arrange(group.shape, strides)

        accesses = iter(self.layout.accesses)
        self.inputs = [Operand(node, value, next(accesses)) for node, _, value in arrays]
        self.scalars = [Operand(n, value, None) for n, _, value in reads if isinstance(n, Scalar)]
        self.outputs = [
            Operand(node, value, next(accesses), self._is_once_a_row(node, squeezed))
            for node, squeezed, value in writes
        ]

    def _load(self, node: Node, reader: Operation) -> Value:
        key = (node, self._group.reads_squeezed(reader) and node.size != 1)
        return self._loads.setdefault(key, INPUT(node.dtype))

    def _strides(self, node: Node, squeezed: bool) -> Shape:
        strides = (*node.strides, 0) if squeezed else node.strides
        return broadcast_strides(self._group.frame(node, squeezed), strides)

    def _is_once_a_row(self, node: Node, squeezed: bool) -> bool:
        return False

    @property
    def units(self) -> int:
        """How many pieces of work there are that threads can do apart."""
        raise NotImplementedError

    @property
    def operands(self) -> list[Operand]:
        """In the order of the kernel's parameters."""
        return self.inputs + self.scalars + self.outputs

    @property
    def elements(self) -> int:
        return self.layout.rows * self.layout.length

    @property
    def is_empty(self) -> bool:
        return all(output.node.size == 0 for output in self.outputs)

    @property
    def bytes_read(self) -> int:
        """Each distinct element counts once: one that is broadcast comes from the cache."""
        return sum(_distinct_bytes(operand.node) for operand in self.inputs)

    @property
    def bytes_written(self) -> int:
        return sum(_distinct_bytes(operand.node) for operand in self.outputs)

    @property
    def cost(self) -> int:
        """A rough count of the instructions for one vector."""
        return sum(step_cost(value) for value in self.live)

    @property
    def uses_64_bits(self) -> bool:
        return any(value.dtype.itemsize == float64.itemsize for value in self.live)


class MapKernel(Kernel):
    kind = MAP
    arrange = staticmethod(layout.by_elements)

    @property
    def units(self) -> int:
        return self.elements


class RowKernel(Kernel):
    kind = ROW
    arrange = staticmethod(layout.by_rows)

    @property
    def units(self) -> int:
        return self.layout.rows

    def _is_once_a_row(self, node: Node, squeezed: bool) -> bool:
        return self._group.frame(node, squeezed)[-1] != self.layout.length


KERNELS: dict[Kind, type[Kernel]] = {each.kind: each for each in (MapKernel, RowKernel)}


def step_cost(value: Value) -> int:
    """To round to 16 bits takes a few instructions more than another cast."""
    return 3 if value.primitive.plain is CAST and value.dtype in HALVES else value.primitive.cost


def _distinct_bytes(node: Node) -> int:
    sizes = (n if stride else min(n, 1) for n, stride in zip(node.shape, node.strides, strict=True))
    return math.prod(sizes) * node.dtype.itemsize
