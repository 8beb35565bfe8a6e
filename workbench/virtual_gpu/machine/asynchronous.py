"""cp.async: a copy from global to shared memory that the thread has to wait for.

The bytes move at once, but are stamped as in flight, so that any use before the wait is a race.
"""

from typing import Any

from workbench.virtual_gpu.checks import races
from workbench.virtual_gpu.machine.access import new_request, perform, region_at
from workbench.virtual_gpu.machine.handlers import Operation, shared
from workbench.virtual_gpu.machine.host import inline, lowest_bit, nonzero_lanes, vectorised
from workbench.virtual_gpu.machine.spelling import Spelling
from workbench.virtual_gpu.machine.state import (
    ASYNCHRONOUS,
    IN_SHARED,
    NEVER,
    READS,
    WRITES,
    Instruction,
    Warp,
    operand,
    uniform,
)
from workbench.virtual_gpu.machine.structs import I64, U8, U32, scratch, view
from workbench.virtual_gpu.machine.transfers import NO_EFFECT
from workbench.virtual_gpu.specs import WARP

COPY_WORDS = 4  # of a copy in flight: its lane, its group, its address and its size


@inline
def land_copies(warp: Warp, lanes: int, recent_groups: int) -> None:
    """Finish those lanes' copies, but for the ones in that many of their latest groups."""
    kept = 0
    for k in range(warp.copy_count):
        entry = view(I64, warp.copies, 8 * COPY_WORDS * k)
        lane, group, address, size = entry[0], entry[1], entry[2], entry[3]
        if not lanes >> lane & 1 or group >= warp.groups[lane] - recent_groups:
            entry = view(I64, warp.copies, 8 * COPY_WORDS * kept)
            entry[0], entry[1], entry[2], entry[3] = lane, group, address, size
            kept += 1
            continue
        region = region_at(warp, address)
        shift, now = region.granule_shift, warp.machine.epoch << races.EPOCH_SHIFT
        first = address - region.start + region.host - region.first_granule >> shift
        for granule in range(first, first + (size >> shift)):
            if region.writes[granule] >> races.EPOCH_SHIFT == races.IN_FLIGHT:
                region.writes[granule] = region.writes[granule] & 0xFFFF_FFFF | now
    warp.copy_count = kept


@inline
def _read_short(warp: Warp, instruction: Instruction, lanes: int, size: int, into: Any) -> bool:
    """For lanes that read fewer bytes than they write, a byte at a time."""
    request, lengths = warp.machine.request, operand(U32, warp, instruction, 3)
    for k in range(size):
        mask = 0
        for lane in range(WARP):
            mask |= (k < lengths[lane]) << lane & lanes
        if not perform(warp, instruction, 1, instruction.second_offset + k, 1, READS, mask):
            return False
        for lane in range(WARP):
            into[lane * size + k] = request.data[lane] if mask >> lane & 1 else 0
    return True


def copy(warp: Warp, instruction: Instruction) -> None:
    """Its operands are the target, the source, the size, and how much of that is read."""
    size, lengths = uniform(warp, instruction, 2), operand(U32, warp, instruction, 3)
    missing, short_data = scratch(U32, WARP), scratch(U8, 512)
    for lane in vectorised(WARP):
        missing[lane] = max(size - lengths[lane], 0)
    short = nonzero_lanes(missing) & warp.mask
    partial = short & nonzero_lanes(lengths)
    if partial and not _read_short(warp, instruction, partial, size, short_data):
        return
    request, whole = new_request(warp), warp.mask & ~short
    if not perform(warp, instruction, 1, instruction.second_offset, size, READS, whole):
        return
    while short:
        lane, short = lowest_bit(short), short & short - 1
        for k in range(lane * size, (lane + 1) * size):
            request.data[k] = short_data[k] if partial >> lane & 1 else 0
    flags, lanes = WRITES | IN_SHARED | ASYNCHRONOUS, warp.mask
    if not perform(warp, instruction, 0, instruction.number, size, flags, lanes):
        return
    if warp.copy_count + WARP > warp.copy_limit:  # only copies onto one another can be so many
        land_copies(warp, -1, -NEVER)
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        entry = view(I64, warp.copies, 8 * COPY_WORDS * warp.copy_count)
        entry[0], entry[1], entry[2] = lane, warp.groups[lane], request.addresses[lane]
        entry[3] = size
        warp.copy_count += 1


def commit_group(warp: Warp, instruction: Instruction) -> None:
    groups, mask = warp.groups, warp.mask
    for lane in vectorised(WARP):
        groups[lane] += mask >> lane & 1


def wait_group(warp: Warp, instruction: Instruction) -> None:
    land_copies(warp, warp.mask, uniform(warp, instruction, 0))


def operation(spelling: Spelling) -> Operation:
    spelling.take_matching(f"async|shared|shared::cta|global|{NO_EFFECT}")
    handlers = {"commit_group": commit_group, "wait_group": wait_group, None: copy}
    return shared(handlers[spelling.take("commit_group", "wait_group")])
