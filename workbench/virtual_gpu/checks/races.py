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

Some more cases do no harm.
- Threads may store equal values, and a thread may store back what it has just read.
- One lane may update what its whole warp has just read with one instruction, as Triton does.
- Triton's compiler lets many lanes store their copies of one sum in shared memory, though they may
  differ in the last bit. Its users cannot name shared memory, so there that is taken as equal.
"""

from typing import Any

from workbench.virtual_gpu.machine.host import inline, lowest_bit
from workbench.virtual_gpu.machine.state import (
    ASYNCHRONOUS,
    COMPARES,
    GLOBAL,
    SHARED,
    STRONG,
    Machine,
    Region,
    Request,
    Warp,
)
from workbench.virtual_gpu.specs import WARP

# A stamp, from its lowest bits up: three marks, the pc, the thread, and the epoch.
IS_STRONG, IS_SHARED, IS_LONE_UPDATE, IS_COMPARE = 1, 2, 4, 3 | 4
MARKS, PC_SHIFT, THREAD_SHIFT, EPOCH_SHIFT = 7, 3, 22, 32
MOST_INSTRUCTIONS = 1 << THREAD_SHIFT - PC_SHIFT
IN_FLIGHT = (1 << 31) - 1  # the epoch of a cp.async that has not been waited for
_PC = MOST_INSTRUCTIONS - 1 << PC_SHIFT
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
def granules(request: Request, region: Region, lane: int) -> range:
    first = request.hosts[lane] - region.first_granule >> region.granule_shift
    return range(first, first + max(request.size >> region.granule_shift, 1))


@inline
def race_of_read(warp: Warp, region: Region, granule: int, stamp: int) -> int:
    """Record a read. Returns the stamp of a write that it races with, or 0."""
    written, is_strong = region.writes[granule], warp.machine.request.flags & STRONG
    if not is_ordered(warp, region, written, stamp):
        # A loop of compare-and-swap begins with a plain read. And where several threads have
        # stored one value, the reader is likely among them.
        is_harmless = written & IS_SHARED or (written & IS_STRONG and is_strong)
        if not is_harmless:
            return int(written)
    if not is_strong:
        first = region.reads[2 * granule]
        region.reads[2 * granule + (not is_ordered(warp, region, first, stamp))] = stamp
    return 0


@inline
def _new_stamp(stamp: int, flags: int) -> int:
    marks = IS_COMPARE if flags & COMPARES else IS_STRONG if flags & STRONG else 0
    return stamp | marks | (IN_FLIGHT << EPOCH_SHIFT if flags & ASYNCHRONOUS else 0)


@inline
def race_of_write(warp: Warp, region: Region, granule: int, stamp: int, is_equal: bool) -> int:
    """Record a write, which `is_equal` to what is there or not. Returns a stamp as above."""
    flags, written = warp.machine.request.flags, region.writes[granule]
    new = _new_stamp(stamp, flags)
    if not is_ordered(warp, region, written, stamp) and not new & written & IS_STRONG:
        is_replica = (
            warp.machine.compiler_owns_shared
            and region.space == SHARED
            and not (written ^ stamp) & _PC
        )
        if not is_replica and (not is_equal or written & MARKS == IS_LONE_UPDATE):
            return int(written)
        new |= 0 if flags & ASYNCHRONOUS else IS_SHARED
    elif region.has_reads[0] and not flags & COMPARES:
        first, last = region.reads[2 * granule], region.reads[2 * granule + 1]
        is_first, is_last = _is_own(warp, first, stamp), _is_own(warp, last, stamp)
        if is_equal and (is_first or is_last) and not flags & ASYNCHRONOUS:
            return 0  # it puts back what it has just read
        if not is_ordered(warp, region, first, stamp):
            return int(first)
        if not is_ordered(warp, region, last, stamp):
            if not is_first or (first ^ last) & ~(_THREAD ^ _WARP):
                return int(last)
            region.reads[2 * granule + 1] = 0
            new |= 0 if new & MARKS else IS_LONE_UPDATE
    region.writes[granule] = new
    return 0


@inline
def _is_own(warp: Warp, earlier: int, stamp: int) -> bool:
    """Whether this thread made that access, since the last barrier."""
    return (
        earlier >= max(warp.block.barrier_stamp, warp.machine.turn_stamp)
        and (earlier ^ stamp) & _THREAD == 0
    )


# Nearly every access finds only stamps from before the last barrier, or in global memory none.
# The next two functions record those quickly, and leave the other lanes to the two above.


@inline
def _oldest_that_matters(warp: Warp, region: Region) -> int:
    return warp.block.barrier_stamp if region.space == SHARED else 1


@inline
def record_plain_reads(warp: Warp, region: Region, lanes: int) -> int:
    request, block, doubtful = warp.machine.request, warp.block, 0
    region.has_reads[0] = 1
    if request.flags & STRONG:
        return lanes
    old, first_stamp = _oldest_that_matters(warp, region), stamp_of(warp, 0)
    # From this time on, only a warp-wide instruction can order another thread's read before ours.
    recent = max(block.barrier_stamp, warp.machine.turn_stamp, block.acquired)
    synced = warp.sync_stamp
    hosts, origin, shift = request.hosts, region.first_granule, region.granule_shift
    writes, reads, count = region.writes, region.reads, max(request.size >> shift, 1)
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        granule, stamp = hosts[lane] - origin >> shift, first_stamp + (lane << THREAD_SHIFT)
        end = granule + count
        while granule < end:
            first = reads[2 * granule]
            if writes[granule] >= old or old <= first < recent:
                doubtful |= 1 << lane
                break
            others = _WARP if first < synced else _THREAD
            reads[2 * granule + ((first >= old) & ((first ^ stamp) & others != 0))] = stamp
            granule += 1
    return doubtful


@inline
def record_plain_writes(warp: Warp, region: Region, lanes: int) -> int:
    request, old, doubtful = warp.machine.request, _oldest_that_matters(warp, region), 0
    first_stamp, has_reads = _new_stamp(stamp_of(warp, 0), request.flags), region.has_reads[0]
    hosts, origin, shift = request.hosts, region.first_granule, region.granule_shift
    writes, reads, count = region.writes, region.reads, max(request.size >> shift, 1)
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        granule = hosts[lane] - origin >> shift
        end = granule + count
        while granule < end:
            if writes[granule] >= old or (
                has_reads and max(reads[2 * granule], reads[2 * granule + 1]) >= old
            ):
                doubtful |= 1 << lane
                break
            writes[granule] = first_stamp + (lane << THREAD_SHIFT)
            granule += 1
    return doubtful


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
