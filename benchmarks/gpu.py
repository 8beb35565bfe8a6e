"""Check the CUDA kernels on a real GPU, then time them beside torch, torch.compile and a copy.

`python -m benchmarks.gpu` needs numba-cuda and torch, and no Jupyter package. `--simulate` runs
the checks alone, on fewer elements and the virtual GPU. `--host` needs no torch.
"""

import argparse
import functools
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import workbench as wb
from benchmarks.cases import DTYPES, GROUPS, ROW, Case, make_input
from benchmarks.libraries import Torch, TorchCompile, Workbench
from workbench.backends.cuda import driver
from workbench.catalog import OPERATORS
from workbench.ir import dtypes
from workbench.ir.dtypes import Array
from workbench.runtime.tensor import apply, as_tensor

WORK = [*GROUPS["basic"], "gelu", "silu", "gelu_grad", *GROUPS["rows"]]


def _inputs(dtype: str, count: int) -> Array:
    """Every 16-bit value, or random bits and ordinary values of float32."""
    random = np.random.default_rng(0)
    if dtype == "float32":
        bits = random.integers(0, 1 << 32, count // 2, np.uint32).view(np.float32)
        return np.concatenate([bits, random.normal(0, 6, count // 2).astype(np.float32)])
    return random.permutation(1 << 16).astype(np.uint16)[:count].view(dtypes.as_dtype(dtype))


def inaccuracies(count: int) -> Iterator[str]:
    for op in OPERATORS.values():
        for dtype in DTYPES if op.family == "activation" and len(op.inputs) == 1 else ():
            x, call = _inputs(dtype, count), op.bind()
            worst = np.max(wb.ulp_error(apply(call, x).asnumpy(), call.exact(x, dtype=x.dtype)))
            if not worst <= (2 if dtype == "float32" else 0.501):
                yield f"{op.name} {dtype}: {worst:.3f} ULP"


def disagreements(size: int) -> Iterator[str]:
    table = Workbench().table
    for case in (Case(work, dtype, size) for work in ("chain", "bias_gelu") for dtype in DTYPES):
        inputs = [wb.Tensor(make_input(name, case.dtype, size)) for name in case.input_names()]

        def function(*inputs: Any, work: str = case.work) -> Any:
            return wb.ops.softmax(table[work](*inputs))

        if function(*inputs).asnumpy().tobytes() != wb.jit(function)(*inputs).asnumpy().tobytes():
            yield f"{case.work} {case.dtype}: eager and fused differ"


def seconds(torch: Any, run: Callable[[], Any]) -> float:
    """The median of five batches of ten calls, by the device's own clock."""
    run()
    times = []
    for _ in range(5):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(10):
            run()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1e3 / 10)
    return float(statistics.median(times))


def time_all(size: int) -> None:
    ours, eager, compiled = Workbench(), Torch(), TorchCompile()
    torch = eager.torch
    block = torch.empty(1 << size, device="cuda")
    copy = 2 * block.nbytes / seconds(torch, lambda: block.clone())
    print(f"{driver.device_name()}, 2^{size} elements; a copy moves {copy / 1e9:.0f} GB/s")
    print(f"{'':22}{'ours, ms':>10}{'of copy':>10}{'vs torch':>10}{'vs compile':>11}")
    for case in (Case(work, dtype, size) for work in WORK for dtype in DTYPES):
        shapes = [(ROW,) if "row" in x else ((1 << size) // ROW, ROW) for x in case.input_names()]
        inputs = [
            2 * torch.randn(s, device="cuda", dtype=getattr(torch, case.dtype)) for s in shapes
        ]
        run = ours.prepare(case, [as_tensor(x, "an input") for x in inputs])
        result = run()
        moved = sum(x.nbytes for x in inputs) + result.size * result.dtype.itemsize
        mine = seconds(torch, run)
        theirs = [seconds(torch, peer.prepare(case, inputs)) for peer in (eager, compiled)]
        share = moved / mine / copy
        speed_ups = "".join(f"{each / mine:10.2f}" for each in theirs)
        print(f"{case.work:12}{case.dtype:10}{mine * 1e3:10.3f}{share:10.0%}{speed_ups}")


def time_layouts(size: int) -> None:
    """The reductions that are spread over blocks, and those of short rows."""
    torch, count = Torch().torch, 1 << size
    sums, softmax = (wb.ops.sum, torch.sum), (wb.ops.softmax, torch.softmax)
    cells: list[tuple[str, Any, tuple[int, int], int]] = [
        ("sum, one row", sums, (1, count), 1),
        ("sum, 96 columns", sums, (count // 96, 96), 0),
        ("sum, 4096 columns", sums, (max(count // 4096, 1), 4096), 0),
        ("softmax, one row", softmax, (1, count), 1),
        ("softmax, rows of 16", softmax, (count // 16, 16), 1),
    ]
    for label, (ours, theirs), shape, axis in cells:
        x = torch.randn(shape, device="cuda")
        mine = seconds(torch, functools.partial(ours, as_tensor(x, "an input"), axis))
        speed_up = seconds(torch, functools.partial(theirs, x, axis)) / mine
        print(f"{label:22}{mine * 1e3:10.3f}{'':10}{speed_up:10.2f}")


def time_products(side: int = 4096) -> None:
    """In float32, with torch kept off its tensor cores."""
    torch = Torch().torch
    torch.backends.cuda.matmul.allow_tf32 = False
    attention = (
        wb.ops.scaled_dot_product_attention,
        torch.nn.functional.scaled_dot_product_attention,
    )
    causal = [functools.partial(each, is_causal=True) for each in attention]
    cells: list[tuple[str, Any, list[tuple[int, ...]]]] = [
        (f"matmul, {side}^3", (wb.ops.matmul, torch.matmul), [(side, side)] * 2),
        ("attention, T = 2048", causal, [(4, 16, 2048, 64)] * 3),
    ]
    for label, (ours, theirs), shapes in cells:
        inputs = [torch.randn(shape, device="cuda") for shape in shapes]
        borrowed = [as_tensor(x, "an input") for x in inputs]
        mine = seconds(torch, functools.partial(ours, *borrowed))
        speed_up = seconds(torch, functools.partial(theirs, *inputs)) / mine
        print(f"{label:22}{mine * 1e3:10.3f}{'':10}{speed_up:10.2f}")


def time_host() -> None:
    """The calling thread's own time, so the driver's share of a launch is in it."""
    array = np.ones(4, np.float32)
    x = wb.Tensor(array)
    calls = {
        "relu": functools.partial(wb.ops.relu, x),
        "add": functools.partial(wb.ops.add, x, x),
        "relu of a NumPy array": functools.partial(wb.ops.relu, array),
    }
    for label, call in calls.items():
        best = min(timeit.repeat(call, timer=time.thread_time, number=100, repeat=100)) / 100
        print(f"{label:22}{best * 1e6:10.1f} µs on the host")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=28, help="the power of two to time at")
    parser.add_argument("--simulate", action="store_true", help="check only; time nothing")
    parser.add_argument("--host", action="store_true", help="time only a small call's overhead")
    args = parser.parse_args()
    if (reason := driver.why_unusable()) and not args.simulate:
        print(f"No GPU to measure: {reason}.", file=sys.stderr)
        return 2
    wb.set_context(device_target="GPU")
    if args.host and not args.simulate:
        time_host()
        return 0
    count, size = (1 << 14, 16) if args.simulate else (1 << 22, 22)
    problems = [*inaccuracies(count), *disagreements(size)]
    print("\n".join(problems) or "Every activation is within its bound, and the modes agree.")
    if not problems and not args.simulate:
        time_all(args.size)
        time_layouts(args.size)
        time_products()
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
