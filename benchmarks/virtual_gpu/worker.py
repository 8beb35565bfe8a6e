"""Times one family's cases in this process: `python -m ...worker in_triton virtual`."""

import contextlib
import importlib
import json
import sys
import time
import warnings
from collections.abc import Callable

import numpy as np

import workbench as wb

ENOUGH = 0.5  # seconds for a case


def fastest(launch: Callable[[], None]) -> float:
    times: list[float] = []
    while sum(times) < ENOUGH:
        began = time.perf_counter()
        launch()
        times.append(time.perf_counter() - began)
    return min(times)


def main(family: str, where: str) -> None:
    warnings.simplefilter("ignore")
    is_virtual, seconds = where == "virtual", {}
    with wb.virtual_gpu() if is_virtual else contextlib.nullcontext():
        cases = importlib.import_module(f"benchmarks.virtual_gpu.{family}").CASES
        for name, (case, *sizes) in cases.items():
            launch, result, expected = case("cuda" if is_virtual else "cpu", *sizes)
            if is_virtual:
                launch()  # which compiles
            seconds[name] = fastest(launch)
            actual, wanted = (np.array(x.tolist()) for x in (result, expected))
            assert abs(actual - wanted).max() < 0.01 * abs(wanted).max(), name
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
