"""How each target goes over rows. On the CPU a row belongs to one thread, on CUDA to one block."""

from collections.abc import Callable
from typing import NamedTuple

from workbench.compiler.codegen.statements import Lines, indent
from workbench.compiler.codegen.targets import CPU, CUDA, MAX_BLOCK, cpu_vectors
from workbench.compiler.kernels.loops import LoopKernel
from workbench.ir.rows import Reduction
from workbench.ir.spelling import type_name
from workbench.ir.value import Value


class RowLoops(NamedTuple):
    rows: Callable[[Lines, list[Value]], Lines]  # (the body, the kernel's reductions)
    along_row: Callable[[LoopKernel, int, Lines], Lines]  # (the kernel, its width, the body)
    once: Callable[[Lines], Lines]  # lines that one thread runs for the whole row
    combine: Callable[[Value, str], Lines]  # (a reduction, its name): merge the threads' results


def _cuda_rows(body: Lines, reductions: list[Value]) -> Lines:
    kinds = dict.fromkeys(type_name(value.dtype) for value in reductions)
    return [
        *(f"shared_{kind} = cuda.shared.array({MAX_BLOCK}, {kind})" for kind in kinds),
        "thread = cuda.threadIdx.x",
        "for row in range(int64(cuda.blockIdx.x), size, cuda.gridDim.x):",
        *indent(body),
    ]


def _cuda_along_row(kernel: LoopKernel, width: int, body: Lines) -> Lines:
    head = f"for i in range(thread * {width}, length, cuda.blockDim.x * {width}):"
    return [head, *indent([f"n = lanes(length - i, {width})", *body])]


def _cuda_combine(reduction: Value, name: str) -> Lines:
    assert isinstance(reduction.primitive, Reduction)
    shared = f"shared_{type_name(reduction.dtype)}"
    exchange = [
        f"{shared}[thread] = first({name})",
        "cuda.syncthreads()",
        f"{name} = " + reduction.primitive.merge.format(name, f"splat({shared}[thread ^ partner])"),
        "cuda.syncthreads()",
        "partner //= 2",
    ]
    return [
        "# Threads swap results in pairs, until each has that of the whole block.",
        "partner = cuda.blockDim.x // 2",
        "while partner > 0:",
        *indent(exchange),
    ]


ROW_LOOPS = {
    CPU: RowLoops(
        rows=lambda body, reductions: ["for row in range(start, stop):", *indent(body)],
        along_row=lambda kernel, width, body: cpu_vectors(kernel, width, "0", "length", body),
        once=lambda lines: lines,
        combine=lambda reduction, name: [],
    ),
    CUDA: RowLoops(
        rows=_cuda_rows,
        along_row=_cuda_along_row,
        once=lambda lines: ["if thread == 0:", *indent(lines)],
        combine=_cuda_combine,
    ),
}
