"""The attribute path of the Module or Cell whose operators this thread is calling."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from workbench.ir.dtypes import DType


@dataclass
class Watch:
    """Follows a model's Cells and Modules as they are called; see `blame`."""

    cells: dict[int, str]  # the path of each, by its id
    weights_as: DType | None  # what a torch Module's weights are to be cast to
    results: dict[str, Any] = field(default_factory=dict)  # of each path's last call


class _PerThread(threading.local):
    path = ""
    watch: Watch | None = None


this_thread = _PerThread()


@contextmanager
def _set(name: str, value: Any) -> Iterator[None]:
    before = getattr(this_thread, name)
    setattr(this_thread, name, value)
    try:
        yield
    finally:
        setattr(this_thread, name, before)


def watched_by(watch: Watch) -> AbstractContextManager[None]:
    return _set("watch", watch)


def at(path: str) -> AbstractContextManager[None]:
    return _set("path", path)


def joined(*names: str) -> str:
    return ".".join(filter(None, names))


def below(name: str) -> str:
    """This path, taken from the current one."""
    return joined(this_thread.path, name)


def models_of(fn: Callable[..., Any], kind: type) -> dict[str, Any]:
    """`fn` if it is of this kind; else those that it uses, by the names of their variables.

    The only one needs no name, so its layers have the same paths as if it were called directly.
    """
    fn = inspect.unwrap(fn, stop=lambda each: isinstance(each, kind))
    fn = getattr(fn, "__self__", fn)
    if not inspect.isfunction(fn):
        return {"": fn} if isinstance(fn, kind) else {}
    used = inspect.getclosurevars(fn)
    found = {k: x for k, x in {**used.globals, **used.nonlocals}.items() if isinstance(x, kind)}
    return {"": found.popitem()[1]} if len(found) == 1 else found
