"""Telling whether an export still holds, at a small part of the cost of making it again.

Python can depend on anything, so it is run on every call. But torch computes nothing then. Each of
its functions is only compared with the one that was called at that point of the export, and gives
the stand-in that it gave there. The same calls on the same tensors would export the same graph.
"""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch._subclasses import FakeTensor
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from workbench.frontends.torch.arrays import as_array

_PROPERTIES = "shape dtype device ndim layout requires_grad is_cpu is_cuda is_meta is_nested"
_METHODS = "size dim numel stride is_contiguous is_floating_point is_complex element_size __len__"
# These read no values and add nothing to the graph, so they are simply called.
_QUESTIONS = {
    *(getattr(torch.Tensor, name).__get__ for name in _PROPERTIES.split()),
    *(getattr(torch.Tensor, name) for name in _METHODS.split()),
    *(torch.numel, torch.is_floating_point, torch.is_complex, torch.result_type),
    torch._C._set_grad_enabled,  # which shows in the `_modes` of the calls after it
}
_TENSORS = {FakeTensor, torch.Tensor, torch.nn.Parameter}  # a subclass may act in its own way
_CONSTANTS = {bool, int, str, type(None), type(...)}
_CONSTANTS |= {torch.dtype, torch.device, torch.layout, torch.memory_format}


class _Differs(BaseException):
    """Not an Exception, so that the user's function does not catch it."""


class _Call(NamedTuple):
    func: Any
    modes: tuple[Any, ...]
    args: tuple[Any, ...] | None  # if nothing in them can change, for a quicker comparison
    description: Any
    result: Any


_NO_CALL = _Call(None, (), None, None, None)


class Transcript:
    """The calls of torch's functions that one export saw, with their results."""

    def __init__(self, inputs: Sequence[Any], originals: dict[int, Any]) -> None:
        """`originals` has a Module's weights, by the ids of the export's stand-ins for them."""
        self.inputs = inputs
        self.is_complete = True  # the graph depends on nothing that is not noted here
        self._originals = originals
        self._calls: list[_Call] = []
        self._outputs: list[Any] = []
        # Tensors are known by their ids. They are held here, so that no other can get the same.
        self._stand_ins = {id(x): (x, _layout(x)) for x in inputs}
        self._weights: dict[int, Any] = {}
        self._states: list[Any] = []

    def note(self, func: Any, args: Any, kwargs: Any, result: Any) -> None:
        if func in _QUESTIONS:
            return
        result = self._original(result)
        fixed = None if kwargs or not _is_fixed(args) else tuple(map(self._original, args))
        description = _description(args, kwargs, self._noted)
        self._calls.append(_Call(func, _modes(), fixed, description, result))
        if isinstance(result, tuple):
            for y in (y for y in result if y is not None):
                self._note_result(y)
        elif func is not torch.Tensor.__setitem__:
            self._note_result(result)
        is_intercepted = not all(x.is_infra_mode() for x in _get_current_dispatch_mode_stack())
        if is_intercepted or not _is_torchs(func):
            self.is_complete = False

    def _note_result(self, y: Any) -> None:
        if type(y) is FakeTensor:
            self._stand_ins.setdefault(id(y), (y, _layout(y)))
        elif id(y) not in self._weights:  # it may come from a weight's values, as `tolist()` does
            self.is_complete = False

    def _original(self, x: Any) -> Any:
        return self._originals.get(id(x), x)

    def _noted(self, x: Any) -> int:
        x = self._original(x)
        if type(x) in _TENSORS - {FakeTensor} and x.layout == torch.strided and not x.is_meta:
            self._weights[id(x)] = x
        elif id(x) not in self._stand_ins:
            self.is_complete = False
        return id(x)

    def note_outputs(self, outputs: Sequence[Any]) -> None:
        self._outputs = [self._noted(y) for y in outputs]

    def close(self) -> None:
        """When the export has ended, so that the weights can be read."""
        self._states = [_state(x) for x in self._weights.values()]
        self._originals = {}
        # After `x.t_()`, the stand-in would show the wrong shape to the code that comes before.
        if any(_layout(x) != first for x, first in self._stand_ins.values()):
            self.is_complete = False

    def is_repeated_by(self, function: Callable[..., Sequence[Any]]) -> bool:
        """Run a function of the inputs, up to its first call that differs."""
        prompter = _Prompter(self._calls)
        try:
            with prompter:
                outputs = function(*self.inputs)
        except (_Differs, Exception):  # if it is a true error, the export will report it
            return False
        return (
            prompter.is_finished()
            and [id(y) for y in outputs] == self._outputs
            and [_state(x) for x in self._weights.values()] == self._states
        )


class _Prompter(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Answers each call with its noted result."""

    def __init__(self, calls: list[_Call]) -> None:
        super().__init__()
        self._waiting: Iterator[_Call] = iter(calls)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _QUESTIONS:
            return func(*args, **(kwargs or {}))
        expected, modes, old, description, result = next(self._waiting, _NO_CALL)
        if func == expected and _modes() == modes and not torch._C._len_torch_dispatch_stack():
            if old and not kwargs and len(args) == len(old) and all(map(operator.is_, args, old)):
                return result
            if _description(args, kwargs, id) == description:
                return result
        self._waiting = itertools.repeat(_NO_CALL)  # in case the function does catch it
        raise _Differs

    def is_finished(self) -> bool:
        return next(self._waiting, None) is None


def _is_fixed(x: Any) -> bool:
    return all(map(_is_fixed, x)) if type(x) is tuple else not isinstance(x, list)


def _description(args: Any, kwargs: Any, identify: Callable[[Any], Any]) -> Any:
    named = (list(kwargs), _described(kwargs.values(), identify)) if kwargs else None
    return _described(args, identify), named


def _described(items: Iterable[Any], identify: Callable[[Any], Any]) -> list[Any]:
    """Equal only for the same arguments: 1 is not 1.0 or True, and 0.0 is not -0.0."""
    found: list[Any] = []
    for x in items:
        kind = type(x)
        if kind in _TENSORS:
            found.append(identify(x))
        elif kind in _CONSTANTS:
            found.append((kind, x))
        elif kind is float or isinstance(x, np.number):
            found.append((kind, x.hex() if kind is float else x.tobytes()))
        elif kind in (tuple, list, torch.Size):
            found.append((kind, _described(x, identify)))
        elif kind is slice:
            found.append((kind, _described((x.start, x.stop, x.step), identify)))
        else:  # such as an array, which can change: the transcript is then not complete
            found.append(identify(x))
    return found


def _modes() -> tuple[Any, ...]:
    """What changes a call's meaning without being among its arguments."""
    return (
        torch.is_grad_enabled(),
        torch._C._is_fwd_grad_enabled(),
        torch._C._is_any_autocast_enabled(),
        torch.get_default_dtype(),
    )


def _is_torchs(func: Any) -> bool:
    """What happens inside a call is not seen, and a user's own operator may read anything."""
    if isinstance(func, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return str(func).startswith("aten.")
    return (getattr(func, "__module__", None) or "torch").partition(".")[0] == "torch"


def _layout(x: Any) -> str:
    """As text, since to compare sizes that depend on values is an error."""
    return str((x.shape, x.stride())) if x.layout == torch.strided else ""


def _state(weight: Any) -> tuple[Any, ...]:
    """Whole numbers and single numbers can become part of the graph, as sizes or as arguments."""
    is_only_data = weight.is_floating_point() and weight.numel() > 1
    values = None if is_only_data else as_array(weight).tobytes()
    place = weight.device, weight.data_ptr(), weight.shape, weight.stride()
    return place, weight.dtype, weight.requires_grad, values
