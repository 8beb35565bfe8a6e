"""The kernels that run traced steps in a loop: maps, and those that go over rows."""

import math
from collections.abc import Sequence

from workbench.catalog.moving.shaping import cast
from workbench.compiler import layout
from workbench.compiler.expand import Expansion
from workbench.compiler.fuse import Group
from workbench.compiler.kernels.base import Kernel, Operand, step_cost
from workbench.compiler.layout import Layout
from workbench.compiler.loop_order import WORTH_ORDERING, for_the_cache
from workbench.compiler.options import Options
from workbench.ir.dtypes import float64
from workbench.ir.graph import Node, Operation, Scalar
from workbench.ir.kinds import MAP, ROW, Assembly
from workbench.ir.shapes import Shape, Strided, broadcast_strides
from workbench.ir.tracing import INPUT, in_order
from workbench.ir.value import Value


class LoopKernel(Kernel):
    def __init__(self, group: Group, options: Options) -> None:
        self.operations = group.operations
        self._group = group
        self._loads: dict[tuple[Node, bool], Value] = {}
        expansion = Expansion(group.operations, self._load, options.rounding)
        self.origin = expansion.origin
        self.results = expansion.results
        stored = (expansion.results[node] for node in group.stored)
        self.live = set(in_order(stored, lambda v: () if v.primitive.contracts else v.args))

        reads = [(*key, value) for key, value in self._loads.items() if value in self.live]
        arrays = [read for read in reads if not isinstance(read[0], Scalar)]
        writes = [(node, node in group.squeezed, self.results[node]) for node in group.stored]
        moved = group.destinations | {node: runs.node for node, runs in group.runs.items()}
        places = [self._place(moved.get(x, x), squeezed) for x, squeezed, _ in arrays + writes]
        self.layout = self.arrange(group.shape, places)
        self.numbers = self.layout.named_numbers()
        self.jumps: dict[int, str] = {}  # the names of the distances between runs
        for runs in group.runs.values():
            name = self.jumps.setdefault(runs.jump, f"jump{len(self.jumps)}")
            self.numbers |= {"run": runs.length, name: runs.jump}

        accesses = iter(self.layout.accesses)

        def operand(node: Node, value: Value, once_a_row: bool = False) -> Operand:
            runs = group.runs.get(node)
            return Operand(moved.get(node, node), value, next(accesses), once_a_row, runs=runs)

        self.inputs = [operand(node, value) for node, _, value in arrays]
        self.scalars = [Operand(n, value) for n, _, value in reads if isinstance(n, Scalar)]
        self.outputs = [
            operand(node, value, self._is_once_a_row(moved.get(node, node), squeezed))
            for node, squeezed, value in writes
        ]

    def arrange(self, shape: Shape, places: Sequence[Strided]) -> Layout:
        raise NotImplementedError

    def _load(self, node: Node, reader: Operation) -> Value:
        key = (node, self._group.reads_squeezed(reader) and node.size != 1)
        return self._loads.setdefault(key, INPUT(node.dtype))

    def _place(self, node: Node, squeezed: bool) -> Strided:
        frame = self._group.frame(node, squeezed)
        strides = (*node.strides, 0) if squeezed else node.strides
        return Strided(frame, broadcast_strides(frame, strides), node.offset)

    def _is_once_a_row(self, node: Node, squeezed: bool) -> bool:
        return False

    @property
    def elements(self) -> int:
        return self.layout.rows * self.layout.length

    @property
    def cost(self) -> int:
        """A rough count of the instructions for one vector."""
        return sum(step_cost(value) for value in self.live)

    @property
    def uses_64_bits(self) -> bool:
        return any(value.dtype.itemsize == float64.itemsize for value in self.live)


class MapKernel(LoopKernel):
    kind = MAP

    def __init__(self, group: Group, options: Options) -> None:
        self._is_on_cpu = options.target == "CPU"
        super().__init__(group, options)

    def arrange(self, shape: Shape, places: Sequence[Strided]) -> Layout:
        is_fitted = self._is_on_cpu and self.elements >= WORTH_ORDERING
        return layout.by_elements(shape, places, for_the_cache if is_fitted else list)

    @property
    def elements(self) -> int:
        return math.prod(self._group.shape)


class RowKernel(LoopKernel):
    kind = ROW

    def arrange(self, shape: Shape, places: Sequence[Strided]) -> Layout:
        return layout.by_rows(shape, places)

    def _is_once_a_row(self, node: Node, squeezed: bool) -> bool:
        return self._group.frame(node, squeezed)[-1] != self.layout.length


def copies_into(group: Group, options: Options) -> list[Kernel]:
    """An assembly is a map kernel for each input, which stores to a view of the result."""
    [whole] = group.operations
    assert isinstance(whole.op.kind, Assembly)
    _, slices = whole.op.kind.parts([x.shape for x in whole.args], **whole.form.options)
    parts = zip(whole.args, map(whole.place.sliced, slices), strict=True)
    return [copy_into(whole, x, place, options) for x, place in parts]


def copy_into(whole: Operation, x: Node, place: Strided, options: Options) -> Kernel:
    """The kernel that copies x to this place in an operation's result."""
    part = Operation(cast.bind(dtype=whole.dtype), [x])
    part.move_to(place, whole)
    kernel = MapKernel(Group(part.shape, 0, operations=[part], stored=[part]), options)
    kernel.operations, kernel.origin = [whole], dict.fromkeys(kernel.origin, whole)
    return kernel
