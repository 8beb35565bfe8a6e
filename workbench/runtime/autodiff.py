"""Gradients: tape the forward calls, then call each operator's gradient, last to first.

Those gradients are operators too, so in graph mode the way back is recorded and fused like any
other chain.
"""

import functools
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from workbench.catalog.gradients import summed_to, total
from workbench.catalog.moving import shaping
from workbench.catalog.moving.views import Part
from workbench.ir.dtypes import FLOATS, float64
from workbench.runtime import purity, tape, trees
from workbench.runtime.dispatch import as_one_graph, note
from workbench.runtime.jit import call_in_mode, check_callable, is_jitted, jit
from workbench.runtime.repeats import USUAL_CALLS
from workbench.runtime.settings import current_settings
from workbench.runtime.shortcut import Shortcut
from workbench.runtime.tape import Event, GradientTape
from workbench.runtime.tensor import Tensor, apply, as_tensor, wrap

_COPY = shaping.copy.bind()
_FIRST_ORDER = "a second derivative is not supported; gradients are first order only"


def grad(fn: Callable[..., Any], grad_position: int | Sequence[int] = 0) -> Callable[..., Any]:
    """The function that gives the gradient of `fn` for one of its inputs.

    An output that is not a scalar is seeded with ones, which differentiates its sum.

    Args:
        fn: a function or Cell over `ops`.
        grad_position: the input's position, or a tuple of them for a tuple of gradients.

    Example:
        >>> wb.grad(ops.relu)(wb.Tensor([-1.0, 2.0])).tolist()
        [0.0, 1.0]
    """
    return _transformed(fn, grad_position, "grad", with_value=False)


def value_and_grad(
    fn: Callable[..., Any], grad_position: int | Sequence[int] = 0
) -> Callable[..., tuple[Any, Any]]:
    """As `grad`, but the function returns `fn`'s value and the gradient.

    Args:
        fn, grad_position: as in `grad`.

    Example:
        >>> y, slope = wb.value_and_grad(ops.relu)(wb.Tensor([-1.0, 2.0]))
    """
    return _transformed(fn, grad_position, "value_and_grad", with_value=True)


def _transformed(
    fn: Callable[..., Any], grad_position: Any, who: str, with_value: bool
) -> Callable[..., Any]:
    check_callable(fn, who)
    is_several = isinstance(grad_position, tuple | list)
    positions = checked_positions(grad_position, who)
    body = functools.partial(_gradients, fn, tuple(positions), is_several, with_value, who)
    return in_mode_of(fn, body, who)


def checked_positions(grad_position: Any, who: str) -> list[int]:
    positions = list(grad_position) if isinstance(grad_position, tuple | list) else [grad_position]
    if not all(type(position) is int for position in positions):
        raise TypeError(f"{who}: grad_position must be an int or ints, got {grad_position!r}")
    if not positions or min(positions) < 0:
        raise ValueError(f"{who}: grad_position must be 0 or more, got {grad_position!r}")
    return positions


def _gradients(
    fn: Any, positions: Any, is_several: bool, with_value: bool, who: str, /, *args: Any, **kw: Any
) -> Any:
    value, each = differentiate(functools.partial(fn, **kw), args, positions, None, who)
    gradients = tuple(each) if is_several else each[0]
    return (value, gradients) if with_value else gradients


def in_mode_of(
    fn: Any, body: Callable[..., Any], who: str, options: Any = None
) -> Callable[..., Any]:
    """`body` as one graph, if `fn` would be one. It reads only the attributes of `options`."""
    if is_jitted(fn):
        return jit(purity.wrapper(body, fn, options))
    shortcut = Shortcut(purity.wrapper(body, fn, options), USUAL_CALLS)
    return purity.wrapper(functools.partial(_called, shortcut, body, who), fn, options)


def _called(shortcut: Shortcut, body: Any, who: str, /, *args: Any, **kwargs: Any) -> Any:
    """A tape costs a small tensor far more than its kernels do, and a pure function needs none."""
    is_tried = shortcut.is_open and not kwargs and current_settings().device_target == "CPU"
    if is_tried and (result := shortcut.take(args)) is not None:
        return result
    return call_in_mode(body, who, *args, **kwargs)


def differentiate(
    fn: Callable[..., Any],
    args: Sequence[Any],
    positions: list[int],
    seed: Any,
    who: str,
    seed_name: str = "sens",
) -> tuple[Any, list[Any]]:
    """`fn`'s value, and its gradients for the inputs at the positions."""
    given = [x for x in trees.leaves(args) if isinstance(x, Tensor)]
    for outer in tuple(tape.OPEN):
        is_here = outer.thread == threading.get_ident()
        if isinstance(outer, GradientTape) and (is_here or outer.follows_any(given)):
            raise NotImplementedError(f"{who}: {_FIRST_ORDER}")
    if max(positions, default=-1) >= len(args):
        raise ValueError(
            f"{who}: grad_position {max(positions)} needs more than {len(args)} input(s)"
        )
    args = list(args)
    sources: list[Tensor] = []
    for position in dict.fromkeys(positions):
        args[position] = _sources_in(args[position], sources, f"{who}: input {position}")
    forward = GradientTape(sources, () if purity.may_write(fn, args) else [*sources, *given])
    value = forward.run(fn, *args)
    backward = _Backward(forward, _seeds(value, seed, who, seed_name))
    gradients = [trees.mapped(args[position], backward.gradient_of) for position in positions]
    return trees.mapped(value, lambda y: apply(_COPY, y) if y in set(sources) else y), gradients


