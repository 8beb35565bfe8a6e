"""Graph mode: operators are recorded, and run together when one of their results is needed.

A graph is recorded anew on every call, and its kernels are found again by its structure. So a
changed attribute takes effect at once, and `if t > 0:` just runs what has been recorded so far.
"""

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from workbench import dtypes
from workbench.backends import backend_for
from workbench.backends.base import Backend, Runner, leaf_for
from workbench.catalog.shaping import copy
from workbench.context import Settings
from workbench.dtypes import DType
from workbench.ir.graph import Graph, Node, Operation, Scalar, base_of, reshaped, transposed
from workbench.ir.operator import Call, Typed

T = TypeVar("T")

SCALAR_TYPES = (bool, int, float)
MOST_PLANS = 1024


class Handle:
    """The part of a Tensor that holds its values, or the node that will give them."""

    __slots__ = ("__weakref__", "_data", "_node", "_recording", "_shared")

    _data: Any  # a back end's array; None while the tensor is only recorded
    _node: Node
    _recording: "Recording"
    _shared: bool  # someone else can see, and so change, that array

    def _computed(self) -> Any:
        if self._data is None:
            self._recording.run()
        return self._data

    def _array_on(self, backend: Backend) -> Any:
        """The values on a back end. They move there for good, unless they are shared."""
        array = backend.adopt(self._computed())
        if not self._shared:
            self._data = array
        return array


class Observer(Protocol):
    """Is shown each graph as it runs; see `explain`."""

    def backend(self, settings: Settings) -> Backend: ...

    def saw(
        self, graph: Graph, settings: Settings, leaves: Sequence[Any], results: Sequence[Any]
    ) -> None: ...


_plans: dict[Any, Runner] = {}


def remember(cache: dict[Any, T], key: Any, value: T) -> T:
    if len(cache) >= MOST_PLANS:
        cache.clear()  # a plan is quick to make again; its kernels stay compiled
    cache[key] = value
    return value


def operation_on(call: Call, operands: Sequence[Any]) -> Operation:
    """The node for a call on nodes and Python scalars. Each scalar becomes a leaf of its own."""
    typed = call.form.typed(tuple([x.dtype if isinstance(x, Node) else type(x) for x in operands]))
    slots = typed.trace.inputs
    inputs = [
        x if isinstance(x, Node) else Scalar(slots[k].dtype, "number")
        for k, x in enumerate(operands)
    ]
    if call.floats:
        inputs += [Scalar(slots[-1].dtype, name) for name in call.floats]
    return Operation(call.form, typed, inputs)


def scalar_argument(number: float, call: Call, typed: Typed, position: int) -> dtypes.Array:
    dtype: DType = typed.trace.inputs[position].dtype
    return dtypes.scalar(number, dtype, f"{call.op.name}: {call.op.input_name(position)}")


class Recording:
    def __init__(self, settings: Settings, observer: Observer | None) -> None:
        self._observer = observer
        self._lock = threading.RLock()  # a recorded tensor can be handed to another thread
        self._start(settings)

    def _start(self, settings: Settings) -> None:
        self._settings = settings
        self._values: dict[Node, Any] = {}
        self._leaves: dict[int, tuple[Node, Any]] = {}
        self._known: dict[Any, Node] = {}
        self._waiting: list[weakref.ref[Handle]] = []

    @property
    def _backend(self) -> Backend:
        choose: Callable[[Settings], Backend] = (
            self._observer.backend if self._observer else backend_for
        )
        return choose(self._settings)

    def record(
        self, call: Call, operands: Sequence[Any], settings: Settings, result: Handle
    ) -> None:
        """Make `result` stand for the call on these handles and Python scalars."""
        with self._lock:
            if settings is not self._settings:
                self.run()
                self._start(settings)
            nodes = [self._node_of(x) if isinstance(x, Handle) else x for x in operands]
            is_view = call.op.loop == "view"
            self.attach(result, _view(call, *nodes) if is_view else self._operation(call, nodes))

    def attach(self, handle: Handle, node: Node) -> None:
        handle._data, handle._node, handle._recording = None, node, self
        self._waiting.append(weakref.ref(handle))

    def _node_of(self, handle: Handle) -> Node:
        if handle._data is None and handle._recording is self:
            return handle._node
        known = self._leaves.get(id(handle._computed()))
        if known is None:
            array = handle._array_on(self._backend)
            # The array is held here, so that its id stays its own.
            known = self._leaves[id(handle._data)] = leaf_for(array), handle._data
            self._values[known[0]] = array
        return known[0]

    def _operation(self, call: Call, operands: list[Any]) -> Node:
        # Common subexpressions merge here. Numbers count by dtype and bits: 0.0 is not -0.0.
        node = operation_on(call, operands)
        if not call.floats and node.inputs == tuple(operands):
            return self._known.setdefault((node.typed, *operands), node)
        numbers = [
            scalar_argument(x, call, node.typed, k)
            for k, x in enumerate(operands)
            if not isinstance(x, Node)
        ] + call.scalars(node.typed)
        arrays = [None if isinstance(x, Scalar) else x for x in node.inputs]
        key = (node.typed, *arrays, *[number.tobytes() for number in numbers])
        if self._known.setdefault(key, node) is node:
            scalars = [x for x in node.inputs if isinstance(x, Scalar)]
            self._values.update(zip(scalars, numbers, strict=True))
        return self._known[key]

    def run(self) -> None:
        """Compute every recorded tensor that is still in use. The rest need never be stored."""
        with self._lock:
            handles = [handle for ref in self._waiting if (handle := ref()) is not None]
            if handles:
                results = self._execute(Graph(_owning([handle._node for handle in handles])))
                for handle, result in zip(handles, results, strict=True):
                    handle._data = result
            self._start(self._settings)

    def _execute(self, graph: Graph) -> list[Any]:
        backend = self._backend
        key = (backend, self._settings, graph.structure())
        plan = _plans.get(key) or remember(_plans, key, backend.prepare(graph, self._settings))
        leaves = [self._values[leaf] for leaf in graph.leaves]
        results = plan(leaves)
        if self._observer:
            self._observer.saw(graph, self._settings, leaves, results)
        return results


def _copy_of(node: Node) -> Node:
    return operation_on(copy.bind(), [node])


def _view(call: Call, node: Node) -> Node:
    if "axes" in call.attributes:
        return transposed(node, call.attributes["axes"])
    shape = call.attributes["shape"]
    view = reshaped(node, shape) or reshaped(_copy_of(node), shape)
    assert view is not None
    return view


def _owning(nodes: list[Node]) -> list[Node]:
    """The nodes, or copies of them, so that each is C-ordered and has its memory to itself."""
    taken: set[Node] = set()
    outputs = []
    for node in nodes:
        base = base_of(node)
        if isinstance(base, Operation) and base not in taken and node.is_contiguous:
            taken.add(base)
            outputs.append(node)
        else:
            outputs.append(_copy_of(node))
    return outputs
