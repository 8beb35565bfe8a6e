"""Loading numba-cuda, and saying what to do when it, its libraries or the driver will not work.

Each reason is a clause that can follow "because".
"""

import contextlib
import ctypes
import functools
import importlib
import importlib.util
import os
import re
import sys
from importlib import metadata
from typing import Any

from workbench.native import signals
from workbench.virtual_gpu import block

Version = tuple[int, int]

# We use private names of numba-cuda, so pyproject.toml holds it to this one minor version.
NUMBA_CUDA = (0, 30)
# What cuInit returns where there is a driver and no GPU: CUDA_ERROR_STUB_LIBRARY and _NO_DEVICE.
NO_GPU = (34, 100)
OLDEST_GPU_FOR_CUDA_13 = (7, 5)
# CUDA 12's packages have other names, so pip leaves these in place, and they are the ones loaded.
CUDA_13_LIBRARIES = "nvidia-nvvm nvidia-nvjitlink nvidia-cuda-nvrtc"


def why_unusable() -> str | None:
    """What stands in the way of running on a real GPU, or None."""
    return "this is inside a `with virtual_gpu()` block" if block.current() else _why_unusable()


@functools.cache
@signals.deferred()
def _why_unusable() -> str | None:
    if reason := why_no_compiler():
        return reason
    try:
        return _driver_problem() or _mismatch() or _linking_problem()
    except Exception as error:  # a half-installed driver or toolkit fails in many ways
        return f"CUDA did not start ({_summary(error)})"


@functools.cache
def why_no_compiler() -> str | None:
    """What stands in the way of compiling to PTX, which needs no driver; or None."""
    if importlib.util.find_spec("numba_cuda") is None:
        return f"numba-cuda is not installed. {_how_to_install()}"
    if reason := _too_old() or why_no_simulator():
        return reason
    from numba import config, cuda

    if cuda.implementation != "NVIDIA":  # it replaces numba's own module as Python starts
        return "numba-cuda was installed after Python started. Restart Python, or the kernel"
    if config.ENABLE_CUDASIM:
        return "NUMBA_ENABLE_CUDASIM is set"
    try:
        from workbench.virtual_gpu.sources.numba import internals

        if not internals.HAS_NVVM:
            return f"NVIDIA's compiler library, NVVM, was not found. {_how_to_install()}"
    except Exception as error:
        return f"numba-cuda did not load ({_summary(error)}). {_how_to_install()}"
    return None


@functools.cache
def why_no_simulator() -> str | None:
    """The virtual GPU gets its PTX through numba.cuda, which a broken numba-cuda takes along."""
    try:
        importlib.import_module("numba.cuda")
    except Exception as error:
        return (
            f"numba.cuda did not import ({_summary(error)}). To do without a GPU, "
            f"`pip uninstall numba-cuda` brings back numba's own. {_how_to_install()}"
        )
    return None


def wants_numbas_simulator() -> bool:
    return os.environ.get("NUMBA_ENABLE_CUDASIM", "0") not in ("", "0")


def is_meant_for_gpu() -> bool:
    """Whether there is a GPU, and numba-cuda to use it. To simulate would then hide a fault."""
    if wants_numbas_simulator() or importlib.util.find_spec("numba_cuda") is None:
        return False
    with contextlib.suppress(OSError):
        return _driver_library().cuInit(0) not in NO_GPU
    return False


def linker_version() -> Version:
    """Of the library that is really loaded, which pip's list of packages does not tell."""
    major, minor = importlib.import_module("cuda.bindings.nvjitlink").version()
    return major, minor


def _too_old() -> str | None:
    found = metadata.version("numba-cuda")
    if tuple(map(int, re.findall(r"\d+", found))) >= NUMBA_CUDA:
        return None
    return f"numba-cuda {found} is older than {_text(NUMBA_CUDA)}. {_how_to_install()}"


def _driver_library() -> ctypes.CDLL:
    """The driver is asked directly, as numba-cuda may be missing or broken."""
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _driver_version() -> Version | None:
    """The newest CUDA that the driver runs."""
    with contextlib.suppress(OSError, AttributeError):
        version = ctypes.c_int()
        if _driver_library().cuDriverGetVersion(ctypes.byref(version)) == 0:
            return version.value // 1000, version.value % 1000 // 10
    return None


def _driver_problem() -> str | None:
    from numba import cuda

    version = _driver_version()
    if version and version < (12, 0):
        return f"the NVIDIA driver is for CUDA {_text(version)}. Update it to CUDA 12 or later"
    if cuda.is_available():
        return None
    if version and cuda.cuda_error() and "NO_DEVICE" not in cuda.cuda_error():
        return f"the NVIDIA driver did not start ({cuda.cuda_error()})"
    return "no CUDA device or driver was found"


def _mismatch() -> str | None:
    """CUDA 13 builds kernels that an older driver cannot load, and builds none for older GPUs."""
    from numba import cuda

    if linker_version() < (13, 0):
        return None
    if (version := _driver_version()) and version < (13, 0):
        cause = f"the NVIDIA driver is for CUDA {_text(version)}"
    elif (capability := cuda.get_current_device().compute_capability) < OLDEST_GPU_FOR_CUDA_13:
        cause = f"the GPU has compute capability {_text(capability)}"
    else:
        return None
    remedy = _run(f"pip uninstall -y {CUDA_13_LIBRARIES}", _install_command(12))
    return f"{cause}, which needs the extra `cuda12`, and CUDA 13 is installed. {remedy}"


def _linking_problem() -> str | None:
    """Build and load an empty kernel, as only that shows that all the parts work together."""
    from numba import cuda

    try:
        cuda.jit("void()")(_empty_kernel)
    except Exception:
        compiler, linker = _compiler_version(cuda), linker_version()
        if compiler <= linker:
            raise
        package = "nvidia-nvvm" if linker >= (13, 0) else "nvidia-cuda-nvcc-cu12"
        remedy = _run(f'pip install "{package}=={_text(linker)}.*"')
        return (
            f"NVIDIA's compiler (NVVM {_text(compiler)}) is newer than its linker (nvJitLink "
            f"{_text(linker)}), as happens when torch has chosen the linker. {remedy}"
        )
    return None


def _empty_kernel() -> None:
    pass


def _compiler_version(cuda: Any) -> Version:
    """NVVM tells which CUDA it belongs to only in a comment at the top of its PTX."""
    ptx, _ = cuda.compile_ptx_for_current_device(_empty_kernel, "void()")
    found = re.search(r"release (\d+)\.(\d+)", ptx)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _how_to_install() -> str:
    if sys.platform not in ("linux", "win32") or sys.version_info >= (3, 15):
        return "It is made for Linux and Windows, and for Python 3.14 or older"
    version = _driver_version()
    major, extra = (12, "cuda12") if version and version < (13, 0) else (13, "cuda")
    return f"It comes with the extra `{extra}`. {_run(_install_command(major))}"


def _install_command(major: int) -> str:
    """This names numba-cuda and not our extra, which pip finds only inside a clone."""
    return f'pip install "numba-cuda[cu{major}]=={_text(NUMBA_CUDA)}.*"'


def _run(*commands: str) -> str:
    steps = " and then ".join(f"`{command}`" for command in commands)
    return f"Run {steps}. In a notebook, write %pip for pip, and then restart the kernel"


def _summary(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def _text(version: Version) -> str:
    return f"{version[0]}.{version[1]}"
