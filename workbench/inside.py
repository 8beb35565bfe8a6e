"""Seeing inside: the graphs and kernels that a function runs as, and an operator's source."""

import functools
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from workbench import context, dtypes
from workbench.backends import backend_for
from workbench.backends.base import Backend, Runner, to_host
from workbench.backends.cuda.array import packed
from workbench.catalog import lookup
from workbench.compiler.emit import emit
from workbench.compiler.expand import Expansion
from workbench.compiler.kernel import Kernel
from workbench.compiler.plan import kernels_of
from workbench.compiler.spell import literal
from workbench.context import Settings
from workbench.dispatch import observed_by
from workbench.explanation import Explanation, GraphListing, GraphNode, KernelInfo
from workbench.ir.graph import Graph, Node, Operation, Scalar, View, c_strides
from workbench.ir.operator import Operator
from workbench.ir.trace import Value
from workbench.recording import operation_on
from workbench.transforms import call_in_mode, check_callable


def explain(fn: Callable[..., Any], *inputs: Any) -> Explanation:
    """The graph and kernels that `fn(*inputs)` runs as, under the current settings.

    `fn` is called once, as a Cell's `construct` would be. The values that it sees are computed on
    the CPU, so GPU kernels can be shown with no GPU and at any size.
    """
    check_callable(fn, "explain")
    listener = _Listener()
    with observed_by(listener):
        call_in_mode(fn, "explain", *inputs)
    return Explanation(
        GraphListing(tuple(listener.graph)),
        GraphListing(tuple(listener.expanded)),
        listener.kernels,
        listener.notes(),
    )


def source(op: str | Operator, target: str = "CPU", dtype: Any = "float32", **attrs: Any) -> str:
    """The numba text that runs this operator on C-ordered inputs of one shape and dtype.

    A large array gets the same arithmetic in other loops, which `explain` shows.
    """
    op = lookup(op, "source")
    dtype = dtypes.as_dtype(dtype, "source")
    if target not in ("CPU", "GPU"):
        raise ValueError(f'source: target must be "CPU" or "GPU", got {target!r}')
    return emit(sample_kernel(op, dtype, **attrs), target)


def sample_kernel(op: Operator, dtype: dtypes.DType, /, **attrs: Any) -> Kernel:
    shape = (1024,) if op.loop == "map" else (64, 1024)
    names = [*op.inputs, *op.inputs[-1:] * 2] if op.variadic else op.inputs
    leaves = [
        Node(shape, dtypes.bool_ if x in op.masks else dtype, c_strides(shape)) for x in names
    ]
    if op.casts:
        attrs = {"dtype": dtypes.float32 if dtype in dtypes.HALVES else dtypes.float16} | attrs
    [kernel] = kernels_of(Graph([operation_on(op.bind(**attrs), leaves)]), context.current())
    return kernel


class _GpuLayoutOnCpu(Backend):
    """Arrays are laid out as they would be on the GPU, but the CPU computes."""

    def adopt(self, array: Any) -> Any:
        return packed(to_host(array))

    def prepare(self, graph: Graph, settings: Settings) -> Runner:
        return backend_for(settings.changed(device_target="CPU")).prepare(graph, settings)


_gpu_layout_on_cpu = _GpuLayoutOnCpu()


