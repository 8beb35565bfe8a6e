"""What every kernel has before it is text: what it reads and writes, and how much work it is."""

import math
from dataclasses import dataclass

from workbench.compiler.fuse import Runs
from workbench.compiler.layout import Access
from workbench.ir.dtypes import HALVES
from workbench.ir.graph import Node, Operation
from workbench.ir.kinds import Kind
from workbench.ir.tracing import CAST, INPUT
from workbench.ir.value import Value


@dataclass(frozen=True, eq=False)
class Operand:
    """An argument of the kernel, and the value that is loaded from it or stored to it."""

    node: Node
    value: Value
    access: Access | None = None  # for an array that a loop goes through element by element
    once_a_row: bool = False
    name: str | None = None  # of the parameter, if it is not a numbered one
    runs: Runs | None = None


def named(name: str, node: Node) -> Operand:
    return Operand(node, INPUT(node.dtype), name=name)


class Kernel:
    """There is a subclass for each kind."""

    kind: Kind
    operations: list[Operation]
    inputs: list[Operand]
    scalars: list[Operand]
    outputs: list[Operand]
    numbers: dict[str, int]  # the sizes and strides in its `layout` argument, by their names

    @property
    def operands(self) -> list[Operand]:
        """In the order of the kernel's parameters."""
        return self.inputs + self.scalars + self.outputs

    @property
    def elements(self) -> int:
        """How many the kernel goes over."""
        return math.prod(self.operations[0].domain)

    @property
    def multiply_adds(self) -> int:
        """Those of its matrix products."""
        return 0

    @property
    def other_operations(self) -> int:
        """The arithmetic that is neither in a matrix product nor in a traced formula."""
        return 0

    @property
    def is_empty(self) -> bool:
        return all(output.node.size == 0 for output in self.outputs)

    @property
    def bytes_read(self) -> int:
        """Each distinct element counts once: one that is broadcast comes from the cache."""
        return sum(map(_distinct_bytes, self.inputs))

    @property
    def bytes_written(self) -> int:
        return sum(map(_distinct_bytes, self.outputs))


def step_cost(value: Value) -> int:
    """To round to 16 bits takes a few instructions more than another cast."""
    return 3 if value.primitive.plain is CAST and value.dtype in HALVES else value.primitive.cost


def _distinct_bytes(x: Operand) -> int:
    node, repeats = x.node, x.runs.length if x.runs and x.runs.is_repeated else 1
    sizes = (n if stride else min(n, 1) for n, stride in zip(node.shape, node.strides, strict=True))
    return math.prod(sizes) // repeats * node.dtype.itemsize
