"""mma, ldmatrix and movmatrix: a warp's matrices, whose elements are spread over its lanes.

Lane 4g + t holds pieces of row g of A and C, and of column g of B. Which pieces is told by t, as in
the PTX manual's "Matrix Fragments". Each register holds as many neighbouring elements as fit.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.virtual_gpu.checks.undefined import (
    clear_results,
    everywhere,
    lane_taint,
    set_lane_taint,
    tainted_lanes,
)
from workbench.virtual_gpu.machine.access import new_request, perform
from workbench.virtual_gpu.machine.collectives import are_all_here
from workbench.virtual_gpu.machine.formats import FORMATS, decoder, encoder
from workbench.virtual_gpu.machine.handlers import Operation
from workbench.virtual_gpu.machine.host import copy_lanes, fma, inline, vectorised
from workbench.virtual_gpu.machine.integers import extended
from workbench.virtual_gpu.machine.spelling import Spelling, Type
from workbench.virtual_gpu.machine.state import (
    ALL_LANES,
    NOT_MEMBER,
    READS,
    Instruction,
    Warp,
    halt,
    operand,
)
from workbench.virtual_gpu.machine.structs import F64, U16, U32, UNSIGNED, scratch, view
from workbench.virtual_gpu.machine.tensor_cores import RULES, block_sum, power_below
from workbench.virtual_gpu.machine.transfers import flags_of
from workbench.virtual_gpu.specs import WARP

COLUMNS = 8  # of B and C, in every shape
_FORMAT_NAMES = {"f16": "float16", "bf16": "bfloat16", "tf32": "tf32"}
_FORMAT_NAMES |= {"e4m3": "float8_e4m3", "e5m2": "float8_e5m2"}
# The A100 has no float8, and the same rules for the other formats.
_RULES = RULES["L40S"]


@inline
def _is_whole_warp(warp: Warp, instruction: Instruction) -> bool:
    if not are_all_here(warp, instruction, ALL_LANES):
        return False
    if warp.mask != ALL_LANES:
        halt(warp, NOT_MEMBER, 0, -1)
    return warp.mask == ALL_LANES


@inline
def _spread(
    warp: Warp, instruction: Instruction, k: int, source: Any, is_taint: int, turns: bool
) -> None:
    """Give result k an 8 × 8 matrix of 16-bit elements: two for each lane, along a row of it."""
    row, halves, words = scratch(U32, WARP), view(U16, source, 0), view(U32, source, 0)
    if turns:
        for lane in range(WARP):
            first = lane % 4 * 16 + lane // 4
            row[lane] = halves[first] | halves[first + 8] << 16
    else:
        row = words
    offset = instruction.operands[k] + is_taint * warp.machine.file_bytes
    copy_lanes(view(U32, warp.registers, offset), row, ALL_LANES)


def load_matrices(spelling: Spelling) -> Operation:
    """ldmatrix. Lanes 8k to 8k + 7 give the addresses of the rows of matrix k."""
    spelling.take_matching("sync|aligned|m8n8|x[124]")
    turns, flags = spelling.has("trans"), flags_of(spelling) | READS

    def handler(warp: Warp, instruction: Instruction) -> None:
        count, request = instruction.results, new_request(warp)
        lanes, offset = (1 << 8 * count) - 1, instruction.number
        if not _is_whole_warp(warp, instruction):
            return
        if not perform(warp, instruction, count, offset, 16, instruction.flags, lanes):
            return
        for is_taint in range(1 + warp.is_tainted):
            for k in range(count):
                source = view(U32, request.taint if is_taint else request.data, 128 * k)
                _spread(warp, instruction, k, source, is_taint, turns)

    return Operation(handler, flags=flags, name=f"ldmatrix {turns}")


def transpose_matrix(warp: Warp, instruction: Instruction) -> None:
    if _is_whole_warp(warp, instruction):
        for is_taint in range(1 + warp.is_tainted):
            offset = instruction.operands[1] + is_taint * warp.machine.file_bytes
            _spread(warp, instruction, 0, view(U32, warp.registers, offset), is_taint, True)


def _per_register(kind: Type) -> int:
    return max(32 // kind.bits, 1)


def _element_reader(kind: Type) -> Callable[[int, int], float]:
    """Element e of a register, as a float64."""
    bits, is_signed = kind.bits, kind.is_signed
    if not kind.is_float:
        return inline(lambda word, e: float(np.int32(extended(word >> e * bits, bits, is_signed))))
    decode = decoder(kind.name)
    return inline(lambda word, e: np.float64(decode(word >> e * bits)))


def _fragment_reader(kind: Type, registers: int, place: Callable[..., int]) -> Callable[..., None]:
    """From registers into a matrix. `place` takes the register, the element in it, g and t."""
    element, count, in_register = (
        _element_reader(kind),
        _per_register(kind),
        UNSIGNED[max(kind.size, 4)],
    )
    inline(place)

    def read(warp: Warp, instruction: Instruction, first: int, matrix: Any) -> None:
        values = scratch(F64, WARP)
        for register in range(registers):
            row = operand(in_register, warp, instruction, first + register)
            for e in range(count):
                for lane in vectorised(WARP):
                    values[lane] = element(row[lane], e)
                for lane in range(WARP):
                    matrix[place(register, e, lane >> 2, lane & 3)] = values[lane]

    return inline(read)


@inline
def _place_in_c(index: int, g: int, t: int) -> int:
    return (g + index // 2 * 8) * COLUMNS + 2 * t + index % 2


def _result_writer(spelling: Spelling, kind: Type, registers: int) -> Callable[..., None]:
    count, in_register = _per_register(kind), UNSIGNED[max(kind.size, 4)]
    if kind.is_float:
        encode = encoder(kind.name)
    elif spelling.has("satfinite"):
        encode = inline(lambda x: int(min(max(x, -(2.0**31)), 2.0**31 - 1)))
    else:
        encode = inline(lambda x: int(x))

    def write(warp: Warp, instruction: Instruction, matrix: Any) -> None:
        row, values = scratch(in_register, WARP), scratch(F64, WARP)
        for register in range(registers):
            for e in range(count):
                for lane in range(WARP):
                    values[lane] = matrix[_place_in_c(register * count + e, lane >> 2, lane & 3)]
                for lane in vectorised(WARP):
                    row[lane] = (row[lane] if e else 0) | encode(values[lane]) << 16 * e
            copy_lanes(operand(in_register, warp, instruction, register), row, ALL_LANES)

    return inline(write)


def _exact_product(rows: int, depth: int) -> Callable[..., None]:
    """For integers, whose sums float64 holds, and for float64 itself, which adds in order."""

    def multiply(a: Any, b: Any, c: Any) -> None:
        for i in range(rows):
            for k in range(depth):
                for j in range(COLUMNS):
                    c[i * COLUMNS + j] = fma(
                        a[i * depth + k], b[k * COLUMNS + j], c[i * COLUMNS + j]
                    )

    return inline(multiply)


def _tensor_core_product(rows: int, depth: int, a_kind: Type, b_kind: Type) -> Callable[..., None]:
    block, fraction_bits = _RULES[_FORMAT_NAMES[a_kind.name]]
    eps = 2.0**-fraction_bits
    a_least, b_least = (FORMATS[kind.name].smallest_normal for kind in (a_kind, b_kind))

    def multiply(a: Any, b: Any, c: Any) -> None:
        a_powers, b_powers = scratch(F64, 512), scratch(F64, 256)
        for k in range(rows * depth):
            a_powers[k] = power_below(a[k], a_least)
        for k in range(depth * COLUMNS):
            b_powers[k] = power_below(b[k], b_least)
        for start in range(0, depth, block):
            for i in range(rows):
                at = 8 * (i * depth + start)
                row, row_powers, sums = (
                    view(F64, a, at),
                    view(F64, a_powers, at),
                    view(F64, c, 64 * i),
                )
                for j in vectorised(COLUMNS):
                    at = 8 * (start * COLUMNS + j)
                    column, powers = view(F64, b, at), view(F64, b_powers, at)
                    sums[j] = block_sum(
                        sums[j], row, row_powers, column, powers, COLUMNS, block, eps
                    )

    return inline(multiply)


@inline
def _taint_product(warp: Warp, instruction: Instruction, halves: int, a_count: int) -> None:
    """A result is undefined if anything is in its row of A or its column of B, or if it was."""
    results, in_rows, in_columns = instruction.results, scratch(U32, 16), scratch(U32, 8)
    first_c, any_lanes = instruction.results + instruction.sources - results, 0
    for k in range(results, first_c + results):
        any_lanes |= tainted_lanes(warp, instruction, k)
    if any_lanes == 0:
        return clear_results(warp, instruction)
    for k in range(16):
        in_rows[k] = in_columns[k % 8] = 0
    for lane in range(WARP):
        for k in range(a_count):
            row = lane // 4 + k % halves * 8
            in_rows[row] = in_rows[row] or everywhere(
                lane_taint(warp, instruction, results + k, lane)
            )
        for k in range(results + a_count, first_c):
            taint = everywhere(lane_taint(warp, instruction, k, lane))
            in_columns[lane // 4] = in_columns[lane // 4] or taint
    per_register = 2 * halves // results
    for lane in range(WARP):
        for k in range(results):
            taint = lane_taint(warp, instruction, first_c + k, lane)
            for e in range(per_register):
                place = _place_in_c(k * per_register + e, lane // 4, lane % 4)
                if origin := in_rows[place // COLUMNS] or in_columns[place % COLUMNS]:
                    part = -1 if per_register == 1 else 0xFFFF << 16 * e
                    taint = taint & ~part | everywhere(origin) & part
            set_lane_taint(warp, instruction, k, lane, taint)
    return None


def multiply_matrices(spelling: Spelling) -> Operation:
    """mma.sync d, a, b, c, which gives d = a @ b + c."""
    shapes = spelling.take_matching(r"m(8|16)n8k\d+")
    layouts = [
        word for word in spelling.take_matching("sync|aligned|row|col|rn") if word in "row col"
    ]
    if len(shapes) != 1 or layouts != ["row", "col"] or len(spelling.types) != 4:
        raise spelling.unknown()
    rows, _, depth = map(int, re.findall(r"\d+", shapes[0]))
    d_kind, a_kind, b_kind, c_kind = spelling.types
    p, halves, in_c = _per_register(a_kind), rows // 8, _per_register(c_kind)
    a_count, b_count, c_count = rows * depth // WARP // p, depth // 4 // p, 2 * halves // in_c
    if (
        c_kind != d_kind
        or a_kind.bits < 4
        or len(spelling.widths) != a_count + b_count + 2 * c_count
    ):
        raise spelling.unknown()
    read_a = _fragment_reader(
        a_kind,
        a_count,
        lambda r, e, g, t: (g + r % halves * 8) * depth + (r // halves * 4 + t) * p + e,
    )
    read_b = _fragment_reader(
        b_kind, b_count, lambda r, e, g, t: ((r * 4 + t) * p + e) * COLUMNS + g
    )
    read_c = _fragment_reader(c_kind, c_count, lambda r, e, g, t: _place_in_c(r * in_c + e, g, t))
    write_d = _result_writer(spelling, d_kind, c_count)
    if a_kind.name in _FORMAT_NAMES:
        multiply = _tensor_core_product(rows, depth, a_kind, b_kind)
    else:
        multiply = _exact_product(rows, depth)

    def handler(warp: Warp, instruction: Instruction) -> None:
        if not _is_whole_warp(warp, instruction):
            return
        if warp.is_tainted:
            _taint_product(warp, instruction, halves, a_count)
        a, b, c = scratch(F64, 1024), scratch(F64, 512), scratch(F64, 128)
        read_a(warp, instruction, c_count, a)
        read_b(warp, instruction, c_count + a_count, b)
        read_c(warp, instruction, c_count + a_count + b_count, c)
        multiply(a, b, c)
        write_d(warp, instruction, c)

    return Operation(handler)
