"""Tracing a torch function with `torch.export`, on tensors that have shapes but no values."""

import contextlib
import copy
import dataclasses
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch._subclasses import FakeTensor
from torch.fx import traceback
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils import _pytree as pytree

from workbench.frontends.torch.modules import Modules
from workbench.runtime import paths

_ONE_AT_A_TIME = threading.RLock()  # an export patches torch for the whole process
_PLAIN = (bool, int, float, str, bytes, torch.dtype, np.generic)
_TRACED = (torch.Tensor, torch.SymInt, torch.SymFloat, torch.SymBool)


@dataclasses.dataclass(frozen=True)
class Hole:
    """The place of a tensor among the arguments or in the result."""

    shape: tuple[int, ...] = ()
    dtype: Any = None


@dataclasses.dataclass(frozen=True)
class Exported:
    program: Any
    result: Any  # what the function returned, with holes
    layers: dict[str, list[Hole]]  # and then what its Modules did, if they are being watched

    @property
    def graph(self) -> Any:
        return self.program.graph

    def arguments(self, inputs: Sequence[Any]) -> list[Any]:
        """What the graph takes: the weights and the constants, and then the inputs."""
        stored = self.program.state_dict | self.program.constants
        specs = self.program.graph_signature.input_specs
        return [*(stored[spec.target] for spec in specs if spec.target is not None), *inputs]


def export(fn: Callable[..., Any], arguments: Any, weights_as: Any = None) -> Exported:
    """`arguments` is (args, kwargs), with holes. `weights_as` is a dtype to cast weights to."""
    holes = [x for x in pytree.tree_leaves(arguments) if isinstance(x, Hole)]
    root = _Root(fn, arguments, weights_as)
    try:
        with _ONE_AT_A_TIME, torch.inference_mode(False), torch.enable_grad(), _quietly():
            examples = tuple(torch.empty(x.shape, dtype=x.dtype) for x in holes)
            program = torch.export.export(root, examples, strict=False)
    except GuardOnDataDependentSymNode as error:
        raise NotImplementedError(
            "from_torch: Python needs a tensor's values here, as for `if` or float(), and "
            "torch.export cannot follow that; use torch.where for a choice, .item() for a number"
        ) from error
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise TypeError(f"from_torch: torch cannot trace this call. {reason}") from error
    return Exported(program, *root.given.results)


@dataclasses.dataclass
class _Given:
    """An object of its own, since the export puts a Module's attributes back as they were."""

    arguments: Any
    weights_as: Any
    results: Any = None


class _Root(torch.nn.Module):  # type: ignore[misc]
    """Takes and gives a flat list of tensors, so that `torch.export` meets no other object."""

    def __init__(self, fn: Callable[..., Any], arguments: Any, weights_as: Any) -> None:
        super().__init__()
        self.fn = fn
        self.given = _Given(arguments, weights_as)

    def forward(self, *inputs: Any) -> list[Any]:
        waiting = iter(inputs)
        args, kwargs = pytree.tree_map_only(Hole, lambda _: next(waiting), self.given.arguments)
        modules = Modules(self.fn, keeps_results=paths.this_thread.watch is not None)
        with modules.followed(), traceback.preserve_node_meta(), _Watcher(self, modules):
            result = self.fn(*args, **kwargs)
        tensors: list[Any] = []
        self.given.results = _with_holes((result, modules.results), tensors)
        return tensors


def _with_holes(result: Any, tensors: list[Any]) -> Any:
    """Other objects, such as a cache of keys and values, hold only stand-ins, and become None."""

    def hollow(x: Any) -> Any:
        if isinstance(x, _TRACED):
            tensors.append(x)
            return Hole()
        if dataclasses.is_dataclass(x) and not isinstance(x, type):
            twin = copy.copy(x)
            vars(twin).update({k: _with_holes(item, tensors) for k, item in vars(x).items()})
            return twin
        return x if isinstance(x, _PLAIN) else None

    return pytree.tree_map(hollow, result)


class _Watcher(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Sees each of torch's functions as it is traced, and notes what the export would forget."""

    def __init__(self, root: _Root, modules: Modules) -> None:
        super().__init__()
        self._weights = {id(x) for x in (*root.parameters(), *root.buffers())}
        self._dtype, self._modules = root.given.weights_as, modules

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func == torch.Tensor.data.__get__:  # which the export cannot follow
            func = torch.Tensor.detach
        notes = {
            "path": self._modules.path,
            "no_grad": not torch.is_grad_enabled(),
            # Forward-mode gradients are off inside the `forward` of a torch.autograd.Function.
            "own_backward": not torch._C._is_fwd_grad_enabled(),
        }
        with traceback.annotate(notes):
            args, kwargs = pytree.tree_map_only(torch.Tensor, self._adapted, (args, kwargs))
            result = func(*args, **(kwargs or {}))
            return _on_cpu(result) if torch.is_tensor(result) else result

    def _adapted(self, x: Any) -> Any:
        is_weight = id(x) in self._weights or not isinstance(x, FakeTensor)
        is_cast = self._dtype is not None and is_weight and x.is_floating_point()
        return _on_cpu(x.to(self._dtype) if is_cast else x)


def _on_cpu(x: Any) -> Any:
    """The stand-ins for the inputs are there, so all else has to meet them there."""
    return x if x.is_cpu else x.cpu()


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """torch logs an error before it raises it, even one that we go on to handle."""
    logger = logging.getLogger("torch._subclasses.fake_tensor")
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before
