"""Lesson 8: eager, graph and fused."""

from typing import Any

import numpy as np

import workbench as wb
from workbench import ops
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import array_like, call, hint_for, number, pair, run, shown
from workbench.course.shortcuts import forbid
from workbench.ir.dtypes import Array

_DEFAULTS = {"mode": wb.PYNATIVE_MODE, "device_target": "CPU", "rounding": "operator"}


def _gate(a: wb.Tensor, b: wb.Tensor, bias: wb.Tensor) -> wb.Tensor:
    return ops.mul(ops.silu(a + bias), b)


@exercise(
    "predict-bytes",
    hint="For each kernel, add up the arrays that it reads and writes, times the item size. The "
    "bias has only `columns` elements.",
)
def predict_bytes(answer: Any) -> str:
    forbid(answer, {"explain"}, "Count on paper: what does each kernel read, and write?")
    for rows, columns, dtype in [(10, 100, np.float32), (3, 64, np.float16), (7, 5, np.float32)]:
        a, b = np.ones((2, rows, columns), dtype)
        guesses = pair(call(answer, rows, columns, a.itemsize), "eager", "fused")
        for mode, fn, said in zip(("eager", "fused"), (_gate, wb.jit(_gate)), guesses, strict=True):
            with wb.settings(**_DEFAULTS):
                moved = wb.explain(fn, a, b, np.ones(columns, dtype)).bytes_moved
            if said != moved:
                raise Mistake(
                    f"With rows = {rows}, columns = {columns} and itemsize = {a.itemsize} you "
                    f"predict {said:g} bytes {mode}, but {moved} are moved.",
                    _bytes_hint(said, moved, a),
                )
    return "Both predictions match wb.explain, to the byte."


def _bytes_hint(said: float, moved: int, a: Array) -> str:
    bias = a[0].nbytes
    mistakes: list[tuple[float, str]] = [
        (moved / a.itemsize, "That counts elements. Multiply by itemsize."),
        (moved / a.itemsize * 4, "Use itemsize: an element is not always 4 bytes."),
        (moved - bias, "The bias has to be read too, once."),
        (moved - bias + a.nbytes, "The bias is broadcast, so it counts once, not once a row."),
        (moved - a.nbytes, "One whole array is missing. Each kernel also writes its result."),
    ]
    return hint_for(said, mistakes)


_ROWS = [
    ([3, 4, 1], "Every element is divided by the same number, the largest size."),
    ([3, -4, 1], "It is the size that counts, so take abs before the maximum."),
    ([0.5, -0.25, 0.125], "If no element exceeds 1 in size, x stays as it is."),
    ([0.5, 1.125, 0.25], "Scaling starts as soon as an element exceeds 1 in size."),
    ([0, 0, 0], "0 / 0 is NaN, and so is NaN · 0. Select with ops.where, or divide by 1."),
]


@exercise(
    "one-kernel",
    hint="A Python `if` needs a value, as do max() and asnumpy(), so it cuts the graph in two. "
    "ops.where and ops.maximum choose inside the kernel.",
)
def one_kernel(answer: Any) -> str:
    for row, hint in _ROWS:
        x = np.array(row, np.float32)
        expected = x / max(np.abs(x).max(), np.float32(1))
        with wb.settings(**_DEFAULTS):
            actual = array_like(call(answer, wb.Tensor(x)), x.shape, x.dtype)
            kernels = run(lambda x: wb.explain(wb.jit(answer), x), x).kernels
        if not np.allclose(actual, expected, rtol=1e-6, atol=0):
            message = f"For x = {shown(x)} you get {shown(actual)}, not {shown(expected)}."
            raise Mistake(message, hint)
        if len(kernels) != 1 or not {"amax", "amin"} & set(kernels[0].ops):
            listing = "; ".join(" ".join(kernel.ops) for kernel in kernels) or "nothing"
            raise Mistake(
                f"For x = {shown(x)} the result is right, but the whole should be one kernel, with "
                f"ops.amax in it. The kernels run: {listing}."
            )
    return "The results are the same, and it all runs as one kernel."


@exercise(
    "roofline",
    hint="Moving and computing overlap, so the slower of the two sets the time. Find the time of "
    "each kernel, and add those.",
)
def roofline(answer: Any) -> str:
    cases = [
        ([(8e6, 1e6)], 1e10, 1e11),
        ([(8e6, 4e8)], 1e10, 1e11),
        ([(8e6, 0.0)], 1e10, 1e11),
        ([(8e6, 1e6), (8e6, 4e8)], 1e10, 1e11),
        ([(4e6, 9e8), (6e7, 1e6), (4e6, 9e8)], 2e10, 3e11),
    ]
    for kernels, bandwidth, peak in cases:
        actual = number(call(answer, kernels, bandwidth, peak), "The time")
        times = np.array(kernels) / [bandwidth, peak]  # a row for each kernel: moving, computing
        seconds = times.max(axis=1).sum()
        if not np.isclose(actual, seconds, rtol=1e-9, atol=0):
            mistakes = [
                (times.sum(), "Within a kernel, moving and computing overlap. Do not add them."),
                (times.min(axis=1).sum(), "A kernel is done only when the slower of the two is."),
                (times.max(), "The kernels run one after another, so their times add up."),
                (
                    times.sum(axis=0).max(),
                    "One kernel's traffic cannot hide behind another's work.",
                ),
            ]
            raise Mistake(
                f"For the kernels {kernels}, at {bandwidth:g} bytes/s and {peak:g} operations/s, "
                f"you predict {actual:g} s. The model gives {seconds:g} s.",
                hint_for(actual, mistakes),
            )
    return "It is right for memory-bound kernels, compute-bound ones, and a mixture."
