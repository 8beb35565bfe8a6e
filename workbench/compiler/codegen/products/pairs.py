"""Packing a matmul's bfloat16 factors in pairs, each in the bits of a float32.

AMD's `vdpbf16ps` does two multiply-adds in the time of one, with the same roundings as ours. But it
takes subnormal numbers as zero. So each block is searched when it is packed, and the few in which
that could matter get ordinary multiply-adds.
"""

# mypy: allow-untyped-defs, allow-untyped-calls

from numpy import float32, int64, uint16, uint32

from workbench.backends.lanes import (
    bitcast,
    cast,
    first,
    fma,
    lane_max,
    lane_min,
    lanes,
    load,
    load_whole,
    region,
    splat,
    store_whole,
    where,
    where_used,
)
from workbench.compiler.codegen.templates import CONSTANT

A_STEP = B_BY_TERMS = CONSTANT
# A product's last bit is worth 2 ** (e_a + e_b - 268), by the exponents as they are stored. If that
# is at least 2 ** -126, so is every sum but 0.
SAFE_EXPONENTS = 142


def pair_a(block, pitch, a, at, a_row, a_step, rows, terms):
    """Pack a block of a, in the order in which it lies. The result is its least exponent."""
    if A_STEP == 1:
        pair_neighbours(block, pitch, a, at, a_row, rows, terms)
        return least_exponent(block, pitch, rows, (terms + 1) // 2)
    else:
        pair_lines(block, A_STEP, a, at, a_step, terms, rows)
        return least_exponent(block, A_STEP, (terms + 1) // 2, rows)


def pair_b(block, depth, spare, pitch, b, at, b_step, b_column, terms, columns, *, NR, transpose):
    """Pack a block of b in panels, each as wide as a tile. The result is its least exponent."""
    exponent, pairs = 255, (terms + 1) // 2
    for j in range(0, columns, NR):
        panel, count = region(block, j * depth), min(NR, columns - j)
        if B_BY_TERMS:
            pair_neighbours(spare, pitch, b, at + j * b_column, b_column, count, terms)
            transpose(panel, NR, spare, 0, 1, pitch, pairs, count)
        else:
            pair_lines(panel, NR, b, at + j * b_column, b_step, terms, count)
        exponent = min(exponent, least_exponent(panel, NR, pairs, count))
    return exponent


def one_by_one(a, b, total):
    """What `fma_pairs` stands for. A bfloat16 is the upper half of a float32."""
    x, y = bitcast(a, uint32), bitcast(b, uint32)
    total = fma(bitcast(x >> 16 << 16, float32), bitcast(y >> 16 << 16, float32), total)
    return fma(bitcast(x << 16, float32), bitcast(y << 16, float32), total)


def pair_neighbours(block, pitch, source, at, apart, lines, terms):
    """Pack lines whose terms are contiguous. A pair's earlier term goes into its upper half."""
    pairs = terms // 2
    for r in range(lines):
        line = region(source, at + r * apart, uint32)
        for j in range(0, pairs, 16):
            x = load(line, j, lanes(pairs - j, 16))
            store_whole(block, r * pitch + j, bitcast(x << 16 | x >> 16, float32))
        if terms % 2:  # the odd one out is paired with 0
            last = cast(load_whole(source, at + r * apart + terms - 1, 1), uint32) << 16
            store_whole(block, r * pitch + pairs, bitcast(last, float32))


def pair_lines(block, pitch, source, at, apart, terms, length):
    """Pack each two lines of terms into one line of pairs."""
    for k in range(0, terms, 2):
        for j in range(0, length, 16):
            n, lower = lanes(length - j, 16), splat(uint32(0), 16)
            upper = cast(load(source, at + k * apart + j, n), uint32)
            if k + 1 < terms:
                lower = cast(load(source, at + (k + 1) * apart + j, n), uint32)
            store_whole(block, k // 2 * pitch + j, bitcast(upper << 16 | lower, float32))


def least_exponent(block, pitch, lines, length):
    """Among the packed numbers but 0; or far below 0, if one is subnormal, infinite or NaN."""
    least, most = splat(uint16(0xFFFF), 32), splat(uint16(0), 32)
    for r in range(lines):
        halves = region(block, r * pitch, uint16)
        for j in range(0, 2 * length, 32):
            size = load_whole(halves, j, 32) & 0x7FFF
            size = where_used(lanes(2 * length - j, 32), size, splat(uint16(0), 32))
            least = where(size - 1 < least, size - 1, least)  # 0 wraps around
            most = where(size > most, size, most)
    exponent = int64(first(lane_min(least))) >> 7
    return exponent if exponent > 0 and first(lane_max(most)) < 0x7F80 else -1000
