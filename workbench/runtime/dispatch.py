"""Applying an operator: at once, or by adding it to the graph that this thread is recording."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from workbench.backends.base import Runner, leaf_for
from workbench.ir.graph import Graph, Operation
from workbench.ir.operator import Call, Typed
from workbench.runtime import tape, trees
from workbench.runtime.lru import Lru
from workbench.runtime.recording import (
    MOST_PLANS,
    SCALAR_TYPES,
    Handle,
    Observer,
    Recording,
    scalar_argument,
)
from workbench.runtime.settings import Settings, backend_for, current_settings

T = TypeVar("T")


class _State:
    __slots__ = ("observer", "recording")

    def __init__(self) -> None:
        self.recording: Recording | None = None
        self.observer: Observer | None = None


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.state = _State()


this_thread = _PerThread()
_eager_plans: Lru[tuple[Runner, Typed, list[int]]] = Lru(MOST_PLANS)


def dispatch(call: Call, operands: Sequence[Any], result: Handle) -> None:
    """Fill in `result`. The operands are handles and Python scalars."""
    state = this_thread.state
    if state.recording is not None:
        state.recording.record(call, operands, current_settings(), result)
    elif state.observer is None and call.op.kind.has_kernel:
        result._data = _run_now(call, operands)
    else:
        recording = Recording(current_settings(), state.observer)
        recording.record(call, operands, current_settings(), result)
        recording.run()
    if tape.OPEN:
        note(call, operands, result)


def note(call: Call, operands: Sequence[Any], result: Handle) -> None:
    for each in tuple(tape.OPEN):
        each.note(call, operands, result)


def _run_now(call: Call, operands: Sequence[Any]) -> Any:
    """A graph of one operator, found by a key that is quicker to make than the graph."""
    settings = current_settings()
    array_type = np.ndarray if settings.device_target == "CPU" else None
    key: tuple[Any, ...] = (call.form, settings)
    values = []
    for operand in operands:
        if type(operand) in SCALAR_TYPES:
            key += (type(operand),)
            values.append(operand)
            continue
        array = operand._data
        if type(array) is not array_type:
            array = operand._array_on(backend_for(settings))
        key += (array.shape, array.dtype, array.strides)
        values.append(array)
    plan, typed, numbers = _eager_plans.get(key) or _eager_plans.put(
        key, _plan(call, values, settings)
    )
    for k in numbers:
        values[k] = scalar_argument(values[k], call, typed, k)
    if call.floats:
        values += call.scalars(typed)
    return plan(values)[0]


def _plan(call: Call, values: list[Any], settings: Settings) -> tuple[Runner, Typed, list[int]]:
    numbers = [k for k, x in enumerate(values) if type(x) in SCALAR_TYPES]
    node = Operation(call, [x if k in numbers else leaf_for(x) for k, x in enumerate(values)])
    return backend_for(settings).prepare(Graph([node]), settings.options), node.typed, numbers


def as_one_graph(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call the function, recording its operators, and run them when it has returned.

    They read their inputs only then. A function that may write to those calls `expect_writes`.
    """
    state = this_thread.state
    if state.recording is not None:
        return function(*args, **kwargs)
    recording = state.recording = Recording(current_settings(), state.observer)
    try:
        result = function(*args, **kwargs)
    finally:
        state.recording = None
    recording.run()  # the function's local tensors are gone by now, so they are not outputs
    return result


def as_one_call(function: Callable[..., T], /, *args: Any) -> T:
    """`as_one_graph` for the catalogue's functions, which keep only the tensors they return."""
    if not tape.OPEN or is_recording() or not (only := tape.only_gradient()):
        return as_one_graph(function, *args)

    def noted() -> T:
        first = len(only.events)
        result = function(*args)
        if recording := this_thread.state.recording:
            only.note_call(first, trees.leaves(result), recording)
        return result

    return as_one_graph(noted)


def run_recorded() -> None:
    """Run what this thread has recorded so far, if anything."""
    if recording := this_thread.state.recording:
        recording.run()


def expect_writes() -> None:
    """From now on, each recorded operator reads shared memory as it is when that is called."""
    if recording := this_thread.state.recording:
        recording.may_write = True


def reads_late() -> bool:
    """Whether an operator that is called now would see later writes to its inputs."""
    recording = this_thread.state.recording
    return recording is not None and not recording.may_write


def is_recording() -> bool:
    return this_thread.state.recording is not None


def is_observed() -> bool:
    return this_thread.state.observer is not None


@contextmanager
def recorded_by(recording: Recording | None) -> Iterator[None]:
    """With None, operators run at once, even inside a function that is being recorded."""
    state = this_thread.state
    before, state.recording = state.recording, recording
    try:
        yield
    finally:
        state.recording = before


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    state = this_thread.state
    before = state.observer, state.recording
    state.observer, state.recording = observer, None
    try:
        yield
    finally:
        state.observer, state.recording = before
