"""What the benchmark measures besides the peers: this machine's limits, memory, and start-up."""

import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases import Case, make_input
from benchmarks.libraries import Workbench
from benchmarks.worker import median_seconds
from workbench import ops
from workbench.backends.cpu import threads

# Kernels that do next to nothing with each byte, and how many bytes they move for each element.
# Each moves 256 MiB or more, so that the caches do not count.
MEMORY_BOUND = {
    Case("relu", "float32", 25): 8,
    Case("relu", "float16", 26): 4,
    Case("relu", "bfloat16", 26): 4,
    Case("softsign", "float32", 25): 8,
    Case("softsign", "float16", 26): 4,
    Case("addn", "float32", 23): 44,
    Case("addn", "float16", 24): 22,
    Case("addn", "bfloat16", 24): 22,
    Case("isclose", "float32", 25): 9,
    Case("isclose", "float16", 26): 5,
    Case("isclose", "bfloat16", 26): 5,
}

COMPILE = """
import time, numba, numpy as np
from workbench import ops

def timed(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start

def plain(x, y):
    for i in range(x.size):
        y[i] = x[i] / (1 + abs(x[i]))

x = np.ones(100, np.float32)
numba.njit(plain)(x, x.copy()), ops.neg(x)  # the first compile of a process starts numba up
fresh = [ops.relu, ops.softsign, ops.celu, ops.gelu, ops.silu]
print(np.median([timed(lambda: numba.njit(plain)(x, x.copy())) for _ in fresh]))
print(np.median([timed(lambda: f(x)) for f in fresh]))
"""

CACHED = """
import time, numpy as np
from numba.core import event
from workbench import ops

with event.install_recorder("numba:run_pass") as passes:
    ops.neg(np.ones(100, np.float32))
    start = time.perf_counter()
    ops.celu(np.ones(100, np.float32))
print(time.perf_counter() - start, len(passes.buffer))
"""

PEAK = """
import re, numpy as np, workbench as wb
from workbench import ops

chain = wb.jit(lambda a, b, c: ops.relu(ops.softsign(ops.celu(ops.addn([a, b, c]))) + a))
chain(*np.ones((3, 1 << 16), np.float32))
# Not ru_maxrss, which starts from the peak of the process that started this one.
peak = lambda: 1024 * int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])
before = peak()
inputs = np.ones((3, {}), np.float32)
for _ in range(3):
    chain(*inputs)
print((peak() - before) / (inputs.nbytes * 4 / 3))
"""


def _numbers(code: str, **environment: str) -> list[float]:
    """What the code prints in a new process."""
    command = [sys.executable, "-c", code]
    printed = subprocess.check_output(command, env=os.environ | environment, text=True)
    return [float(word) for word in printed.split()]


def _rate(size: int, run: Callable[[], Any]) -> float:
    """Bytes a second, in the best of some rounds."""
    run()
    return size / min(median_seconds(run) for _ in range(7))


def bandwidths() -> dict[str, Any]:
    """Bytes a second: of our kernels, and of other code that copies or only reads, on all cores."""
    source = np.ones((threads.count(), (1 << 26) // threads.count()), np.float32)
    target, library, kernels = source.copy(), Workbench(), {}
    with ThreadPoolExecutor(threads.count()) as pool:
        copy = _rate(2 * source.nbytes, lambda: list(pool.map(np.copyto, target, source)))
        read = _rate(source.nbytes, lambda: list(pool.map(np.max, source)))
    for case, each in MEMORY_BOUND.items():
        inputs = [library.array(make_input(*x)) for x in case.inputs()]
        rate = _rate(each << case.size, library.prepare(case, inputs))
        kernels[f"{case.work} {case.dtype}"] = rate
    kernels["sum float32"] = _rate(source.nbytes, lambda: ops.sum(source))
    return {"others": {"The C library's copy": copy, "NumPy's max": read}, "kernels": kernels}


def start_up() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        plain, ours = _numbers(COMPILE, WORKBENCH_CACHE_DIR=cache)
        cached, passes = _numbers(CACHED, WORKBENCH_CACHE_DIR=cache)
    return {
        "compile_plain": plain,
        "compile_ours": ours,
        "load_cached": cached,
        "passes_when_cached": passes,
    }


def hardware() -> str:
    from workbench.native.numba_internals import machine

    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cpu = name[1] if name else platform.machine()
    return f"{cpu} ({machine()[1]}), {threads.count()} cores, {platform.system()}"


def measure() -> dict[str, Any]:
    return {
        "hardware": hardware(),
        "peak_memory": [_numbers(PEAK.format(n))[0] for n in (1 << 24, 10 << 24)],
        "start_up": start_up(),
        "bandwidth": bandwidths(),
    }
