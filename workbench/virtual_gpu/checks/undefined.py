"""Following undefined values to where they are used, as Valgrind's Memcheck does (Seward and
Nethercote, USENIX 2005).

A load gives an undefined value if nothing has written that memory, or if it races with a store.
That alone is no fault, since sound kernels load padding and then drop it. So each byte of every
register and memory has a *taint*: 0 if it is defined, and otherwise a number for the line that
loaded it. It is a fault when a tainted value is stored in global memory, makes an address, or
decides whether something with an effect runs. A warp that has met no taint skips all of this.
"""

from workbench.virtual_gpu.machine.host import (
    call,
    copy_lanes,
    inline,
    lowest_bit,
    nonzero_lanes,
)
from workbench.virtual_gpu.machine.state import (
    RACE,
    STUCK,
    UNDEFINED,
    Instruction,
    Warp,
    halt,
    operand,
    taint_of,
)
from workbench.virtual_gpu.machine.structs import I64, U32, scratch, view
from workbench.virtual_gpu.specs import WARP

UNWRITTEN = 0xFF  # the taint of new memory
ORIGINS = 254  # the other taints; lines beyond that many share them
ABSENT_LANE = -1  # in place of a stamp: the value came from a lane that was not at a shuffle

# A note is an address, a size, the load's stamp, and the stamp that it raced with. Each origin has
# one for each thread, and then the latest of them all.
NOTE_WORDS, LATEST = 4, 1024
NOTES = (1 + ORIGINS) * (1 + LATEST) * NOTE_WORDS

# How the taints of an instruction's sources reach its result:
BY_HANDLER = 0  # its handler sees to that
MIX = 1  # any byte taints all
HALVES = 2  # each half taints its own
TO_HALVES = 3  # each source taints one half
AND, OR = 4, 5  # byte by byte, unless the other source decides that byte alone
_MOVES = 6


def moving(steered_by: int = 0) -> int:
    """The rule of an instruction that only moves bytes, as that operand tells it to."""
    return _MOVES + steered_by


@inline
def lane_taint(warp: Warp, instruction: Instruction, k: int, lane: int) -> int:
    if instruction.wide >> k & 1:
        return int(taint_of(I64, warp, instruction, k)[lane])
    return int(taint_of(U32, warp, instruction, k)[lane])


@inline
def set_lane_taint(warp: Warp, instruction: Instruction, k: int, lane: int, taint: int) -> None:
    if instruction.wide >> k & 1:
        taint_of(I64, warp, instruction, k)[lane] = taint
    else:
        taint_of(U32, warp, instruction, k)[lane] = taint


@inline
def tainted_lanes(warp: Warp, instruction: Instruction, k: int) -> int:
    """Among those that execute."""
    if instruction.wide >> k & 1:
        return int(nonzero_lanes(taint_of(I64, warp, instruction, k)) & warp.mask)
    return int(nonzero_lanes(taint_of(U32, warp, instruction, k)) & warp.mask)


@inline
def origin_in(taint: int) -> int:
    """One of its bytes that is not 0."""
    return int(taint >> (lowest_bit(taint) & 56) & 0xFF)


@inline
def everywhere(taint: int) -> int:
    return origin_in(taint) * 0x0101_0101_0101_0101


@inline
def clear_results(warp: Warp, instruction: Instruction) -> None:
    zeros = scratch(I64, WARP)
    for lane in range(WARP):
        zeros[lane] = 0
    for k in range(instruction.results):
        if instruction.wide >> k & 1:
            copy_lanes(taint_of(I64, warp, instruction, k), zeros, warp.mask)
        else:
            copy_lanes(taint_of(U32, warp, instruction, k), view(U32, zeros, 0), warp.mask)


@inline
def note_origin(
    warp: Warp, instruction: Instruction, lane: int, address: int, stamp: int, other: int
) -> int:
    """Note how a lane came by an undefined value, and give its taint."""
    origin = 1 + instruction.line % ORIGINS
    for thread in (warp.first_thread + lane, LATEST):
        note = view(I64, warp.machine.notes, 8 * NOTE_WORDS * (origin * (1 + LATEST) + thread))
        note[0], note[1], note[2], note[3] = address, warp.machine.request.size, stamp, other
    warp.is_tainted = 1
    return origin


