"""Tracing a torch function with `torch.export`, on tensors that have shapes but no values."""

import contextlib
import copy
import dataclasses
import functools
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch._export.utils import _compiling_state_context
from torch._subclasses import FakeTensor
from torch.fx import traceback
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils import _pytree as pytree

from workbench.frontends.torch.modules import Family, Modules
from workbench.frontends.torch.transcript import Transcript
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
    transcript: Transcript
    family: Family

    @property
    def graph(self) -> Any:
        return self.program.graph

    @functools.cached_property
    def weights(self) -> list[Any]:
        stored = self.program.state_dict | self.program.constants
        specs = self.program.graph_signature.input_specs
        return [stored[spec.target] for spec in specs if spec.target is not None]

    def arguments(self, inputs: Sequence[Any]) -> list[Any]:
        """What the graph takes: the weights and the constants, and then the inputs."""
        return [*self.weights, *inputs]


def export(fn: Callable[..., Any], arguments: Any, weights_as: Any = None) -> Exported:
    """`arguments` is (args, kwargs), with holes. `weights_as` is a dtype to cast weights to."""
    holes = [x for x in pytree.tree_leaves(arguments) if isinstance(x, Hole)]
    try:
        with _tracing(), _quietly():
            root = _Root(fn, arguments, weights_as)
            examples = tuple(torch.empty(x.shape, dtype=x.dtype) for x in holes)
            program = torch.export.export(root, examples, strict=False)
            (result, layers), transcript, modules = root.given.results
            transcript.close()
            return Exported(program, result, layers, transcript, modules.family())
    except GuardOnDataDependentSymNode as error:
        raise NotImplementedError(
            "from_torch: Python needs a tensor's values here, as for `if` or float(), and "
            "torch.export cannot follow that; use torch.where for a choice, .item() for a number"
        ) from error
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise TypeError(f"from_torch: torch cannot trace this call. {reason}") from error


def repeated(fn: Callable[..., Any], arguments: Any, earlier: Exported) -> list[Any]:
    """If the call is the earlier one again, a list of its result, with holes; else []."""
    results = []

    def run(*inputs: Any) -> list[Any]:
        tensors: list[Any] = []
        results.append(_with_holes(_call(fn, arguments, inputs), tensors))
        return tensors

    # A model may ask whether it is being exported, and must get the same answer.
    with _tracing(), _compiling_state_context(), earlier.family.attributes_put_back():
        is_same = earlier.family.is_unchanged() and earlier.transcript.is_repeated_by(run)
    return results if is_same else []


@contextlib.contextmanager
def _tracing() -> Iterator[None]:
    with _ONE_AT_A_TIME, torch.inference_mode(False), torch.enable_grad():
        yield


def _call(fn: Callable[..., Any], arguments: Any, inputs: Sequence[Any]) -> Any:
    waiting = iter(inputs)
    args, kwargs = pytree.tree_map_only(Hole, lambda _: next(waiting), arguments)
    return fn(*args, **kwargs)


@dataclasses.dataclass
class _Given:
    """An object of its own, since the export puts a Module's attributes back as they were."""

    arguments: Any
    weights_as: Any
    weights: dict[str, Any]
    results: Any = None


class _Root(torch.nn.Module):  # type: ignore[misc]
    """Takes and gives a flat list of tensors, so that `torch.export` meets no other object."""

    def __init__(self, fn: Callable[..., Any], arguments: Any, weights_as: Any) -> None:
        super().__init__()
        self.fn = fn
        self.given = _Given(arguments, weights_as, self.weights())

    def weights(self) -> dict[str, Any]:
        """During the export these are stand-ins."""
        named = (self.named_parameters, self.named_buffers)
        return {name: x for each in named for name, x in each(remove_duplicate=False)}

    def forward(self, *inputs: Any) -> list[Any]:
        originals = {id(x): self.given.weights[name] for name, x in self.weights().items()}
        transcript = Transcript(inputs, originals)
        modules = Modules(self.fn, keeps_results=paths.this_thread.watch is not None)
        watcher = _Watcher(self, modules, transcript)
        with modules.followed(), traceback.preserve_node_meta(), watcher:
            result = _call(self.fn, self.given.arguments, inputs)
        tensors: list[Any] = []
        self.given.results = _with_holes((result, modules.results), tensors), transcript, modules
        transcript.note_outputs(tensors)
        transcript.is_complete &= not modules.have_changed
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

    def __init__(self, root: _Root, modules: Modules, transcript: Transcript) -> None:
        super().__init__()
        self._weights = {id(x) for x in (*root.parameters(), *root.buffers())}
        self._dtype, self._modules = root.given.weights_as, modules
        self._transcript = transcript

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = self._traced(func, args, kwargs)
        self._transcript.note(func, args, kwargs, result)
        return result

    def _traced(self, func: Any, args: Any, kwargs: Any) -> Any:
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
