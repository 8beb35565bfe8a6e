"""Time the layouts that the main benchmark lacks, beside torch eager, and write their table.

Run `.venv-peers/bin/python -m benchmarks.layouts`. Both libraries read the same float32 memory.
"""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

import workbench as wb
from benchmarks.worker import median_seconds
from benchmarks.write_up import PAGE
from scripts.sections import replace_section, table
from workbench import ops
from workbench.ir.dtypes import Array

ROUNDS = 9

Function = Callable[..., Any]


def _normal(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _along(axis: int, *functions: Function) -> list[Function]:
    return [lambda x, function=function: function(x, axis) for function in functions]


def cases() -> dict[str, tuple[list[Function], list[Array]]]:
    """For each: our function and torch's, and the inputs, of about 2²⁰ elements."""
    square, long = _normal(1024, 1024), _normal(1 << 20)
    add: list[Function] = [ops.add, torch.add]
    return {
        "`x + x.T`, 1,024 × 1,024": (add, [square, square.T]),
        "Sum along axis 0, 1,024 × 1,024": (_along(0, ops.sum, torch.sum), [square]),
        "Sum along axis 0, 16,384 × 64": (_along(0, ops.sum, torch.sum), [_normal(16384, 64)]),
        "Sum of one long row": (_along(0, ops.sum, torch.sum), [long]),
        "Softmax along axis 0, 1,024 × 1,024": (_along(0, ops.softmax, F.softmax), [square]),
        "Softmax over channels, 16 × 64 × 32 × 32": (
            _along(1, ops.softmax, F.softmax),
            [_normal(16, 64, 32, 32)],
        ),
        "Softmax, rows of 10": (_along(1, ops.softmax, F.softmax), [_normal(104857, 10)]),
        "Bias, rows of 49": (add, [_normal(21400, 49), _normal(49)]),
        "CeLU, an odd length": ([ops.celu, F.celu], [long[1:]]),
    }


def measure(functions: list[Function], inputs: list[Array]) -> list[float]:
    wrappers = wb.Tensor.from_numpy, torch.from_numpy
    runs = [
        functools.partial(function, *map(wrap, inputs))
        for function, wrap in zip(functions, wrappers, strict=True)
    ]
    np.testing.assert_allclose(runs[0]().asnumpy(), runs[1]().numpy(), rtol=1e-4, atol=1e-3)
    times: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for run, each in zip(runs, times, strict=True):
            time.sleep(0.02)  # for the other library's threads to stop spinning
            each.append(median_seconds(run))
    return [statistics.median(each) for each in times]


def main() -> None:
    rows = []
    for name, case in cases().items():
        ours, theirs = measure(*case)
        ratio = f"{theirs / ours:.2f}" if theirs >= ours else f"**{theirs / ours:.2f}**"
        rows.append([name, ratio, f"{1e3 * ours:.2f}", f"{1e3 * theirs:.2f}"])
        print(*rows[-1], sep="  ", flush=True)
    replace_section(PAGE, "layouts", table(["", "Ratio", "ours, ms", "torch, ms"], rows))


if __name__ == "__main__":
    main()
