"""What the kernels that reduce rows share: one pass over the row for each round of reductions."""

from workbench.compiler.codegen.accumulator import Accumulator
from workbench.compiler.codegen.loops import LoopPrinter
from workbench.compiler.codegen.statements import Lines
from workbench.compiler.codegen.targets import Target
from workbench.compiler.kernels.base import Operand
from workbench.compiler.kernels.loops import LoopKernel
from workbench.ir.rows import Reduction
from workbench.ir.value import Value


class RowPrinter(LoopPrinter):
    """A subclass gives the `loops` over rows, and says how to make `one_pass` along a row."""

    width: int  # fixed, so that the order of a sum is the same in every kernel

    def __init__(self, kernel: LoopKernel, target: Target, tiled: bool = True) -> None:
        super().__init__(kernel, target, tiled)
        self.reductions = [v for v in self.steps if isinstance(v.primitive, Reduction)]
        self.level: dict[Value, int] = {}  # how many passes over the row a value waits for
        for value in self.steps:
            waits = max((self.level.get(x, 0) for x in value.args), default=0)
            self.level[value] = waits + isinstance(value.primitive, Reduction)
        self.levels = range(max(self.level.values(), default=0) + 1)

    def one_pass(
        self, accumulators: list[Accumulator], outputs: list[Operand], level: int
    ) -> Lines:
        """A loop along the row, which completes these reductions and stores these outputs."""
        raise NotImplementedError

    def store_once(self, x: Operand) -> Lines:
        """Store an output that has one element for each row."""
        return [f"{self.first_of_row(x)} = first({self.stored_text(x)})"]

    def reductions_of(self, level: int) -> list[Value]:
        """Those that the pass of this level computes."""
        return [v for v in self.reductions if self.level[v] == level + 1]

    def outputs_of(self, level: int, once_a_row: bool) -> list[Operand]:
        outputs = (x for x in self.kernel.outputs if x.once_a_row == once_a_row)
        return [x for x in outputs if self.level.get(x.value, 0) == level]

    def steps_between_passes(self, level: int) -> Lines:
        return self.uniform_steps(v for v in self.steps if self.level[v] == level)

    def rounds(self) -> Lines:
        """All the work on one row."""
        lines = []
        for level in self.levels:
            lines += self.steps_between_passes(level)
            lines += [line for x in self.outputs_of(level, True) for line in self.store_once(x)]
            reductions, outputs = self.reductions_of(level), self.outputs_of(level, False)
            if reductions or outputs:
                accumulators = [Accumulator(v, self.speller, self.width) for v in reductions]
                lines += self.one_pass(accumulators, outputs, level)
        return lines
