"""Making the CPU follow IEEE 754's default rules, whatever another library has set."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from workbench.native.numba_internals import cgutils

I32, I64 = ir.IntType(32), ir.IntType(64)


def default_float_rules(builder: Any, triple: str) -> Callable[[], Any]:
    """Set the CPU's register that says how to round and whether to flush. Returns the way back."""

    def intrinsic(name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [each.type for each in args])
        return builder.call(builder.module.declare_intrinsic(name, fnty=kind), args)

    if triple.startswith("x86_64"):
        before, default = (cgutils.alloca_once_value(builder, I32(n)) for n in (0, 0x1F80))
        intrinsic("llvm.x86.sse.stmxcsr", ir.VoidType(), before)
        intrinsic("llvm.x86.sse.ldmxcsr", ir.VoidType(), default)
        return lambda: intrinsic("llvm.x86.sse.ldmxcsr", ir.VoidType(), before)
    if triple.startswith(("aarch64", "arm64")):
        before = intrinsic("llvm.aarch64.get.fpcr", I64)
        intrinsic("llvm.aarch64.set.fpcr", ir.VoidType(), I64(0))
        return lambda: intrinsic("llvm.aarch64.set.fpcr", ir.VoidType(), before)
    return lambda: None
