"""Lesson 9: from CPU to CUDA. Kernels are judged on numba's CUDA simulator, even with a GPU."""

from types import FunctionType
from typing import Any

import numpy as np

from workbench.course.checking import Mistake, exercise
from workbench.course.judging import call, number, shown
from workbench.dtypes import Array


class _CountedWrites:
    """Stands in for the output array, to see who writes what."""

    def __init__(self, size: int) -> None:
        self.size, self.shape = size, (size,)
        self.values = np.full(size, np.nan, np.float32)
        self.writes: list[int] = []

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, i: int) -> Any:
        return self.values[i]

    def __setitem__(self, i: int, value: float) -> None:
        self.values[i] = value
        self.writes.append(i % self.size)


def _simulate(answer: Any, blocks: int, threads: int, x: Array, out: _CountedWrites) -> None:
    from numba.cuda import simulator

    function = getattr(answer, "py_func", answer)
    if not isinstance(function, FunctionType):
        raise Mistake(f"The answer should be a kernel, not {shown(answer)}.")
    try:
        simulator.jit(function)[blocks, threads](simulator.to_device(x.copy()), out)
    except NotImplementedError:
        raise
    except Exception as error:
        raise Mistake(
            f"Launched as [{blocks}, {threads}] on {x.size} elements, the kernel raised "
            f"{type(error).__name__}: {error}"
        ) from None


@exercise("grid-stride", hint="Start at cuda.grid(1), and step by cuda.gridsize(1) up to x.size.")
def grid_stride(answer: Any) -> str:
    for blocks, threads, size in [(2, 4, 8), (2, 4, 5), (2, 4, 21), (3, 2, 13), (1, 1, 4)]:
        x = np.linspace(-3, 3, size, dtype=np.float32)
        out = _CountedWrites(size)
        _simulate(answer, blocks, threads, x, out)
        launch = f"Launched as [{blocks}, {threads}] on {size} elements"
        for i, expected in enumerate(np.where(x > 0, x, 0.2 * x)):
            if out.writes.count(i) != 1:
                raise Mistake(f"{launch}, out[{i}] is written {out.writes.count(i)} times.")
            if not np.isclose(out[i], expected, rtol=1e-6, atol=0):
                raise Mistake(f"{launch}, x = {x[i]:g} gives {out[i]:g}, not {expected:g}.")
    return "On the simulator, each element is written once, whatever the size of the grid."


@exercise(
    "row-max",
    hint="Begin from row_sum. Which starting value leaves a maximum unchanged, as 0 does a sum? "
    "Keep every barrier.",
)
def row_max(answer: Any) -> str:
    rng = np.random.RandomState(9)
    last = np.arange(16.0).reshape(2, 8)  # the last thread holds the maximum
    for rows in (
        last,
        -1 - rng.permutation(22).reshape(2, 11),
        np.array([[-3e38, -2e38, -np.inf]]),
    ):
        x = rows.astype(np.float32)
        out = _CountedWrites(len(x))
        _simulate(answer, len(x), 8, x, out)
        best = x.max(axis=1)
        for k in np.flatnonzero(out.values != best):
            raise Mistake(f"For the row {shown(x[k])} you get {out.values[k]:g}, not {best[k]:g}.")
    return "On the simulator it is right for long rows, short rows and negative rows."


@exercise(
    "sectors",
    hint="Thread t reads at byte (first + t · stride) · itemsize. Count the different values of "
    "that // 32.",
)
def sectors(answer: Any) -> str:
    cases = {(0, 1, 4): 4, (0, 1, 2): 2, (0, 2, 4): 8, (0, 1024, 4): 32, (1, 1, 4): 5, (5, 0, 4): 1}
    cases |= {(0, 3, 2): 6, (7, 3, 4): 13}
    for (first, stride, itemsize), expected in cases.items():
        actual = number(call(answer, first, stride, itemsize), "The count")
        if actual != expected:
            raise Mistake(
                f"With first = {first}, stride = {stride} and itemsize = {itemsize}, the warp "
                f"touches {expected} sectors, but you count {actual:g}."
            )
    return "It is right for neighbouring, strided, misaligned and broadcast reads."
