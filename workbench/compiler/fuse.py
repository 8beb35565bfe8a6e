"""The fuse pass: decide which operations share a kernel.

It walks from the outputs back to the inputs. Each operation joins the kernel of its first user if
it can, and then never reaches memory. Otherwise it goes into a kernel that runs earlier.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from workbench.ir.convolution import CONVOLUTION
from workbench.ir.graph import Graph, Node, Operation, Scalar, View
from workbench.ir.kinds import MAP, PRODUCT, ROW, Kind
from workbench.ir.operator import MOST_INPUTS
from workbench.ir.rows import Reduction
from workbench.ir.shapes import Shape, padded

# A kernel is cut off at these sizes. That keeps compile time linear in the length of a chain, and
# the arguments within CUDA's 4 kB.
MAX_ARRAYS = MOST_INPUTS + 2
MAX_SCALARS = 64
MAX_STEPS = 400
# These read their first two inputs from memory, and the maps after them join as an epilogue.
_PRODUCTS = PRODUCT, CONVOLUTION


class Runs(NamedTuple):
    """Each row of an array lies in runs of `length` elements, which begin `jump` apart."""

    node: Node  # where the rows begin
    length: int
    jump: int
    is_repeated: bool  # each run is one element, again and again


@dataclass(eq=False)
class Group:
    """Operations that run as one kernel, in one loop over `shape`."""

    shape: Shape
    depth: int  # deeper groups run first
    kind: Kind = MAP  # until an operation of another kind joins
    operations: list[Operation] = field(default_factory=list)
    stored: list[Operation] = field(default_factory=list)
    destinations: dict[Node, Node] = field(default_factory=dict)  # for those not stored as they are
    runs: dict[Node, Runs] = field(default_factory=dict)  # for arrays that no strides describe
    # Values that have one element a row and lack the last axis, as after sum(x, -1).
    squeezed: set[Node] = field(default_factory=set)
    # The nodes read so far, and for each whether its readers are squeezed.
    reads: dict[Node, set[bool]] = field(default_factory=dict)
    factors: set[Node] = field(default_factory=set)  # what a product reads from memory
    steps: int = 0

    def frame(self, node: Node, squeezed: bool) -> Shape:
        """The node's shape, lined up with the loop's."""
        return padded((*node.shape, 1) if squeezed else node.shape, len(self.shape))

    def reads_squeezed(self, operation: Operation) -> bool:
        return operation in self.squeezed and operation.typed.kind is MAP

    def has_capacity(self, operation: Operation, stored: bool) -> bool:
        reads = (self.reads.keys() | set(operation.needed_inputs)) - {operation}
        scalars = sum(isinstance(node, Scalar) for node in reads)
        return (
            len(reads) - scalars + len(self.stored) + stored <= MAX_ARRAYS
            and scalars <= MAX_SCALARS
            and self.steps + _steps(operation) <= MAX_STEPS
        )

    def admit(self, operation: Operation, stored: bool) -> bool:
        """Add the operation if this loop can compute it."""
        views = self.reads.get(operation, set())
        if len(views) > 1 or (self.operations and not self.has_capacity(operation, stored)):
            return False
        rule = _JOINS.get((self.kind, operation.typed.kind))
        fits = not self.operations or (rule is not None and rule(self, operation, views, stored))
        if fits:
            self._add(operation, stored, squeezed=views == {True} or _drops_axis(operation))
        return fits

    def fit_map(self, operation: Operation, views: set[bool], stored: bool) -> bool:
        """To be stored, each element must come up once: in the inner loop, or once a row."""
        frame = self.frame(operation, squeezed=views == {True})
        is_once_a_row = self.kind is ROW and frame == (*self.shape[:-1], 1)
        is_storable = frame == self.shape or is_once_a_row
        return operation not in self.factors and (is_storable or not stored)

    def fit_product(self, operation: Operation, views: set[bool], stored: bool) -> bool:
        """The maps that are here so far become its epilogue."""
        return self.shape == operation.shape

    def fit_rows(self, operation: Operation, views: set[bool], stored: bool) -> bool:
        """The loop must go over this operation's rows, or be able to from now on."""
        drops = _drops_axis(operation)
        if self.shape == operation.domain:
            # After sum(x, -1), a reader that is not squeezed lays the sums along the wrong axis.
            return views <= {drops} or operation.size == 1
        if self.kind is not MAP or self.shape != operation.shape:
            return False
        # All that is here so far works on this reduction's result: make it once-a-row work.
        self.shape = operation.domain
        if drops:
            self.squeezed.update(self.operations)
            self.reads = {node: {True} for node in self.reads}
        return True

    def _add(self, operation: Operation, stored: bool, squeezed: bool) -> None:
        if self.kind is MAP:
            self.kind = operation.typed.kind
        if operation.typed.kind in _PRODUCTS:
            self.factors.update(operation.args[:2])
        self.operations.append(operation)
        self.steps += _steps(operation)
        if stored:
            self.stored.append(operation)
        if squeezed:
            self.squeezed.add(operation)
        self.reads.pop(operation, None)
        for node in operation.needed_inputs:
            self.reads.setdefault(node, set()).add(self.reads_squeezed(operation))


