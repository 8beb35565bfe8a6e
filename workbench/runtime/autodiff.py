"""Gradients: tape the forward calls, and hand the tape to `backward.py`."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

from workbench.ir.dtypes import FLOATS, float64
from workbench.runtime import backward, purity, tape, trees
from workbench.runtime.backward import COPY, FIRST_ORDER, filled
from workbench.runtime.dispatch import note
from workbench.runtime.jit import call_in_mode, check_callable, is_jitted, jit
from workbench.runtime.repeats import USUAL_CALLS
from workbench.runtime.settings import current_settings
from workbench.runtime.shortcut import Shortcut
from workbench.runtime.tape import GradientTape
from workbench.runtime.tensor import Tensor, apply, as_tensor, wrap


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
            raise NotImplementedError(f"{who}: {FIRST_ORDER}")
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
    wanted = list(trees.leaves([args[position] for position in positions]))
    each = iter(backward.gradients(forward, _seeds(value, seed, who, seed_name), wanted))
    gradients = [trees.mapped(args[position], lambda _: next(each)) for position in positions]
    own = set(sources)
    return trees.mapped(value, lambda y: apply(COPY, y) if y in own else y), gradients


def _sources_in(arg: Any, sources: list[Tensor], who: str) -> Any:
    """New Tensors for the same values, to tell apart f(x, x), or an x that f closes over."""
    if not isinstance(arg, Tensor):
        is_list = isinstance(arg, tuple | list) and arg and all(isinstance(x, Tensor) for x in arg)
        if is_list or isinstance(arg, dict) or trees.is_named_tuple(arg):
            return trees.rebuilt(arg, lambda x: _sources_in(x, sources, who))
        arg = arg.detach() if hasattr(arg, "detach") else arg  # as torch's may need
    x = as_tensor(arg, who)
    if x.dtype not in FLOATS:
        raise TypeError(f"{who} must have a float dtype to be differentiated, got {x.dtype}")
    source = wrap(x._data, x._shared)
    if x._data is None:
        x._recording.attach(source, x._node)
    if tape.OPEN:
        note(COPY, [x], source)
    sources.append(source)
    return source


def _seeds(value: Any, seed: Any, who: str, name: str) -> list[tuple[Tensor, Tensor]]:
    if seed is None and type(value) is Tensor and value.dtype in FLOATS:  # the usual case
        return [(value, filled(1, value))]
    outputs = list(value) if isinstance(value, tuple | list) else [value]
    for y in outputs:
        if not isinstance(y, Tensor):
            raise TypeError(f"{who}: fn must return Tensors, got {type(y).__name__}")
    if not any(y.dtype in FLOATS for y in outputs):
        raise TypeError(
            f"{who}: fn must return a float Tensor, got {[y.dtype.name for y in outputs]}"
        )
    if seed is None:
        return [(y, filled(1, y)) for y in outputs]
    given = seed if isinstance(value, tuple | list) and isinstance(seed, tuple | list) else [seed]
    beside = float64 if any(y.dtype == float64 for y in outputs) else None
    seeds = [as_tensor(dy, f"{who}: {name}", beside) for dy in given]
    if (ours := [y.shape for y in outputs]) != (theirs := [dy.shape for dy in seeds]):
        raise ValueError(f"{who}: {name} must have the shapes of the outputs, {ours}; got {theirs}")
    return list(zip(outputs, seeds, strict=True))
