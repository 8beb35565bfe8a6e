"""The source of a CPU kernel that reduces rows. A row belongs to one thread."""

from workbench.compiler.codegen import row_columns
from workbench.compiler.codegen.accumulator import Accumulator
from workbench.compiler.codegen.printer import Work
from workbench.compiler.codegen.row import RowPrinter
from workbench.compiler.codegen.statements import Lines, indent
from workbench.compiler.codegen.targets import SCRATCH_LENGTH, Target, cpu_vectors, short_row_width
from workbench.compiler.kernels.base import Operand, step_cost
from workbench.compiler.kernels.loops import LoopKernel
from workbench.ir import dtypes
from workbench.ir.spelling import type_name
from workbench.ir.value import Value

# The cost from which a value is kept for the next pass, not computed again. Each further scratch
# row crowds the cache, and has to save more.
_WORTH_KEEPING = (2, 20, 20)
# A row that is too long for the stack keeps one such dear value in its thread's workspace.
_WORTH_A_WORKSPACE, _MOST_WORKSPACE = 20, 512 << 10  # a cost, and bytes


class CpuRowPrinter(RowPrinter):
    def __init__(self, kernel: LoopKernel, target: Target) -> None:
        self.by_columns = row_columns.suits(kernel)
        super().__init__(kernel, target, tiled=not self.by_columns)
        self.width = short_row_width(kernel) or 32
        self.scratch: Lines = []
        self.in_workspace = self._for_workspace()
        self.workspace = next((value.dtype for value in self.in_workspace.values()), None)

    def reserved(self) -> list[str]:
        return ["half"] if self.by_columns else []

    def loops(self) -> Lines:
        if self.by_columns:
            return row_columns.Columns(self).loops()
        body = self.row_start("stop") + self.rounds()
        return [*self.scratch, "for row in range(start, stop):", *indent(body)]

    def work(self) -> Work:
        rows, length = self.kernel.layout.rows, self.kernel.layout.length
        cost = max(length, 1) * (self.kernel.cost + 4)
        multiple = row_columns.STRIP if self.by_columns else 1
        room = 0 if self.workspace is None else length * self.workspace.itemsize
        return Work(rows, cost, multiple=multiple, workspace=room)

    def one_pass(
        self, accumulators: list[Accumulator], outputs: list[Operand], level: int
    ) -> Lines:
        terms = [each.term for each in accumulators]
        keep = self._worth_keeping(terms, level)
        inner = self.inner(terms + keep, outputs)
        for value in keep:
            row = "room" if self.in_workspace else self.speller.numbered("kept")
            if not self.in_workspace:
                self.scratch.append(f"{row} = scratch({type_name(value.dtype)})")
            self.kept[value] = f"load({row}, i, n)"
            inner.append(f"store({row}, i, n, {self.speller.names[value]})")
        inner += [line for each in accumulators for line in each.update()]
        return [
            *(line for each in accumulators for line in each.start()),
            *cpu_vectors(self.kernel, self.width, "0", "length", inner),
            *(line for each in accumulators for line in each.finish()),
        ]

    def _worth_keeping(self, targets: list[Value], level: int) -> list[Value]:
        if self.kernel.layout.length > SCRATCH_LENGTH:
            return [self.in_workspace[level]] if level in self.in_workspace else []
        limits = zip(
            self._needed_again(targets, level), _WORTH_KEEPING[len(self.kept) :], strict=False
        )
        return [value for (value, cost), least in limits if cost >= least]

    def _for_workspace(self) -> dict[int, Value]:
        """At most one value, under the level of the pass that computes it."""
        length = self.kernel.layout.length
        if length <= SCRATCH_LENGTH or self.by_columns:
            return {}
        for level in range(max(self.level.values(), default=0)):
            terms = [v.args[0] for v in self.reductions if self.level[v] == level + 1]
            for value, cost in self._needed_again(terms, level)[:1]:
                if cost >= _WORTH_A_WORKSPACE and length * value.dtype.itemsize <= _MOST_WORKSPACE:
                    return {level: value}
        return {}

    def _needed_again(self, targets: list[Value], level: int) -> list[tuple[Value, int]]:
        """The values of this pass that a later pass needs, with their costs; the dearest first."""
        now = set(self.needed(targets)) - self.kept.keys()
        later = [v for v in self.steps if v in self.varying and self.level[v] > level]
        shared = dict.fromkeys(arg for value in later for arg in value.args if arg in now)
        costs = {
            value: sum(map(step_cost, self.needed([value])))
            for value in shared
            if value.dtype in (dtypes.float32, dtypes.float64)
        }
        return sorted(costs.items(), key=lambda item: -item[1])
