"""Gradients: tape the forward calls, then call each operator's gradient, last to first.

Those gradients are operators too, so in graph mode the way back is recorded and fused like any
other chain.
"""

import functools
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench import axes
from workbench.catalog import reductions, shaping
from workbench.dispatch import Event, note, taped
from workbench.dtypes import FLOATS
from workbench.summing import add_all
from workbench.tensor import Tensor, apply, as_tensor, wrap
from workbench.transforms import call_in_mode, check_callable, is_jitted, jit

_COPY = shaping.copy.bind()


class _Depth(threading.local):
    differentiating = False


_depth = _Depth()


def grad(fn: Callable[..., Any], grad_position: int | Sequence[int] = 0) -> Callable[..., Any]:
    """The function that gives the gradient of `fn` for the input at `grad_position`.

    Several positions give a tuple. An output that is not a scalar is seeded with ones, which
    differentiates its sum.
    """
    return _transformed(fn, grad_position, "grad", lambda value, gradients: gradients)


def value_and_grad(
    fn: Callable[..., Any], grad_position: int | Sequence[int] = 0
) -> Callable[..., tuple[Any, Any]]:
    """As `grad`, but the function returns `fn`'s value and the gradient."""
    return _transformed(fn, grad_position, "value_and_grad", lambda *both: both)


def _transformed(
    fn: Callable[..., Any], grad_position: Any, who: str, choose: Callable[[Any, Any], Any]
) -> Callable[..., Any]:
    check_callable(fn, who)
    is_several = isinstance(grad_position, tuple | list)
    positions = list(grad_position) if is_several else [grad_position]
    if not all(type(position) is int for position in positions):
        raise TypeError(f"{who}: grad_position must be an int or ints, got {grad_position!r}")
    if not positions or min(positions) < 0:
        raise ValueError(f"{who}: grad_position must be 0 or more, got {grad_position!r}")

    def body(*args: Any, **kwargs: Any) -> Any:
        bound = functools.partial(fn, **kwargs)
        value, gradients = differentiate(bound, args, positions, None, who)
        return choose(value, tuple(gradients) if is_several else gradients[0])

    return in_mode_of(fn, body, who)


def in_mode_of(fn: Any, body: Callable[..., Any], who: str) -> Callable[..., Any]:
    """`body` as one graph, if `fn` would be one."""
    return jit(body) if is_jitted(fn) else functools.partial(call_in_mode, body, who)


def differentiate(
    fn: Callable[..., Any], args: Sequence[Any], positions: list[int], seed: Any, who: str
) -> tuple[Any, list[Any]]:
    """`fn`'s value, and its gradients for the inputs at the positions."""
    if _depth.differentiating:
        raise NotImplementedError(
            f"{who}: a second derivative is not supported; gradients are first order only"
        )
    if max(positions, default=-1) >= len(args):
        raise ValueError(
            f"{who}: grad_position {max(positions)} needs more than {len(args)} input(s)"
        )
    args = list(args)
    sources: list[Tensor] = []
    for position in dict.fromkeys(positions):
        args[position] = _sources_in(args[position], sources, f"{who}: input {position}")
    _depth.differentiating = True
    try:
        value, tape = taped(fn, *args)
    finally:
        _depth.differentiating = False
    backward = _Backward(tape, sources, _seeds(value, seed, who))
    gradients = [_each(backward.gradient_of, args[position]) for position in positions]
    return _each(lambda y: apply(_COPY, y) if y in set(sources) else y, value), gradients


def _each(function: Callable[[Any], Any], tensors: Any) -> Any:
    """Apply to one tensor, or to each of a list or tuple."""
    if isinstance(tensors, tuple | list):
        return (list if isinstance(tensors, list) else tuple)(_each(function, x) for x in tensors)
    return function(tensors)


def _sources_in(arg: Any, sources: list[Tensor], who: str) -> Any:
    """New Tensors for the same values, to tell apart f(x, x), or an x that f closes over."""
    if isinstance(arg, tuple | list) and arg and all(isinstance(x, Tensor) for x in arg):
        return type(arg)(_sources_in(x, sources, who) for x in arg)
    x = as_tensor(arg, who)
    if x.dtype not in FLOATS:
        raise TypeError(f"{who} must have a float dtype to be differentiated, got {x.dtype}")
    source = wrap(x._data, x._shared)
    if x._data is None:
        x._recording.attach(source, x._node)
    note(Event(_COPY, [x], source))
    sources.append(source)
    return source


