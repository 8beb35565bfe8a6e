"""One warp's access to memory: find the array, check the access, move the bytes, and count."""

from typing import Any

from workbench.virtual_gpu.checks import counters, races
from workbench.virtual_gpu.checks.undefined import (
    UNWRITTEN,
    note_origin,
    report_use,
    require_defined,
)
from workbench.virtual_gpu.machine.host import call, count_bits, inline, lowest_bit, nonzero_lanes
from workbench.virtual_gpu.machine.state import (
    BANK_CONFLICTS,
    BYTES,
    GLOBAL,
    IN_LOCAL,
    IN_SHARED,
    INSTRUCTIONS,
    LOCAL_WINDOW,
    MISALIGNED,
    OUT_OF_BOUNDS,
    RACE,
    READ_ONLY,
    READS,
    RELEASES,
    SECTORS,
    SHARED,
    SHARED_WINDOW,
    STRETCH_SHIFT,
    STRONG,
    TAG_SHIFT,
    UNKNOWN_ADDRESS,
    WRITES,
    Instruction,
    Region,
    Request,
    Warp,
    count,
    halt,
    operand,
)
from workbench.virtual_gpu.machine.structs import I64, U8, U16, U32, nth, scratch, view
from workbench.virtual_gpu.specs import WARP

EVERY_BLOCK = -1  # as `Machine.traced_block`
TRACE_WORDS = 6  # a stamp, a block, an array, an offset, a size and flags


@inline
def new_request(warp: Warp) -> Request:
    request = warp.machine.request
    if request.is_tainted:
        request.is_tainted = 0
        for k in range(16 * WARP):
            request.taint[k] = 0
    return request


@inline
def perform(
    warp: Warp, instruction: Instruction, k: int, offset: int, size: int, flags: int, mask: int
) -> bool:
    """Serve the request at the address in operand k. If that fails, the instruction must end."""
    request = warp.machine.request
    request.operand, request.offset, request.size = k, offset, size
    request.flags, request.mask, request.has_failed = flags, mask, 0
    call(warp.machine.access, warp, instruction)
    return not request.has_failed


@inline
def _word(base: Any, offset: int, size: int) -> int:
    """The first 8 bytes of that many, or all if there are fewer."""
    if size == 4:
        return int(view(U32, base, offset)[0])
    if size >= 8:
        return int(view(I64, base, offset)[0])
    return int(view(U16, base, offset)[0] if size == 2 else view(U8, base, offset)[0])


@inline
def _any_byte(base: Any, offset: int, size: int) -> int:
    """Some of the bytes that are not 0, if there are any."""
    return _word(base, offset, size) or (_word(base, offset + 8, 8) if size == 16 else 0)


@inline
def _differ(a: Any, b: Any, size: int) -> bool:
    difference = _word(a, 0, size) ^ _word(b, 0, size)
    return (difference | (_word(a, 8, 8) ^ _word(b, 8, 8) if size == 16 else 0)) != 0


@inline
def _move(target: Any, source: Any, size: int) -> None:
    if size == 4:
        view(U32, target, 0)[0] = view(U32, source, 0)[0]
    elif size >= 8:
        view(I64, target, 0)[0] = view(I64, source, 0)[0]
        if size == 16:
            view(I64, target, 0)[1] = view(I64, source, 0)[1]
    elif size == 2:
        view(U16, target, 0)[0] = view(U16, source, 0)[0]
    else:
        target[0] = source[0]


@inline
def _compute_addresses(warp: Warp, instruction: Instruction) -> None:
    request, results = warp.machine.request, scratch(I64, WARP)
    window = SHARED_WINDOW if request.flags & IN_SHARED else 0
    window = LOCAL_WINDOW if request.flags & IN_LOCAL else window
    offset, kept = request.offset, 0xFFFF_FFFF if window else -1
    if instruction.wide >> request.operand & 1:
        wide = operand(I64, warp, instruction, request.operand)
        for lane in range(WARP):
            results[lane] = wide[lane]
    else:
        narrow = operand(U32, warp, instruction, request.operand)
        for lane in range(WARP):
            results[lane] = narrow[lane]
    for lane in range(WARP):
        request.addresses[lane] = results[lane] + offset & kept | window


