"""Instructions on integers, bits and predicates, from section 9.7 of the PTX manual.

A meaning gets its sources' bits as int64s, and may leave anything above its result's width. A true
predicate has all its bits set, so the logical instructions serve predicates too.
"""

import numpy as np

from workbench.virtual_gpu.checks.undefined import AND, MIX, OR, moving
from workbench.virtual_gpu.machine.handlers import Meaning, Operation, lanewise
from workbench.virtual_gpu.machine.host import (
    count_bits,
    inline,
    leading_zeros,
    reverse_bits,
)
from workbench.virtual_gpu.machine.spelling import Spelling, Type

_WORD = 0xFFFF_FFFF
_SIGN = -(1 << 63)


@inline
def low_bits(x: int, count: int) -> int:
    return x if count >= 64 else x & ~(-1 << count)


@inline
def extended(x: int, bits: int, is_signed: bool) -> int:
    """The number that the low bits stand for. A u64 may come out negative."""
    return x << (64 - bits) >> (64 - bits) if is_signed else low_bits(x, bits)


@inline
def ordered(x: int, bits: int, is_signed: bool) -> int:
    """An int64 that compares as the number does."""
    return x ^ _SIGN if bits == 64 and not is_signed else extended(x, bits, is_signed)


@inline
def _shift_right(x: int, count: int) -> int:
    """With zeros coming in."""
    return 0 if count >= 64 else int(np.int64(np.uint64(x) >> np.uint64(count)))


@inline
def _high_half(a: int, b: int, bits: int, is_signed: bool) -> int:
    """Of a product. For 64 bits it is put together as in Warren's "Hacker's Delight", 8-2."""
    if bits < 64:
        return extended(a, bits, is_signed) * extended(b, bits, is_signed) >> bits
    a0, a1, b0, b1 = a & _WORD, _shift_right(a, 32), b & _WORD, _shift_right(b, 32)
    t = a1 * b0 + _shift_right(a0 * b0, 32)
    high = a1 * b1 + _shift_right(t, 32) + _shift_right((t & _WORD) + a0 * b1, 32)
    return high - (a >> 63 & b) - (b >> 63 & a) if is_signed else high


