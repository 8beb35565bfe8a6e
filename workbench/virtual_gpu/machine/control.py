"""Branches, exits and a block's barriers: the instructions that change which lanes run."""

from workbench.virtual_gpu.checks import races
from workbench.virtual_gpu.checks.undefined import clear_results, require_defined
from workbench.virtual_gpu.machine.handlers import Operation, shared
from workbench.virtual_gpu.machine.host import (
    copy_lanes,
    count_bits,
    inline,
    lowest_bit,
    nonzero_lanes,
    vectorised,
)
from workbench.virtual_gpu.machine.spelling import Spelling
from workbench.virtual_gpu.machine.state import (
    ALIGNED,
    BARRIERS,
    BARRIERS_PASSED,
    DIVERGENT_BRANCHES,
    HOST_CALL,
    OTHER_BARRIER,
    PAUSED,
    SPINNING,
    STUCK,
    VOTES,
    WAITS,
    Instruction,
    Warp,
    count,
    halt,
    operand,
    uniform,
    warp_of,
)
from workbench.virtual_gpu.machine.structs import I64, U32, nth, scratch
from workbench.virtual_gpu.specs import WARP

# A loop that polls memory and changes nothing is waiting for another thread. After so many turns it
# makes way for the block's other threads, and after so many of those, for other blocks.
POLLS_BEFORE_SLEEP, POLLS_BEFORE_SWITCH = 4, 256


@inline
def park(warp: Warp, lanes: int, pc: int) -> None:
    """Take those lanes out of the active ones. The caller says what they wait for."""
    pcs = scratch(I64, WARP)
    for lane in vectorised(WARP):
        pcs[lane] = pc
    copy_lanes(warp.pcs, pcs, lanes)
    warp.active &= ~lanes
    warp.attention = -1


@inline
def _go_round(warp: Warp, target: int) -> bool:
    """What is done once in each turn of a loop. True if the lanes have gone to sleep."""
    machine, block = warp.machine, warp.block
    machine.fuel -= warp.pc - target
    if machine.fuel < 0:
        halt(warp, PAUSED, lowest_bit(warp.mask), 0)
    if not warp.has_polled:
        return False
    warp.has_polled = 0
    block.idle_loops += 1
    if block.idle_loops % POLLS_BEFORE_SWITCH == 0:
        halt(warp, SPINNING, lowest_bit(warp.mask), 0)
    if block.idle_loops < POLLS_BEFORE_SLEEP:
        return False
    park(warp, warp.mask, target)
    warp.asleep |= warp.mask
    return True


def branch(warp: Warp, instruction: Instruction) -> None:
    target, diverges = instruction.number, warp.mask != warp.active
    count(warp, instruction, DIVERGENT_BRANCHES, diverges)
    if target < warp.pc and _go_round(warp, target):
        return
    if diverges:
        park(warp, warp.mask, target)
        warp.ready |= warp.mask
    else:
        warp.pc = target


def return_to_caller(warp: Warp, instruction: Instruction) -> None:
    """Each lane goes to the pc that its call left in a register."""
    park(warp, warp.mask, 0)
    for lane in range(WARP):
        if warp.mask >> lane & 1:
            warp.pcs[lane] = operand(U32, warp, instruction, 0)[lane]
    warp.ready |= warp.mask


def leave(warp: Warp, instruction: Instruction) -> None:
    """A shuffle does not wait for lanes that have exited. Lanes that went past it, and stored
    their results, have skipped it."""
    count(warp, instruction, DIVERGENT_BRANCHES, warp.mask != warp.active)
    if warp.at_collective and warp.has_stored and warp.mask & warp.awaited:
        halt(warp, STUCK, lowest_bit(warp.mask), 0)
        return
    warp.block.live -= count_bits(warp.mask)
    warp.alive &= ~warp.mask
    warp.active &= ~warp.mask
    warp.ready |= warp.at_collective
    warp.at_collective, warp.awaited, warp.attention = 0, 0, -1


def call_host(warp: Warp, instruction: Instruction) -> None:
    """printf, a failed assert and a trap are left to Python."""
    halt(warp, HOST_CALL, lowest_bit(warp.mask), warp.mask)


def fence(warp: Warp, instruction: Instruction) -> None:
    races.fence(warp)


def do_nothing(warp: Warp, instruction: Instruction) -> None:
    pass


@inline
def _open_barrier(warp: Warp, instruction: Instruction, number: int) -> None:
    block = warp.block
    count(warp, instruction, BARRIERS_PASSED, 1)
    for k in range(warp.machine.warps):
        other = warp_of(block, k)
        if other.barrier == number and other.at_barrier:
            other.ready |= other.at_barrier
            other.at_barrier, other.votes = 0, block.votes[number]
    block.arrived[number] = block.votes[number] = 0
    block.barrier_stamp = races.tick(warp.machine)
    warp.asleep |= warp.ready  # so that the first warp goes first
    warp.ready = 0


def barrier(warp: Warp, instruction: Instruction) -> None:
    """Its operands are the barrier's number, how many threads it takes (0 for all), and a vote."""
    machine, block, flags = warp.machine, warp.block, instruction.flags
    number, stated = uniform(warp, instruction, 0) % BARRIERS, uniform(warp, instruction, 1)
    if block.arrived[number] == 0:
        block.barrier_pcs[number] = warp.pc - 1
    # The compiler may have copied the barrier, so it is the line that has to be the same.
    is_other = nth(machine.code, block.barrier_pcs[number]).line != instruction.line
    if is_other and flags & ALIGNED and not stated:
        halt(warp, OTHER_BARRIER, lowest_bit(warp.mask), block.barrier_pcs[number])
    if flags & VOTES:
        require_defined(warp, instruction, 2)
        ayes = nonzero_lanes(operand(U32, warp, instruction, 2)) & warp.mask
        block.votes[number] += count_bits(ayes) + (count_bits(warp.mask) << 16)
    block.arrived[number] += count_bits(warp.mask)
    if flags & WAITS:
        park(warp, warp.mask, warp.pc)
        warp.at_barrier, warp.barrier = warp.at_barrier | warp.mask, number
    if block.arrived[number] >= min(stated or machine.threads, machine.threads):
        _open_barrier(warp, instruction, number)


_COUNT, _ALL, _ANY = range(3)


def tally(warp: Warp, instruction: Instruction) -> None:
    """The second step of bar.red: the result of the vote."""
    ayes, voters, kind = warp.votes & 0xFFFF, warp.votes >> 16, instruction.flags
    result = ayes if kind == _COUNT else -int(ayes == voters if kind == _ALL else ayes > 0)
    for lane in range(WARP):
        if warp.mask >> lane & 1:
            operand(U32, warp, instruction, 0)[lane] = result
    if warp.is_tainted:
        clear_results(warp, instruction)


def barrier_operation(spelling: Spelling) -> Operation:
    spelling.has("cta")
    is_aligned = spelling.has("aligned") or spelling.opcode == "bar"
    kinds = {"sync": WAITS, "arrive": 0, "red": WAITS | VOTES}
    return shared(barrier, kinds[spelling.take(*kinds) or "sync"] | ALIGNED * is_aligned)


def tally_operation(spelling: Spelling) -> Operation:
    kinds = {"popc": _COUNT, "and": _ALL, "or": _ANY}
    return shared(tally, kinds[spelling.take(*kinds) or "popc"])
