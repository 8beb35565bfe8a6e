"""All that we use of numba beyond its documented API. pyproject.toml caps its version for this."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from llvmlite.binding.newpassmanagers import NewPassManager
from numba import types
from numba.core import cgutils as cgutils
from numba.core import codegen, compiler
from numba.core import typing as typing
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

compiler_lock = global_compiler_lock

if hasattr(os, "register_at_fork"):
    # A child would inherit the lock without the thread that holds it.
    os.register_at_fork(
        before=compiler_lock.acquire,
        after_in_parent=compiler_lock.release,
        after_in_child=compiler_lock.release,
    )


@functools.cache
def machine() -> tuple[str, str, str]:
    """The triple, the CPU and the features that we compile for.

    They are part of each kernel's name on disk, so they stay put if numba's variables change.
    """
    triple, cpu, features = cpu_target.target_context.codegen().magic_tuple()
    return triple, cpu, features


class Compiled(NamedTuple):
    symbol: str  # of the C function
    object_file: bytes
    assembly: str


class _Codegen(codegen.JITCPUCodegen):  # type: ignore[misc]
    """A code generator for one function. numba's shared one never lets go of anything."""

    def __init__(self) -> None:
        self._managers: list[Any] = []
        super().__init__("kernel")

    def _get_host_cpu_name(self) -> str:
        return machine()[1]

    def _get_host_cpu_features(self) -> str:
        return machine()[2]

    def _module_pass_manager(self, **options: Any) -> Any:
        self._managers.append(super()._module_pass_manager(**options))
        return self._managers[-1]

    def _function_pass_manager(self, **options: Any) -> Any:
        self._managers.append(super()._function_pass_manager(**options))
        return self._managers[-1]

    def free_passes(self) -> None:
        """llvmlite 0.50 does not, which costs half a megabyte for each kernel."""
        for manager, _ in self._managers:
            NewPassManager._dispose(manager)
            manager.detach()


def inner_symbol(symbol: str) -> str:
    """Of the function that a C function wraps. It is for `call_inner`."""
    return symbol.removeprefix("cfunc.")


def call_inner(builder: Any, address: Any, args: Sequence[Any]) -> None:
    """Call as numba does, with places for a result and an exception. That saves one call."""
    with builder.goto_entry_block():
        unused = builder.alloca(cgutils.voidptr_t)
    kind = ir.FunctionType(ir.IntType(32), [each.type for each in (unused, unused, *args)])
    builder.call(builder.inttoptr(address, kind.as_pointer()), [unused, unused, *args])


def compile_c_function(
    function: Callable[..., None], parameters: Sequence[Any], with_assembly: bool = False
) -> Compiled:
    """As `numba.cfunc`, but the result is an object file, and no code stays in memory."""
    flags = compiler.Flags()
    flags.no_cpython_wrapper, flags.no_cfunc_wrapper, flags.no_compile = True, False, True
    flags.error_model = "numpy"  # a division by zero is a value, not an exception
    contexts = cpu_target.typing_context, cpu_target.target_context
    with compiler_lock:
        generator = _Codegen()
        library = generator.create_library(function.__name__)
        library.enable_object_caching()
        signature = tuple(parameters), types.void
        result = compiler.compile_extra(*contexts, function, *signature, flags, {}, library)
        _, _, (object_file, _) = library.serialize_using_object_code()
        assembly = library.get_asm_str() if with_assembly else ""
        generator.free_passes()
    return Compiled(result.fndesc.llvm_cfunc_wrapper_name, object_file, assembly)
