"""Lesson 8: eager, graph and fused."""

from typing import Any

import numpy as np

import workbench as wb
from workbench import ops
from workbench.course.checking import Mistake, exercise
from workbench.course.judging import array_like, call, number, run, shown

_DEFAULTS = {"mode": wb.PYNATIVE_MODE, "device_target": "CPU", "rounding": "operator"}


def _gate(a: wb.Tensor, b: wb.Tensor, bias: wb.Tensor) -> wb.Tensor:
    return ops.mul(ops.silu(a + bias), b)


@exercise(
    "predict-bytes",
    hint="For each kernel, add up the arrays that it reads and writes, times the item size. The "
    "bias has only `columns` elements.",
)
def predict_bytes(answer: Any) -> str:
    for rows, columns, dtype in [(10, 100, np.float32), (3, 64, np.float16)]:
        a, b = np.ones((2, rows, columns), dtype)
        guess = call(answer, rows, columns, a.itemsize)
        if not isinstance(guess, tuple | list) or len(guess) != 2:
            raise Mistake(f"Return two numbers, eager and fused, not {shown(guess)}.")
        for mode, fn, said in [("eager", _gate, guess[0]), ("fused", wb.jit(_gate), guess[1])]:
            with wb.settings(**_DEFAULTS):
                plan = wb.explain(fn, a, b, np.ones(columns, dtype))
            if number(said, f"The {mode} count") != plan.bytes_moved:
                raise Mistake(
                    f"With rows = {rows}, columns = {columns} and itemsize = {a.itemsize} you "
                    f"predict {said} bytes {mode}, but {plan.bytes_moved} are moved."
                )
    return "Both predictions match wb.explain, to the byte."


@exercise(
    "one-kernel",
    hint="A Python `if` needs a value, so it cuts the graph in two. ops.where and ops.maximum "
    "choose inside the kernel.",
)
def one_kernel(answer: Any) -> str:
    for row in ([3, -4, 1], [0.5, -0.25, 0.125], [0, 0, 0]):
        x = np.array(row, np.float32)
        expected = x / max(np.abs(x).max(), np.float32(1))
        with wb.settings(**_DEFAULTS):
            actual = array_like(call(answer, wb.Tensor(x)), x.shape, x.dtype)
            kernels = run(lambda x: wb.explain(wb.jit(answer), x), x).kernels
        if not np.allclose(actual, expected, rtol=1e-6, atol=0):
            raise Mistake(f"For x = {shown(x)} you get {shown(actual)}, not {shown(expected)}.")
        if len(kernels) != 1 or "amax" not in kernels[0].ops:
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
    cases: list[tuple[list[tuple[float, float]], float]] = [
        ([(8e6, 0.0)], 0.0008),
        ([(8e6, 1e6)], 0.0008),
        ([(8e6, 4e8)], 0.004),
        ([(8e6, 1e6), (8e6, 4e8)], 0.0048),
    ]
    for kernels, seconds in cases:
        actual = number(call(answer, kernels, 1e10, 1e11), "The time")
        if not np.isclose(actual, seconds, rtol=1e-9, atol=0):
            raise Mistake(
                f"For the kernels {kernels}, at 1e10 bytes/s and 1e11 operations/s, you predict "
                f"{actual:g} s. The model gives {seconds:g} s."
            )
    return "It is right for memory-bound kernels, compute-bound ones, and a mixture."
