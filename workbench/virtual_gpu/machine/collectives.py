"""Instructions that the lanes of a warp execute together: shuffles, votes and reductions."""

from collections.abc import Callable
from typing import Any

from workbench.virtual_gpu.checks import races
from workbench.virtual_gpu.checks.undefined import (
    ABSENT_LANE,
    clear_results,
    everywhere,
    lane_taint,
    note_origin,
    set_lane_taint,
    tainted_lanes,
)
from workbench.virtual_gpu.machine.control import park
from workbench.virtual_gpu.machine.handlers import Operation, shared
from workbench.virtual_gpu.machine.host import (
    copy_lanes,
    inline,
    lowest_bit,
    nonzero_lanes,
    vectorised,
)
from workbench.virtual_gpu.machine.integers import plain_meanings
from workbench.virtual_gpu.machine.spelling import Spelling
from workbench.virtual_gpu.machine.state import (
    ALL_LANES,
    ANYWHERE,
    INSTRUCTIONS,
    NOT_MEMBER,
    Instruction,
    Warp,
    count,
    halt,
    operand,
    taint_of,
)
from workbench.virtual_gpu.machine.structs import U32, UNSIGNED, nth, scratch
from workbench.virtual_gpu.specs import WARP


@inline
def _is_same_meeting(warp: Warp, instruction: Instruction, pc: int) -> bool:
    """One __syncwarp() may meet another."""
    flags = instruction.flags & nth(warp.machine.code, pc).flags
    return pc == warp.pc - 1 or flags & ANYWHERE != 0


@inline
def are_all_here(warp: Warp, instruction: Instruction, members: int) -> bool:
    """If they are not, these lanes wait. Once the last have come, all try again together."""
    missing = members & warp.alive & ~warp.mask
    if missing == 0:
        warp.sync_stamp = races.tick(warp.machine)
        return True
    if not warp.at_collective:
        warp.has_stored = 0
    park(warp, warp.mask, warp.pc - 1)
    warp.at_collective |= warp.mask
    here = 0
    for lane in range(WARP):
        if warp.at_collective >> lane & 1 and _is_same_meeting(warp, instruction, warp.pcs[lane]):
            here |= 1 << lane
    warp.awaited = missing & ~here
    if warp.awaited == 0:
        warp.at_collective &= ~here
        warp.ready |= here
        if instruction.flags & ANYWHERE:  # they may be at different pcs, so each just goes on
            for lane in range(WARP):
                warp.pcs[lane] += here >> lane & 1
            warp.sync_stamp = races.tick(warp.machine)
            return False
    count(warp, instruction, INSTRUCTIONS, -instruction.weight)
    return False


@inline
def _have_met(warp: Warp, instruction: Instruction) -> bool:
    """The last operand names the lanes that take part."""
    masks = operand(U32, warp, instruction, instruction.results + instruction.sources - 1)
    members, unnamed = 0, 0
    if masks[lowest_bit(warp.mask)] == warp.mask == ALL_LANES:
        return are_all_here(warp, instruction, ALL_LANES)
    for lane in range(WARP):
        if warp.mask >> lane & 1:
            members, unnamed = members | masks[lane], unnamed | ~masks[lane] & 1 << lane
    if unnamed:
        halt(warp, NOT_MEMBER, lowest_bit(unnamed), masks[lowest_bit(unnamed)])
    return are_all_here(warp, instruction, members)


def sync_warp(warp: Warp, instruction: Instruction) -> None:
    _have_met(warp, instruction)


@inline
def _taint_shuffled(warp: Warp, instruction: Instruction, sources: Any, absent: int) -> None:
    taints, data = scratch(U32, WARP), instruction.results
    for lane in range(WARP):
        steering = taint_of(U32, warp, instruction, data + 1)[lane]
        taints[lane] = everywhere(steering) or taint_of(U32, warp, instruction, data)[sources[lane]]
        if absent >> lane & 1:
            stamp = races.stamp_of(warp, lane)
            origin = note_origin(warp, instruction, lane, sources[lane], stamp, ABSENT_LANE)
            taints[lane] = everywhere(origin)
    clear_results(warp, instruction)
    copy_lanes(taint_of(U32, warp, instruction, 0), taints, warp.mask)


# The lane to read, from this lane, the operand b, and the mask of the lane's segment
_SOURCE_LANES: dict[str, Callable[[int, int, int], int]] = {
    "up": lambda lane, b, segment: lane - b,
    "down": lambda lane, b, segment: lane + b,
    "bfly": lambda lane, b, segment: lane ^ b,
    "idx": lambda lane, b, segment: lane & segment | b & ~segment,
}


