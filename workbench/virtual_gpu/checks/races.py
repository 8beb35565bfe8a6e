"""Finding data races: two threads touch the same bytes, one writes, and nothing orders them.

This is a happens-before checker in the manner of FastTrack (Flanagan and Freund, PLDI 2009). A
clock, the *epoch*, ticks at each barrier, warp-wide instruction and fence. Every access gets a
*stamp* of its epoch, thread and instruction. Memory is cut into *granules* as small as the kernel's
smallest store, and each keeps the stamp of its last write and of two reads.

An earlier access is ordered before a later one if
- the same thread made both, or a barrier of their block or their warp lies between; or
- the first one's block then released (a fence, then a strong write), and the second one's block
  acquired (a strong read of what was released).
The second rule goes by blocks, not threads, so it can miss a race but never invents one.

Two more cases do no harm. Threads may store equal values. And one lane may update what its whole
warp has just read with one instruction, as Triton does with a scalar.
"""

from typing import Any

from workbench.virtual_gpu.machine.host import inline
from workbench.virtual_gpu.machine.state import (
    ASYNCHRONOUS,
    COMPARES,
    GLOBAL,
    STRONG,
    Machine,
    Region,
    Warp,
)
from workbench.virtual_gpu.specs import WARP

# A stamp, from its lowest bits up: three marks, the pc, the thread, and the epoch.
IS_STRONG, IS_SHARED, IS_LONE_UPDATE, IS_COMPARE = 1, 2, 4, 3 | 4
MARKS, PC_SHIFT, THREAD_SHIFT, EPOCH_SHIFT = 7, 3, 22, 32
MOST_INSTRUCTIONS = 1 << THREAD_SHIFT - PC_SHIFT
IN_FLIGHT = (1 << 31) - 1  # the epoch of a cp.async that has not been waited for
_THREAD = 1023 << THREAD_SHIFT
_WARP = 1024 - WARP << THREAD_SHIFT
RELEASE_SLOTS = 4096


@inline
def stamp_of(warp: Warp, lane: int) -> int:
    thread = warp.first_thread + lane
    return warp.machine.epoch << EPOCH_SHIFT | thread << THREAD_SHIFT | warp.pc - 1 << PC_SHIFT


@inline
def tick(machine: Machine) -> int:
    """A stamp that is later than those of all accesses so far."""
    machine.epoch += 1
    return machine.epoch << EPOCH_SHIFT


@inline
def block_at(turns: Any, count: int, stamp: int) -> int:
    """The block that was running then. `turns` alternates a stamp and the block that took over."""
    low, high = 0, count
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if turns[2 * middle] <= stamp else (low, middle)
    return int(turns[2 * low + 1])


@inline
def _is_ordered_in_block(warp: Warp, earlier: int, stamp: int) -> bool:
    if earlier < warp.block.barrier_stamp:
        return True
    if (earlier ^ stamp) & _THREAD == 0:
        return earlier >> EPOCH_SHIFT != IN_FLIGHT
    return (earlier ^ stamp) & _WARP == 0 and earlier < warp.sync_stamp


@inline
def is_ordered(warp: Warp, region: Region, earlier: int, stamp: int) -> bool:
    """Whether the access with the stamp `earlier`, if there is one, comes before this one."""
    machine, block = warp.machine, warp.block
    if earlier == 0:
        return True
    owner = block.number
    if earlier < machine.turn_stamp and region.space == GLOBAL:
        owner = block_at(machine.turns, machine.turn_count, earlier)
    if owner == block.number and _is_ordered_in_block(warp, earlier, stamp):
        return True
    return earlier < block.acquired and earlier < machine.released[owner]


@inline
def race_of_read(warp: Warp, region: Region, granule: int, stamp: int, flags: int) -> int:
    """Record a read. Returns the stamp of a write that it races with, or 0."""
    written = region.writes[granule]
    if not is_ordered(warp, region, written, stamp):
        # A loop of compare-and-swap begins with a plain read. And where several threads have
        # stored one value, the reader is likely among them.
        is_harmless = written & IS_SHARED or (written & IS_STRONG and flags & STRONG)
        if not is_harmless:
            return int(written)
    if not flags & STRONG:
        first = region.reads[2 * granule]
        region.reads[2 * granule + (not is_ordered(warp, region, first, stamp))] = stamp
    return 0


@inline
def race_of_write(
    warp: Warp, region: Region, granule: int, stamp: int, flags: int, is_equal: bool
) -> int:
    """Record a write, which `is_equal` to what is there or not. Returns a stamp as above."""
    written = region.writes[granule]
    marks = IS_COMPARE if flags & COMPARES else IS_STRONG if flags & STRONG else 0
    if not is_ordered(warp, region, written, stamp) and not marks & written & IS_STRONG:
        if not is_equal or written & MARKS == IS_LONE_UPDATE:
            return int(written)
        marks |= 0 if flags & ASYNCHRONOUS else IS_SHARED
    elif region.has_reads[0] and not flags & COMPARES:
        first, last = region.reads[2 * granule], region.reads[2 * granule + 1]
        if not is_ordered(warp, region, first, stamp):
            return int(first)
        if not is_ordered(warp, region, last, stamp):
            if (first ^ stamp) & _THREAD or (first ^ last) & ~(_THREAD ^ _WARP):
                return int(last)
            region.reads[2 * granule + 1] = 0
            marks = marks or IS_LONE_UPDATE
    in_flight = IN_FLIGHT << EPOCH_SHIFT if flags & ASYNCHRONOUS else 0
    region.writes[granule] = stamp | marks | in_flight
    return 0


@inline
def fence(warp: Warp) -> None:
    warp.block.fence_stamp = tick(warp.machine)


@inline
def synchronise(warp: Warp, host: int, reads: bool, writes: bool) -> None:
    """A strong access acquires what was released there, and releases what its block has fenced."""
    machine, block = warp.machine, warp.block
    slot = (host >> 2) % RELEASE_SLOTS
    if reads:
        block.acquired = max(block.acquired, machine.released_at[slot])
    if writes:
        machine.released[block.number] = block.fence_stamp
        machine.released_at[slot] = max(machine.released_at[slot], block.fence_stamp)
