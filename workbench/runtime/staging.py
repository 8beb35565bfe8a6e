"""Recording a function once, where it is known to call the same operators every time.

A user's function never is: it may read any attribute or global. Those of our own that are given
here depend on nothing but their options, and the shapes, dtypes and strides of their tensors.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn

from workbench.backends.base import Backend, Runner, leaf_for
from workbench.ir.graph import Node
from workbench.runtime import tape
from workbench.runtime.dispatch import is_observed, recorded_by
from workbench.runtime.lru import Lru
from workbench.runtime.recording import Recording, prepared
from workbench.runtime.settings import Settings, backend_for, current_settings
from workbench.runtime.tensor import Tensor, wrap

Function = Callable[..., Sequence[Tensor]]


class NeedsValuesError(Exception):
    """The function read a tensor's values, so its operators may differ from call to call."""


def is_followed() -> bool:
    """Whether a tape or an observer has to be shown each operator."""
    return bool(tape.OPEN) or is_observed()


class Plans:
    """Keeps the kernels of such functions."""

    def __init__(self, limit: int) -> None:
        self._runners: Lru[Runner] = Lru(limit)

    def run(self, name: Hashable, function: Function, tensors: Sequence[Tensor]) -> list[Tensor]:
        """`function(*tensors)`, computed at once. Functions of one name must do the same."""
        settings = current_settings()
        backend = backend_for(settings)
        arrays = [x._array_on(backend) for x in tensors]
        key = (name, settings, *[(x.shape, x.dtype, x.strides) for x in arrays])
        runner = self._runners.get(key) or self._runners.put(
            key, _WithoutValues(settings).runner(function, arrays, backend)
        )
        return [wrap(y, shared=False) for y in runner(arrays)]


class _WithoutValues(Recording):
    """Its inputs have no values, so none can slip into the graph as a constant."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, observer=None)
        self._nodes = {}  # no other recording will meet these

    def run(self) -> NoReturn:
        raise NeedsValuesError

    def runner(self, function: Function, arrays: Sequence[Any], backend: Backend) -> Runner:
        inputs: list[Node] = [leaf_for(x) for x in arrays]
        with recorded_by(self):
            results = function(*map(self._stand_in, inputs))
        outputs = [self._leaf(y) if y._data is not None else y._node for y in results]
        graph, plan = prepared(outputs, backend, self._settings)
        constants = list(self._values.values())
        place = {node: k for k, node in enumerate([*inputs, *self._values])}
        places = [place[leaf] for leaf in graph.leaves]

        def run(arrays: Sequence[Any]) -> list[Any]:
            values = [*arrays, *constants]
            return plan([values[k] for k in places])

        return run

    def _stand_in(self, node: Node) -> Tensor:
        tensor = wrap(None, shared=False)
        self.attach(tensor, node)
        return tensor
