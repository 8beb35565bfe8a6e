"""The source of a kernel that reduces rows: one pass over the row for each round of reductions."""

from workbench.compiler.codegen import row_columns
from workbench.compiler.codegen.accumulator import Accumulator
from workbench.compiler.codegen.loops import LoopPrinter
from workbench.compiler.codegen.printer import Work
from workbench.compiler.codegen.row_loops import ROW_LOOPS
from workbench.compiler.codegen.statements import Lines
from workbench.compiler.codegen.targets import (
    CPU,
    MAX_BLOCK,
    SCRATCH_LENGTH,
    Target,
    short_row_width,
)
from workbench.compiler.kernels.base import Operand, step_cost
from workbench.compiler.kernels.loops import LoopKernel
from workbench.ir import dtypes
from workbench.ir.rows import Reduction
from workbench.ir.spelling import type_name
from workbench.ir.value import Value

# The cost from which a value is kept for the next pass, not computed again. Each further scratch
# row crowds the cache, and has to save more.
_WORTH_KEEPING = (2, 20, 20)
# A row that is too long for the stack keeps one such dear value in its thread's workspace.
_WORTH_A_WORKSPACE, _MOST_WORKSPACE = 20, 512 << 10  # a cost, and bytes


class RowPrinter(LoopPrinter):
    def __init__(self, kernel: LoopKernel, target: Target) -> None:
        self.by_columns = target is CPU and row_columns.suits(kernel)
        super().__init__(kernel, target, tiled=not self.by_columns)
        # The number of lanes is fixed, so that the order of a sum is the same in every kernel.
        self.width = (short_row_width(kernel) or 32) if target is CPU else 8
        self.scratch: Lines = []
        self.spelling = ROW_LOOPS[target]
        self.reductions = [v for v in self.steps if isinstance(v.primitive, Reduction)]
        self.level: dict[Value, int] = {}  # how many passes over the row a value waits for
        for value in self.steps:
            waits = max((self.level.get(x, 0) for x in value.args), default=0)
            self.level[value] = waits + isinstance(value.primitive, Reduction)
        self.in_workspace = self._for_workspace()
        self.workspace = next((value.dtype for value in self.in_workspace.values()), None)

    def reserved(self) -> list[str]:
        return ["half"] if self.by_columns else []

    def loops(self) -> Lines:
        if self.by_columns:
            return row_columns.Columns(self).loops()
        body = self.row_start("stop")
        for level in range(max(self.level.values(), default=0) + 1):
            body += self._round(level)
        return self.scratch + self.spelling.rows(body, self.reductions)

    def work(self) -> Work:
        """On CUDA, a row's threads depend on its length alone, as its sums do."""
        rows, length = self.kernel.layout.rows, self.kernel.layout.length
        vectors = -(-length // self.width)
        threads = min(max(1 << (vectors - 1).bit_length(), 32), MAX_BLOCK)
        cost, multiple = max(length, 1) * (self.kernel.cost + 4), 1
        if self.by_columns:
            multiple = row_columns.STRIP
        room = 0 if self.workspace is None else length * self.workspace.itemsize
        return Work(rows, cost, threads, blocks=rows, multiple=multiple, workspace=room)

    def simulated(self) -> Work:
        is_few = self.kernel.layout.rows <= 2 and self.kernel.layout.length > self.width
        return super().simulated()._replace(threads=2 if is_few else 1)

    def _round(self, level: int) -> Lines:
        """All that can be done after so many passes."""
        lines = self.uniform_steps(v for v in self.steps if self.level[v] == level)
        ready = [x for x in self.kernel.outputs if self.level.get(x.value, 0) == level]
        for x in (each for each in ready if each.once_a_row):
            lines += self.spelling.once([f"{self.first_of_row(x)} = first({self.stored_text(x)})"])
        reductions = [v for v in self.reductions if self.level[v] == level + 1]
        outputs = [x for x in ready if not x.once_a_row]
        return lines + (self._pass(reductions, outputs, level) if reductions or outputs else [])

    def _pass(self, reductions: list[Value], outputs: list[Operand], level: int) -> Lines:
        accumulators = [Accumulator(v, self.speller, self.width) for v in reductions]
        terms = [each.term for each in accumulators]
        keep = self._worth_keeping(terms, level)
        inner = self.inner(terms + keep, outputs)
        for value in keep:
            row = "room" if self.in_workspace else self.speller.numbered("kept")
            if not self.in_workspace:
                self.scratch.append(f"{row} = scratch({type_name(value.dtype)})")
            self.kept[value] = f"load({row}, i, n)"
            inner.append(f"store({row}, i, n, {self.speller.names[value]})")
        lines = [line for each in accumulators for line in each.start()]
        inner += [line for each in accumulators for line in each.update()]
        lines += self.spelling.along_row(self.kernel, self.width, inner)
        for each in accumulators:
            lines += each.finish() + self.spelling.combine(
                each.value, self.speller.names[each.value]
            )
        return lines

    def _worth_keeping(self, targets: list[Value], level: int) -> list[Value]:
        if not self.target.has_stack or self.kernel.layout.length > SCRATCH_LENGTH:
            return [self.in_workspace[level]] if level in self.in_workspace else []
        limits = zip(
            self._needed_again(targets, level), _WORTH_KEEPING[len(self.kept) :], strict=False
        )
        return [value for (value, cost), least in limits if cost >= least]

    def _for_workspace(self) -> dict[int, Value]:
        """At most one value, under the level of the pass that computes it."""
        length = self.kernel.layout.length
        if not self.target.has_stack or length <= SCRATCH_LENGTH or self.by_columns:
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