def shuffle(spelling: Spelling) -> Operation:
    """shfl.sync d|p, a, b, c, mask. A value from a lane that takes no part is undefined."""
    mode = spelling.take(*_SOURCE_LANES)
    if not spelling.has("sync") or mode is None:
        raise spelling.unknown()
    source_lane, is_up = inline(_SOURCE_LANES[mode]), mode == "up"

    def handler(warp: Warp, instruction: Instruction) -> None:
        if not _have_met(warp, instruction):
            return
        first, mask = instruction.results, warp.mask
        a, b = operand(U32, warp, instruction, first), operand(U32, warp, instruction, first + 1)
        c, masks = (
            operand(U32, warp, instruction, first + 2),
            operand(U32, warp, instruction, first + 3),
        )
        sources, in_range = scratch(U32, WARP), scratch(U32, WARP)
        results, absent = scratch(U32, WARP), scratch(U32, WARP)
        for lane in vectorised(WARP):
            segment = c[lane] >> 8 & 31
            limit, j = (
                lane & segment | c[lane] & 31 & ~segment,
                source_lane(lane, b[lane] & 31, segment),
            )
            in_range[lane] = -int(j >= limit if is_up else j <= limit)
            sources[lane] = j if in_range[lane] else lane
            absent[lane] = ~(mask & masks[lane]) >> sources[lane] & 1
        for lane in range(WARP):
            results[lane] = a[sources[lane]]
        if warp.is_tainted or nonzero_lanes(absent) & mask:
            _taint_shuffled(warp, instruction, sources, nonzero_lanes(absent) & mask)
        copy_lanes(operand(U32, warp, instruction, 0), results, mask)
        if first == 2:
            copy_lanes(operand(U32, warp, instruction, 1), in_range, mask)

    return Operation(handler, name=f"shfl {mode}")


@inline
def _spread_taint(warp: Warp, instruction: Instruction) -> None:
    """One undefined value among the lanes makes every lane's results undefined."""
    lanes = tainted_lanes(warp, instruction, instruction.results)
    taint = lane_taint(warp, instruction, instruction.results, lowest_bit(lanes)) if lanes else 0
    for k in range(instruction.results):
        for lane in range(WARP):
            if warp.mask >> lane & 1:
                set_lane_taint(warp, instruction, k, lane, everywhere(taint))


def _collective(spelling: Spelling, function: Callable[[Any, int, int], int]) -> Operation:
    """`function` gives a lane's result from the row of values, the lanes that meet, and its own."""
    if not spelling.has("sync"):
        raise spelling.unknown()
    inline(function)
    in_register = UNSIGNED[spelling.widths[-2]]

    def handler(warp: Warp, instruction: Instruction) -> None:
        if not _have_met(warp, instruction):
            return
        if warp.is_tainted:
            _spread_taint(warp, instruction)
        values, masks = (
            operand(in_register, warp, instruction, 1),
            operand(U32, warp, instruction, 2),
        )
        results, is_alike = scratch(U32, WARP), instruction.flags == 0
        for lane in range(WARP):
            if is_alike and lane and masks[lane] == masks[lane - 1]:
                results[lane] = results[lane - 1]
            else:
                results[lane] = function(values, masks[lane] & warp.mask, lane)
        copy_lanes(operand(U32, warp, instruction, 0), results, warp.mask)

    return Operation(handler)


def vote(spelling: Spelling) -> Operation:
    votes: dict[str, Callable[[int, int], int]] = {
        "all": lambda ayes, voters: -int(ayes == voters),
        "any": lambda ayes, voters: -int(ayes != 0),
        "uni": lambda ayes, voters: -int(ayes in (0, voters)),
        "ballot": lambda ayes, voters: ayes,
    }
    result = inline(votes[spelling.take(*votes) or "ballot"])
    return _collective(spelling, lambda row, lanes, _: result(nonzero_lanes(row) & lanes, lanes))


@inline
def _equal_lanes(row: Any, lanes: int, own: int) -> int:
    equal = 0
    for lane in range(WARP):
        equal |= (row[lane] == row[own]) << lane
    return equal & lanes


def match(spelling: Spelling) -> Operation:
    def matching(row: Any, lanes: int, own: int) -> int:
        equal = _equal_lanes(row, lanes, own)
        return equal if is_any or equal == lanes else 0

    is_any = spelling.take("any", "all") == "any"
    return _collective(spelling, matching)._replace(flags=1)  # each lane has its own result


def reduce(spelling: Spelling) -> Operation:
    name, kind = spelling.take("add", "min", "max", "and", "or", "xor"), spelling.types[0]
    if name is None or kind.is_float:
        raise spelling.unknown()
    combine = inline((lambda a, b: a + b) if name == "add" else plain_meanings(kind)[name])

    def reduced(row: Any, lanes: int, _: int) -> int:
        total: int = row[lowest_bit(lanes) % WARP]
        for lane in range(lowest_bit(lanes) + 1, WARP):
            total = combine(total, row[lane]) if lanes >> lane & 1 else total
        return total

    return _collective(spelling, reduced)


def active_mask(warp: Warp, instruction: Instruction) -> None:
    for lane in range(WARP):
        if warp.mask >> lane & 1:
            operand(U32, warp, instruction, 0)[lane] = warp.mask
    if warp.is_tainted:
        clear_results(warp, instruction)


SYNC_WARP = shared(sync_warp, ANYWHERE)
