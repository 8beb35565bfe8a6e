"""What numba asks of the CUDA driver: a device, a context, streams and events.

Every call has finished when it returns, so there is nothing for a stream or an event to wait for.
"""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from workbench.ir.dtypes import Array
from workbench.virtual_gpu import memory
from workbench.virtual_gpu.specs import WARP, Spec


class Stream:
    _handles = itertools.count(3)  # 0, 1 and 2 are CUDA's default streams

    def __init__(self, handle: int | None = None) -> None:
        self.handle = next(self._handles) if handle is None else handle

    def __int__(self) -> int:
        return self.handle

    def synchronize(self) -> None:
        pass

    def auto_synchronize(self) -> contextlib.AbstractContextManager["Stream"]:
        return contextlib.nullcontext(self)

    def add_callback(self, callback: Callable[..., Any], arg: Any = None) -> None:
        callback(self, 0, arg)

    async def async_done(self) -> "Stream":
        return self


class Event:
    def __init__(self, timing: bool = True) -> None:
        self._recorded: float | None = None

    def record(self, stream: Any = 0) -> None:
        self._recorded = time.perf_counter()

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass

    def wait(self, stream: Any = 0) -> None:
        pass

    def elapsed_time(self, evtend: "Event") -> float:
        """The milliseconds that the simulation took, which say nothing of a GPU."""
        if self._recorded is None or evtend._recorded is None:
            raise ValueError("Both events must be recorded before the time between them is read")
        return 1000 * (evtend._recorded - self._recorded)


class Device(contextlib.nullcontext[None]):
    """What `cuda.get_current_device()` gives, with the driver's names for its attributes."""

    id = PCI_BUS_ID = PCI_DEVICE_ID = PCI_DOMAIN_ID = KERNEL_EXEC_TIMEOUT = TCC_DRIVER = 0
    uuid = "GPU-00000000-0000-0000-0000-000000000000"
    supports_float16 = supports_bfloat16 = True
    WARP_SIZE = WARP
    TOTAL_CONSTANT_MEMORY = 64 << 10

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.name = f"Virtual {spec.name}".encode()
        self.compute_capability = spec.capability
        self.supports_fp8 = spec.capability >= (8, 9)
        self.COMPUTE_CAPABILITY_MAJOR, self.COMPUTE_CAPABILITY_MINOR = spec.capability
        self.SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO = 2 if spec.capability[1] == 0 else 64
        self.MULTIPROCESSOR_COUNT = spec.multiprocessors
        self.MAX_THREADS_PER_BLOCK = spec.threads_per_block
        self.MAX_THREADS_PER_MULTIPROCESSOR = spec.threads_per_multiprocessor
        self.MAX_THREADS_PER_MULTI_PROCESSOR = spec.threads_per_multiprocessor
        self.MAX_BLOCK_DIM_X, self.MAX_BLOCK_DIM_Y, self.MAX_BLOCK_DIM_Z = spec.block
        self.MAX_GRID_DIM_X, self.MAX_GRID_DIM_Y, self.MAX_GRID_DIM_Z = spec.grid
        self.MAX_REGISTERS_PER_BLOCK = spec.registers_per_block
        self.MAX_SHARED_MEMORY_PER_BLOCK = spec.shared_per_block
        self.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = spec.shared_opt_in
        self.MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = spec.shared_per_multiprocessor
        self.L2_CACHE_SIZE = spec.l2_cache

    def reset(self) -> None:
        pass

    def __repr__(self) -> str:
        return f"<CUDA device 0 '{self.name.decode()}'>"


class Devices(list[Device]):
    @property
    def current(self) -> Device:
        return self[0]


class MemoryInfo(NamedTuple):
    free: int
    total: int


class _Pinned(np.ndarray[Any, Any]):
    """A host array that the device can reach, for the length of `with cuda.mapped(...)`."""

    def free(self) -> None:
        pass


class Context:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self.device = Device(spec)
        self.gpus = Devices([self.device])

    def on_device(self, number: int | None = None) -> "Context":
        if number not in (None, 0):
            raise IndexError(f"There is one virtual GPU, number 0; got {number}")
        return self

    create_stream = create_external_stream = Stream
    create_event = Event

    def get_default_stream(self) -> Stream:
        return Stream(0)

    def get_legacy_default_stream(self) -> Stream:
        return Stream(1)

    def get_per_thread_default_stream(self) -> Stream:
        return Stream(2)

    def synchronize(self) -> None:
        pass

    def reset(self) -> None:
        pass

    @contextlib.contextmanager
    def defer_cleanup(self) -> Iterator[None]:
        yield

    def get_memory_info(self) -> MemoryInfo:
        used = sum(each.size for each in list(memory.allocations.values()))
        return MemoryInfo(self._spec.memory - used, self._spec.memory)

    def memhostalloc(self, size: int, **options: Any) -> Array:
        return memory.copy_of(np.zeros(size, np.uint8))

    memallocmanaged = memhostalloc

    def mempin(self, owner: Array, pointer: int, size: int, mapped: bool = False) -> Array:
        return owner.view(_Pinned)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"The virtual GPU's context has no {name}")
