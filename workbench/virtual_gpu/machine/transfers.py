"""Loads, stores and atomics. Each moves bytes between registers and a request to `access`."""

from workbench.virtual_gpu.checks.undefined import clear_results, report_use, require_defined
from workbench.virtual_gpu.machine import floats
from workbench.virtual_gpu.machine.access import new_request, perform
from workbench.virtual_gpu.machine.formats import decoder, encoder
from workbench.virtual_gpu.machine.handlers import Meaning, Operation
from workbench.virtual_gpu.machine.host import copy_lanes, inline, lowest_bit, vectorised
from workbench.virtual_gpu.machine.integers import extended, low_bits, plain_meanings
from workbench.virtual_gpu.machine.spelling import Spelling, Type
from workbench.virtual_gpu.machine.state import (
    COMPARES,
    IN_LOCAL,
    IN_SHARED,
    POLLS,
    READS,
    RELEASES,
    SHARED_WINDOW,
    STRONG,
    TAG_SHIFT,
    WRITES,
    Instruction,
    Warp,
    operand,
)
from workbench.virtual_gpu.machine.structs import UNSIGNED, scratch, view
from workbench.virtual_gpu.specs import WARP

_SPACES = {"shared": IN_SHARED, "shared::cta": IN_SHARED, "local": IN_LOCAL}
_ORDERS = {"weak": 0, "volatile": STRONG, "relaxed": STRONG, "acquire": STRONG}
_ORDERS |= {"release": STRONG | RELEASES, "acq_rel": STRONG | RELEASES}
# Scopes and hints for the caches, which change no result here
NO_EFFECT = r"cta|gpu|sys|ca|cg|cs|lu|cv|wb|wt|nc|L[12]::.*"


def flags_of(spelling: Spelling) -> int:
    spelling.take_matching(NO_EFFECT)
    space = spelling.take("global", "const", "param", "param::entry", "param::func", *_SPACES)
    return _SPACES.get(space or "", 0) | _ORDERS[spelling.take(*_ORDERS) or "weak"]


def _elements(spelling: Spelling, widths: tuple[int, ...]) -> tuple[int, int, int]:
    """How many a lane moves, the bytes of each, and the bytes of the registers that hold them."""
    count, size = int((spelling.take("v2", "v4") or "v1")[1]), spelling.types[0].size
    if count * size > 16 or len(widths) < count or len(set(widths[:count])) > 1:
        raise spelling.unknown()
    return count, size, widths[0]


def load(spelling: Spelling) -> Operation:
    flags, (count, size, width) = flags_of(spelling), _elements(spelling, spelling.widths)
    is_signed, in_memory, in_register = spelling.types[0].is_signed, UNSIGNED[size], UNSIGNED[width]

    def handler(warp: Warp, instruction: Instruction) -> None:
        request, row, flags = new_request(warp), scratch(in_register, WARP), instruction.flags
        if not perform(
            warp, instruction, count, instruction.number, count * size, flags, warp.mask
        ):
            return
        warp.has_polled |= flags & STRONG
        for is_taint in range(1 + warp.is_tainted):
            source = view(in_memory, request.taint if is_taint else request.data, 0)
            for k in range(count):
                for lane in vectorised(WARP):
                    row[lane] = extended(source[lane * count + k], 8 * size, is_signed > is_taint)
                offset = instruction.operands[k] + is_taint * warp.machine.file_bytes
                copy_lanes(view(in_register, warp.registers, offset), row, warp.mask)

    return Operation(handler, flags=flags | READS, name=f"ld {count} {size} {width} {is_signed}")


