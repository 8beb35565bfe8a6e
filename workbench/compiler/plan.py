"""A graph as a list of kernels, and the running of that list on any target."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from workbench.compiler.fuse import fuse, separate
from workbench.compiler.kernels import KERNELS
from workbench.compiler.kernels.axis import BoundsKernel
from workbench.compiler.kernels.base import Kernel
from workbench.compiler.kernels.foreign import ForeignKernel
from workbench.compiler.options import Options
from workbench.compiler.placement import placed
from workbench.compiler.results import together
from workbench.compiler.runs import in_runs
from workbench.ir.dtypes import Array, DType
from workbench.ir.graph import Graph, Node, base_of
from workbench.ir.shapes import Shape

Launch = Callable[[list[Any]], None]


class Device(Protocol):
    """What a target has to offer. Its arrays need only `shape`, `dtype` and `reshape`."""

    def allocator(self, shape: Shape, dtype: DType) -> Callable[[], Any]:
        """A function that makes an uninitialised C-ordered array."""

    def batched(self, kernels: Sequence[Kernel], outputs: Sequence[Node]) -> list[Kernel]:
        """The kernels, of which some may be joined to be launched as one."""

    def launcher(self, kernel: Kernel) -> Launch:
        """A function that runs the kernel on a list of its operands."""

    def verify(self, result: Any, evidence: Any, check: Callable[[Array], None]) -> None:
        """Call `check` on the evidence before the result, or anything made from it, is read."""


def kernels_of(graph: Graph, options: Options) -> list[Kernel]:
    groups = fuse(graph) if options.fuses else separate(graph)
    groups = placed(together(groups), graph)
    groups = in_runs(groups, graph) if options.target == "CPU" else groups
    return [kernel for group in groups for kernel in KERNELS[group.kind](group, options)]


def _launcher(kernel: Kernel, device: Device) -> Launch:
    if isinstance(kernel, ForeignKernel):
        return kernel.run
    launch = device.launcher(kernel)
    if not isinstance(kernel, BoundsKernel):
        return launch

    def launch_and_verify(arrays: list[Any]) -> None:
        launch(arrays)
        device.verify(arrays[-2], arrays[-1], kernel.refuse)

    return launch_and_verify


class _Stage(NamedTuple):
    allocations: list[tuple[int, Callable[[], Any]]]
    launch: Launch | None
    operands: list[int]
    finished: list[int]  # arrays that no later kernel reads


class Plan:
    """Call it with the values of the graph's leaves; it returns those of the outputs."""

    def __init__(self, graph: Graph, options: Options, device: Device) -> None:
        kernels = device.batched(kernels_of(graph, options), graph.outputs)
        first_writer = {base_of(x.node): each for each in kernels[::-1] for x in each.outputs}
        slot: dict[Node, int] = {node: k for k, node in enumerate([*graph.leaves, *first_writer])}
        self._blanks = [None] * len(first_writer)
        self._outputs = [
            (slot[base_of(node)], None if node is base_of(node) else node.shape)
            for node in graph.outputs
        ]
        self._allocate_first = [device.allocator(y.shape, y.dtype) for y in graph.outputs[:1]]
        needed_later = {k for k, _ in self._outputs}
        self._stages: list[_Stage] = []
        for kernel in reversed(kernels):
            operands = [slot[base_of(operand.node)] for operand in kernel.operands]
            written = (base_of(operand.node) for operand in kernel.outputs)
            results = [x for x in written if first_writer[x] is kernel]
            allocations = [(slot[x], device.allocator(x.shape, x.dtype)) for x in results]
            launch = None if kernel.is_empty else _launcher(kernel, device)
            finished = [k for k in operands if k not in needed_later and k >= len(graph.leaves)]
            self._stages.append(_Stage(allocations, launch, operands, finished))
            needed_later.update(operands)
        self._stages.reverse()

    def runner(self) -> Callable[[Sequence[Any]], list[Any]]:
        """The plan itself; or, for one launch with one result, the same with less to look up."""
        if len(self._stages) != 1 or len(self._outputs) != 1:
            return self
        [(allocations, launch, operands, _)], [(slot, _)] = self._stages, self._outputs
        if launch is None or [k for k, _ in allocations] != [slot]:
            return self
        [allocate], is_in_order = self._allocate_first, operands == list(range(slot + 1))

        def run(leaves: Sequence[Any]) -> list[Any]:
            arrays = [*leaves, result := allocate()]
            launch(arrays if is_in_order else [arrays[k] for k in operands])
            return [result]

        return run

    def __call__(self, leaves: Sequence[Any]) -> list[Any]:
        arrays: list[Any] = [*leaves, *self._blanks]
        for allocations, launch, operands, finished in self._stages:
            for k, allocate in allocations:
                arrays[k] = allocate()
            if launch:
                launch([arrays[k] for k in operands])
            for k in finished:
                arrays[k] = None
        return [
            arrays[k] if shape is None else arrays[k].reshape(shape) for k, shape in self._outputs
        ]
