"""Time `fake_quantize` beside the same steps under torch.compile, and `tensor_core_matmul`.

Run `.venv-peers/bin/python -m benchmarks.quantize`. It writes its tables into the manual.
"""

import functools
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import workbench as wb
from benchmarks.overheads import hardware
from benchmarks.worker import median_seconds
from scripts.sections import ROOT, replace_section, table
from workbench.ir.scaled_formats import SCALED

PAGE = ROOT / "docs" / "low-precision.md"
ROUNDS = 9
SIDES = (1024, 4096)


def _power_below(x: torch.Tensor) -> torch.Tensor:
    return (x.view(torch.int32) & 0x7F800000).view(torch.float32)


def by_cast(x: torch.Tensor, element: Any) -> torch.Tensor:
    return x.to(getattr(torch, element.dtype.name)).float()


def by_arithmetic(x: torch.Tensor, element: Any) -> torch.Tensor:
    """torch has no cast to float4."""
    step = _power_below(x).clamp(min=element.smallest_normal) * element.eps
    return torch.round(x / step) * step


def in_torch(x: torch.Tensor, name: str, rounded: Callable[..., torch.Tensor]) -> torch.Tensor:
    element, emax = SCALED[name].element, SCALED[name].emax
    blocks = x.float().reshape(-1, 32)
    amax = blocks.abs().amax(-1, keepdim=True)
    scale = (_power_below(amax) * 2.0**-emax).clamp(min=2.0**-127)
    scale = torch.where(amax < math.inf, scale, math.nan)
    elements = rounded((blocks / scale).clamp(-element.max, element.max), element)
    return (elements * scale).reshape(x.shape).to(x.dtype)


def measure(name: str, way: Callable[..., torch.Tensor], dtype: str, side: int) -> list[float]:
    """Our seconds and torch's, once both have been seen to give the same values."""
    theirs = torch.randn(side, side, generator=torch.manual_seed(0)).to(getattr(torch, dtype))
    ours = wb.Tensor(theirs.float().numpy(), dtype)
    torch.compiler.reset()  # or it would fall back to eager after a few shapes
    compiled = torch.compile(lambda x: in_torch(x, name, way), dynamic=False, fullgraph=True)
    runs = [
        functools.partial(wb.ops.fake_quantize, ours, name),
        functools.partial(compiled, theirs),
    ]
    wb.assert_close(runs[0](), runs[1](), rtol=0, atol=0)
    times: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for run, each in zip(runs, times, strict=True):
            time.sleep(0.02)  # for the other library's threads to stop spinning
            each.append(median_seconds(run))
    return [statistics.median(each) for each in times]


def quantising() -> str:
    rows = []
    ways = [("mxfp8_e4m3", by_cast), ("mxfp8_e4m3", by_arithmetic), ("mxfp4", by_arithmetic)]
    for name, way in ways:
        for dtype in ("float32", "bfloat16"):
            for side in SIDES:
                ours, theirs = measure(name, way, dtype, side)
                case = name, way.__name__.removeprefix("by_"), dtype, f"{side:,}²"
                rows.append(
                    [*case, *(f"{x:.2f}" for x in (1e3 * ours, 1e3 * theirs, theirs / ours))]
                )
    header = [
        "Format",
        "torch rounds by",
        "dtype",
        "Size",
        "ours, ms",
        "torch.compile, ms",
        "Ratio",
    ]
    return table(header, rows)


def multiplying() -> str:
    x = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)
    rows = []
    for gpu, name in [("V100", "float16"), ("H100", "bfloat16"), ("H100", "float8_e4m3")]:
        run = functools.partial(wb.tensor_core_matmul, x, x, gpu=gpu, format=name)
        run()
        rows.append([gpu, name, f"{statistics.median(median_seconds(run) for _ in range(3)):.2f}"])
    return table(["`gpu`", "`format`", "1,024³, seconds"], rows)


def machine() -> str:
    return f"{hardware()}; torch {torch.__version__}."


def main() -> None:
    text = "\n\n".join([machine(), quantising(), multiplying()])
    print(text)
    replace_section(PAGE, "speed", text)


if __name__ == "__main__":
    main()
