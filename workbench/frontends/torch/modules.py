"""Following the Modules that are called while a function is traced."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch.nn.modules import module as hooks
from torch.utils import _pytree as pytree

from workbench.runtime import paths


class Modules:
    """A Module is known by its `vars`, as the export may call it through a proxy."""

    def __init__(self, fn: Callable[..., Any], keeps_results: bool) -> None:
        self.results: dict[str, list[Any]] = {}  # the tensors of each path's last call
        self._keeps_results = keeps_results
        self._paths = {
            id(vars(module)): path
            for name, model in paths.models_of(fn, torch.nn.Module).items()
            for path, module in reversed([*model.named_modules(prefix=name)])  # the first name wins
        }
        self._open = [""]
        self._saved: dict[int, tuple[dict[str, Any], dict[str, Any]]] = {}
        self._thread = threading.get_ident()  # torch's hooks are for all threads

    @property
    def path(self) -> str:
        return self._open[-1]

    @contextlib.contextmanager
    def followed(self) -> Iterator[None]:
        try:
            with (
                hooks.register_module_forward_pre_hook(self._enter),
                hooks.register_module_forward_hook(self._leave, always_call=True),
            ):
                yield
        finally:
            self._restore()

    def _enter(self, module: Any, args: Any) -> None:
        if threading.get_ident() == self._thread:
            self._open.append(self._paths.get(id(vars(module)), self.path))
            for members in (vars(module), module._buffers):
                self._saved.setdefault(id(members), (members, dict(members)))

    def _leave(self, module: Any, args: Any, result: Any) -> None:
        if threading.get_ident() == self._thread:
            if self._keeps_results and id(vars(module)) in self._paths:
                tensors = filter(torch.is_tensor, pytree.tree_leaves(result))
                self.results.pop(self.path, None)  # so that they are in the order of their ends
                self.results[self.path] = [x.clone() for x in tensors]  # safe from later writes
            self._open.pop()

    def _restore(self) -> None:
        """A Module that stores a tensor as it runs must not be left holding a stand-in."""
        for members, before in self._saved.values():
            if any(isinstance(x, FakeTensor) for x in pytree.tree_leaves(members)):
                members.clear()
                members.update(before)
