"""Giving each operand a row of the register file.

Compilers number thousands of registers, most of which live for a few instructions. Those share
rows, so that the file fits in the host's cache.
"""

from typing import NamedTuple

from workbench.virtual_gpu.ptx.syntax import Argument, Operand, Register, Special, Statement
from workbench.virtual_gpu.specs import WARP

WIDE_ROW = 8 * WARP
# These differ from launch to launch, as the arguments do.
LAUNCH_SPECIALS = {f"%{name}.{axis}" for name in ("ntid", "nctaid") for axis in "xyz"}
LAUNCH_SPECIALS |= {"%dynamic_smem_size", "%total_smem_size", "%nsmid"}


class Constant(NamedTuple):
    value: Operand
    width: int


def is_for_launch(x: Operand) -> bool:
    return type(x) is Argument or (type(x) is Special and x.name in LAUNCH_SPECIALS)


def width_of(x: Operand) -> int:
    if type(x) is Register:
        return 8 if x.bits == 64 else 4
    return x.width if type(x) is Constant else 8 if is_for_launch(x) else 4


class Rows:
    """The file has the launch's values first, then the constants, and then the registers."""

    def __init__(
        self,
        statements: list[Statement],
        sides: list[tuple[list[Operand], list[Operand]]],
        leaders: set[int],
    ) -> None:
        others = dict.fromkeys(
            x for _, sources in sides for x in sources if type(x) is not Register
        )
        others |= dict.fromkeys(Special(f"%ctaid.{axis}") for axis in "xyz")
        self.for_launch = [x for x in others if is_for_launch(x)]
        self.constants = [x for x in others if not is_for_launch(x)]
        self.offsets: dict[Operand, int] = {}
        self.size = 0
        for x in self.for_launch + self.constants:
            self.offsets[x] = self._new(width_of(x))
        self.first_register = self.size
        self._place_registers(sides, _last_uses(statements, sides, leaders))

    def _new(self, width: int) -> int:
        self.size += width * WARP
        return self.size - width * WARP

    def _place_registers(
        self, sides: list[tuple[list[Operand], list[Operand]]], last_uses: dict[Register, int]
    ) -> None:
        free: dict[int, list[int]] = {4: [], 8: []}
        for pc, (results, sources) in enumerate(sides):
            for x in results + sources:
                if x not in self.offsets:
                    spare = free[width_of(x)] if x in last_uses else None
                    self.offsets[x] = spare.pop() if spare else self._new(width_of(x))
            for x in dict.fromkeys(results + sources):
                if last_uses.get(x) == pc:
                    free[width_of(x)].append(self.offsets[x])


def _last_uses(
    statements: list[Statement], sides: list[tuple[list[Operand], list[Operand]]], leaders: set[int]
) -> dict[Register, int]:
    """Of the registers that are written and then read within one basic block, and nowhere else."""
    homes: dict[Operand, int] = {}  # the block of each, or -1 if it lives longer
    last: dict[Register, int] = {}
    block = 0
    for pc, (results, sources) in enumerate(sides):
        block = pc if pc in leaders else block
        for x in sources:
            homes[x], last[x] = block if homes.get(x) == block else -1, pc
        for x in results:
            home = homes.get(x, -1 if statements[pc].guard else block)
            homes[x], last[x] = block if home == block else -1, pc
    return {x: pc for x, pc in last.items() if homes[x] >= 0}