def store(spelling: Spelling) -> Operation:
    flags, (count, size, width) = flags_of(spelling), _elements(spelling, spelling.widths[1:])
    in_memory, in_register = UNSIGNED[size], UNSIGNED[width]

    def handler(warp: Warp, instruction: Instruction) -> None:
        request, staged = new_request(warp), scratch(in_memory, 128)
        for is_taint in range(1 + warp.is_tainted):
            for k in range(count):
                offset = instruction.operands[1 + k] + is_taint * warp.machine.file_bytes
                row = view(in_register, warp.registers, offset)
                for lane in vectorised(WARP):
                    staged[lane * count + k] = row[lane]
            target = view(in_memory, request.taint if is_taint else request.data, 0)
            for k in range(count):
                offset = k * WARP * size
                copy_lanes(view(in_memory, target, offset), view(in_memory, staged, offset), -1)
        request.is_tainted = warp.is_tainted
        perform(
            warp, instruction, 0, instruction.number, count * size, instruction.flags, warp.mask
        )

    return Operation(handler, flags=flags | WRITES, name=f"st {count} {size} {width}")


def _float_sum(kind: Type, flushes: bool) -> Meaning:
    decode, encode = decoder(kind.name, flushes), encoder(kind.name, flushes)
    add = floats.on_bits(lambda a, b: a + b, 2, decode, encode)
    return inline(floats.in_pairs(add)) if kind.is_pair else inline(add)


def _update(name: str, kind: Type) -> Meaning:
    """The new value, from the old one, the two operands and whether the memory is shared."""
    if kind.is_float:
        # The manual: a float32 sum flushes subnormals in global memory, but not in shared memory.
        in_shared, in_global = _float_sum(kind, False), _float_sum(kind, kind.name == "f32")
        return lambda old, b, c, is_shared: in_shared(old, b) if is_shared else in_global(old, b)
    bits = kind.bits
    updates: dict[str, Meaning] = {
        "add": lambda old, b, c, _: old + b,
        "exch": lambda old, b, c, _: b,
        "cas": lambda old, b, c, _: c if old == low_bits(b, bits) else old,
        "inc": lambda old, b, c, _: 0 if old >= b else old + 1,
        "dec": lambda old, b, c, _: b if old == 0 or old > b else old - 1,
    }
    if name in updates:
        return updates[name]
    plain = inline(plain_meanings(kind)[name])
    return lambda old, b, c, _: plain(old, b)


def atomic(spelling: Spelling) -> Operation:
    """The lanes take their turns in order. ptx/lower.py gives `red` a result, which is dropped."""
    kind, flags, _ = spelling.types[0], flags_of(spelling), spelling.has("noftz")
    name = spelling.take("add", "exch", "cas", "inc", "dec", "and", "or", "xor", "min", "max")
    if name is None or kind.size > 8 or (kind.is_float and name != "add"):
        raise spelling.unknown()
    update, size, last = inline(_update(name, kind)), kind.size, 3 if name == "cas" else 2
    in_memory, in_register, overwrites = UNSIGNED[size], UNSIGNED[max(size, 4)], name == "exch"

    def handler(warp: Warp, instruction: Instruction) -> None:
        request, flags = new_request(warp), instruction.flags
        for k in range(2, last + 1):
            require_defined(warp, instruction, k)
        if not perform(warp, instruction, 1, instruction.number, size, flags, warp.mask):
            return
        b, c = (
            operand(in_register, warp, instruction, 2),
            operand(in_register, warp, instruction, last),
        )
        olds, lanes = scratch(in_register, WARP), warp.mask
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & lanes - 1
            taint = view(in_memory, request.taint, 0)[lane]
            if taint and not overwrites:
                report_use(warp, lane, taint)
            cell = view(in_memory, request.hosts[lane], 0)
            is_shared = request.addresses[lane] >> TAG_SHIFT == SHARED_WINDOW >> TAG_SHIFT
            olds[lane] = cell[0]
            cell[0] = update(olds[lane], b[lane], c[lane], is_shared)
            if cell[0] == olds[lane]:
                warp.has_polled |= flags & POLLS or b[lane] == 0
            elif not is_shared:
                warp.machine.changes += 1
                warp.block.idle_loops = 0
        copy_lanes(operand(in_register, warp, instruction, 0), olds, warp.mask)
        if warp.is_tainted:
            clear_results(warp, instruction)

    flags |= READS | WRITES | STRONG | {"cas": COMPARES | POLLS, "exch": POLLS}.get(name, 0)
    return Operation(handler, flags=flags, name=f"atom {name} {kind}")
