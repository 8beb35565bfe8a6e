"""numba's CUDA simulator: a stand-in for a GPU that runs a kernel's text in Python threads."""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from workbench.backends.source import define

_one_at_a_time = threading.Lock()  # the simulator keeps the running launch in a global

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_one_at_a_time.acquire,
        after_in_parent=_one_at_a_time.release,
        after_in_child=_one_at_a_time.release,
    )


@functools.lru_cache(maxsize=1024)
def _function(source: str) -> Callable[..., None]:
    function: Callable[..., None] = define(source, f"simulated_{hash(source):x}")
    return function


def launch(source: str, blocks: int, threads: int | tuple[int, int], args: Sequence[Any]) -> None:
    from numba.cuda import simulator

    function, errstate = _function(source), np.errstate
    is_alone, this_thread = np.prod(threads) == 1, threading.current_thread

    def each_thread() -> None:
        if is_alone:  # it has nobody to wait for, and the simulator's barrier is slow
            vars(this_thread()).update(syncthreads=lambda: None, syncthreads_or=lambda flag: flag)
        with errstate(all="ignore"):  # a GPU does not warn of overflow
            function(*args)

    # The simulator swaps `cuda` in the globals of what it is given, so these must be the kernel's.
    entry = FunctionType(
        each_thread.__code__, function.__globals__, closure=each_thread.__closure__
    )
    with _one_at_a_time:
        simulator.jit(entry)[blocks, threads]()
