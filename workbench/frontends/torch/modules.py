"""Following the Modules that are called while a function is traced."""

import contextlib
import itertools
import operator
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import torch
from torch.nn.modules import module as hooks
from torch.utils import _pytree as pytree

from workbench.runtime import paths

Members = dict[str, Any]  # the `vars` of a Module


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
        self._called: dict[int, tuple[Members, list[Any]]] = {}  # with all that they held at first
        self._saved: list[tuple[Members, Members]] = []
        self.have_changed = False  # their own attributes, or the lists and dicts among those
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
            pairs = self._called.values()
            self.have_changed = not all(_are_same(pytree.tree_leaves(x), old) for x, old in pairs)
        finally:
            _put_back(self._saved)

    def family(self) -> "Family":
        return Family([members for members, _ in self._called.values()])

    def _enter(self, module: Any, args: Any) -> None:
        if threading.get_ident() == self._thread:
            self._open.append(self._paths.get(id(vars(module)), self.path))
            if id(members := vars(module)) not in self._called:
                self._called[id(members)] = members, pytree.tree_leaves(members)
                self._saved += [(x, x.copy()) for x in (members, module._buffers)]

    def _leave(self, module: Any, args: Any, result: Any) -> None:
        if threading.get_ident() == self._thread:
            if self._keeps_results and id(vars(module)) in self._paths:
                tensors = filter(torch.is_tensor, pytree.tree_leaves(result))
                self.results.pop(self.path, None)  # so that they are in the order of their ends
                self.results[self.path] = [x.clone() for x in tensors]  # safe from later writes
            self._open.pop()


class Family:
    """The Modules that an export called, and all within them. Hooks would be slower to ask."""

    def __init__(self, called: list[Members]) -> None:
        found, waiting = {}, list(called)
        while waiting:
            if id(members := waiting.pop()) not in found:
                found[id(members)] = members
                waiting += [vars(x) for x in members["_modules"].values() if x is not None]
        self._members = list(found.values())
        self._children = self._children_now()

    def _children_now(self) -> list[Any]:
        return _all_values(x["_modules"] for x in self._members)

    def is_unchanged(self) -> bool:
        return _are_same(self._children_now(), self._children)

    @contextlib.contextmanager
    def attributes_put_back(self) -> Iterator[None]:
        places = [*self._members, *(x["_buffers"] for x in self._members)]
        copies = list(map(dict.copy, places))
        try:
            yield
        finally:
            if not _are_same(_all_values(places), _all_values(copies)):
                _put_back(zip(places, copies, strict=True))


def _put_back(saved: Iterable[tuple[Members, Members]]) -> None:
    """A Module that stores a tensor as it runs must not be left holding a stand-in."""
    for members, before in saved:
        if not _are_same(members.values(), before.values()):
            members.clear()
            members.update(before)


def _all_values(dicts: Iterable[Members]) -> list[Any]:
    return list(itertools.chain.from_iterable(map(dict.values, dicts)))


def _are_same(these: Collection[Any], those: Collection[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))