@inline
def region_at(warp: Warp, address: int) -> Any:
    """The array that the address belongs to, though it may lie outside. Region 0 is empty."""
    machine, block, tag = warp.machine, warp.block, address >> TAG_SHIFT
    if 0 < tag < machine.tags:
        return nth(machine.regions, tag)
    stretch = address - SHARED_WINDOW >> STRETCH_SHIFT
    if 0 < stretch < block.region_count:
        return nth(block.regions, stretch)
    if tag == LOCAL_WINDOW >> TAG_SHIFT:
        return block.regions
    for k in range(machine.tags, machine.region_count):
        if 0 <= address - nth(machine.regions, k).start < nth(machine.regions, k).size:
            return nth(machine.regions, k)
    return machine.regions


@inline
def _locate(warp: Warp, region: Region, lanes: int) -> int:
    """Those of the lanes that are inside the region. It also finds their places in the host."""
    request, inside = warp.machine.request, scratch(I64, WARP)
    start, last, per_thread = region.start, region.size - request.size, region.per_thread
    host = region.host + warp.first_thread * per_thread
    addresses, hosts = request.addresses, request.hosts
    for lane in range(WARP):
        offset = addresses[lane] - start
        inside[lane] = (offset >= 0) & (offset <= last)
    lanes &= nonzero_lanes(inside)
    rest = lanes
    while rest:
        lane, rest = lowest_bit(rest), rest & rest - 1
        hosts[lane] = host + addresses[lane] - start + lane * per_thread
    return lanes


@inline
def _in_gaps(request: Request, region: Region, lanes: int) -> int:
    """The lanes that touch bytes between the elements of a strided view."""
    found = 0
    for lane in range(WARP if region.members else 0):
        for k in range(request.size if lanes >> lane & 1 else 0):
            if not view(U8, region.members, request.hosts[lane] - region.host)[k]:
                found |= 1 << lane
    return found


@inline
def _misaligned(request: Request) -> int:
    excess, low, addresses = scratch(I64, WARP), request.size - 1, request.addresses
    for lane in range(WARP):
        excess[lane] = addresses[lane] & low
    return int(nonzero_lanes(excess) & request.mask)


@inline
def _fail(warp: Warp, instruction: Instruction, status: int, lanes: int) -> None:
    """If the machine goes on, it tries this instruction again."""
    request, lane = warp.machine.request, lowest_bit(lanes)
    halt(warp, status, lane, request.addresses[lane])
    request.has_failed = 1
    warp.pc -= 1
    count(warp, instruction, INSTRUCTIONS, -instruction.weight)


@inline
def _taint_lane(warp: Warp, instruction: Instruction, lane: int, other: int) -> None:
    """Mark what the lane loaded: all of it after a race, and otherwise its unwritten bytes."""
    request = warp.machine.request
    taint = view(U8, request.taint, lane * request.size)
    for k in range(request.size):
        if other or taint[k] == UNWRITTEN:
            stamp = races.stamp_of(warp, lane)
            taint[k] = note_origin(warp, instruction, lane, request.addresses[lane], stamp, other)
    request.is_tainted = warp.is_tainted = 1


@inline
def _load(warp: Warp, instruction: Instruction, region: Region, lanes: int) -> None:
    request = warp.machine.request
    size, hosts, data, to_taint = request.size, request.hosts, request.data, region.taint
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        _move(view(U8, data, lane * size), view(U8, hosts[lane], 0), size)
        if to_taint and _any_byte(hosts[lane], to_taint, size):
            _move(view(U8, request.taint, lane * size), view(U8, hosts[lane], to_taint), size)
            _taint_lane(warp, instruction, lane, 0)


@inline
def _check_reads(warp: Warp, instruction: Instruction, region: Region, lanes: int) -> None:
    request, shift, origin = warp.machine.request, region.granule_shift, region.first_granule
    granules, flags, hosts = max(request.size >> shift, 1), request.flags, request.hosts
    first_stamp = races.stamp_of(warp, 0)
    region.has_reads[0] = 1
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        first, stamp = hosts[lane] - origin >> shift, first_stamp + (lane << races.THREAD_SHIFT)
        for granule in range(first, first + granules):
            other = races.race_of_read(warp, region, granule, stamp, flags)
            if other:
                _taint_lane(warp, instruction, lane, other)


