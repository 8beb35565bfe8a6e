"""A kernel before it is text: what it reads, its steps, what it writes, and its loops."""

import math
from dataclasses import dataclass

from workbench.compiler.expand import Expansion
from workbench.compiler.fuse import Group
from workbench.compiler.layout import Access, arrange, broadcast_strides
from workbench.dtypes import HALVES, float64
from workbench.ir.graph import Node, Operation, Scalar, Shape
from workbench.ir.trace import Value, in_order


@dataclass(frozen=True, eq=False)
class Operand:
    """An argument of the kernel, and the value that is loaded from it or stored to it."""

    node: Node
    value: Value
    access: Access | None  # None for a scalar
    once_a_row: bool = False


class Kernel:
    def __init__(self, group: Group, rounding: str) -> None:
        self.operations = group.operations
        self.by_rows = group.by_rows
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
        self.layout = arrange(group.shape, strides, group.by_rows)

        accesses = iter(self.layout.accesses)
        self.inputs = [Operand(node, value, next(accesses)) for node, _, value in arrays]
        self.scalars = [Operand(n, value, None) for n, _, value in reads if isinstance(n, Scalar)]
        self.outputs = [
            Operand(node, value, next(accesses), self._is_once_a_row(node, squeezed))
            for node, squeezed, value in writes
        ]

    def _load(self, node: Node, reader: Operation) -> Value:
        key = (node, self._group.reads_squeezed(reader) and node.size != 1)
        return self._loads.setdefault(key, Value("input", (), node.dtype))

    def _strides(self, node: Node, squeezed: bool) -> Shape:
        strides = (*node.strides, 0) if squeezed else node.strides
        return broadcast_strides(self._group.frame(node, squeezed), strides)

    def _is_once_a_row(self, node: Node, squeezed: bool) -> bool:
        return self.by_rows and self._group.frame(node, squeezed)[-1] != self.layout.length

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


_LIBRARY_COST = 20
_ONE_INSTRUCTION = {
    *("input", "add", "sub", "mul", "div", "neg", "abs", "fma", "sqrt", "where", "copysign"),
    *("lt", "le", "gt", "ge", "eq", "ne", "and", "or", "invert", "shift_left", "shift_right"),
}


def step_cost(value: Value) -> int:
    if value.primitive == "constant" or value.primitive.startswith("row_"):
        return 0
    if value.primitive == "cast":
        return 3 if value.dtype in HALVES else 1
    return 1 if value.primitive in _ONE_INSTRUCTION else _LIBRARY_COST


def _distinct_bytes(node: Node) -> int:
    sizes = (n if stride else min(n, 1) for n, stride in zip(node.shape, node.strides, strict=True))
    return math.prod(sizes) * node.dtype.itemsize