class _Listener:
    def __init__(self) -> None:
        self.graph: list[GraphNode] = []
        self.expanded: list[GraphNode] = []
        self.kernels: list[KernelInfo] = []
        self._settings: list[Settings] = []
        self._counts: Counter[str] = Counter()
        # One graph's result can be the next one's input, and should keep its name.
        self._arrays: dict[int, tuple[weakref.ref[Any], str]] = {}

    def backend(self, settings: Settings) -> Backend:
        if settings.device_target == "Ascend":
            raise ValueError(
                'explain: Ascend runs no kernels of ours; use device_target="CPU" or "GPU"'
            )
        return _gpu_layout_on_cpu if settings.device_target == "GPU" else backend_for(settings)

    def saw(
        self, graph: Graph, settings: Settings, leaves: Sequence[Any], results: Sequence[Any]
    ) -> None:
        self._settings.append(settings)
        names: dict[Node, str] = {}
        for leaf, array in zip(graph.leaves, leaves, strict=True):
            names[leaf] = str(array) if isinstance(leaf, Scalar) else self._input(leaf, array)
        for node in graph.nodes:
            if node.inputs:
                names[node] = self._fresh("v")
                self.graph.append(_listed(node, names))
                self.expanded += self._steps(node, names, settings.rounding)
        for node, array in zip(graph.outputs, results, strict=True):
            self._arrays[id(array)] = weakref.ref(array), names[node]
        kernels = kernels_of(graph, settings)
        self.kernels += [_described(each, names, settings.device_target) for each in kernels]

    def _fresh(self, prefix: str) -> str:
        self._counts[prefix] += 1
        return f"{prefix}{self._counts[prefix] - 1}"

    def _input(self, leaf: Node, array: Any) -> str:
        known = self._arrays.get(id(array))
        if known is None or known[0]() is not array:
            known = self._arrays[id(array)] = weakref.ref(array), self._fresh("x")
            self.graph.append(GraphNode(known[1], "input", (), (), leaf.dtype.name, leaf.shape))
            self.expanded.append(self.graph[-1])
        return known[1]

    def _steps(self, node: Node, names: dict[Node, str], rounding: str) -> list[GraphNode]:
        if not isinstance(node, Operation):
            return [self.graph[-1]]
        read = functools.cache(lambda x: Value("input", (), x.dtype))
        expansion = Expansion([node], lambda x, _: read(x), rounding)
        result = expansion.results[node]
        labels = {read(x): names[x] for x in node.inputs}
        labels |= {v: literal(v) for v in expansion.origin if v.primitive == "constant"}
        if result in labels:  # the operator only passes something on
            result = Value("copy", (result,), node.dtype)
        steps = []
        for value in dict.fromkeys([*expansion.origin, result]):
            if value not in labels:
                labels[value] = names[node] if value is result else self._fresh("t")
                inputs = tuple(labels[arg] for arg in value.args)
                kind = value.dtype.name, node.shape if value is result else None
                steps.append(
                    GraphNode(labels[value], value.primitive, inputs, (), *kind, names[node])
                )
        return steps

    def notes(self) -> list[str]:
        seen = dict.fromkeys(self._settings or [context.current()])
        notes = [_note_on(settings) for settings in seen]
        graphs = sum(settings.mode == context.GRAPH_MODE for settings in self._settings)
        if graphs > 1:
            notes.append(f"It ran as {graphs} graphs, because values were needed on the way.")
        return notes


def _note_on(settings: Settings) -> str:
    where = f"On the {settings.device_target}, rounding by {settings.rounding}"
    if settings.fuses:
        return f"{where}, in graph mode with fusion."
    if settings.mode == context.GRAPH_MODE:
        return f"{where}, in graph mode with enable_graph_kernel off: nothing is fused."
    if settings.enable_graph_kernel:
        return (
            f"{where}, in PyNative mode. Each operator runs as it is called, so "
            "enable_graph_kernel fuses nothing across operators; use GRAPH_MODE or wb.jit."
        )
    return f"{where}, in PyNative mode: each operator runs as it is called."


def _listed(node: Node, names: dict[Node, str]) -> GraphNode:
    inputs = [names[x] for x in node.inputs]
    attributes: dict[str, Any] = {}
    if isinstance(node, Operation):
        op = node.form.op.name
        floats = [name for name, each in node.form.op.attributes.items() if each.rule]
        tensors = len(inputs) - len(floats)
        attributes = dict(zip(floats, inputs[tensors:], strict=True)) | node.form.options
        inputs = inputs[:tensors]
    elif isinstance(node, View) and node.axes:
        op, attributes = "transpose", {"axes": node.axes}
    else:
        op = "reshape"
    spelled = tuple(f"{name}={value}" for name, value in attributes.items())
    return GraphNode(names[node], op, tuple(inputs), spelled, node.dtype.name, node.shape)


def _described(kernel: Kernel, names: dict[Node, str], target: str) -> KernelInfo:
    return KernelInfo(
        target=target,
        ops=[operation.form.op.name for operation in kernel.operations],
        nodes=[names[operation] for operation in kernel.operations],
        reads=[names[operand.node] for operand in kernel.inputs],
        writes=[names[operand.node] for operand in kernel.outputs],
        bytes_read=kernel.bytes_read,
        bytes_written=kernel.bytes_written,
        source=emit(kernel, target),
    )
