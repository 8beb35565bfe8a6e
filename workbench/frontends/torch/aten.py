"""A call of one of torch's ATen operators, apart from its tensors."""

import contextlib
import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch._C import DispatchKey, DispatchKeySet
from torch.utils._python_dispatch import _disable_current_modes

AUTOCAST = DispatchKeySet(DispatchKey.AutocastCPU) | DispatchKeySet(DispatchKey.AutocastCUDA)
_TENSOR = object()  # in the place of one
_NARROW_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def name_of(op: Any) -> str:
    """As the tables have it: "add.Tensor", or "relu" for a default overload."""
    return str(op).removeprefix("aten.").removesuffix(".default")


def has_kernel(op: Any, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key))


def flat(x: Any) -> list[Any]:
    return [y for item in x for y in flat(item)] if isinstance(x, list | tuple) else [x]


def tensors_in(x: Any) -> list[Any]:
    return [y for y in flat(x) if isinstance(y, torch.Tensor)]


def arguments_of(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Every argument by its name, in the order of the schema, with the defaults filled in."""
    schema = op._schema.arguments
    given = dict(zip((each.name for each in schema), args, strict=False)) | kwargs
    return {each.name: given.get(each.name, each.default_value) for each in schema}


def written_by(op: Any, arguments: dict[str, Any]) -> list[str]:
    """The arguments that an operator such as `add_` or `add.out` writes to."""
    if op._opname in ("batch_norm", "native_batch_norm") and arguments["training"]:
        return ["running_mean", "running_var"]  # which their schemas do not admit
    return [x.name for x in op._schema.arguments if x.alias_info and x.alias_info.is_write]


@functools.cache
def without_writing(op: Any) -> Any:
    """The operator that returns what this one writes. If there is none, then this one."""

    def inputs(each: Any) -> list[tuple[str, str]]:
        return [(x.name, str(x.type)) for x in each._schema.arguments if not x.is_out]

    name = op._opname
    plain = name.replace("__i", "__", 1) if name.startswith("__") else name.removesuffix("_")
    packet = getattr(getattr(torch.ops, op.namespace), plain, None)
    overloads = [getattr(packet, x) for x in packet.overloads()] if packet else []
    fitting = (x for x in overloads if not x._schema.is_mutable and inputs(x) == inputs(op))
    return next(fitting, op) if op._schema.is_mutable else op


class Call:
    """A pure function from tensors to a list: the results, and the new values of those written."""

    def __init__(self, op: Any, arguments: dict[str, Any]) -> None:
        self.op, self.name = op, name_of(op)
        arguments = {x.name: arguments[x.name] for x in op._schema.arguments}
        self.names = [name for name, x in arguments.items() for _ in tensors_in(x)]
        self.written = written_by(op, arguments)
        self.options = _mapped(arguments, lambda x: _TENSOR if torch.is_tensor(x) else x)

    def arguments(self, tensors: Sequence[Any]) -> dict[str, Any]:
        waiting = iter(tensors)
        return _mapped(self.options, lambda x: next(waiting) if x is _TENSOR else x)

    def in_dtype(self, dtype: Any) -> "Call":
        """The same call, with each float dtype that it asks for replaced."""
        twin = copy.copy(self)
        twin.options = _mapped(self.options, lambda x: dtype if _is_narrow_float(x) else x)
        return twin

    def __call__(self, *tensors: Any, by: Any = None) -> list[Any]:
        """`by` is a function to call in the operator's place."""
        pairs = list(zip(self.names, tensors, strict=True))
        tensors = tuple(x.clone() if name in self.written else x for name, x in pairs)
        given, schema = self.arguments(tensors), self.op._schema.arguments
        named = {x.name: given[x.name] for x in schema if x.kwarg_only}
        by = by or (_copy if self.name == "copy" else self.op)
        result = by(*(given[x.name] for x in schema if not x.kwarg_only), **named)
        return outputs_of(result, tensors_in([given[name] for name in self.written]))


def _copy(x: Any, *source: Any) -> Any:
    return x.clone().copy_(*source)  # `aten.copy` itself has no derivative


def outputs_of(result: Any, written: list[Any]) -> list[Any]:
    return [y for y in tensors_in(result) if not any(y is x for x in written)] + written


def _is_narrow_float(x: Any) -> bool:
    return isinstance(x, torch.dtype) and x in _NARROW_FLOATS


def _mapped(arguments: dict[str, Any], function: Any) -> dict[str, Any]:
    return {
        name: list(map(function, x)) if isinstance(x, list | tuple) else function(x)
        for name, x in arguments.items()
    }


def excluding(keys: Any) -> Any:
    """A context in which torch's dispatcher skips just these keys."""
    return torch._C._ForceDispatchKeyGuard(torch._C._dispatch_tls_local_include_set(), keys)


@contextlib.contextmanager
def plain_torch() -> Iterator[None]:
    """torch as it starts up, whatever the caller has switched on or off."""
    with (
        _disable_current_modes(),
        torch._C.DisableTorchFunction(),
        torch.inference_mode(False),
        excluding(AUTOCAST),
        torch.enable_grad(),
    ):
        yield
