"""Handlers: the functions that execute an instruction for a warp.

Each spelling, such as add.rn.f32, gets a handler of its own, compiled when it is first met and then
kept on disk. No kernel is ever compiled: it becomes a list of handlers and their operands, which is
known as threaded code (Bell, "Threaded Code", Communications of the ACM 16(6), 1973).
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from workbench.virtual_gpu.checks.undefined import BY_HANDLER, MIX
from workbench.virtual_gpu.machine.host import (
    ROUNDINGS,
    call,
    compiled,
    copy_lanes,
    inline,
    set_rounding,
    vectorised,
)
from workbench.virtual_gpu.machine.spelling import Spelling
from workbench.virtual_gpu.machine.state import Instruction, Warp, operand
from workbench.virtual_gpu.machine.structs import UNSIGNED, scratch
from workbench.virtual_gpu.specs import WARP

Handler: TypeAlias = Callable[[Warp, Instruction], None]
Meaning: TypeAlias = Callable[..., int]  # from the bits of one lane's sources to its result's

_TO_NEAREST = ROUNDINGS["rn"]
MOST_SOURCES = 4


class Operation(NamedTuple):
    """How to execute a spelling."""

    handler: Handler
    taint_rule: int = BY_HANDLER
    flags: int = 0
    rounding: str = "rn"
    name: str | None = None  # of a handler that serves many spellings


def shared(handler: Handler, flags: int = 0) -> Operation:
    """The operation of a handler that depends on no spelling, and so is compiled once."""
    return Operation(handler, flags=flags, name=handler.__name__)


def address_of(handler: Handler, name: str | None = None) -> int:
    return compiled(name or handler.__name__, handler, (Warp, Instruction)).inner_address


def lanewise(
    meaning: Meaning, spelling: Spelling, taint_rule: int = MIX, rounding: str = "rn"
) -> Operation:
    """Apply a function of one lane's sources to every lane. LLVM vectorises the loop."""
    sources, of_lane = len(spelling.widths) - 1, inline(meaning)
    if sources > MOST_SOURCES:
        raise spelling.unknown()
    widths = (*spelling.widths, 4, 4, 4, 4)[: 1 + MOST_SOURCES]
    result_row, row_a, row_b, row_c, row_d = (UNSIGNED[width] for width in widths)

    def handler(warp: Warp, instruction: Instruction) -> None:
        a, b = operand(row_a, warp, instruction, 1), operand(row_b, warp, instruction, 2)
        c, d = operand(row_c, warp, instruction, 3), operand(row_d, warp, instruction, 4)
        results = scratch(result_row, WARP)
        for lane in vectorised(WARP):
            results[lane] = of_lane(*(a[lane], b[lane], c[lane], d[lane])[:sources])
        copy_lanes(operand(result_row, warp, instruction, 0), results, warp.mask)

    return Operation(handler, taint_rule, rounding=rounding)


def with_rounding(warp: Warp, instruction: Instruction) -> None:
    """IEEE 754 gives the host the same directed roundings as the GPU, so it does the work."""
    set_rounding(instruction.number)
    call(instruction.inner, warp, instruction)
    set_rounding(_TO_NEAREST)
