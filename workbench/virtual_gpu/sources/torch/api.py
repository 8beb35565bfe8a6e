"""`torch.cuda` and `torch.accelerator`, answering for one virtual GPU.

Every launch has ended when it returns, so streams and events have nothing to wait for. The device
draws its random numbers from the CPU's generator.
"""

import contextlib
import functools
import itertools
import sys
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import torch

from workbench.virtual_gpu.sources.patching import functions_replaced, replaced
from workbench.virtual_gpu.sources.timing import no_time
from workbench.virtual_gpu.sources.torch import places
from workbench.virtual_gpu.sources.torch.moving import CUDA, place_named
from workbench.virtual_gpu.sources.torch.places import Place, usage
from workbench.virtual_gpu.specs import WARP, Spec

CUDA_VERSION = "13.0"  # for a build of torch that has none
_CpuGenerator: Any = torch._C.Generator
_start_profile = torch.autograd.profiler.profile.__init__
_LEGACY_TYPES = "BFloat16 Bool Byte Char Double Float Half Int Long Short".split()


def _returning(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


_nothing = _returning(None)


class Event:
    device = CUDA
    __init__ = record = wait = synchronize = _nothing
    query = _returning(True)

    def elapsed_time(self, end_event: "Event") -> float:
        return no_time()


class Stream(torch.Stream):  # type: ignore[misc]
    device, device_index = CUDA, 0
    wait_event = wait_stream = synchronize = _nothing
    query, is_capturing = _returning(True), _returning(False)
    _numbers = itertools.count()
    __hash__, __eq__, __ne__ = object.__hash__, object.__eq__, object.__ne__
    stream_id = native_handle = property(lambda self: self.cuda_stream)

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return super().__new__(cls, device="cpu")

    def __init__(self, device: Any = None, priority: int = 0, **options: Any) -> None:
        self.priority = priority
        self.cuda_stream = next(self._numbers)
        self._outer: list[Stream] = []

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()

    def __enter__(self) -> "Stream":
        self._outer.append(_streams.current)
        _streams.current = self
        return self

    def __exit__(self, *error: object) -> None:
        _streams.current = self._outer.pop()


_DEFAULT_STREAM = Stream()
_streams = SimpleNamespace(current=_DEFAULT_STREAM)


class _AnyGenerator(type(_CpuGenerator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _CpuGenerator)


class Generator(_CpuGenerator, metaclass=_AnyGenerator):  # type: ignore[misc]
    device = CUDA

    def __new__(cls, device: Any = "cpu") -> Any:
        if place_named(device) is Place.DEVICE:
            return super().__new__(cls)
        return _CpuGenerator(device)


class CUDAGraph:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("The virtual GPU cannot capture CUDA graphs")


def _select(device: Any = None) -> int:
    """There is one device. torch passes -1 for "leave it as it is"."""
    if not isinstance(device, int) or device > 0:
        place_named(device)
    return 0


def _properties(spec: Spec, device: Any = None) -> SimpleNamespace:
    _select(device)
    return SimpleNamespace(
        name=f"Virtual NVIDIA {spec.name}",
        major=spec.capability[0],
        minor=spec.capability[1],
        total_memory=spec.memory,
        multi_processor_count=spec.multiprocessors,
        max_threads_per_block=spec.threads_per_block,
        max_threads_per_multi_processor=spec.threads_per_multiprocessor,
        regs_per_multiprocessor=spec.registers_per_block,
        shared_memory_per_block=spec.shared_per_block,
        shared_memory_per_block_optin=spec.shared_opt_in,
        shared_memory_per_multiprocessor=spec.shared_per_multiprocessor,
        L2_cache_size=spec.l2_cache,
        warp_size=WARP,
        is_integrated=0,
        is_multi_gpu_board=0,
        gcnArchName=spec.name,
        uuid=uuid.UUID(int=0),
    )


def _memory_stats(device: Any = None) -> dict[str, int]:
    """The bytes of live tensors. Nothing is rounded up or kept for reuse."""
    stats = {
        f"{kind}_bytes.all.{when}": size
        for kind in ("active", "allocated", "requested", "reserved")
        for when, size in vars(usage).items()
    }
    return defaultdict(int, stats)


def _reset_peak(device: Any = None) -> None:
    usage.peak = usage.current


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


def _legacy_type(name: str) -> type:
    """Such as torch.cuda.FloatTensor."""
    on_host = getattr(torch, name)
    members = {"__module__": "torch.cuda", "dtype": on_host.dtype, "is_cuda": True}
    return type(name, (), members | {"__new__": lambda cls, *args: on_host(*args).cuda()})


def _saved_location(storage: Any) -> str | None:
    return str(CUDA) if places.labelled(storage) is Place.DEVICE else None


def _restore(storage: Any, location: str) -> Any:
    """For `torch.load` of what was saved on a GPU, or is mapped to one."""
    if not location.startswith("cuda"):
        return None
    places.label(storage, Place.DEVICE)
    return storage


def _device_module(device: Any = None) -> Any:
    return getattr(torch, torch.device("cuda" if device is None else device).type)


def _profile_the_host(profile: Any, *args: Any, use_device: Any = None, **kwargs: Any) -> None:
    if use_device is not None:
        no_time()  # for its warning
    _start_profile(profile, *args, **kwargs)


def _cuda(spec: Spec) -> dict[str, Any]:
    """torch builds the rest of torch.cuda on these."""
    return {
        **dict.fromkeys(("init", "_lazy_init", "empty_cache", "ipc_collect", "_sleep"), _nothing),
        **dict.fromkeys(("is_available", "is_initialized", "is_bf16_supported"), _returning(True)),
        **dict.fromkeys(("current_device", "_exchange_device", "_maybe_exchange_device"), _select),
        **dict.fromkeys(("set_device", "synchronize"), lambda device=None: _select(device) or None),
        **{f"{name}Tensor": _legacy_type(f"{name}Tensor") for name in _LEGACY_TYPES},
        "device_count": _returning(1),
        "get_device_properties": functools.partial(_properties, spec),
        "get_arch_list": lambda: ["sm_{}{}".format(*spec.capability)],
        "CUDAGraph": CUDAGraph,
        "Event": Event,
        "Stream": Stream,
        "current_stream": lambda device=None: _streams.current,
        "default_stream": _returning(_DEFAULT_STREAM),
        "set_stream": lambda stream: setattr(_streams, "current", stream or _streams.current),
        "is_current_stream_capturing": _returning(False),
        "set_sync_debug_mode": _nothing,
        "default_generators": (torch.default_generator,),
        "manual_seed": _seed,
        "manual_seed_all": _seed,
        **dict.fromkeys(("seed", "seed_all"), lambda: _seed(torch.default_generator.seed())),
        "initial_seed": torch.initial_seed,
        "get_rng_state": lambda device="cuda": torch.get_rng_state(),
        "set_rng_state": lambda new_state, device="cuda": torch.set_rng_state(new_state),
        "memory_stats": _memory_stats,
        "memory_summary": lambda *args, **kwargs: f"{usage}, in bytes",
        "mem_get_info": lambda device=None: (spec.memory - usage.current, spec.memory),
        "reset_peak_memory_stats": _reset_peak,
        "reset_accumulated_memory_stats": _nothing,
        "set_per_process_memory_fraction": _nothing,
    }


def _accelerator(cuda: dict[str, Any]) -> dict[str, Any]:
    """torch.accelerator is built on these functions of torch._C."""
    functions = {
        "getAccelerator": _returning(torch.device("cuda")),
        **dict.fromkeys(("getDeviceIndex", "exchangeDevice", "maybeExchangeDevice"), _select),
        **dict.fromkeys(("setDeviceIndex", "synchronizeDevice"), _select),
        **dict.fromkeys(("emptyCache", "emptyHostCache", "resetAccumulatedStats"), _nothing),
        "isAllocatorInitialized": _returning(True),
        "getStream": cuda["current_stream"],
        "setStream": cuda["set_stream"],
        "getDeviceStats": _memory_stats,
        "resetPeakStats": _reset_peak,
        "getMemoryInfo": cuda["mem_get_info"],
    }
    return {f"_accelerator_{name}": function for name, function in functions.items()}


@contextlib.contextmanager
def patched(spec: Spec) -> Iterator[None]:
    cuda = _cuda(spec)
    nvtx = dict.fromkeys(("range_push", "range_pop", "range_start", "range_end", "mark"), _nothing)
    restorers = [(0, _saved_location, _restore), *torch.serialization._package_registry]
    with contextlib.ExitStack() as stack:
        stack.enter_context(functions_replaced(torch.cuda, **cuda))
        for part in ("graphs", "memory", "random", "streams"):  # which call their own by name
            module = sys.modules[f"torch.cuda.{part}"]
            shared = {name: getattr(torch.cuda, name) for name in cuda.keys() & vars(module)}
            stack.enter_context(replaced(module, **shared))
        for patch in (
            functions_replaced(torch.cuda.nvtx, **nvtx),
            functions_replaced(torch._C, **_accelerator(cuda)),
            functions_replaced(torch._C, _cuda_getCurrentRawStream=_returning(0)),
            functions_replaced(torch, get_device_module=_device_module),
            replaced(torch, Event=Event, Generator=Generator, Stream=Stream),
            replaced(torch.version, cuda=torch.version.cuda or CUDA_VERSION),
            replaced(torch.serialization, _package_registry=restorers),
            replaced(torch.autograd.profiler.profile, __init__=_profile_the_host),
        ):
            stack.enter_context(patch)
        yield
