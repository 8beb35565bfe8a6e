"""Following the Modules that are called while a function is recorded."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn.modules import module as hooks

from workbench.runtime import paths

_ABSENT = object()


class Modules:
    """Knows which Module is running, and undoes what the Modules assign to their attributes."""

    def __init__(self, fn: Callable[..., Any], on_result: Callable[[str, Any], None]) -> None:
        self._paths = {
            id(module): path
            for name, model in paths.models_of(fn, torch.nn.Module).items()
            for path, module in reversed([*model.named_modules(prefix=name)])  # the first name wins
        }
        self._on_result = on_result
        self._open: list[tuple[str, list[Any]]] = [("", [])]  # with their members at the start
        self._changes: list[tuple[dict[str, Any], str, Any, Any]] = []
        self._thread = threading.get_ident()  # torch's hooks are for all threads

    @property
    def path(self) -> str:
        return self._open[-1][0]

    @contextlib.contextmanager
    def followed(self) -> Iterator[None]:
        try:
            with (
                hooks.register_module_forward_pre_hook(self._enter),
                hooks.register_module_forward_hook(self._leave, always_call=True),
            ):
                yield
        finally:
            while self._changes:
                members, name, old, new = self._changes.pop()
                if members.get(name, _ABSENT) is new:  # `functional_call` puts back its own
                    members[name] = old
                    if old is _ABSENT:
                        del members[name]

    def _enter(self, module: Any, args: Any) -> None:
        if threading.get_ident() == self._thread:
            is_lazy = hasattr(module, "_initialize_hook")  # its first call has to leave a mark
            places = [] if is_lazy else [vars(module), module._buffers, module._parameters]
            saved = [(x, x.copy()) for x in places if isinstance(x, dict)]
            self._open.append((self._paths.get(id(module), self.path), saved))

    def _leave(self, module: Any, args: Any, result: Any) -> None:
        if threading.get_ident() == self._thread:
            if id(module) in self._paths:
                self._on_result(self.path, result)
            for members, before in self._open.pop()[1]:
                for name in members.keys() | before.keys():
                    old, new = before.get(name, _ABSENT), members.get(name, _ABSENT)
                    if old is not new:
                        self._changes.append((members, name, old, new))
