"""The CPU as a back end. Its arrays are NumPy's."""

import ctypes
from typing import Any

import numpy as np

from workbench.backends.base import Backend, Runner, to_host
from workbench.backends.cpu import memory, native, threads
from workbench.compiler.emit import emit
from workbench.compiler.kernel import Kernel
from workbench.compiler.plan import Launch, Plan
from workbench.context import Settings
from workbench.dtypes import Array
from workbench.ir.graph import Graph

# Work is counted in elements times `Kernel.cost`. A chunk is worth about ten microseconds.
SMALLEST_CHUNK = 1 << 18
CHUNKS_PER_THREAD = 8  # so that a thread which wakes late, or is interrupted, holds nobody up


class Cpu(Backend):
    array_type = np.ndarray
    allocator = staticmethod(memory.allocator)

    def adopt(self, array: Any) -> Array:
        return to_host(array)

    def prepare(self, graph: Graph, settings: Settings) -> Runner:
        return Plan(graph, settings, self).runner()

    def launcher(self, kernel: Kernel) -> Launch:
        size = kernel.layout.rows if kernel.by_rows else kernel.elements
        work = threads.Job(native.kernel_code(emit(kernel, "CPU")), size, _chunk(kernel, size))
        job, chunks = ctypes.byref(work), work.chunks
        numbers = list(kernel.layout.named_numbers().values())
        layout = [np.array(numbers, np.int64)] if numbers else []
        helpers = min(threads.count(), chunks) - 1
        if helpers and chunks >= 4:
            return lambda arrays: threads.pool().run(job, (*layout, *arrays), helpers)
        run = threads.run_alone()
        return lambda arrays: run(job, (*layout, *arrays))


def _chunk(kernel: Kernel, size: int) -> int:
    """How many rows or elements a thread takes at a time."""
    cost = (kernel.cost + 4) * (max(kernel.layout.length, 1) if kernel.by_rows else 1)
    chunk = max(SMALLEST_CHUNK // cost, size // (threads.count() * CHUNKS_PER_THREAD), 1)
    return chunk if kernel.by_rows else -(-chunk // 64) * 64  # whole vectors and cache lines
