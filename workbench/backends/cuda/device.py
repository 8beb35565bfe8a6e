"""The GPU as a back end. Results stay on the device, and no launch waits for the one before."""

import functools
import math
import warnings
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from workbench.backends.base import Backend, Runner, to_host
from workbench.backends.cuda import driver, simulator, toolkit
from workbench.backends.cuda.array import DeviceArray, c_byte_strides, flat_view, packed
from workbench.backends.pool import Pool
from workbench.compiler.codegen import printer_for
from workbench.compiler.codegen.printer import Printer, Work
from workbench.compiler.kernels.base import Kernel
from workbench.compiler.options import Options
from workbench.compiler.plan import Launch, Plan
from workbench.ir import dtypes
from workbench.ir.dtypes import Array, DType
from workbench.ir.graph import Graph
from workbench.ir.shapes import Shape

Start: TypeAlias = Callable[[list[Any]], None]  # one launch, on the arguments after `layout`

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
        flat = flat_view(host)
        result = self._allocator(flat.size, host.shape, host.dtype, host.strides)()
        if flat.size:
            self._upload(result.flat, flat)
        return result

    def prepare(self, graph: Graph, options: Options) -> Runner:
        return Plan(graph, options, self).runner()

    def allocator(self, shape: Shape, dtype: DType) -> Callable[[], DeviceArray]:
        return self._allocator(math.prod(shape), shape, dtype, c_byte_strides(shape, dtype))

    def _allocator(
        self, count: int, shape: Shape, dtype: DType, strides: Shape
    ) -> Callable[[], DeviceArray]:
        count = max(count, 1)
        stored, size, pool = dtypes.storage_dtype(dtype), count * dtype.itemsize, self._pool

        def allocate() -> DeviceArray:
            device = self._current_device()
            kind = device, count, stored
            flat = pool.take(kind, size, lambda: self._empty(count, dtype))
            array = DeviceArray(flat, shape, dtype, device, strides)
            array.return_to_pool = weakref.finalize(array, pool.give_back, kind, size, flat)
            array.return_to_pool.atexit = False
            return array

        return allocate

    def launcher(self, kernel: Kernel) -> Launch:
        printer = printer_for(kernel, "GPU")
        source, memory = printer.module(), self._memory
        starts = [
            self._configure(printer, source, work, printer.layout_at(stage))
            for stage, work in enumerate(printer.stages())
        ]
        partials = [self.allocator((n,), dtype) for dtype, n in printer.partials.values()]

        def launch(arrays: list[Any]) -> None:
            if partials:
                arrays = [*(allocate() for allocate in partials), *arrays]
            arguments, borrowed, device = [], [], self._current_device()
            for x in arrays:
                if type(x) is not DeviceArray:  # a scalar goes by value
                    arguments.append(x.view(dtypes.storage_dtype(x.dtype))[()])
                    continue
                if x.device != device:
                    raise ValueError(
                        f"A Tensor is on GPU {x.device}, but kernels run on GPU {device}, which "
                        "is this thread's current device. Tensor(t.asnumpy()) copies it across."
                    )
                arguments.append(memory(x.flat))
                if x.stream:
                    x.wait_for_lender()
                    borrowed.append(x)
            for start in starts:
                start(arguments)
            for x in borrowed:
                x.hold_back_lender()

        return launch

    _memory = staticmethod(driver.address)  # how a kernel is passed an array
    _upload = staticmethod(driver.upload)
    _empty = staticmethod(driver.empty)

    @staticmethod
    def _current_device() -> int:
        return driver.device_id()

    def _configure(self, printer: Printer, source: str, work: Work, layout: list[int]) -> Start:
        blocks = min(work.blocks, MAX_BLOCKS)
        return driver.configured(source, blocks, work.threads, [work.size, *layout])


class SimulatedGpu(Gpu):
    _pool = Pool[Any](driver.pool.limit)

    def adopt(self, array: Any) -> DeviceArray:
        _refuse_if_large(math.prod(array.shape))
        return super().adopt(array)

    @staticmethod
    def _current_device() -> int:
        return 0

    @staticmethod
    def _memory(flat: Any) -> Any:
        return flat

    @staticmethod
    def _upload(flat: Any, host: Array) -> None:
        flat[:] = host

    @staticmethod
    def _empty(count: int, dtype: DType) -> Array:
        return np.empty(count, dtypes.storage_dtype(dtype))

    def _configure(self, printer: Printer, source: str, work: Work, layout: list[int]) -> Start:
        _refuse_if_large(printer.kernel.elements)
        _refuse_if_large(printer.kernel.multiply_adds, "multiply-adds", 4 * SIMULATOR_LIMIT)
        few, sizes = printer.simulated(), [work.size, *([tuple(layout)] if layout else [])]
        return lambda rest: simulator.launch(source, few.blocks, few.threads, args=sizes + rest)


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
    if toolkit.why_no_simulator():
        raise RuntimeError(f"The GPU target can neither run nor be simulated, because {reason}.")
    if toolkit.is_meant_for_gpu():
        raise RuntimeError(
            f"This machine has a GPU, but it cannot be used, because {reason}. "
            "To simulate one instead, start Python with CUDA_VISIBLE_DEVICES=-1."
        )
    if not allow_simulator:
        raise RuntimeError(
            f"The GPU target cannot run, because {reason}. "
            'Set allow_simulator=True to simulate it, or use device_target="CPU".'
        )
    return _simulator(reason)
