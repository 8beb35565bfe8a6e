"""The attribute path of the Module or Cell whose operators this thread is calling."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


class _PerThread(threading.local):
    path = ""


_thread = _PerThread()


def current() -> str:
    return _thread.path


@contextmanager
def at(path: str) -> Iterator[None]:
    before, _thread.path = _thread.path, path
    try:
        yield
    finally:
        _thread.path = before


def within(name: str) -> AbstractContextManager[None]:
    """At this path below the current one."""
    return at(".".join(filter(None, (_thread.path, name))))
