"""The way back along a tape: each operator's gradient, last to first.

Those gradients are operators too, so in graph mode they are recorded and fused like any other
chain. In eager mode, a small tape of a form that has been met before goes straight to its kernels.
"""

import copy
import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from workbench.catalog.gradients import summed_to, total
from workbench.catalog.moving import shaping
from workbench.catalog.moving.views import Part
from workbench.ir.operator import Call
from workbench.runtime import repeats, staging
from workbench.runtime.dispatch import as_one_graph, is_recording
from workbench.runtime.settings import current_settings
from workbench.runtime.tape import Event, GradientTape
from workbench.runtime.tensor import Tensor, apply, wrap

Seeds = list[tuple[Tensor, Tensor]]  # each output, and its gradient

USUAL_TAPES = repeats.USUAL_CALLS + 1  # the form changes once the calls on it are remembered
MOST_EVENTS = 4096
COPY = shaping.copy.bind()
FIRST_ORDER = "a second derivative is not supported; gradients are first order only"


def filled(number: float, like: Tensor) -> Tensor:
    """One number in memory, broadcast to the shape."""
    one = np.array([number], like.dtype)
    return wrap(np.ndarray(like.shape, like.dtype, one, strides=(0,) * like.ndim), shared=False)


def gradients(forward: GradientTape, seeds: Seeds, sources: list[Tensor]) -> Sequence[Tensor]:
    """One for each of the sources. The tape is used up."""
    saved: dict[Tensor, int] = {}
    is_plain = staging.is_allowed() and not is_recording() and len(forward.events) <= MOST_EVENTS
    if key := is_plain and _form(forward, seeds, sources, saved):
        arrays, found = [x._data for x in saved], staging.plans.calls.get(key, 0)
        if not isinstance(found, int):
            return cast("Sequence[Tensor]", found(arrays))
        if found >= 0:
            again = functools.partial(_on_stand_ins, forward, seeds, sources, list(saved))
            repeats.count(
                key, found, functools.partial(repeats.recorded, again, arrays), USUAL_TAPES
            )
    return _gradients(forward, seeds, sources)


def _form(
    forward: GradientTape, seeds: Seeds, sources: list[Tensor], saved: dict[Tensor, int]
) -> tuple[Any, ...] | None:
    """All that the way back depends on, but for the values of the tensors that this `saved`.

    It is None if a gradient is a user's own, which may depend on anything.
    """
    place: dict[Tensor, int] = {}
    key: list[Any] = [current_settings(), *forward.calls.items()]
    key += [(place.setdefault(x, len(place)), x.shape, x.dtype) for x in sources]
    ends = (Event(COPY, [y], None, [dy]) for y, dy in seeds)
    for call, inputs, output, values, _ in (*forward.events, *ends):
        if type(call) is Call and call.op.family == "custom":
            return None
        key.append(call)
        for x, value in zip(inputs, values, strict=True):
            if not isinstance(value, Tensor):
                key += type(value), value.hex() if type(value) is float else value
            elif type(array := value._data) is np.ndarray:
                at = saved.setdefault(value, len(saved))
                key += place.get(x), at, array.shape, array.dtype, array.strides
            elif value in forward.unstored:
                key.append(place[x])
            else:
                return None
        key.append(output is None or output in forward.unstored)
        place[output] = len(place)
    return tuple(key)


def _on_stand_ins(
    forward: GradientTape, seeds: Seeds, sources: list[Tensor], saved: list[Tensor], *new: Tensor
) -> tuple[Tensor, ...]:
    stand_ins = dict(zip(saved, new, strict=True))

    def replaced(values: list[Any]) -> list[Any]:
        return [stand_ins.get(x, x) if isinstance(x, Tensor) else x for x in values]

    other = copy.copy(forward)
    other.events = [event._replace(values=replaced(event.values)) for event in forward.events]
    other.followed = set(forward.followed)
    return _gradients(other, [(y, stand_ins[dy]) for y, dy in seeds], sources)


def _gradients(forward: GradientTape, seeds: Seeds, sources: list[Tensor]) -> tuple[Tensor, ...]:
    return tuple(map(_Backward(forward, seeds).gradient_of, sources))


class _Backward:
    def __init__(self, forward: GradientTape, seeds: Seeds) -> None:
        self._events, self._followed = forward.events, forward.followed
        self._shares: dict[Tensor, list[Any]] = defaultdict(list)  # Tensors and Parts
        self._in_use = {dy for _, dy in seeds}
        for y, dy in seeds:
            if y in self._followed:
                self._shares[y].append(_shaped_like(dy, y))
        while count := len(self._events):
            if count in forward.calls:
                as_one_graph(self._undo_call, forward.calls[count], forward.unstored)
            elif type(self._events[-1].call) is repeats.Repeated:
                as_one_graph(self._undo_repeated, self._events.pop())
            else:
                self._undo(self._events.pop())

    def _undo_call(self, first: int, unstored: set[Any]) -> None:
        """The events of one public function. Its views were not stored, so they are taken again."""
        views: dict[Tensor, Tensor] = {}
        for event in self._events[first:]:
            event.values[:] = [views.get(x, x) if type(x) is Tensor else x for x in event.values]
            if event.output in unstored:
                views[event.output] = apply(event.call, *event.values)
        while len(self._events) > first:
            self._undo(self._events.pop())

    def _undo_repeated(self, whole: Event) -> None:
        """A public function that was noted as one event is recorded again, to see its operators."""
        if whole.output in self._shares:
            known = dict(zip(whole.values, whole.inputs, strict=True))
            inner = GradientTape([x for x in known if known[x] in self._followed], known)
            known[inner.run(whole.call.function, *whole.values)] = whole.output
            self._followed.update(x.output for x in inner.events if x.output not in known)
            for event in reversed(inner.events):
                inputs = [known.get(x, x) if isinstance(x, Tensor) else x for x in event.inputs]
                output = known.get(event.output, event.output)
                self._undo(event._replace(inputs=inputs, output=output))
        self._followed.discard(whole.output)

    def _undo(self, event: Event) -> None:
        self._followed.discard(event.output)  # so that its memory is free from now on
        if event.output in self._shares:
            self._pass_on(event, total(self._shares.pop(event.output)))

    def _pass_on(self, event: Event, dy: Any) -> None:
        op = event.call.op
        if op.gradient_of:
            raise NotImplementedError(f"{op.name}: {FIRST_ORDER}")
        each = op.pull_back(dy, *event.values, **event.call.attributes)
        for x, gradient in zip(event.inputs, each, strict=True):
            if gradient is not None and isinstance(x, Tensor) and x in self._followed:
                if type(gradient) is not Part:
                    gradient = _shaped_like(gradient() if callable(gradient) else gradient, x)
                self._shares[x].append(gradient)

    def gradient_of(self, source: Tensor) -> Tensor:
        """A tensor with memory of its own, even when it is just the seed, or zero."""
        if source not in self._shares:
            return apply(COPY, filled(0, source))
        gradient = cast(Tensor, total(self._shares[source]))
        if gradient in self._in_use:
            return apply(COPY, gradient)
        self._in_use.add(gradient)
        return gradient


def _shaped_like(gradient: Any, x: Tensor) -> Any:
    """Undo broadcasting and promotion: an element that was used many times gets the sum."""
    if gradient.shape != x.shape:
        gradient = summed_to(gradient, x.shape)
    return gradient if gradient.dtype == x.dtype else gradient.astype(x.dtype)