def _sources_in(arg: Any, sources: list[Tensor], who: str) -> Any:
    """New Tensors for the same values, to tell apart f(x, x), or an x that f closes over."""
    is_list = isinstance(arg, tuple | list) and arg and all(isinstance(x, Tensor) for x in arg)
    if is_list or isinstance(arg, dict) or trees.is_named_tuple(arg):
        return trees.rebuilt(arg, lambda x: _sources_in(x, sources, who))
    x = as_tensor(arg.detach() if hasattr(arg, "detach") else arg, who)  # as torch's may need
    if x.dtype not in FLOATS:
        raise TypeError(f"{who} must have a float dtype to be differentiated, got {x.dtype}")
    source = wrap(x._data, x._shared)
    if x._data is None:
        x._recording.attach(source, x._node)
    note(_COPY, [x], source)
    sources.append(source)
    return source


def _filled(number: float, like: Tensor) -> Tensor:
    """One number in memory, broadcast to the shape."""
    one = np.array([number], like.dtype)
    return wrap(np.ndarray(like.shape, like.dtype, one, strides=(0,) * like.ndim), shared=False)


def _seeds(value: Any, seed: Any, who: str, name: str) -> list[tuple[Tensor, Tensor]]:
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
    beside = float64 if any(y.dtype == float64 for y in outputs) else None
    seeds = [as_tensor(dy, f"{who}: {name}", beside) for dy in given]
    if (ours := [y.shape for y in outputs]) != (theirs := [dy.shape for dy in seeds]):
        raise ValueError(f"{who}: {name} must have the shapes of the outputs, {ours}; got {theirs}")
    return list(zip(outputs, seeds, strict=True))


class _Backward:
    def __init__(self, forward: GradientTape, seeds: list[tuple[Tensor, Tensor]]) -> None:
        self._shares: dict[Tensor, list[Any]] = defaultdict(list)  # Tensors and Parts
        self._in_use = {dy for _, dy in seeds}
        for y, dy in seeds:
            if y in forward.followed:
                self._shares[y].append(_shaped_like(dy, y))
        while count := len(forward.events):
            if count in forward.calls:
                as_one_graph(self._undo_call, forward, forward.calls[count])
            else:
                self._undo(forward.events.pop(), forward)

    def _undo_call(self, forward: GradientTape, first: int) -> None:
        """The events of one public function. Its views were not stored, so they are taken again."""
        views: dict[Tensor, Tensor] = {}
        for event in forward.events[first:]:
            event.values[:] = [views.get(x, x) if type(x) is Tensor else x for x in event.values]
            if event.output in forward.unstored:
                views[event.output] = apply(event.call, *event.values)
        while len(forward.events) > first:
            self._undo(forward.events.pop(), forward)

    def _undo(self, event: Event, forward: GradientTape) -> None:
        forward.followed.discard(event.output)  # so that its memory is free from now on
        if event.output in self._shares:
            self._pass_on(event, total(self._shares.pop(event.output)), forward)

    def _pass_on(self, event: Event, dy: Any, forward: GradientTape) -> None:
        op = event.call.op
        if op.gradient_of:
            raise NotImplementedError(f"{op.name}: {_FIRST_ORDER}")
        gradients = op.pull_back(dy, *event.values, **event.call.attributes)
        for x, gradient in zip(event.inputs, gradients, strict=True):
            if gradient is not None and isinstance(x, Tensor) and x in forward.followed:
                if type(gradient) is not Part:
                    gradient = _shaped_like(gradient() if callable(gradient) else gradient, x)
                self._shares[x].append(gradient)

    def gradient_of(self, source: Tensor) -> Tensor:
        """A tensor with memory of its own, even when it is just the seed, or zero."""
        if source not in self._shares:
            return apply(_COPY, _filled(0, source))
        gradient = cast(Tensor, total(self._shares[source]))
        if gradient in self._in_use:
            return apply(_COPY, gradient)
        self._in_use.add(gradient)
        return gradient


def _shaped_like(gradient: Any, x: Tensor) -> Any:
    """Undo broadcasting and promotion: an element that was used many times gets the sum."""
    if gradient.shape != x.shape:
        gradient = summed_to(gradient, x.shape)
    return gradient if gradient.dtype == x.dtype else gradient.astype(x.dtype)
