"""The source of a CUDA kernel that reduces rows. A row belongs to one block of threads."""

from workbench.compiler.codegen.accumulator import Accumulator
from workbench.compiler.codegen.printer import Work
from workbench.compiler.codegen.row import RowPrinter
from workbench.compiler.codegen.statements import Lines, indent
from workbench.compiler.codegen.targets import MAX_BLOCK
from workbench.compiler.kernels.base import Operand
from workbench.ir.spelling import type_name


class CudaRowPrinter(RowPrinter):
    width = 8

    def loops(self) -> Lines:
        kinds = dict.fromkeys(type_name(value.dtype) for value in self.reductions)
        return [
            *(f"shared_{kind} = cuda.shared.array({MAX_BLOCK}, {kind})" for kind in kinds),
            "thread = cuda.threadIdx.x",
            "for row in range(int64(cuda.blockIdx.x), size, cuda.gridDim.x):",
            *indent(self.row_start("size") + self.rounds()),
        ]

    def one_pass(
        self, accumulators: list[Accumulator], outputs: list[Operand], level: int
    ) -> Lines:
        inner = self.inner([each.term for each in accumulators], outputs)
        inner += [line for each in accumulators for line in each.update()]
        return [
            *(line for each in accumulators for line in each.start()),
            f"for i in range(thread * {self.width}, length, cuda.blockDim.x * {self.width}):",
            *indent([f"n = lanes(length - i, {self.width})", *inner]),
            *(line for each in accumulators for line in each.finish() + self._combine(each)),
        ]

    def store_once(self, x: Operand) -> Lines:
        return ["if thread == 0:", *indent(super().store_once(x))]

    def _combine(self, a: Accumulator) -> Lines:
        name, shared = self.speller.names[a.value], f"shared_{type_name(a.value.dtype)}"
        exchange = [
            f"{shared}[thread] = first({name})",
            "cuda.syncthreads()",
            f"{name} = " + a.reduction.merge.format(name, f"splat({shared}[thread ^ partner])"),
            "cuda.syncthreads()",
            "partner //= 2",
        ]
        return [
            "# Threads swap results in pairs, until each has that of the whole block.",
            "partner = cuda.blockDim.x // 2",
            "while partner > 0:",
            *indent(exchange),
        ]

    def work(self) -> Work:
        """A row's threads depend on its length alone, as its sums do."""
        rows, length = self.kernel.layout.rows, self.kernel.layout.length
        vectors = -(-length // self.width)
        threads = min(max(1 << (vectors - 1).bit_length(), 32), MAX_BLOCK)
        return Work(rows, max(length, 1) * (self.kernel.cost + 4), threads, blocks=rows)

    def simulated(self) -> Work:
        is_few = self.kernel.layout.rows <= 2 and self.kernel.layout.length > self.width
        return super().simulated()._replace(threads=2 if is_few else 1)
