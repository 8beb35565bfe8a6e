"""Holding back Ctrl-C while a compiler runs."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def deferred() -> Iterator[None]:
    """Run Python's signal handlers after the block, not inside it.

    An exception between two calls into LLVM leaves an object with two owners, and freeing it
    twice ends the process. Only the main thread runs handlers, so the others have nothing to do.
    """
    is_main = threading.current_thread() is threading.main_thread()
    found = {each: signal.getsignal(each) for each in signal.valid_signals()} if is_main else {}
    handlers = {number: handler for number, handler in found.items() if callable(handler)}
    arrived: dict[Any, None] = {}
    try:
        for number in handlers:
            signal.signal(number, lambda number, _: arrived.setdefault(number))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in arrived:
            handlers[each](each, None)
