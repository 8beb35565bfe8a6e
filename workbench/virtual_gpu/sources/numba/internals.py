"""All that the virtual GPU uses of numba.cuda beyond its documented API.

There are two `numba.cuda`: numba's own, and numba-cuda, which replaces it when it is installed.
They share most of their private names.
"""

import contextlib
import functools
import importlib
import linecache
import os
import re
import warnings
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from numba import cuda

from workbench.native import signals
from workbench.native.numba_internals import compiler_lock
from workbench.virtual_gpu.sources.numba import nvptx
from workbench.virtual_gpu.sources.patching import replaced

if numba.config.ENABLE_CUDASIM:
    raise RuntimeError(
        "The virtual GPU needs numba's CUDA compiler, which NUMBA_ENABLE_CUDASIM turns off. "
        "Unset that variable, and restart Python or the kernel."
    )

IS_NVIDIAS = cuda.implementation == "NVIDIA"

# numba-cuda 0.30 names np.row_stack in one module, and NumPy 2.5 has removed it.
if IS_NVIDIAS and not hasattr(np, "row_stack"):
    with replaced(np, row_stack=lambda arrays: np.vstack(arrays)):
        importlib.import_module("numba.cuda.np.arrayobj")

from numba.cuda import api, args, codegen, cudaimpl, dispatcher, target  # noqa: E402
from numba.cuda.cudadrv import devicearray, devices, driver, nvvm  # noqa: E402

Capability = tuple[int, int]
Patch = tuple[Any, str, Any]  # an object, one of its attributes, and what to put there

DeviceNDArray = devicearray.DeviceNDArray
ArgHint = args.ArgHint
require_contiguous = devicearray.sentry_contiguous
FOLDERS = tuple({os.path.dirname(module.__file__) + os.sep for module in (numba, dispatcher)})
HAS_NVVM = IS_NVIDIAS and nvvm.is_available()


@contextlib.contextmanager
def applied(patches: list[Patch]) -> Iterator[None]:
    """Put the patches in place for the block, but never under a compile in another thread."""
    undo = contextlib.ExitStack()
    try:
        with compiler_lock:
            for owner, name, value in patches:
                undo.enter_context(replaced(owner, **{name: value}))
        yield
    finally:
        with compiler_lock:
            undo.close()


# Compiling

_SHARED_ARRAY = re.compile(r"\s*([A-Za-z]\w*)[\w, ]*= *[\w.]*shared\.array(?!.*shared)", re.ASCII)

_compile_cuda = dispatcher.compile_cuda
_build_kernel = dispatcher._Kernel.__init__
_unique_name = cudaimpl._get_unique_smem_id
_call_template = dispatcher.CUDADispatcher.get_call_template


class _LinesOnly(target.CUDATargetContext.DIBuilder.fget(None)):  # type: ignore[misc]
    """Debug information with no variables, on some of which NVVM fails."""

    place = "", 0  # of the statement that is being compiled

    def mark_location(self, builder: Any, line: int) -> None:
        _LinesOnly.place = self.filepath, line
        super().mark_location(builder, line)

    def mark_variable(self, *rest: Any, **options: Any) -> None:
        pass

    update_variable = mark_variable


def _name_shared_array(prefix: str) -> str:
    """numba only numbers them. A fault names the variable if it is mangled in, as in C++."""
    file, line = _LinesOnly.place
    text = linecache.getline(file, line) or linecache.getline(os.path.basename(file), line)
    assigned = _SHARED_ARRAY.match(text)
    unique = _unique_name(prefix)
    return f"_ZZ{len(unique)}{unique}E{len(assigned[1])}{assigned[1]}" if assigned else unique


