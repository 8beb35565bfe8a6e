"""CUDA C++'s wmma, as the loads, stores and `mma` that it stands for.

The PTX manual does not say which lane holds what in a wmma fragment. Here a fragment is the `mma`
fragments of its tiles, one after another, which is the order that recent GPUs are known to use.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from workbench.virtual_gpu.machine.spelling import Type, type_named
from workbench.virtual_gpu.ptx.syntax import Address, Operand, PerLane, Register, Statement, lacking
from workbench.virtual_gpu.specs import WARP


class _Shape(NamedTuple):
    m: int
    n: int
    k: int

    @property
    def tile_rows(self) -> int:
        return min(self.m, 16)


def _first_elements(matrix: str, shape: _Shape, per_register: int) -> Iterator[tuple[int, int]]:
    """The row and column of the first element in each of lane 0's registers."""
    tiles, halves = range(0, shape.m, shape.tile_rows), range(0, shape.tile_rows, 8)
    depths, columns = range(0, shape.k, 4 * per_register), range(0, shape.n, 8)
    if matrix == "a":
        yield from ((i + half, k) for i in tiles for k in depths for half in halves)
    elif matrix == "b":
        yield from ((k, j) for j in columns for k in depths)
    else:
        pair = range(0, 2, per_register)
        yield from ((i + h, j + e) for i in tiles for j in columns for h in halves for e in pair)


def _addresses(
    s: Statement, matrix: str, shape: _Shape, kind: Type
) -> tuple[list[Statement], list[list[Address]]]:
    """The steps that work them out, and the address of each element of each register."""
    count, is_by_rows = max(32 // kind.bits, 1), "row" in s.words
    rows, columns = {"a": (shape.m, shape.k), "b": (shape.k, shape.n)}.get(matrix, shape[:2])
    start = s.operands[1 if "load" in s.words else 0]
    stride = s.operands[2] if len(s.operands) == 3 else columns if is_by_rows else rows
    steps = []
    addresses: list[list[Address]] = []
    for row, column in _first_elements(matrix, shape, count):
        addresses.append([])
        for e in range(count):
            gs, ts = zip(*(divmod(lane, 4) for lane in range(WARP)), strict=True)
            along = [t * (count if matrix in "ab" else 2) + e for t in ts]
            down, across = (along, gs) if matrix == "b" else (gs, along)
            i, j = PerLane(tuple(row + x for x in down)), PerLane(tuple(column + x for x in across))
            index, address = Register("index", 32), Register("address", 64)
            major, minor = (i, j) if is_by_rows else (j, i)
            steps.append(s.step("mad.lo.s32", index, major, stride, minor))
            steps.append(s.step("mad.wide.s32", address, index, kind.size, start.base))
            addresses[-1].append(Address(address, start.offset))
    return steps, addresses


def _transfer(s: Statement, shape: _Shape, kind: Type) -> list[Statement]:
    matrix = next(word for word in s.words if word in ("a", "b", "c", "d"))
    space = "".join(f".{word}" for word in s.words if word.startswith(("global", "shared")))
    steps, addresses = _addresses(s, matrix, shape, kind)
    registers: list[Operand] = s.operands[0 if "load" in s.words else 1]
    are_adjacent = ("col" if matrix == "b" else "row") in s.words
    for register, places in zip(registers, addresses, strict=False):
        places = places[:1] if are_adjacent else places
        bits = max(kind.bits, 32) // len(places)
        parts = [register] if len(places) == 1 else [Register("element", bits) for _ in places]
        for k, (part, place) in enumerate(zip(parts, places, strict=True)):
            if "load" in s.words:
                steps.append(s.step(f"ld{space}.b{bits}", part, place))
            else:
                steps += [s.step(f"unpack.b{bits}", part, register, k * bits)] * (len(parts) > 1)
                steps.append(s.step(f"st{space}.b{bits}", place, part))
        if "load" in s.words and len(parts) > 1:
            steps.append(s.step("pack.b32", register, *parts))
    # A float16 fragment has more registers than elements to fill them, and repeats itself.
    spare = enumerate(registers[len(addresses) :])
    return steps + [s.step("mov.b32", each, registers[k % len(addresses)]) for k, each in spare]


def _multiply(s: Statement, shape: _Shape, kinds: list[Type]) -> list[Statement]:
    names = [kind.name for kind in kinds]
    names = names if len(names) == 4 else [names[0], "f16", "f16", names[1]]
    bits, rows = max(type_named(names[1]).bits, 8), shape.tile_rows  # type: ignore[union-attr]
    d, a, b, c = s.operands
    in_a, in_b = (max(count * shape.k * min(bits, 32) // 32 // WARP, 1) for count in (rows, 8))
    tiles = [(i, j) for i in range(shape.m // rows) for j in range(shape.n // 8)]
    in_c, results = len(c) // len(tiles), [Register("sum", each.bits) for each in d]
    saturates = ".satfinite" * ("satfinite" in s.words)
    spelling = f"mma.sync.aligned.m{rows}n8k{shape.k}.row.col{saturates}.{'.'.join(names)}"
    steps = []
    for k, (i, j) in enumerate(tiles):
        part = slice(k * in_c, (k + 1) * in_c)
        operands = a[i * in_a : (i + 1) * in_a], b[j * in_b : (j + 1) * in_b], c[part]
        steps.append(s.step(spelling, results[part], *operands))
    return steps + [s.step(f"mov.b{x.bits}", x, y) for x, y in zip(d, results, strict=True)]


def lowered(s: Statement) -> list[Statement]:
    sizes = re.search(r"\.m(\d+)n(\d+)k(\d+)", s.spelling)
    kinds = [found for word in s.words if (found := type_named(word))]
    if not sizes or not kinds or min(kind.bits for kind in kinds) < 8:
        raise lacking(f"the instruction {s.spelling}")
    shape = _Shape(*map(int, sizes.groups()))
    steps = _multiply(s, shape, kinds) if "mma" in s.words else _transfer(s, shape, kinds[0])
    meet = "bar.warp.sync", -1
    return s.replaced_by(s.step(*meet), *steps, s.step(*meet))
