"""A launch on a real GPU. numba-cuda links and loads the PTX, in its device arrays' context."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.virtual_gpu.sources import tensors
from workbench.virtual_gpu.sources.cuda_cpp import staging
from workbench.virtual_gpu.sources.cuda_cpp.arguments import Argument, ArrayArgument
from workbench.virtual_gpu.sources.cuda_cpp.nvrtc import Compiled

_SHARED_WITHOUT_ASKING = 48 << 10


def capability_if_any() -> tuple[int, int] | None:
    """Of the current GPU. The driver is asked first, as numba-cuda takes seconds to import."""
    try:
        from cuda.bindings import driver

        if driver.cuInit(0)[0]:
            return None
    except (ImportError, RuntimeError):
        return None
    from numba import cuda

    major, minor = cuda.get_current_device().compute_capability
    return major, minor


def capability() -> tuple[int, int]:
    if found := capability_if_any():
        return found
    raise RuntimeError(
        "No CUDA device or driver was found. To run the kernel on the CPU, launch it inside "
        "`with wb.virtual_gpu():`, or start the program with `workbench run`"
    )


@functools.lru_cache(maxsize=128)
def _library(compiled: Compiled) -> Any:
    from numba.cuda.codegen import CUDACodeLibrary

    library = CUDACodeLibrary(None, compiled.entry, entry_name=compiled.entry)
    library.get_asm_strs = lambda cc=None: [compiled.ptx]
    return library


def launch(
    compiled: Compiled,
    grid: Sequence[int],
    threads: Sequence[int],
    stream: Any,
    shared: int,
    arguments: Sequence[Argument],
) -> None:
    """It returns at once, unless NumPy's arrays must be copied back."""
    from cuda.bindings import driver
    from numba import cuda

    kernel = driver.CUkernel(int(_library(compiled).get_cufunc().kernel.handle))
    function = _checked(driver.cuKernelGetFunction(kernel))
    if shared > _SHARED_WITHOUT_ASKING:
        most = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        _checked(driver.cuFuncSetAttribute(function, most, shared))
    config = driver.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = grid
    config.blockDimX, config.blockDimY, config.blockDimZ = threads
    config.sharedMemBytes, config.hStream = shared, driver.CUstream(_handle(stream))

    staged = [(buffer, cuda.to_device(buffer.packed())) for buffer in staging.buffers(arguments)]
    addresses = {
        index: data.__cuda_array_interface__["data"][0] + buffer.offset(array)
        for buffer, data in staged
        for index, array in buffer.arrays.items()
    }
    values = [
        np.frombuffer(each, np.uint8)
        if isinstance(each, bytes)
        else np.array([addresses.get(index) or _address(each, config.hStream)], np.uint64)
        for index, each in enumerate(arguments)
    ]
    table = np.array([value.ctypes.data for value in values], np.uint64)
    _checked(driver.cuLaunchKernelEx(config, function, table.ctypes.data, 0))
    if staged:
        _checked(driver.cuStreamSynchronize(config.hStream))
    for buffer, data in staged:
        buffer.unpack(data.copy_to_host())


def _handle(stream: Any) -> int:
    """Of a stream of numba's, torch's or CuPy's, or the number itself."""
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    return int(getattr(stream, "cuda_stream", stream) or 0)


def _address(argument: ArrayArgument, stream: Any) -> int:
    from cuda.bindings import driver

    name, array = argument.name, argument.array
    if tensors.is_tensor(array):
        if not array.is_cuda and not array.is_pinned():
            raise ValueError(f"{name} is a {array.device} tensor; move it with .cuda()")
        return int(array.data_ptr())
    interface = array.__cuda_array_interface__
    if (theirs := interface.get("stream")) not in (None, int(stream)):  # its maker may be at work
        _checked(driver.cuStreamSynchronize(theirs))
    return int(interface["data"][0] or 0)


def _checked(returned: tuple[Any, ...]) -> Any:
    status, *values = returned
    if status:
        raise RuntimeError(f"The GPU's driver reports {status.name}")
    return values[0] if values else None