@inline
def _quotient(a: int, b: int, bits: int, is_signed: bool) -> int:
    """Rounded toward zero. The manual leaves division by zero open; here it sets every bit."""
    a, b = extended(a, bits, is_signed), extended(b, bits, is_signed)
    if b == 0:
        return -1
    a_sign, b_sign = (a >> 63, b >> 63) if is_signed else (0, 0)
    top, bottom = (
        np.uint64(a ^ a_sign) - np.uint64(a_sign),
        np.uint64(b ^ b_sign) - np.uint64(b_sign),
    )
    size = int(np.int64(top // bottom))
    return ~(size - 1) if a_sign != b_sign else size


@inline
def _saturated(x: int) -> int:
    return min(max(x, -(1 << 31)), (1 << 31) - 1)


@inline
def _carry(a: int, b: int, total: int, bits: int) -> int:
    """Out of a + b + a carry, whose low bits are `total`."""
    return (a & b | (a | b) & ~total) >> (bits - 1) & 1


@inline
def _field(a: int, position: int, length: int, bits: int, is_signed: bool) -> int:
    position, length = position & 0xFF, length & 0xFF
    if length == 0:
        return 0
    if is_signed:
        return extended(extended(a, bits, True) >> min(position, 63), min(length, 64), True)
    return low_bits(_shift_right(low_bits(a, bits), position), length)


@inline
def _with_field(a: int, b: int, position: int, length: int) -> int:
    position, length = position & 0xFF, length & 0xFF
    if position >= 64:
        return b
    mask = low_bits(-1, length) << position
    return b & ~mask | a << position & mask


@inline
def _highest_bit(a: int, bits: int, is_signed: bool, as_shift: bool) -> int:
    """The highest that differs from the sign, or -1."""
    a = extended(a, bits, is_signed)
    position: int = 63 - leading_zeros(~a if is_signed and a < 0 else a)
    return bits - 1 - position if as_shift and position >= 0 else position


@inline
def _nth_set_bit(mask: int, position: int, offset: int) -> int:
    offset = extended(offset, 32, True)
    if offset == 0:
        return position if mask >> position & 1 else -1
    left = abs(offset)
    while 0 <= position < 32:
        left -= mask >> position & 1
        if left == 0:
            return position
        position += 1 if offset > 0 else -1
    return -1


@inline
def _picked_byte(a: int, b: int, selector: int) -> int:
    """Byte 0 to 7 of b and a. Bit 3 of the selector asks for that byte's sign in its place."""
    byte = (b if selector & 4 else a) >> 8 * (selector & 3) & 0xFF
    return (byte >> 7) * 0xFF if selector & 8 else byte


@inline
def _permuted(a: int, b: int, c: int) -> int:
    low = _picked_byte(a, b, c) | _picked_byte(a, b, c >> 4) << 8
    return low | _picked_byte(a, b, c >> 8) << 16 | _picked_byte(a, b, c >> 12) << 24


# The other modes of prmt, as the selectors that they stand for when c & 3 is 0, 1, 2 and 3
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


@inline
def _looked_up(a: int, b: int, c: int, table: int) -> int:
    """Each bit of the result is the table's bit number abc."""
    result = 0
    for k in range(8):
        matches = (a if k & 4 else ~a) & (b if k & 2 else ~b) & (c if k & 1 else ~c)
        result |= matches & -(table >> k & 1)
    return result


def _product(spelling: Spelling, kind: Type) -> Meaning:
    """mul and mad, and their 24-bit forms."""
    bits, is_signed, half = kind.bits, kind.is_signed, spelling.take("lo", "hi", "wide")
    if spelling.opcode.endswith("24"):
        drop = 16 if half == "hi" else 0
        return lambda a, b: extended(a, 24, is_signed) * extended(b, 24, is_signed) >> drop
    if half == "hi":
        return lambda a, b: _high_half(a, b, bits, is_signed)
    return lambda a, b: extended(a, bits, is_signed) * extended(b, bits, is_signed)


def _multiply_add(spelling: Spelling, kind: Type) -> Meaning:
    product = inline(_product(spelling, kind))
    if spelling.has("sat"):
        return lambda a, b, c: _saturated(extended(product(a, b), 32, True) + extended(c, 32, True))
    return lambda a, b, c: product(a, b) + c


def _sum(spelling: Spelling, kind: Type) -> Meaning:
    sign = -1 if spelling.opcode == "sub" else 1
    if spelling.has("sat"):
        return lambda a, b: _saturated(extended(a, 32, True) + sign * extended(b, 32, True))
    return lambda a, b: a + sign * b


def _dot_product(spelling: Spelling, kind: Type) -> Meaning:
    """dp4a multiplies four pairs of bytes; dp2a multiplies two halves by two bytes."""
    a_signed, b_signed = (each.is_signed for each in spelling.types)
    count = 4 if spelling.opcode == "dp4a" else 2
    bits, skip = 32 // count, 16 if spelling.take("lo", "hi") == "hi" else 0

    def meaning(a: int, b: int, c: int) -> int:
        for k in range(count):
            c += extended(a >> bits * k, bits, a_signed) * extended(b >> skip + 8 * k, 8, b_signed)
        return c

    return meaning


def _permute(spelling: Spelling, kind: Type) -> Meaning:
    if mode := spelling.take(*_PERMUTATIONS):
        selectors = _PERMUTATIONS[mode]
        return lambda a, b, c: _permuted(a, b, selectors[c & 3])
    return lambda a, b, c: _permuted(a, b, c)


def _amount(spelling: Spelling) -> Meaning:
    """A count of bits, which either wraps at 32 or stops there."""
    if spelling.take("clamp", "wrap") == "clamp":
        return inline(lambda count: min(count, 32))
    return inline(lambda count: count & 31)


def _funnel_shift(spelling: Spelling, kind: Type) -> Meaning:
    amount = _amount(spelling)
    if spelling.take("l", "r") == "l":
        return lambda a, b, c: (b << 32 | a) << amount(c) >> 32
    return lambda a, b, c: (b << 32 | a) >> amount(c)


def _extend(spelling: Spelling, kind: Type) -> Meaning:
    amount, is_signed = _amount(spelling), kind.is_signed
    return lambda a, b: _field(a, 0, amount(b), 32, is_signed)


def _bit_mask(spelling: Spelling, kind: Type) -> Meaning:
    amount = _amount(spelling)
    return lambda a, b: low_bits(-1, amount(b)) << amount(a)


def _find_bit(spelling: Spelling, kind: Type) -> Meaning:
    bits, is_signed, as_shift = kind.bits, kind.is_signed, spelling.has("shiftamt")
    return lambda a: _highest_bit(a, bits, is_signed, as_shift)


def _compare(spelling: Spelling, kind: Type) -> Meaning:
    bits, is_signed = kind.bits, kind.is_signed
    unsigned = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
    relation = spelling.take("eq", "ne", "lt", "le", "gt", "ge", *unsigned) or ""
    relation = unsigned.get(relation, relation)
    if_less, if_equal, if_greater = outcomes(relation)

    def meaning(a: int, b: int) -> int:
        x, y = ordered(a, bits, is_signed), ordered(b, bits, is_signed)
        return -int(if_less & (x < y) | if_equal & (x == y) | if_greater & (x > y))

    return meaning


def outcomes(relation: str) -> tuple[bool, bool, bool]:
    """Whether it holds when a is less than b, equal to it, and greater."""
    return (
        relation in ("lt", "le", "ne", "num"),
        relation in ("eq", "le", "ge", "num"),
        relation in ("gt", "ge", "ne", "num"),
    )


def _pack(spelling: Spelling, kind: Type) -> Meaning:
    """mov d, {a, b}, whose first element is the lowest."""
    if len(spelling.widths) == 3:
        half = kind.bits // 2
        return lambda a, b: low_bits(a, half) | b << half
    n = kind.bits // 4
    return lambda a, b, c, d: (
        low_bits(a, n) | low_bits(b, n) << n | low_bits(c, n) << 2 * n | d << 3 * n
    )


def plain_meanings(kind: Type) -> dict[str, Meaning]:
    """Of the instructions that have no modifiers."""
    bits, signed = kind.bits, kind.is_signed
    return {
        "mov": lambda a: a,
        "selp": lambda a, b, c: a if c else b,
        "and": lambda a, b: a & b,
        "or": lambda a, b: a | b,
        "xor": lambda a, b: a ^ b,
        "not": lambda a: ~a,
        "cnot": lambda a: int(low_bits(a, bits) == 0),
        "lop3": lambda a, b, c, table: _looked_up(a, b, c, table),
        "shl": lambda a, b: a << b if b < bits else 0,
        "shr": (lambda a, b: extended(a, bits, True) >> min(b, bits - 1))
        if signed
        else (lambda a, b: _shift_right(low_bits(a, bits), b)),
        "neg": lambda a: -a,
        "abs": lambda a: abs(extended(a, bits, True)),
        "min": lambda a, b: a if ordered(a, bits, signed) < ordered(b, bits, signed) else b,
        "max": lambda a, b: a if ordered(a, bits, signed) > ordered(b, bits, signed) else b,
        "sad": lambda a, b, c: (
            c + (a - b if ordered(a, bits, signed) > ordered(b, bits, signed) else b - a)
        ),
        "div": lambda a, b: _quotient(a, b, bits, signed),
        "rem": lambda a, b: a - _quotient(a, b, bits, signed) * b,
        "popc": lambda a: count_bits(low_bits(a, bits)),
        "clz": lambda a: leading_zeros(low_bits(a, bits)) - (64 - bits),
        "brev": lambda a: reverse_bits(a) >> (64 - bits),
        "bfe": lambda a, b, c: _field(a, b, c, bits, signed),
        "bfi": lambda a, b, c, d: _with_field(a, b, c, d),
        "fns": lambda a, b, c: _nth_set_bit(a, b, c),
        # These five are steps that ptx/lower.py makes of other instructions.
        "unpack": lambda a, b: low_bits(a >> b, bits),
        "addc": lambda a, b, carry: a + b + carry,
        "subc": lambda a, b, borrow: a - b - borrow,
        "carry": lambda a, b, carry: _carry(a, b, a + b + carry, bits),
        "borrow": lambda a, b, borrow: _carry(~a, b, ~(a - b - borrow), bits),
    }


_WITH_MODIFIERS = {
    "add": _sum,
    "sub": _sum,
    "mul": _product,
    "mul24": _product,
    "mad": _multiply_add,
    "mad24": _multiply_add,
    "dp4a": _dot_product,
    "dp2a": _dot_product,
    "prmt": _permute,
    "shf": _funnel_shift,
    "szext": _extend,
    "bmsk": _bit_mask,
    "bfind": _find_bit,
    "setp": _compare,
    "pack": _pack,
}
_TAINT_RULES = {"mov": moving(), "pack": moving(), "and": AND, "or": OR}
_TAINT_RULES |= {"selp": moving(steered_by=3), "prmt": moving(steered_by=3)}
_TAINT_RULES |= {"unpack": moving(steered_by=2)}


def operation(spelling: Spelling) -> Operation:
    opcode, kind = spelling.opcode, spelling.types[0]
    if kind.is_pair and opcode != "mov":
        raise spelling.unknown()
    if opcode in _WITH_MODIFIERS:
        meaning = _WITH_MODIFIERS[opcode](spelling, kind)
    elif not (meaning := plain_meanings(kind).get(opcode)):  # type: ignore[assignment]
        raise spelling.unknown()
    # ptx/lower.py marks a shift by whole bytes, which moves each byte's taint along with it.
    rule = moving(steered_by=2) if spelling.has("bytes") else _TAINT_RULES.get(opcode, MIX)
    return lanewise(meaning, spelling, rule)
