"""Running a kernel, alone or shared among threads.

numba's `parallel=True` compiles slowly, and its threading layers either abort when two threads
call at once or kill a forked child. So kernels are serial and these threads share them out. The
caller posts a job on a board, as a number of tickets. Every thread, the caller too, draws tickets
and runs the chunk of each. Nothing waits for a helper to wake, and none of it holds the GIL.
"""

import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from workbench.backends.cpu import native
from workbench.backends.cpu.instructions import atomic_add, atomic_swap, call, call_kernel, peek

# Byte offsets in a job, and on the board. The board's two counters have a cache line each.
KERNEL, SIZE, CHUNK, CHUNKS = 0, 8, 16, 24
TICKETS, DONE, JOB, ARRAYS, YIELD = 0, 64, 128, 136, 144

# How often an idle helper looks for work before it sleeps: a few hundred microseconds, which
# spans the gap between one operator and the next.
PATIENCE = 600


def _run_alone(job: int, arrays: int) -> None:
    call_kernel(peek(job + KERNEL), 0, peek(job + SIZE), arrays)


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def _take_chunk(board: int) -> bool:
    if peek(board + TICKETS) <= 0:
        return False
    ticket = atomic_add(board + TICKETS, -1)
    if ticket <= 0:
        return False
    # The job cannot end while we hold its ticket, so only now is it safe to read.
    job = peek(board + JOB)
    start = (peek(job + CHUNKS) - ticket) * peek(job + CHUNK)
    stop = min(start + peek(job + CHUNK), peek(job + SIZE))
    call_kernel(peek(job + KERNEL), start, stop, peek(board + ARRAYS))
    atomic_add(board + DONE, 1)
    return True


def _lead(job: int, arrays: int, board: int) -> None:
    atomic_swap(board + JOB, job)
    atomic_swap(board + ARRAYS, arrays)
    atomic_swap(board + DONE, 0)
    atomic_swap(board + TICKETS, peek(job + CHUNKS))
    while peek(board + DONE) < peek(job + CHUNKS):
        if not _take_chunk(board):
            call(peek(board + YIELD))


def _help(board: int) -> None:
    idle = 0
    while idle < PATIENCE:
        if _take_chunk(board):
            idle = 0
        else:
            idle += 1
            call(peek(board + YIELD))


def _compiled(function: Callable[..., None], *parameters: Any) -> Callable[..., None]:
    """The function as machine code. A call through ctypes releases the GIL."""
    words = [types.int64] * len(parameters)
    address = native.address(function.__name__, lambda _: native.compile_function(function, words))
    return ctypes.CFUNCTYPE(None, *parameters)(address)


@functools.cache
def run_alone() -> Callable[..., None]:
    """A function of a job's address and a tuple of arrays."""
    return _compiled(_run_alone, ctypes.c_void_p, ctypes.py_object)


def count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)


def _yield_address() -> int:
    """The system's way to let another thread run, so that waiting does not hog a busy core."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class _Pool:
    def __init__(self) -> None:
        self._lead = _compiled(_lead, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
        self._help = _compiled(_help, ctypes.c_void_p)
        self._memory = np.zeros(32, np.int64)
        self._memory[YIELD // 8] = _yield_address()
        self._board = self._memory.ctypes.data
        self._in_use = threading.Lock()
        self._asleep: list[threading.Lock] = []
        self._started = 0

    def run(self, job: Any, arrays: tuple[Any, ...], helpers: int) -> None:
        if self._in_use.locked():  # another thread has the helpers
            run_alone()(job, arrays)
            return
        with self._in_use:
            while self._started - len(self._asleep) < helpers:
                self._add_helper()
            self._lead(job, arrays, self._board)

    def _add_helper(self) -> None:
        if self._asleep:
            self._asleep.pop().release()
            return
        self._started += 1
        try:
            threading.Thread(target=self._serve, name="workbench", daemon=True).start()
        except RuntimeError:  # no more threads, or Python is exiting: the caller does the work
            return

    def _serve(self) -> None:
        alarm = threading.Lock()
        alarm.acquire()
        while True:
            self._help(self._board)
            self._asleep.append(alarm)
            alarm.acquire()


@functools.cache
def pool() -> _Pool:
    return _Pool()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.cache_clear)  # threads do not survive a fork
