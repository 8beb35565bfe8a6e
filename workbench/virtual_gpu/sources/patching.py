"""Replacing a library's attributes for the length of a block."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

_ABSENT = object()
_undoings: list[tuple[Any, dict[str, Any]]] = []  # each owner that is patched, and what it had


@contextlib.contextmanager
def replaced(owner: Any, /, **values: Any) -> Iterator[None]:
    """Set attributes of a module, class or object, and then leave it exactly as it was."""
    before = {name: vars(owner).get(name, _ABSENT) for name in values}
    _undoings.append((owner, before))
    try:
        for name, value in values.items():
            _put(owner, name, value)
        yield
    finally:
        _undoings[:] = [each for each in _undoings if each[1] is not before]
        for name, value in before.items():
            _put(owner, name, value)


def _put(owner: Any, name: str, value: Any) -> None:
    if value is not _ABSENT:
        setattr(owner, name, value)
    elif name in vars(owner):
        delattr(owner, name)


@contextlib.contextmanager
def lifted(package: str) -> Iterator[None]:
    """Take the patches off that package's modules for a moment."""
    with contextlib.ExitStack() as stack:
        for owner, before in _undoings[::-1]:
            if getattr(owner, "__name__", "").partition(".")[0] == package:
                stack.enter_context(replaced(owner, **before))
        yield


@contextlib.contextmanager
def functions_replaced(module: Any, /, **values: Any) -> Iterator[None]:
    """As `replaced`, but a name that `from module import` takes meanwhile does not keep our
    function: it calls whatever the module has by then."""
    is_open = True

    def forwarding(name: str, ours: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(getattr(module, name, ours), updated=())
        def function(*args: Any, **kwargs: Any) -> Any:
            return (ours if is_open else getattr(module, name))(*args, **kwargs)

        return function

    for name, value in values.items():
        if callable(value) and not isinstance(value, type):
            values[name] = forwarding(name, value)
    try:
        with replaced(module, **values):
            yield
    finally:
        is_open = False
