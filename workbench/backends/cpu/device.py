"""The CPU as a back end. Its arrays are NumPy's."""

import ctypes
from typing import Any

import numpy as np

from workbench.backends.base import Backend, Runner, to_host
from workbench.backends.cpu import memory, native, threads
from workbench.compiler.codegen import emit
from workbench.compiler.kernel import Kernel
from workbench.compiler.options import Options
from workbench.compiler.plan import Launch, Plan
from workbench.ir.dtypes import Array
from workbench.ir.graph import Graph

# Work is counted in elements times `Kernel.cost`. A chunk is worth about ten microseconds.
SMALLEST_CHUNK = 1 << 18
CHUNKS_PER_THREAD = 8  # so that a thread which wakes late, or is interrupted, holds nobody up


class Cpu(Backend):
    array_type = np.ndarray
    allocator = staticmethod(memory.allocator)

    def adopt(self, array: Any) -> Array:
        return to_host(array)

    def prepare(self, graph: Graph, options: Options) -> Runner:
        return Plan(graph, options, self).runner()

    def launcher(self, kernel: Kernel) -> Launch:
        work = threads.Job(native.kernel_code(emit(kernel, "CPU")), kernel.units, _chunk(kernel))
        job, chunks = ctypes.byref(work), work.chunks
        numbers = list(kernel.layout.named_numbers().values())
        layout = [np.array(numbers, np.int64)] if numbers else []
        helpers = min(threads.count(), chunks) - 1
        if helpers and chunks >= 4:
            return lambda arrays: threads.pool().run(job, (*layout, *arrays), helpers)
        run = threads.run_alone()
        return lambda arrays: run(job, (*layout, *arrays))


def _chunk(kernel: Kernel) -> int:
    """How many units of work a thread takes at a time."""
    elements = max(kernel.elements // kernel.units, 1)  # in each
    fewest = SMALLEST_CHUNK // ((kernel.cost + 4) * elements)
    chunk = max(fewest, kernel.units // (threads.count() * CHUNKS_PER_THREAD), 1)
    return chunk if elements > 1 else -(-chunk // 64) * 64  # whole vectors and cache lines
