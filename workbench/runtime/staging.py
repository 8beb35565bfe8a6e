"""Recording a function once, where it is known to call the same operators every time.

It must depend on nothing but the settings, and the shapes, dtypes and strides of its tensors. We
know that of some of our own functions, and `purity.py` can prove it of some of a user's.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn

from workbench.backends.base import Backend, leaf_for
from workbench.ir.tensors import runtime
from workbench.runtime import tape, trees
from workbench.runtime.dispatch import is_observed, recorded_by
from workbench.runtime.lru import Lru
from workbench.runtime.recording import MOST_PLANS, Handle, Recording, prepared
from workbench.runtime.settings import Settings, backend_for, current_settings

Function = Callable[..., Any]  # which returns a Tensor, or tuples of them
Runner = Callable[[Sequence[Any]], Any]  # from arrays to what the function returns


class NeedsValuesError(Exception):
    """The function read a tensor's values, so its operators may differ from call to call."""


def only_new(result: Any, inputs: Sequence[Handle]) -> Any:
    """A plan gives only new Tensors: no number, no input, and no Tensor twice."""
    results = _in_tuples(result)
    is_new = all(type(y) is runtime.tensor_type and y._data is None for y in results)
    if not is_new or len({*inputs, *results}) < len(inputs) + len(results):
        raise NeedsValuesError
    return result


def _in_tuples(x: Any) -> list[Any]:
    return [y for item in x for y in _in_tuples(item)] if type(x) is tuple else [x]


def is_allowed() -> bool:
    """A tape or an observer has to be shown each operator."""
    return not (tape.OPEN or is_observed()) and keeps_bits()


def keeps_bits() -> bool:
    """With any other rounding, the bits depend on where a kernel ends, which might differ here."""
    return current_settings().rounding == "operator"


class Plans:
    """Keeps the kernels of such functions."""

    def __init__(self, limit: int) -> None:
        self._runners: Lru[Runner] = Lru(limit)
        self.calls: dict[Any, Any] = {}  # see `repeats.py`

    def run(self, name: Hashable, function: Function, tensors: Sequence[Handle]) -> Any:
        """`function(*tensors)`, computed at once. Functions of one name must do the same."""
        settings = current_settings()
        backend = backend_for(settings)
        arrays, key = [], [name, settings]
        for x in tensors:
            array: Any = x._data if type(x._data) is backend.array_type else x._array_on(backend)
            arrays.append(array)
            key += array.shape, array.dtype, array.strides
        runner = self._runners.get(tuple(key)) or self._runners.put(
            tuple(key), WithoutValues(settings).runner(function, arrays, backend)
        )
        return runner(arrays)


plans = Plans(MOST_PLANS)


class WithoutValues(Recording):
    """Its inputs have no values, so none can slip into the graph as a constant."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, observer=None)
        self._nodes = {}  # no other recording will meet these

    def run(self) -> NoReturn:
        raise NeedsValuesError

    def runner(self, function: Function, arrays: Sequence[Any], backend: Backend) -> Runner:
        tensors = self.stand_ins(arrays)
        inputs = [x._node for x in tensors]
        with recorded_by(self):
            result = function(*tensors)
        outputs = [self._leaf(y) if y._data is not None else y._node for y in trees.leaves(result)]
        form = trees.mapped(result, lambda y: None)  # value_and_grad has a tuple in a tuple
        graph, plan = prepared(outputs, backend, self._settings)
        constants = list(self._values.values())
        place = {node: k for k, node in enumerate([*inputs, *self._values])}
        places = [place[leaf] for leaf in graph.leaves]

        is_direct = places == list(range(len(inputs)))

        def run_one(arrays: Sequence[Any]) -> Any:
            """As `run`, in the fewest calls."""
            tensor = object.__new__(runtime.tensor_type)
            tensor._data, tensor._shared = plan(arrays)[0], False
            return tensor

        def run(arrays: Sequence[Any]) -> Any:
            if not is_direct:
                values = [*arrays, *constants]
                arrays = [values[k] for k in places]
            if form is None:
                return _tensor(plan(arrays)[0])
            each = iter(plan(arrays))
            return trees.mapped(form, lambda _: _tensor(next(each)))

        return run_one if is_direct and form is None else run

    def stand_ins(self, arrays: Sequence[Any]) -> list[Handle]:
        tensors = [_tensor(None) for _ in arrays]
        for tensor, array in zip(tensors, arrays, strict=True):
            self.attach(tensor, leaf_for(array))
        return tensors


def _tensor(array: Any) -> Handle:
    tensor: Handle = object.__new__(runtime.tensor_type)
    tensor._data, tensor._shared = array, False
    return tensor
