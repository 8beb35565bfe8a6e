"""Integer instructions, against Python's integers and the manual's definitions bit by bit."""

import itertools

import numpy as np
import pytest

from tests.virtual_gpu.machine.ptx import applied

pytestmark = pytest.mark.slow  # each spelling is compiled


def samples(dtype, count):
    """Every pair of edge values, and then random ones, for each of `count` operands."""
    info, random = np.iinfo(dtype), np.random.default_rng(count)
    edges = [0, 1, 2, 7, info.max, info.max - 1, info.max // 2 + 1, info.min, info.min + 1]
    edges += [-1, -7] * (info.min < 0)
    pairs = np.array(list(itertools.product(edges, edges)), dtype).T
    rest = random.integers(info.min, info.max, (count, 200), dtype, endpoint=True)
    return [np.concatenate([pairs[k % 2], rest[k]]) for k in range(count)]


def check(instruction, result_dtype, expected, *sources):
    actual = applied(instruction, result_dtype, *sources)
    size = 1 << 8 * actual.itemsize
    wanted = [expected(*xs) % size for xs in zip(*(x.tolist() for x in sources), strict=True)]
    assert [x % size for x in actual.tolist()] == wanted


def toward_zero(a, b):
    return -1 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def clipped(x, dtype="i4"):
    return min(max(x, np.iinfo(dtype).min), np.iinfo(dtype).max)


def signed(x, bits):
    return (x + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


ARITHMETIC = [
    ("add.s16 D, A, B", "i2", lambda a, b: a + b),
    ("sub.s64 D, A, B", "i8", lambda a, b: a - b),
    ("add.sat.s32 D, A, B", "i4", lambda a, b: clipped(a + b)),
    ("mul.lo.s64 D, A, B", "i8", lambda a, b: a * b),
    ("mul.hi.u32 D, A, B", "u4", lambda a, b: a * b >> 32),
    ("mul.hi.s32 D, A, B", "i4", lambda a, b: a * b >> 32),
    ("mul.hi.u64 D, A, B", "u8", lambda a, b: a * b >> 64),
    ("mul.hi.s64 D, A, B", "i8", lambda a, b: a * b >> 64),
    ("mul24.hi.s32 D, A, B", "i4", lambda a, b: signed(a, 24) * signed(b, 24) >> 16),
    ("mad.hi.sat.s32 D, A, B, C", "i4", lambda a, b, c: clipped((a * b >> 32) + c)),
    ("div.s32 D, A, B", "i4", toward_zero),
    ("div.s64 D, A, B", "i8", toward_zero),
    ("div.u64 D, A, B", "u8", toward_zero),
    ("rem.s64 D, A, B", "i8", lambda a, b: a - toward_zero(a, b) * b),
    ("rem.u16 D, A, B", "u2", lambda a, b: a % b if b else a),
    ("min.u64 D, A, B", "u8", lambda a, b: min(a, b)),
    ("max.s16 D, A, B", "i2", lambda a, b: max(a, b)),
    ("abs.s32 D, A", "i4", lambda a: abs(a)),
    ("sad.u32 D, A, B, C", "u4", lambda a, b, c: abs(a - b) + c),
    ("popc.b32 D, A", "u4", lambda a: a.bit_count()),
    ("clz.b32 D, A", "u4", lambda a: 32 - a.bit_length()),
    ("brev.b32 D, A", "u4", lambda a: int(f"{a:032b}"[::-1], 2)),
    ("bfind.s32 D, A", "i4", lambda a: max(a, ~a).bit_length() - 1),
    ("bfind.shiftamt.u32 D, A", "u4", lambda a: 32 - a.bit_length() if a else -1),
    ("lop3.b32 D, A, B, C, 0x1a", "u4", lambda a, b, c: (a & b | c) ^ a),  # the manual's example
    ("shf.l.wrap.b32 D, A, B, C", "u4", lambda a, b, c: (b << 32 | a) << c % 32 >> 32),
    ("shf.r.clamp.b32 D, A, B, C", "u4", lambda a, b, c: (b << 32 | a) >> min(c, 32)),
    ("slct.u32.s32 D, A, B, C", "i4", lambda a, b, c: a if c >= 0 else b),
    ("set.lo.u32.u32 D, A, B", "u4", lambda a, b: -(a < b)),
    ("setp.ge.u64 %p0, A, B; selp.b64 D, 5, -6, %p0", "u8", lambda a, b: 5 if a >= b else -6),
    (
        "setp.lt.s32 %p0, A, 0; setp.ne.and.s32 %p1|%p2, A, B, !%p0;"
        "selp.b32 %r8, 1, 0, %p1; selp.b32 D, 2, %r8, %p2",
        "i4",
        lambda a, b: 0 if a < 0 else 1 if a != b else 2,
    ),
    (
        "dp4a.s32.u32 D, A, B, C",
        "u4",
        lambda a, b, c: c + sum(signed(a >> k, 8) * (b >> k & 255) for k in range(0, 32, 8)),
    ),
    (
        "mov.b64 {%r1, %r2}, A; mov.b64 {%r3, %r4}, B; add.cc.u32 %r1, %r1, %r3;"
        "addc.u32 %r2, %r2, %r4; mov.b64 D, {%r1, %r2}",
        "u8",
        lambda a, b: a + b,
    ),
    (
        "mov.b64 {%r1, %r2}, A; mov.b64 {%r3, %r4}, B; sub.cc.u32 %r1, %r1, %r3;"
        "subc.u32 %r2, %r2, %r4; mov.b64 D, {%r1, %r2}",
        "u8",
        lambda a, b: a - b,
    ),
    (
        "mad.lo.cc.u32 %r8, A, B, C; madc.hi.u32 D, A, B, 0",
        "u4",
        lambda a, b, c: a * b + c >> 32,
    ),
]


@pytest.mark.parametrize(
    ("instruction", "dtype", "expected"), ARITHMETIC, ids=lambda x: f"{x}"[:18]
)
def test_arithmetic(instruction, dtype, expected):
    check(instruction, dtype, expected, *samples(dtype, expected.__code__.co_argcount))


@pytest.mark.parametrize("dtype", ["i4", "u4"])
def test_a_wide_product_extends_its_factors(dtype):
    name = f"mad.wide.{dtype[0].replace('i', 's')}32 D, A, B, -3"
    check(name, "i8", lambda a, b: a * b - 3, *samples(dtype, 2))


@pytest.mark.parametrize(
    ("name", "dtype"), [("shl.b32", "u4"), ("shr.s32", "i4"), ("shr.u64", "u8"), ("shr.s16", "i2")]
)
def test_a_shift_past_the_width_is_clamped(name, dtype):
    [a] = samples(dtype, 1)
    amounts = np.resize(np.uint32([*range(70), 2**31, 2**32 - 1]), a.size)
    shift = (lambda a, b: a << min(b, 99)) if "shl" in name else (lambda a, b: a >> b)
    check(f"{name} D, A, B", dtype, shift, a, amounts)


@pytest.mark.parametrize(("kind", "dtype"), [("u32", "u4"), ("s32", "i4"), ("s64", "i8")])
def test_bit_fields(kind, dtype):
    def extracted(a, position, length):
        top = int(kind[1:]) - 1
        sign = a >> min(position + length - 1, top) & 1 if kind[0] == "s" and length else 0
        inside = range(min(length, top + 1 - position))
        return sum((a >> position + k & 1 if k in inside else sign) << k for k in range(top + 1))

    [a] = samples(dtype, 1)
    position, length = np.random.default_rng(0).integers(0, 70, (2, a.size), np.uint32)
    check(f"bfe.{kind} D, A, B, C", dtype, extracted, a, position, length)


def test_inserting_a_field():
    def inserted(a, b, position, length):
        inside = range(position, position + length)
        return sum((a >> k - position if k in inside else b >> k) % 2 << k for k in range(32))

    a, b = samples("u4", 2)
    position, length = np.random.default_rng(0).integers(0, 40, (2, a.size), np.uint32)
    check("bfi.b32 D, A, B, C, E", "u4", inserted, a, b, position, length)


def test_permuting_bytes():
    def permuted(a, b, c):
        source = (b << 32 | a).to_bytes(8, "little")
        picked = [(source[c >> k & 7], c >> k & 8) for k in (0, 4, 8, 12)]
        return int.from_bytes([255 * (x > 127) if sign else x for x, sign in picked], "little")

    check("prmt.b32 D, A, B, C", "u4", permuted, *samples("u4", 3))


def test_the_nth_set_bit_as_in_the_manuals_examples():
    mask, base, offset = np.int32([[-0x55555556] * 4, [3, 3, 2, 2], [1, -1, 1, -1]])
    assert applied("fns.b32 D, A, B, C", "u4", mask, base, offset).tolist() == [3, 3, 3, 1]


@pytest.mark.parametrize(
    ("name", "of", "to", "expected"),
    [
        ("cvt.s64.s16", "i2", "i8", lambda a: a),
        ("cvt.s32.s8", "i4", "i4", lambda a: signed(a, 8)),
        ("cvt.u16.u64", "u8", "u2", lambda a: a),
        ("cvt.sat.u8.s32", "i4", "u2", lambda a: clipped(a, "u1")),
        ("cvt.sat.s32.u64", "u8", "i4", lambda a: clipped(a)),
    ],
)
def test_conversions(name, of, to, expected):
    check(f"{name} D, A", to, expected, *samples(of, 1))
