"""What a warp's access costs: sectors in global memory, and bank conflicts in shared memory."""

from typing import Any

from workbench.virtual_gpu.machine.host import inline, lowest_bit
from workbench.virtual_gpu.machine.state import Request
from workbench.virtual_gpu.machine.structs import I64, scratch
from workbench.virtual_gpu.specs import BANKS, SECTOR, WARP

BANK_BYTES = 4


@inline
def _is_among(value: int, seen: Any, count: int) -> bool:
    found = False
    for k in range(count):
        found |= seen[k] == value
    return found


@inline
def sectors(request: Request, lanes: int) -> int:
    """How many different sectors the lanes touch. An aligned access lies within one."""
    addresses = request.addresses
    if request.is_one_run:
        return int(addresses[WARP - 1] // SECTOR - addresses[0] // SECTOR + 1)
    seen, count, previous, highest = scratch(I64, WARP), 0, -1, -1
    while lanes:
        sector = addresses[lowest_bit(lanes)] & -SECTOR
        lanes &= lanes - 1
        if sector > highest or (sector != previous and not _is_among(sector, seen, count)):
            seen[count] = sector
            count += 1
        previous, highest = sector, max(highest, sector)
    return count


@inline
def _passes(addresses: Any, lanes: int, width: int) -> int:
    """The most different words in any one bank. Lanes that want the same word share a pass."""
    seen, depths, count = scratch(I64, WARP), scratch(I64, BANKS), 0
    used, previous, most = 0, -1, 1
    while lanes:
        word = addresses[lowest_bit(lanes)] & -width
        lanes &= lanes - 1
        bank = word // BANK_BYTES % BANKS
        if not used >> bank & 1:
            used |= 1 << bank
            depths[bank] = 1
        elif word == previous or _is_among(word, seen, count):
            continue
        else:
            depths[bank] += 1
            most = max(most, depths[bank])
        seen[count] = previous = word
        count += 1
    return most


@inline
def bank_conflicts(request: Request, lanes: int) -> int:
    """A pass moves 128 bytes, so wider accesses go by half or quarter warps, with no conflict."""
    if request.is_one_run:
        return 0
    addresses, width = request.addresses, max(request.size, BANK_BYTES)
    group = WARP >> lowest_bit(width // BANK_BYTES)
    conflicts = 0
    for first in range(0, WARP, group):
        conflicts += _passes(addresses, lanes & ((1 << group) - 1) << first, width) - 1
    return conflicts
