"""Run `.venv-peers/bin/python -m benchmarks.virtual_gpu`. It writes its tables into the manual.

Triton and numba choose their own simulators as they load, so each side has its own process. Our
kernels run on numba's simulator as version 0.1.0 printed them, which comes out of git.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile

from benchmarks.overheads import hardware
from scripts.sections import ROOT, replace_section, table

PAGE = ROOT / "docs" / "virtual-gpu.md"
RELEASE = "b6901f0"
ROUNDS = 2

FIRST_USE = """
import time
began = time.perf_counter()
import numpy as np, workbench as wb
from benchmarks.virtual_gpu.in_numba import tiled_matmul
with wb.virtual_gpu():
    tiled_matmul("cuda", 16)[0]()
print(time.perf_counter() - began)
"""
SMALL_LAUNCH = """
import workbench as wb
from benchmarks.virtual_gpu.in_triton import softmax
from benchmarks.virtual_gpu.worker import fastest
with wb.virtual_gpu():
    launch = softmax("cuda", 1, 1000)[0]
    launch()
    print(fastest(launch))
"""


def output_of(*arguments: str, first_path: str = "", **variables: str) -> str:
    paths = os.pathsep.join(filter(None, [first_path, str(ROOT)]))
    environment = os.environ | variables | {"PYTHONPATH": paths}
    command = [sys.executable, "-P", *arguments]
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def compared(family: str, peer: str, **peers_setting: str) -> str:
    ours, theirs, worker = [], [], ["-m", "benchmarks.virtual_gpu.worker", family]
    for _ in range(ROUNDS):
        ours.append(json.loads(output_of(*worker, "virtual")))
        theirs.append(json.loads(output_of(*worker, "peer", **peers_setting)))
    times = {name: [min(x[name] for x in side) for side in (ours, theirs)] for name in ours[0]}
    rows = [
        [name, f"{1e3 * a:,.2f}", f"{1e3 * b:,.0f}", f"{b / a:,.1f}"]
        for name, (a, b) in times.items()
    ]
    mean = statistics.geometric_mean(b / a for a, b in times.values())
    header = ["Kernel", "Virtual GPU, ms", f"{peer}, ms", "Ratio"]
    return table(header, [*rows, ["Geometric mean", "", "", f"{mean:,.1f}"]])


def starting() -> str:
    with tempfile.TemporaryDirectory() as cache:
        first, later = (float(output_of("-c", FIRST_USE, WORKBENCH_CACHE_DIR=cache)) for _ in "12")
    small = float(output_of("-c", SMALL_LAUNCH))
    return (
        f"A Triton softmax of one row takes {1e3 * small:.2f} ms. From `import workbench` to the "
        f"end of a first numba matmul takes {first:.1f} s on a new machine, and {later:.1f} s in "
        "later processes, with numba's own compiling of the kernel."
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as released:
        files = subprocess.run(
            ["git", "archive", RELEASE, "workbench"], cwd=ROOT, check=True, capture_output=True
        )
        subprocess.run(["tar", "-x", "-C", released], input=files.stdout, check=True)
        numba = compared(
            "in_numba", "numba's simulator", first_path=released, NUMBA_ENABLE_CUDASIM="1"
        )
    triton = compared("in_triton", "Triton's interpreter", TRITON_INTERPRET="1")
    text = "\n\n".join([f"{hardware()}.", triton, numba, starting()])
    print(text)
    replace_section(PAGE, "speed", text)


if __name__ == "__main__":
    main()
