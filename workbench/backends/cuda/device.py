"""The GPU as a back end. Results stay on the device, and no launch waits for the one before."""

import functools
import math
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.backends.base import Backend, Runner, to_host
from workbench.backends.cuda import driver, simulator, toolkit
from workbench.backends.cuda.array import DeviceArray, flat_view, packed
from workbench.backends.pool import Pool
from workbench.compiler.codegen import printer_for
from workbench.compiler.codegen.printer import Printer
from workbench.compiler.kernels.base import Kernel
from workbench.compiler.options import Options
from workbench.compiler.plan import Launch, Plan
from workbench.ir import dtypes
from workbench.ir.dtypes import Array, DType
from workbench.ir.graph import Graph
from workbench.ir.shapes import Shape

MAX_BLOCKS = 1 << 20
SIMULATOR_LIMIT = 1 << 20  # elements; some seconds for each operator


class SimulatorWarning(UserWarning):
    """The GPU target is running on numba's CUDA simulator."""


class Gpu(Backend):
    array_type = DeviceArray
    _pool = driver.pool

    def adopt(self, array: Any) -> DeviceArray:
        if isinstance(array, DeviceArray):
            return array
        host = packed(to_host(array))
        return DeviceArray(self._upload(flat_view(host)), host.shape, host.dtype, host.strides)

    def prepare(self, graph: Graph, options: Options) -> Runner:
        return Plan(graph, options, self).runner()

    def allocator(self, shape: Shape, dtype: DType) -> Callable[[], DeviceArray]:
        count = max(math.prod(shape), 1)
        kind, size = (count, dtypes.storage_dtype(dtype)), count * dtype.itemsize

        def allocate() -> DeviceArray:
            flat = self._pool.take(kind, size, lambda: self._empty(count, dtype))
            array = DeviceArray(flat, shape, dtype)
            array.return_to_pool = weakref.finalize(array, self._pool.give_back, kind, size, flat)
            array.return_to_pool.atexit = False
            return array

        return allocate

    def launcher(self, kernel: Kernel) -> Launch:
        printer = printer_for(kernel, "GPU")
        sizes = [
            printer.work().size,
            *([tuple(printer.numbers.values())] if printer.numbers else []),
        ]
        start = self._configure(printer)

        def argument(array: Any) -> Any:
            if isinstance(array, DeviceArray):
                return array.flat
            return array.view(dtypes.storage_dtype(array.dtype))[()]  # a scalar goes by value

        def launch(arrays: list[Any]) -> None:
            borrowed = [x for x in arrays if isinstance(x, DeviceArray) and x.stream]
            for array in borrowed:
                array.wait_for_lender()
            start(*sizes, *map(argument, arrays))
            for array in borrowed:
                array.hold_back_lender()

        return launch

    def _upload(self, flat: Array) -> Any:
        # numba would take one element with a stride of 0 for a broadcast array.
        return driver.copy(flat if flat.size > 1 else np.resize(flat, 1).copy())

    def _empty(self, count: int, dtype: DType) -> Any:
        return driver.empty(count, dtype)

    def _configure(self, printer: Printer) -> Callable[..., None]:
        work = printer.work()
        return driver.configured(printer.module(), min(work.blocks, MAX_BLOCKS), work.threads)


class SimulatedGpu(Gpu):
    _pool = Pool[Any](driver.pool.limit)

    def adopt(self, array: Any) -> DeviceArray:
        _refuse_if_large(math.prod(array.shape))
        return super().adopt(array)

    def _upload(self, flat: Array) -> Array:
        return flat.copy()

    def _empty(self, count: int, dtype: DType) -> Array:
        return np.empty(count, dtypes.storage_dtype(dtype))

    def _configure(self, printer: Printer) -> Callable[..., None]:
        _refuse_if_large(printer.kernel.elements)
        _refuse_if_large(printer.kernel.multiply_adds, "multiply-adds", 4 * SIMULATOR_LIMIT)
        source, work = printer.module(), printer.simulated()
        return lambda *args: simulator.launch(source, work.blocks, work.threads, args=args)


def _refuse_if_large(count: int, what: str = "elements", limit: int = SIMULATOR_LIMIT) -> None:
    if count > limit:
        raise ValueError(
            f"{count:,} {what} are too many for the CUDA simulator, which takes at most "
            f'{limit:,}. Use a smaller tensor, device_target="CPU", or a real GPU.'
        )


@functools.cache
def _gpu() -> Gpu:
    return Gpu()


@functools.cache
def _simulator(reason: str) -> Gpu:
    message = f"The GPU is simulated, because {reason}. Results are right; timings mean nothing."
    # Not attributed to a line of the caller, so that saved notebooks hold no path.
    warnings.warn_explicit(message, SimulatorWarning, "workbench", 0)
    return SimulatedGpu()


def gpu_or_simulator(allow_simulator: bool) -> Gpu:
    reason = driver.why_unusable()
    if reason is None:
        return _gpu()
    if broken := toolkit.why_no_simulator():
        raise RuntimeError(f"The GPU target can neither run nor be simulated, because {broken}.")
    if not allow_simulator:
        raise RuntimeError(
            f"The GPU target cannot run, because {reason}. "
            'Set allow_simulator=True to simulate it, or use device_target="CPU".'
        )
    return _simulator(reason)
