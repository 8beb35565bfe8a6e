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
from workbench.compiler.codegen import emit, width
from workbench.compiler.codegen.targets import MAX_BLOCK
from workbench.compiler.kernel import Kernel
from workbench.compiler.options import Options
from workbench.compiler.plan import Launch, Plan
from workbench.ir import dtypes
from workbench.ir.dtypes import Array, DType
from workbench.ir.graph import Graph
from workbench.ir.kinds import MAP, ROW, Kind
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
        layout = kernel.layout
        numbers = tuple(layout.named_numbers().values())
        sizes = [layout.rows if layout.outer else layout.length, *([numbers] if numbers else [])]
        start = self._configure(kernel, emit(kernel, "GPU"))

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

    def _configure(self, kernel: Kernel, source: str) -> Callable[..., None]:
        return driver.configured(source, *grid(kernel))


def _map_grid(rows: int, pieces: int) -> tuple[int, int]:
    return min(-(-rows * pieces // MAX_BLOCK), MAX_BLOCKS), MAX_BLOCK


def _row_grid(rows: int, pieces: int) -> tuple[int, int]:
    """A row's threads depend on its length alone, as its sums do."""
    return min(rows, MAX_BLOCKS), min(max(1 << (pieces - 1).bit_length(), 32), MAX_BLOCK)


_GRIDS: dict[Kind, Callable[[int, int], tuple[int, int]]] = {MAP: _map_grid, ROW: _row_grid}
# Each simulated thread is a Python thread, and each barrier takes some 10 ms.
_SIMULATED_GRIDS: dict[Kind, Callable[[int, int], tuple[int, int]]] = {
    MAP: lambda rows, pieces: (1, 2),
    ROW: lambda rows, pieces: (1, 2 if rows <= 2 and pieces > 1 else 1),
}


def _work(kernel: Kernel) -> tuple[int, int]:
    """The rows, and the vectors in each."""
    return kernel.layout.rows, -(-kernel.layout.length // width(kernel, "GPU"))


def grid(kernel: Kernel) -> tuple[int, int]:
    """Blocks, and threads in each."""
    return _GRIDS[kernel.kind](*_work(kernel))


class SimulatedGpu(Gpu):
    _pool = Pool[Any](driver.pool.limit)

    def adopt(self, array: Any) -> DeviceArray:
        _refuse_if_large(math.prod(array.shape))
        return super().adopt(array)

    def _upload(self, flat: Array) -> Array:
        return flat.copy()

    def _empty(self, count: int, dtype: DType) -> Array:
        return np.empty(count, dtypes.storage_dtype(dtype))

    def _configure(self, kernel: Kernel, source: str) -> Callable[..., None]:
        _refuse_if_large(kernel.elements)
        return lambda *args: simulator.launch(source, *self.grid(kernel), args)

    @staticmethod
    def grid(kernel: Kernel) -> tuple[int, int]:
        return _SIMULATED_GRIDS[kernel.kind](*_work(kernel))


def _refuse_if_large(elements: int) -> None:
    if elements > SIMULATOR_LIMIT:
        raise ValueError(
            f"{elements:,} elements are too many for the CUDA simulator, which takes at most "
            f'{SIMULATOR_LIMIT:,}. Use a smaller tensor, device_target="CPU", or a real GPU.'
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
