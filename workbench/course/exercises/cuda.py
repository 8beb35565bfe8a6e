"""Lesson 9: from CPU to CUDA. Kernels are judged on the virtual GPU, even with a real one."""

from typing import Any

import numpy as np

from workbench.course.checking import Mistake, exercise
from workbench.course.judging import call, number, shown
from workbench.course.launching import Launch, kernel_from
from workbench.ir.dtypes import Array

_ONE_OWNER = "Each element needs one owner. Start at cuda.grid(1), and step by cuda.gridsize(1)."
_STORED_AGAIN = "One thread stores it again. Choose the value, then store."


@exercise("grid-stride", hint="Start at cuda.grid(1), and step by cuda.gridsize(1) up to x.size.")
def grid_stride(answer: Any) -> str:
    kernel = kernel_from(answer)
    for blocks, threads, size in [(2, 4, 8), (2, 4, 5), (2, 4, 21), (3, 2, 13), (1, 1, 4)]:
        x = np.linspace(-3, 3, size, dtype=np.float32) * np.float32(1e-35 if blocks == 1 else 1)
        launch = Launch(kernel, (blocks, threads), {"x": x}, size, {"race": _ONE_OWNER})
        for i, expected in enumerate(np.where(x > 0, x, 0.2 * x)):
            writers = launch.writers(i)
            if len(writers) != 1:
                hint = _STORED_AGAIN if len(set(writers)) == 1 else ""
                raise Mistake(f"{launch.said}, out[{i}] is written {len(writers)} times.", hint)
            if not np.isclose(launch.out[i], expected, rtol=1e-6, atol=0):
                raise Mistake(
                    f"{launch.said}, x = {x[i]:g} gives {launch.out[i]:g}, not {expected:g}.",
                    "The threads share the work well. Check the formula: x, or 0.2 · x below 0.",
                )
    return "On the virtual GPU, each element is written once, whatever the size of the grid."


_NEUTRAL = "Which starting value leaves any maximum unchanged, as 0 does a sum?"
_EVERY_THREAD = "Each thread's best has to reach thread 0: halve 8 to 4, 2 and 1."
_ONE_BLOCK = "Block k works on row k, and one of its threads stores out[k]."
_ROWS = [
    (np.array([[3, 1, 4, 1, 5, 9, 2, 6]]), _EVERY_THREAD),
    (np.array([[-5, -4, -3, -2, -1, -6, -7, -8]]), _NEUTRAL),
    (np.array([[-np.inf] * 8]), _NEUTRAL),
    (np.array([[-3, -2, -4]]), "A thread with no elements still has to offer a value."),
    (1 + np.diag(np.arange(1, 9) + 0.1), "Block k works on row k. " + _EVERY_THREAD),
    (
        1 + np.diag(np.arange(1, 20)),
        "In a long row, each thread keeps the best of every eighth element, up to the end.",
    ),
]


@exercise("row-max", hint="Begin from row_sum, and keep every barrier.")
def row_max(answer: Any) -> str:
    kernel = kernel_from(answer)
    for rows, hint in _ROWS:
        x = rows.astype(np.float32)
        launch = Launch(kernel, (len(x), 8), {"x": x}, len(x))
        for k in np.flatnonzero(launch.out != x.max(axis=1)):
            if not launch.writers(int(k)):
                raise Mistake(f"{launch.said}, out[{k}] is never written.", _ONE_BLOCK)
            raise Mistake(
                f"For row {k}, {shown(x[k])}, you get {launch.out[k]:g}, not {x[k].max():g}.",
                _maximum_hint(x[k], launch.out[k]) or hint,
            )
    return "It is right for long, short and negative rows, with no race and no skipped barrier."


def _maximum_hint(row: Array, actual: float) -> str:
    if row.max() > 0 and (actual > row.max() or actual < np.median(row)):
        return "Each step must keep the larger of two values, in both loops."
    return ""


_OFFSET = "The first element need not be at the start of a sector. Count `first` in elements."
_READS = [
    (0, 1, 4, ""),
    (0, 1, 2, "Use itemsize: an element is not always 4 bytes."),
    (0, 2, 4, ""),
    (0, 1024, 4, "Sectors that lie between two reads are not fetched."),
    (1, 1, 4, _OFFSET),
    (8, 1, 4, _OFFSET),
    (5, 0, 4, "Threads that read the same element share one sector."),
    (0, 3, 2, ""),
    (7, 3, 4, ""),
    (1, 3, 4, "The last read ends before the next stride would. " + _OFFSET),
    (3, 5, 8, ""),
    (0, 1, 1, ""),
]


@exercise(
    "sectors",
    hint="Thread t reads at byte (first + t · stride) · itemsize. Count the different values of "
    "that // 32.",
)
def sectors(answer: Any) -> str:
    for first, stride, itemsize, hint in _READS:
        expected = len({(first + t * stride) * itemsize // 32 for t in range(32)})
        actual = number(call(answer, first, stride, itemsize), "The count")
        if actual != expected:
            raise Mistake(
                f"With first = {first}, stride = {stride} and itemsize = {itemsize}, the warp "
                f"touches {expected} sectors, but you count {actual:g}.",
                hint,
            )
    return "It is right for neighbouring, strided, misaligned and broadcast reads."