@inline
def _check_write(warp: Warp, region: Region, lane: int, changes: bool) -> None:
    request, shift = warp.machine.request, region.granule_shift
    first, stamp = request.hosts[lane] - region.first_granule >> shift, races.stamp_of(warp, lane)
    for granule in range(first, first + max(request.size >> shift, 1)):
        other = races.race_of_write(warp, region, granule, stamp, request.flags, not changes)
        if other and halt(warp, RACE, lane, request.addresses[lane]):
            warp.machine.stop.stamp, warp.machine.stop.other = stamp, other


@inline
def _store(warp: Warp, region: Region, lanes: int) -> None:
    """For an atomic, this only checks: its handler does the writing."""
    request = warp.machine.request
    size, hosts, to_taint, is_atomic = (
        request.size,
        request.hosts,
        region.taint,
        request.flags & READS,
    )
    is_global, has_changed = region.space == GLOBAL, False
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        host, data = view(U8, hosts[lane], 0), view(U8, request.data, lane * size)
        changes = is_atomic != 0 or _differ(host, data, size)
        if region.is_checked:
            _check_write(warp, region, lane, changes)
        if request.is_tainted and is_global:
            taint = _any_byte(request.taint, lane * size, size)
            if taint:
                report_use(warp, lane, taint)
                _move(view(U8, request.taint, lane * size), view(U8, warp.machine.zeros, 0), size)
        if to_taint:
            _move(view(U8, host, to_taint), view(U8, request.taint, lane * size), size)
        if not is_atomic:
            _move(host, data, size)
            has_changed |= changes
    warp.has_stored |= is_global
    if has_changed and is_global:
        warp.machine.changes += 1
        warp.block.idle_loops = 0


@inline
def _trace(warp: Warp, region: Region, lanes: int) -> None:
    machine, request = warp.machine, warp.machine.request
    for lane in range(WARP):
        if lanes >> lane & 1 and machine.trace_count < machine.trace_limit:
            entry = view(I64, machine.trace, 8 * TRACE_WORDS * machine.trace_count)
            entry[0], entry[1], entry[2] = (
                races.stamp_of(warp, lane),
                warp.block.number,
                region.name,
            )
            entry[3] = request.addresses[lane] - region.start
            entry[4], entry[5] = request.size, request.flags
            machine.trace_count += 1


@inline
def _serve(warp: Warp, instruction: Instruction, region: Region, lanes: int) -> None:
    machine, request, flags = warp.machine, warp.machine.request, warp.machine.request.flags
    if flags & READS:
        _load(warp, instruction, region, lanes)
    if flags & WRITES:
        _store(warp, region, lanes)
    elif region.is_checked:
        _check_reads(warp, instruction, region, lanes)
    for lane in range(WARP if flags & STRONG else 0):
        if lanes >> lane & 1:
            races.synchronise(warp, request.hosts[lane], flags & READS != 0, flags & WRITES != 0)
    if machine.trace_limit and machine.traced_block in (EVERY_BLOCK, warp.block.number):
        _trace(warp, region, lanes)


def access(warp: Warp, instruction: Instruction) -> None:
    """Serve `machine.request`. Its lanes are nearly always in one array, but need not be."""
    request = warp.machine.request
    require_defined(warp, instruction, request.operand)
    _compute_addresses(warp, instruction)
    if request.flags & RELEASES:
        races.fence(warp)
    rest, in_global, in_shared = request.mask, 0, 0
    while rest:
        first = rest & -rest
        address = request.addresses[lowest_bit(first)]
        region = region_at(warp, address)
        lanes = _locate(warp, region, rest)
        outside = first & ~lanes or _in_gaps(request, region, lanes)
        if outside:
            status = OUT_OF_BOUNDS if region.size or address >> TAG_SHIFT else UNKNOWN_ADDRESS
            return _fail(warp, instruction, status, outside)
        misaligned = _misaligned(request) & lanes
        if misaligned:
            return _fail(warp, instruction, MISALIGNED, misaligned)
        if region.is_read_only and request.flags & WRITES:
            return _fail(warp, instruction, READ_ONLY, lanes)
        _serve(warp, instruction, region, lanes)
        rest &= ~lanes
        in_global |= lanes if region.space == GLOBAL else 0
        in_shared |= lanes if region.space == SHARED else 0
    if in_global:
        count(warp, instruction, SECTORS, counters.sectors(request.addresses, in_global))
        count(warp, instruction, BYTES, count_bits(in_global) * request.size)
    if in_shared:
        conflicts = counters.bank_conflicts(request.addresses, in_shared, request.size)
        count(warp, instruction, BANK_CONFLICTS, conflicts)
    return None
