"""All that touches numba-cuda's compiler or a real device."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from importlib import metadata
from types import ModuleType
from typing import Any

from workbench import dtypes
from workbench.backends import cache, lanes
from workbench.backends.source import define, parameter_hints
from workbench.dtypes import Array, DType


@functools.cache
def why_unusable() -> str | None:
    """What stands in the way of running on a GPU, or None."""
    if importlib.util.find_spec("numba_cuda") is None:
        return "numba-cuda is not installed (it comes with the extra `cuda`)"
    from numba import config, cuda

    if config.ENABLE_CUDASIM:
        return "NUMBA_ENABLE_CUDASIM is set"
    try:
        return None if cuda.is_available() else "no CUDA device or driver was found"
    except Exception as error:  # a half-installed driver fails in many ways
        return f"the CUDA driver did not load ({type(error).__name__})"


@functools.cache
def _cuda() -> Any:
    """numba.cuda, taught our vectors."""
    if importlib.util.find_spec("numba_cuda") is None:
        raise RuntimeError(
            "Compiling for CUDA needs numba-cuda, which comes with the extra `cuda`."
        )
    from numba import cuda
    from numba.cuda import extending, typing

    from workbench.backends import lane_types
    from workbench.backends.cuda.instructions import CudaInstructions

    lane_types.register("cuda", CudaInstructions, extending, typing)
    return cuda


def _signature(function: Callable[..., None]) -> Any:
    from numba import types

    from workbench.backends.lane_types import numba_type

    def parameter(hint: Any) -> Any:
        if isinstance(hint, lanes.Layout):
            return types.UniTuple(types.int64, hint.count)
        return numba_type(hint.element)[::1] if isinstance(hint, lanes.Array) else numba_type(hint)

    return types.void(*map(parameter, parameter_hints(function)))


def ptx(source: str, capability: tuple[int, int] = (9, 0)) -> str:
    """The kernel as PTX. This needs numba-cuda, but no device and no driver."""
    cuda = _cuda()
    function = define(source, "kernel")
    text, _ = cuda.compile_ptx(function, _signature(function), device=False, cc=capability)
    return str(text)


@functools.cache
def compiled(source: str) -> Any:
    """The kernel for the current device, through numba's disk cache where that works."""
    cuda = _cuda()
    device = str(cuda.get_current_device().compute_capability)
    name = f"cuda_{cache.key(source, device, metadata.version('numba-cuda'))}"
    # numba caches only functions that have a file and a module. One signature to a file keeps
    # racing processes from mixing up their entries.
    path = cache.directory() / f"{name}.py"
    function = define(source, name, str(path))
    sys.modules[name] = ModuleType(name)
    try:
        if path.exists() or cache.replace(path, source.encode()):
            return cuda.jit(_signature(function), cache=True)(function)
    except Exception:  # a damaged entry; a fault in the kernel itself comes up again below
        cache.replace(path, source.encode())  # a new timestamp makes numba drop the entry
    return cuda.jit(_signature(function))(function)


def empty(count: int, dtype: DType) -> Any:
    return _cuda().device_array(count, dtypes.storage_dtype(dtype))


def upload(flat: Array) -> Any:
    return _cuda().to_device(flat)


def borrow(interface: dict[str, Any], owner: Any) -> Any:
    """Another library's device memory, without a copy."""
    return _cuda().from_cuda_array_interface(interface, owner=owner)


def synchronize() -> None:
    _cuda().synchronize()


def device_name() -> str:
    name = _cuda().get_current_device().name
    return str(name.decode() if isinstance(name, bytes) else name)