def _steps(operation: Operation) -> int:
    """A reduction counts for many: each pass over the row computes the earlier steps again."""
    steps = operation.typed.trace.steps
    return 1 + sum(20 if isinstance(step.primitive, Reduction) else 1 for step in steps)


# (the group's kind, the operation's): the rule by which it joins. Other pairs never share a kernel.
_JOINS: dict[tuple[Kind, Kind], Callable[[Group, Operation, set[bool], bool], bool]] = {
    (MAP, MAP): Group.fit_map,
    (ROW, MAP): Group.fit_map,
    (MAP, ROW): Group.fit_rows,
    (ROW, ROW): Group.fit_rows,
    **{(kind, MAP): Group.fit_map for kind in _PRODUCTS},
    **{(MAP, kind): Group.fit_product for kind in _PRODUCTS},
}


def _drops_axis(operation: Operation) -> bool:
    return len(operation.shape) < len(operation.domain)


def _sums_columns(operation: Operation) -> bool:
    """Its rows lie across the memory, so a loop that suits it is slow for rows that lie along."""
    whole = (x for x in operation.args if x.shape == operation.domain and x.shape)
    return operation.typed.kind is ROW and any(x.strides[-1] not in (0, 1) for x in whole)


def _needed(graph: Graph) -> list[Node]:
    """The nodes whose values reach an output. Of the others, only the shape matters."""
    needed = set(graph.outputs)
    for node in reversed(graph.nodes):
        if node in needed:
            needed.update(node.needed_inputs if isinstance(node, Operation) else node.inputs)
    return [node for node in graph.nodes if node in needed]


def separate(graph: Graph) -> list[Group]:
    """No fusion: a kernel for each operation."""
    groups = []
    for node in _needed(graph):
        if isinstance(node, Operation):
            groups.append(Group(node.domain, depth=0))
            groups[-1].admit(node, stored=True)
    return groups


def fuse(graph: Graph) -> list[Group]:
    """Few kernels, in an order in which they can run."""
    fusion = _Fusion(graph)
    for node in reversed(_needed(graph)):
        fusion.visit(node)
    for group in fusion.groups:
        group.operations.reverse()
        group.stored.reverse()
    return sorted(fusion.groups, key=lambda group: -group.depth)


class _Fusion:
    def __init__(self, graph: Graph) -> None:
        self.groups: list[Group] = []
        self._readers: dict[Node, dict[Group, None]] = defaultdict(dict)
        self._in_memory: set[Node] = set(graph.outputs)
        # The least depth that is early enough for those who read a node through a view.
        self._earliest: dict[Node, int] = defaultdict(int)
        self._newest: dict[tuple[int, Shape, bool], Group] = {}
        self._of_call: dict[Any, Group] = {}  # where a gradient of a call went

    def visit(self, node: Node) -> None:
        readers = self._readers.pop(node, {})
        depth = max([self._earliest[node], *(group.depth + 1 for group in readers)])
        if isinstance(node, View):
            [base] = node.inputs
            self._in_memory.add(base)
            self._earliest[base] = max(self._earliest[base], depth)
        elif isinstance(node, Operation):
            call = node.op.gradient_of or node, *node.args
            group = self._join_reader(node, list(readers)) or self._join_sibling(node, call, depth)
            group = self._of_call[call] = group or self._run_earlier(node, depth)
            for source in node.needed_inputs:
                self._readers[source][group] = None

    def _join_reader(self, operation: Operation, readers: list[Group]) -> Group | None:
        depth = max((group.depth for group in readers), default=-1)
        first = [group for group in readers if group.depth == depth]
        if len(first) != 1 or depth < self._earliest[operation]:
            return None
        stored = len(readers) > 1 or operation in self._in_memory
        return first[0] if first[0].admit(operation, stored) else None

    def _join_sibling(self, operation: Operation, call: Any, depth: int) -> Group | None:
        """The gradients of one norm share its statistics, so one may as well run with another."""
        group = self._of_call.get(call)
        if group is None or not group.kind is operation.typed.kind is ROW:
            return None
        return group if group.depth >= depth and group.admit(operation, stored=True) else None

    def _run_earlier(self, operation: Operation, depth: int) -> Group:
        """Share a loop with unrelated work of the same shape, which often reads the same input."""
        group = self._newest.get(key := (depth, operation.domain, _sums_columns(operation)))
        if group and group.shape == operation.domain and group.admit(operation, stored=True):
            return group
        group = self._newest[key] = Group(operation.domain, depth)
        group.admit(operation, stored=True)
        self.groups.append(group)
        return group