def compiler_patches(capability: Capability) -> list[Patch]:
    """With these numba compiles for that GPU with no driver, and always notes source lines."""
    device = SimpleNamespace(compute_capability=capability)
    patches: list[Patch] = [
        (dispatcher, "get_current_device", lambda: device),
        (dispatcher, "compile_cuda", _compile_with_lines),
        (target.CUDATargetContext, "DIBuilder", _LinesOnly),
        (cudaimpl, "_get_unique_smem_id", _name_shared_array),
        (dispatcher._Kernel, "__init__", _build_kernel_with_lines),
        (dispatcher._Kernel, "bind", lambda kernel: None),  # a real launch would still load it
        (dispatcher.CUDACache, "load_overload", lambda *_: None),
        (dispatcher.CUDACache, "save_overload", lambda *_: None),
        (codegen.CUDACodeLibrary, "_ensure_cc", lambda _, cc: cc or capability),
    ]
    if not IS_NVIDIAS:
        patches.append((dispatcher.CUDADispatcher, "get_call_template", _folded_call_template))
    if not HAS_NVVM:
        version = functools.partial(tuple, nvptx.IR_VERSION)
        library = SimpleNamespace(data_layout=nvptx.DATA_LAYOUT, get_ir_version=version)
        patches += [
            (nvvm, "NVVM", lambda: library),
            (codegen.CUDACodeLibrary, "get_asm_str", _ptx_by_llvm),
            (codegen.CUDACodeLibrary, "get_asm_strs", lambda *a, **k: [_ptx_by_llvm(*a, **k)]),
        ]
    return patches


def _compile_with_lines(function: Any, *rest: Any, **options: Any) -> Any:
    """numba's own functions get no lines, so their code is charged to the line that calls them."""
    options["lineinfo"] = not function.__code__.co_filename.startswith(FOLDERS)
    if "g" in options["nvvm_options"]:  # which would make a module of each function, for cuda-gdb
        options["nvvm_options"] = {k: v for k, v in options["nvvm_options"].items() if k != "g"}
    return _compile_cuda(function, *rest, **options)


