"""NVIDIA's compiler of CUDA C++, as a library. It needs no GPU and no driver."""

import functools
import hashlib
import importlib
import re
import warnings
from dataclasses import dataclass
from typing import Any

from workbench.virtual_gpu.sources.cuda_cpp import signature
from workbench.virtual_gpu.sources.cuda_cpp.headers import FIRST, HEADERS

_INSTALL = 'It comes with the extra `cuda`: run `pip install "numba-cuda[cu13]>=0.30"`'


@dataclass(frozen=True, eq=False)
class Compiled:
    ptx: str
    entry: str  # the kernel's name in the PTX
    file: str  # the source's name there
    parameters: tuple[signature.Parameter, ...]


@functools.cache
def _library() -> Any:
    try:
        library = importlib.import_module("cuda.bindings.nvrtc")
        library.nvrtcVersion()  # which loads the library itself
    except (ImportError, RuntimeError) as error:
        raise ImportError(
            f"CUDA C++ needs NVIDIA's compiler, NVRTC ({error}). {_INSTALL}"
        ) from None
    return library


@functools.cache
def include_folders() -> tuple[str, ...]:
    from cuda.pathfinder import find_nvidia_header_directory

    return tuple(filter(None, map(find_nvidia_header_directory, ("cudart", "cccl", "nvcc"))))


@functools.lru_cache(maxsize=128)
def compile_kernel(source: str, name: str, capability: tuple[int, int]) -> Compiled:
    nvrtc = _library()
    file = f"<cuda_{hashlib.sha256(source.encode()).hexdigest()[:6]}.cu>"
    text = source.removeprefix("\ufeff").encode()
    headers = [each.encode() for each in HEADERS.values()], [each.encode() for each in HEADERS]
    program = _result(nvrtc.nvrtcCreateProgram(text, file.encode(), len(HEADERS), *headers))
    try:
        expressions = name.encode(), signature.probe_of(name).encode()
        for expression in expressions:
            _result(nvrtc.nvrtcAddNameExpression(program, expression))
        options = ["-arch=compute_{}{}".format(*capability), "-lineinfo", f"-include={FIRST}"]
        options.append("-diag-suppress=47,177,550")  # of macros redefined, and unused variables
        options += [f"-I{folder}" for folder in include_folders()]
        if tuple(nvrtc.nvrtcVersion()[1:]) >= (12, 9):  # or it starts the driver, to use its cache
            options.append("-no-cache")
        [failed] = nvrtc.nvrtcCompileProgram(program, len(options), [x.encode() for x in options])
        log = _text(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        if failed:
            raise ValueError(_explained(log, name))
        ptx = _text(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
        entry, probe = (
            _result(nvrtc.nvrtcGetLoweredName(program, x)).decode() for x in expressions
        )
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    ptx = re.sub(
        rf'(\.file\s+\d+\s+").*{re.escape(file)}', rf"\1{file}", ptx
    )  # NVRTC adds a folder
    if log:
        warnings.warn(f"NVRTC warns of {name}:\n{log}", SyntaxWarning, stacklevel=5)
    return Compiled(ptx, entry, file, signature.parameters(probe, source, name))


def _result(returned: tuple[Any, ...]) -> Any:
    status, *values = returned
    if status:
        raise RuntimeError(f"NVRTC failed with {status.name}")
    return values[0] if values else None


def _text(program: Any, get_size: Any, get: Any) -> str:
    buffer = bytearray(_result(get_size(program)))
    _result(get(program, buffer))
    return buffer.rstrip(b"\0").decode(errors="replace").strip()


def _explained(log: str, name: str) -> str:
    """The compiler's messages, less those about the lines that we added."""
    messages = re.split(r"\n\s*\n", log)
    ours = (FIRST, "__nv_name_map", "Remark:")
    theirs = [m for m in messages if not m.startswith(ours) and "detected in the compil" not in m]
    if any("error" in message.partition("\n")[0] for message in theirs):
        return "The CUDA source does not compile:\n\n" + "\n\n".join(theirs)
    first = re.search(r"error: (.*)", log)
    return (
        f"The source must have one __global__ function {name!r}. A template needs its "
        f"arguments, as in 'scale<float>'. NVRTC says: {first[1] if first else log}"
    )
