"""An eager call of a public function that has been made before goes straight to its kernels.

Such a function checks its arguments, takes views and finds plans, which costs a small tensor ten
times its arithmetic. But unless it reads values, all of that depends only on what a key can hold.
"""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.ir.tensors import runtime
from workbench.runtime import dispatch, settings, staging, tape, trees
from workbench.runtime.recording import MOST_PLANS, Handle

USUAL_CALLS = 2  # before one is recorded, as many calls are never repeated
MOST_ELEMENTS = 1 << 20  # beside more, there is nothing to gain
MOST_RECOMPUTED = 1 << 16  # elements of a taped call, whose gradient may repeat some of its work


class _Fixed(NamedTuple):
    function: Callable[..., Any]
    options: tuple[Hashable, ...]


_AS_THEY_ARE = {int, str, type(None), type(...), _Fixed}
_TENSOR = Handle()  # marks a place among the arguments
_TRUTHS = object(), object()  # True equals 1, and a function may take only one of them


def remembering(body: Callable[..., Any]) -> Callable[..., Any]:
    """The body of a public function, with the same results and errors."""
    thread, overrides, ndarray = dispatch.this_thread, settings.overrides.get, np.ndarray

    @functools.wraps(body)
    def call(*args: Any, **kwargs: Any) -> Any:
        state = thread.state
        if state.recording or state.observer or (tape.OPEN and not tape.only_gradient()):
            return body(*args, **kwargs)
        key: list[Any] = [body, settings.process, overrides(), len(args)]
        arrays: list[Any] = []
        given = args
        if kwargs:
            given += tuple(kwargs.values())
            key += kwargs
        for x in given:  # the commonest kinds cost no call
            if (kind := type(x)) in _AS_THEY_ARE:
                key.append(x)
            elif kind is bool:
                key.append(_TRUTHS[x])
            elif kind is runtime.tensor_type and type(array := x._data) is ndarray:
                key += array.shape, array.dtype, array.strides
                arrays.append(array)
            elif not _describe((x,), key, arrays):
                return body(*args, **kwargs)
        found = staging.plans.calls.get(whole := tuple(key), 0)
        if isinstance(found, int):
            result = body(*args, **kwargs)
            if found >= 0:
                count(whole, found, functools.partial(Repeated.of, body, args, kwargs, arrays))
            return result
        return found.taped(given, arrays) if tape.OPEN else found.run(arrays)

    return call


def _describe(items: Any, key: list[Any], arrays: list[Any]) -> bool:
    """Add them to the key, and their arrays to the list. False if one is of another kind."""
    for x in items:
        kind = type(x)
        if kind in _AS_THEY_ARE:
            key.append(x)
        elif isinstance(x, Handle) and type(array := x._data) is np.ndarray:
            key += kind, array.shape, array.dtype, array.strides
            arrays.append(array)
        elif kind is tuple or kind is list:
            key += kind, len(x)
            if not _describe(x, key, arrays):
                return False
        elif kind is slice and _AS_THEY_ARE.issuperset(map(type, (x.start, x.stop, x.step))):
            key += kind, x.start, x.stop, x.step
        elif kind is bool:
            key.append(_TRUTHS[x])
        elif kind is float:
            key += kind, x.hex()  # 0.0 equals -0.0
        elif isinstance(x, np.dtype):
            key += kind, x
        else:
            return False
    return True


def count(key: Any, calls: int, record: Callable[[], Any], usual: int = USUAL_CALLS) -> None:
    """A key has the count of its usual calls, then what is recorded, or -1 if nothing can be."""
    known = staging.plans.calls
    if len(known) >= MOST_PLANS:
        known.clear()
    known[key] = calls + 1 if calls < usual else record() or -1


def recorded(function: staging.Function, arrays: Sequence[Any]) -> staging.Runner | None:
    """The kernels that a function of tensors comes to, on small arrays of this form."""
    now = settings.current_settings()
    is_small = 0 < sum(x.size for x in arrays) <= MOST_ELEMENTS
    if not is_small or now.device_target != "CPU" or not staging.keeps_bits():
        return None
    try:
        return staging.WithoutValues(now).runner(
            lambda *xs: staging.only_new(function(*xs), xs), arrays, settings.backend_for(now)
        )
    except Exception:  # it reads values; any real error is raised by the usual call
        return None


class Repeated:
    """A call of a public function, as a function of its tensors alone and as kernels."""

    def __init__(self, function: staging.Function, run: staging.Runner) -> None:
        self.function, self.run = function, run
        self._carriers: list[int] | None = None

    @classmethod
    def of(cls, body: Any, args: Any, kwargs: Any, arrays: Sequence[Any]) -> "Repeated | None":
        run = recorded(function := _on_tensors(body, args, kwargs), arrays)
        return cls(function, run) if run else None

    def taped(self, args: tuple[Any, ...], arrays: Sequence[Any]) -> Any:
        """The open tape notes it as one event, which `backward.py` can take apart."""
        tensors = [x for x in trees.leaves(args) if isinstance(x, Handle)]
        if self._carriers is None:
            is_tiny = sum(x.size for x in arrays) <= MOST_RECOMPUTED
            self._carriers = _carriers(self.function, arrays) if is_tiny else []
        if not (self._carriers and (only := tape.only_gradient())):
            return self.function(*tensors)
        result = self.run(arrays)
        if not only.followed.isdisjoint([tensors[k] for k in self._carriers]):
            only.note(self, tensors, result)
        return result


def _carriers(function: staging.Function, arrays: Sequence[Any]) -> list[int]:
    """The inputs from which a tape would follow it to its result. Several results have none."""
    recording = staging.WithoutValues(settings.current_settings())
    inputs = recording.stand_ins(arrays)
    trial = tape.GradientTape(inputs, inputs)
    with dispatch.recorded_by(recording):
        result = trial.run(function, *inputs)
    reached = {result} if isinstance(result, Handle) else set()
    for event in reversed(trial.events):
        if event.output in reached:
            reached.update(x for x in event.inputs if isinstance(x, Handle))
    return [k for k, x in enumerate(inputs) if x in reached]


def _on_tensors(body: Any, args: Any, kwargs: Any) -> staging.Function:
    """The call as a function of its tensors. It keeps none of these alive."""
    form = _replaced((args, [*kwargs.values()]), itertools.repeat(_TENSOR))
    names = list(kwargs)

    def function(*tensors: Handle) -> Any:
        given, named = _replaced(form, iter(tensors))
        return body(*given, **dict(zip(names, named, strict=True)))

    return function


def _replaced(x: Any, stand_ins: Iterator[Handle]) -> Any:
    if type(x) in (tuple, list):
        return type(x)(_replaced(each, stand_ins) for each in x)
    return next(stand_ins) if isinstance(x, Handle) else x


def as_fixed_graph(function: Callable[..., Any], /, x: Any, *options: Hashable) -> Any:
    """As `as_one_graph`, for a function that depends only on the options and on x's shape.

    x may be a tuple of tensors, which are passed one by one, and so may the result.
    """
    tensors = x if type(x) is tuple else (x,)
    if dispatch.is_recording() or not staging.is_allowed():
        return _as_one_call(_Fixed(function, options), *tensors)
    return staging.plans.run((function, options), lambda *xs: function(*xs, *options), tensors)


@remembering
def _as_one_call(fixed: _Fixed, *tensors: Handle) -> Any:
    return dispatch.as_one_call(fixed.function, *tensors, *fixed.options)


runtime.as_fixed_graph = as_fixed_graph
