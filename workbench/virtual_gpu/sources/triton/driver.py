"""What Triton asks of a driver, answered for the virtual GPU."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase, decompose_descriptor, expand_signature
from triton.backends.nvidia.driver import ty_to_cpp
from triton.runtime import _allocation

from workbench.virtual_gpu.device import Device
from workbench.virtual_gpu.memory import Pointer
from workbench.virtual_gpu.sources import tensors
from workbench.virtual_gpu.sources.timing import no_time
from workbench.virtual_gpu.sources.triton import compiling
from workbench.virtual_gpu.specs import WARP

LIBRARY_FILES = (str(Path(triton.__file__).parent),)
_FLOATS = {"fp16": np.float16, "bf16": np.float32, "fp32": np.float32, "fp64": np.float64}
_UNSIGNED = {1: np.uint8, 8: np.uint8, 16: np.uint16, 32: np.uint32, 64: np.uint64}
_NULL = np.uint64(0)


class Driver(DriverBase):  # type: ignore[misc]
    def __init__(self, gpu: Device) -> None:
        self.gpu = gpu
        self.utils = self
        self.launcher_cls = Launcher

    @classmethod
    def is_active(cls) -> bool:
        return True

    def map_python_to_cpp_type(self, ty: str) -> str:
        return str(ty_to_cpp(ty))

    def get_current_target(self) -> Any:
        major, minor = self.gpu.spec.capability
        return GPUTarget("cuda", 10 * major + minor, WARP)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        if device != 0:
            raise ValueError(f"There is one virtual GPU, number 0; got {device}")

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return self.gpu.spec.capability

    def get_device_properties(self, device: int) -> dict[str, float]:
        spec = self.gpu.spec
        return {
            "max_shared_mem": spec.shared_opt_in,
            "max_num_regs": spec.registers_per_block,
            "multiprocessor_count": spec.multiprocessors,
            "warpSize": WARP,
            **dict.fromkeys(("sm_clock_rate", "mem_clock_rate", "mem_bus_width"), math.nan),
        }

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_benchmarker(self) -> Callable[..., Any]:
        return do_bench

    def get_device_interface(self) -> Any:
        """For a `do_bench` that was imported before the block. It divides by the time, to choose
        how often to repeat, and so cannot be given NaN."""

        def forever(end: object) -> float:
            no_time()
            return math.inf

        event = SimpleNamespace(record=lambda: None, elapsed_time=forever)
        return SimpleNamespace(synchronize=lambda: None, Event=lambda **options: event)

    def get_empty_cache_for_benchmark(self) -> None:
        return None

    def clear_cache(self, cache: None) -> None:
        """There is no cache to clear."""

    def set_printf_fifo_size(self, size: int) -> None:
        """Nothing that a kernel prints is ever dropped."""

    def load_binary(self, name: str, compiled: Any, shared: int, device: int) -> tuple[Any, ...]:
        """The module, the kernel, its registers and spills, and the most threads that fit."""
        registers, spills = compiling.registers_and_spills(compiled)
        spec = self.gpu.spec
        warps = spec.registers_per_block // (WARP * 8 * max(1, math.ceil(registers / 8)))
        threads = min(spec.threads_per_block, warps * WARP)
        return *compiling.decoded(compiled), registers, spills, threads

    def unload_module(self, module: Any) -> None:
        """A real GPU's kernel that dies inside the block stays loaded."""


def do_bench(
    fn: Callable[[], Any],
    warmup: int = 25,
    rep: int = 100,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """Run the function once. Every time is NaN."""
    for x in grad_to_none or ():
        x.grad = None
    fn()
    if quantiles is not None and len(quantiles) > 1:
        return [no_time()] * len(quantiles)
    return [no_time()] if quantiles is None and return_mode == "all" else no_time()


class Launcher:
    """Turns the arguments of a Python call into the parameters of one kernel's PTX."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self.signature = dict(source.signature)
        self.metadata = metadata

    def __call__(self, x: int, y: int, z: int, stream: int, kernel: Any, *rest: Any) -> None:
        _, launch_metadata, on_enter, on_exit, *values = rest
        gpu = getattr(triton.runtime.driver._active, "gpu", None)
        if gpu is None:
            raise RuntimeError("This kernel was loaded for wb.virtual_gpu(), whose block has ended")
        grid = tuple(map(_grid_size, (x, y, z)))
        arguments = [
            parameter
            for (name, kind), value in zip(self.signature.items(), values, strict=True)
            for parameter in _parameters(str(name), kind, value)
        ]
        scratch = self._scratch(math.prod(grid), stream)
        arguments += [_pointer("Triton's scratch memory", scratch), _NULL]  # and the profiler's
        if on_enter is not None:
            on_enter(launch_metadata)
        if math.prod(grid) > 0:  # Triton skips an empty grid
            threads, shared = WARP * self.metadata.num_warps, self.metadata.shared
            gpu.launch(
                kernel,
                grid,
                threads,
                arguments,
                shared,
                opt_in=True,
                library_files=LIBRARY_FILES,
                compiler_owns_shared=True,
            )
        if on_exit is not None:
            on_exit(launch_metadata)

    def _scratch(self, blocks: int, stream: int) -> Any:
        size, alignment = self.metadata.global_scratch_size, self.metadata.global_scratch_align
        return _allocation._allocator.get()(blocks * size, alignment, stream) if size else None


def _grid_size(size: Any) -> int:
    if not hasattr(size, "__index__"):
        raise TypeError(f"A grid's sizes must be integers; got {size!r}")
    return int(size)


def _parameters(name: str, kind: Any, value: Any) -> Iterator[Any]:
    """A constant takes no parameter, and a tuple or a tensor descriptor takes several."""
    if isinstance(kind, tuple):
        for index, (item_kind, item) in enumerate(zip(kind, value, strict=True)):
            yield from _parameters(f"{name}[{index}]", item_kind, item)
    elif kind == "constexpr":
        return
    elif kind[0] == "*":
        yield _pointer(name, value)
    elif kind.startswith("tensordesc"):
        kinds = expand_signature([kind], None, "")
        for part_kind, part in zip(kinds, decompose_descriptor(value), strict=True):
            yield from _parameters(name, part_kind, part)
    elif kind in _FLOATS:
        yield _float(kind, float(value))
    else:
        bits = int(kind[1:])
        yield _UNSIGNED[bits](int(value) % (1 << max(bits, 8)))


def _float(kind: str, value: float) -> Any:
    with np.errstate(over="ignore"):
        number: Any = _FLOATS[kind](value)
    # Triton's launcher makes a bfloat16 by dropping half of a float32.
    return np.uint16(number.view(np.uint32) >> 16) if kind == "bf16" else number


def _pointer(name: str, value: Any) -> Pointer | np.uint64:
    if isinstance(value, triton.TensorWrapper):  # from triton.reinterpret
        value = value.base
    if tensors.is_tensor(value):
        return tensors.pointer(name, value)
    if value is None or isinstance(value, int):
        return np.uint64(value or 0)
    if not hasattr(value, "data_ptr"):
        raise TypeError(f"{name} must be a tensor or an address; got {type(value).__name__}")
    return np.uint64(value.data_ptr())