@inline
def report_use(warp: Warp, lane: int, taint: int) -> None:
    """The thread's own note is the one to give, unless the value came from another thread."""
    notes = view(I64, warp.machine.notes, 8 * NOTE_WORDS * origin_in(taint) * (1 + LATEST))
    note = view(I64, notes, 8 * NOTE_WORDS * (warp.first_thread + lane))
    if note[2] < warp.block.first_stamp:
        note = view(I64, notes, 8 * NOTE_WORDS * LATEST)
    status = UNDEFINED if note[3] == 0 else STUCK if note[3] == ABSENT_LANE else RACE
    if halt(warp, status, lane, note[0]):
        stop = warp.machine.stop
        stop.size, stop.stamp, stop.other, stop.is_use = note[1], note[2], note[3], 1


@inline
def require_defined(warp: Warp, instruction: Instruction, k: int) -> None:
    lanes = tainted_lanes(warp, instruction, k) if warp.is_tainted else 0
    if lanes:
        lane = lowest_bit(lanes)
        report_use(warp, lane, lane_taint(warp, instruction, k, lane))


@inline
def _lane_value(warp: Warp, instruction: Instruction, k: int, lane: int) -> int:
    if instruction.wide >> k & 1:
        return int(operand(I64, warp, instruction, k)[lane])
    return int(operand(U32, warp, instruction, k)[lane])


@inline
def _bytewise(warp: Warp, instruction: Instruction, lane: int, decisive: int) -> int:
    """`decisive` is the byte that fixes the result: 0 for `and`, and 0xFF for `or`."""
    result = 0
    for shift in range(0, 64, 8):
        taint = 0
        for k in range(1, 3):
            own = lane_taint(warp, instruction, k, lane) >> shift & 0xFF
            if own == 0 and _lane_value(warp, instruction, k, lane) >> shift & 0xFF == decisive:
                taint = 0
                break
            taint = max(taint, own)
        result |= taint << shift
    return result


@inline
def _result_taint(warp: Warp, instruction: Instruction, lane: int) -> int:
    rule = instruction.taint_rule
    if rule in (AND, OR):
        return _bytewise(warp, instruction, lane, 0xFF if rule == OR else 0)
    low = high = 0
    for k in range(1, 1 + instruction.sources):
        taint = lane_taint(warp, instruction, k, lane)
        if rule == HALVES:
            low, high = low or taint & 0xFFFF, high or taint >> 16
        elif rule == TO_HALVES:
            low, high = (taint, high) if k == 2 else (low, taint)
        else:
            low = high = low or taint
    return everywhere(low) & 0xFFFF | everywhere(high) & ~0xFFFF


@inline
def _move_taints(warp: Warp, instruction: Instruction, steering: int) -> None:
    """Run the instruction's own handler, on the taints in place of the data."""
    twin = warp.machine.spare
    for k in range(1 + instruction.sources):
        is_data = k == 0 or k != steering
        twin.operands[k] = instruction.operands[k] + (warp.machine.file_bytes if is_data else 0)
    call(instruction.handler, warp, twin)


def join(warp: Warp, instruction: Instruction) -> None:
    """Where the paths of a choice meet, its results are as undefined as what chose them."""
    for lane in range(WARP if warp.is_tainted else 0):
        if warp.mask >> lane & 1 and warp.doubts[lane]:
            for k in range(instruction.results):
                set_lane_taint(warp, instruction, k, lane, everywhere(warp.doubts[lane]))
            if instruction.flags:  # it is the last of the choice's joins
                warp.doubts[lane] = 0


def carry_taint(warp: Warp, instruction: Instruction) -> None:
    """Give the result its taint. It comes before the instruction, which may overwrite a source."""
    if instruction.guard >= 0:
        taints = view(U32, warp.registers, instruction.guard + warp.machine.file_bytes)
        lanes = nonzero_lanes(taints) & warp.active
        if instruction.only_chooses:
            copy_lanes(warp.doubts, taints, lanes)
        elif lanes:
            report_use(warp, lowest_bit(lanes), taints[lowest_bit(lanes)])
    rule, lanes = instruction.taint_rule, 0
    if rule == BY_HANDLER:
        return
    for k in range(instruction.results, instruction.results + instruction.sources):
        lanes |= tainted_lanes(warp, instruction, k)
    if lanes == 0:
        clear_results(warp, instruction)
    elif rule == _MOVES or (rule > _MOVES and not tainted_lanes(warp, instruction, rule - _MOVES)):
        _move_taints(warp, instruction, rule - _MOVES)
    else:
        for lane in range(WARP):
            if warp.mask >> lane & 1:
                set_lane_taint(warp, instruction, 0, lane, _result_taint(warp, instruction, lane))