def _build_kernel_with_lines(kernel: Any, *rest: Any, **options: Any) -> None:
    with signals.deferred(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Could not find source for function")
        _build_kernel(kernel, *rest, **(options | {"lineinfo": True}))
    kernel.lineinfo = True


def _folded_call_template(function: Any, types: Any, keywords: Any) -> Any:
    """numba's own target forgets to gather `*args` into a tuple, and so fails on max(a, b)."""
    _, types = function.fold_argument_types(types, keywords)
    return _call_template(function, types, {})


def _ptx_by_llvm(library: Any, cc: Capability | None = None) -> str:
    capability = library._ensure_cc(cc)[:2]
    known = vars(library).setdefault("ptx_by_llvm", {})  # apart from what a real GPU would load
    if capability not in known:
        modules = [nvvm.llvm_replace(_with_users_lines(text)) for text in library.llvm_strs]
        fastmath = bool(library._nvvm_options.get("fastmath"))
        known[capability] = nvptx.ptx_from(modules, capability, fastmath)
    return str(known[capability])


def _with_users_lines(module: str) -> str:
    """LLVM's PTX does not tell where a function was inlined, so numba's own lose their lines."""
    folder = re.search(r'DIFile\(directory: "([^"]*)"', module)
    is_numbas = folder and (folder[1].replace("\\5c", "\\") + os.sep).startswith(FOLDERS)
    return nvptx.without_lines(module) if is_numbas else module


def ptx_of_function(function: Any, types: tuple[Any, ...], capability: Capability) -> str:
    """A Python function as a kernel's PTX. This needs no block, and leaves nothing behind."""
    with compiler_lock, applied(compiler_patches(capability)):
        return ptx_of_kernel(dispatcher._Kernel(function, types), capability)


def ptx_of_kernel(kernel: Any, capability: Capability) -> str:
    """The PTX of one of a dispatcher's overloads, with the C++ that it calls linked in."""
    library = kernel.library
    with signals.deferred(), compiler_lock:
        needs_linking = HAS_NVVM and library._linking_files
        ptx = _linked(library, capability) if needs_linking else library.get_asm_str(capability)
    # numba takes a name like <stdin> for a file in the working folder.
    return re.sub(r'(?m)^(\s*\.file\s+\d+\s+")[^"]*[/\\](<[^"]*>")', r"\1\2", ptx)


def _linked(library: Any, capability: Capability) -> str:
    """float16 and bfloat16 are C++ functions to numba-cuda. Link-time optimisation inlines them."""
    # The linker refuses modules that differ on whether a mismatch of this flag is an error.
    flag = 'i32 {}, !"Debug Info Version"'
    modules = [text.replace(flag.format(2), flag.format(1)) for text in library.llvm_strs]
    options = library._nvvm_options | {"arch": "compute_{}{}".format(*capability), "gen-lto": None}
    linker = driver._Linker(cc=capability, lto=True, lineinfo=True)
    linker.add_ltoir(nvvm.compile_ir(modules, **options))
    for file in library._linking_files:
        linker.add_file_guess_ext(file, ignore_nonlto=True)
    return str(linker.get_linked_ptx().decode().strip("\0"))


# Choosing the overload


def kernel_for(function: Any, arguments: tuple[Any, ...]) -> Any:
    """The overload of a `@cuda.jit` function that takes these arguments, with source lines."""
    types = tuple(map(function.typeof_pyval, arguments))
    kernel = function.overloads.get(types)
    if kernel is None:
        kernel = function.compile(types) if function._can_compile else _declared(function, types)
    if not kernel.lineinfo:  # it was compiled for a real GPU, outside the block
        if "with_lines" not in vars(kernel):
            options = function.targetoptions
            kernel.with_lines = dispatcher._Kernel(
                function.py_func, kernel.signature.args, **options
            )
        return kernel.with_lines
    return kernel


def _declared(function: Any, types: tuple[Any, ...]) -> Any:
    """numba itself does not check a lone signature, and would read float64 as float32."""
    kernels = {kernel.signature: kernel for kernel in function.overloads.values()}
    addressed = tuple(  # numba-cuda takes an integer for a pointer
        want if isinstance(want, numba.types.CPointer) else given
        for given, want in zip(types, next(iter(kernels)).args, strict=True)
    )
    signature = function.typingctx.resolve_overload(function.py_func, kernels, addressed, {})
    if signature is None:
        declared = " or ".join(str(each.args) for each in kernels)
        raise TypeError(f"{function.__name__} is declared for {declared}, but was given {types}")
    return kernels[signature]


def exception_of(kernel: Any, code: int) -> tuple[type[Exception], tuple[Any, ...], Any]:
    """What a kernel with debug=True raised: a class, its arguments, and (function, file, line)."""
    kind, arguments, place = kernel.call_helper.get_exception(code)
    return kind, tuple(arguments or ()), place


# Launching, and the host's API

_configure = dispatcher.CUDADispatcher.configure


def launch_patches(launch: Callable[..., None], forall: Callable[..., None]) -> list[Patch]:
    """Send `kernel[...](...)` to `launch`, and `kernel.forall(...)(...)` to `forall`."""

    def configure(
        function: Any, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0
    ) -> Any:
        return _configure(function, griddim, blockdim, 0, sharedmem)

    def call(self: Any, *arguments: Any) -> None:
        launch(self.dispatcher, self.griddim, self.blockdim, self.sharedmem, arguments)

    def call_for_all(self: Any, *arguments: Any) -> None:
        forall(self.dispatcher, self.ntasks, self.thread_per_block, self.sharedmem, arguments)

    return [
        (dispatcher.CUDADispatcher, "configure", configure),
        (dispatcher._LaunchConfiguration, "__call__", call),
        (dispatcher.ForAll, "__call__", call_for_all),
        (dispatcher.config, "CUDA_LOW_OCCUPANCY_WARNINGS", 0),  # it is about time
    ]


def host_patches(context: Any, arrays: Any) -> list[Patch]:
    """numba's API reaches the driver through its current context, and through its array class."""
    runtime = SimpleNamespace(
        gpus=context.gpus,
        ensure_context=contextlib.nullcontext,
        get_or_create_context=context.on_device,
        reset=lambda: None,
    )
    return [
        (devices, "_runtime", runtime),
        *((module, "gpus", context.gpus) for module in (cuda, api, devices)),
        *((module, "from_cuda_array_interface", arrays.borrow) for module in (cuda, api)),
        *((module, "is_cuda_array", arrays.is_foreign) for module in (cuda, api)),
        (cuda, "as_cuda_array", arrays.as_device_array),
        (devicearray, "DeviceNDArray", arrays.DeviceArray),
        (devicearray, "auto_device", arrays.on_device),
        (cuda, "is_available", lambda: True),
        (cuda, "event_elapsed_time", lambda start, end: start.elapsed_time(end)),
        *((cuda, name, lambda: None) for name in ("profile_start", "profile_stop")),
        (cuda, "profiling", contextlib.nullcontext),
    ]