def _filled(number: float, like: Tensor) -> Tensor:
    """One number in memory, broadcast to the shape."""
    one = np.array([number], like.dtype)
    return wrap(np.ndarray(like.shape, like.dtype, one, strides=(0,) * like.ndim), shared=True)


def _seeds(value: Any, seed: Any, who: str) -> list[tuple[Tensor, Tensor]]:
    outputs = list(value) if isinstance(value, tuple | list) else [value]
    for y in outputs:
        if not isinstance(y, Tensor):
            raise TypeError(f"{who}: fn must return Tensors, got {type(y).__name__}")
    if not any(y.dtype in FLOATS for y in outputs):
        raise TypeError(
            f"{who}: fn must return a float Tensor, got {[y.dtype.name for y in outputs]}"
        )
    if seed is None:
        return [(y, _filled(1, y)) for y in outputs]
    given = seed if isinstance(value, tuple | list) and isinstance(seed, tuple | list) else [seed]
    seeds = [as_tensor(dy, f"{who}: sens") for dy in given]
    if (ours := [y.shape for y in outputs]) != (theirs := [dy.shape for dy in seeds]):
        raise ValueError(f"{who}: sens must have the shapes of the outputs, {ours}; got {theirs}")
    return list(zip(outputs, seeds, strict=True))


class _Backward:
    def __init__(
        self, tape: list[Event], sources: list[Tensor], seeds: list[tuple[Tensor, Tensor]]
    ) -> None:
        self._active = set(sources)  # what depends on a source
        path = []  # each call that passes a gradient on, and to which of its inputs
        for event in tape:
            if event.output.dtype in FLOATS and (positions := self._active_inputs(event)):
                self._active.add(event.output)
                path.append((event, positions))
        tape.clear()
        self._shares: dict[Tensor, list[Tensor]] = defaultdict(list)
        self._in_use = {dy for _, dy in seeds}
        for y, dy in seeds:
            if y in self._active:
                self._shares[y].append(_shaped_like(dy, y))
        while path:
            event, positions = path.pop()
            if event.output in self._shares:
                dy = _total(self._shares.pop(event.output))
                for position in positions:
                    x = event.inputs[position]
                    self._shares[x].append(_shaped_like(_pull_back(event, position, dy), x))

    def _active_inputs(self, event: Event) -> list[int]:
        inputs = enumerate(event.inputs)
        return [k for k, x in inputs if isinstance(x, Tensor) and x in self._active]

    def gradient_of(self, source: Tensor) -> Tensor:
        """A tensor with memory of its own, even when it is just the seed, or zero."""
        if source not in self._shares:
            return apply(_COPY, _filled(0, source))
        gradient = _total(self._shares[source])
        if gradient in self._in_use:
            return apply(_COPY, gradient)
        self._in_use.add(gradient)
        return gradient


def _total(shares: list[Tensor]) -> Tensor:
    return shares[0] if len(shares) == 1 else add_all(shares)


def _pull_back(event: Event, position: int, dy: Tensor) -> Tensor:
    op, attributes, x = event.call.op, event.call.attributes, event.inputs[position]
    if op.identity_gradient:
        return dy
    if op is shaping.reshape:
        return axes.reshape(dy, x.shape)
    if op is shaping.transpose:
        return axes.transpose(dy, axes.inverse(attributes["axes"]))
    if op.loop == "reduce":
        dy = axes.reshape(dy, (*x.shape[:-1], 1))
    return apply(op.backward(position).bind(**attributes), dy, *event.inputs)


def _shaped_like(gradient: Tensor, x: Tensor) -> Tensor:
    """Undo broadcasting and promotion: an element that was used many times gets the sum."""
    if gradient.shape != x.shape:
        added = gradient.ndim - x.ndim
        sizes = enumerate(gradient.shape)
        spread = [k for k, size in sizes if k < added or size != x.shape[k - added]]
        gradient = axes.reduce(reductions.sum_, gradient, spread, keep_dims=added == 0)
        gradient = axes.reshape(gradient, x.shape)
    return gradient if gradient.dtype == x.dtype else gradient.astype(x.dtype)
