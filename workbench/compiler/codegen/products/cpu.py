"""A matmul on the CPU: pack blocks that fit the cache, and multiply tiles in registers.

The loops and their names are from Goto and van de Geijn, "Anatomy of High-Performance Matrix
Multiplication" (2008). Our result lies in rows and theirs in columns, so a and b swap their parts:
here it is a block of b that stays in the second cache.
"""

# mypy: allow-untyped-defs, allow-untyped-calls

import functools
import itertools
import math

from workbench.backends.lanes import lanes, load_whole, region
from workbench.compiler.codegen.blocks import Blocks, rounded_up
from workbench.compiler.codegen.macros import matrix_start
from workbench.compiler.codegen.printer import Work
from workbench.compiler.codegen.products import pairs, tiles
from workbench.compiler.codegen.products.operands import ProductPrinter
from workbench.compiler.codegen.products.pairs import SAFE_EXPONENTS
from workbench.compiler.codegen.registers import registers
from workbench.compiler.codegen.targets import Target
from workbench.compiler.codegen.templates import Helper
from workbench.compiler.codegen.tree import Block
from workbench.compiler.kernels.product import ProductKernel
from workbench.ir.dtypes import bfloat16
from workbench.ir.products import RUN

KC = 256  # terms at a time; a multiple of the run, so that it changes no sum
PACKED_BYTES = 256 << 10  # of b; to stay in the second cache
MC = 48  # rows of a at a time: whole tiles, and whole squares to transpose
MOST_ROWS = 12 * MC  # in a piece of the result
LONGEST_PIECE = 1 << 32  # multiply-adds. Ctrl-C has to wait for the end of one.
A_ROWS = 64  # rows for a block of a, or for a panel of b on its way to being transposed
PACKING = 6  # to pack an element takes as long as so many multiply-adds
IDLE = 0.2  # the time that a thread waits for the last one, in blocks


def matmul(
    start, stop, workspace, a, b, M, N, K,
    a_row, a_step, b_step, b_column,  # strides: a[i, k] is at i * a_row + k * a_step
    piece_rows, nc, kc, down, across,  # the result is cut into down x across pieces
    a_pitch, c_pitch,  # from row to row in the workspace
    share,  # of the next block of b, which each run prefetches
    *, MR, NR, WIDTH, RANK, PER, IS_A_READY, B_BY_TERMS,
    pack_a, pack_b, pair_a, pair_b, multiply, multiply_one_by_one, unravel, begin_row, epilogue,
):  # fmt: skip
    """These loops, cut into blocks that fit the caches and tiles that fit the registers:

    for i in range(M):
        for j in range(N):
            out[i, j] = epilogue(sum(a[i, k] * b[k, j] for k in range(K)))
    """
    b_packed, a_packed = workspace, region(workspace, kc // PER * nc)
    c = region(a_packed, A_ROWS * a_pitch)
    for piece in range(start, stop):
        batch, jc = piece // (down * across), piece % across * nc
        top = piece // across % down * piece_rows
        bottom, columns = min(top + piece_rows, M), min(nc, N - jc)
        unravel(batch)
        a_at = matrix_start(a, RANK)
        b_at = matrix_start(b, RANK)
        for pc in range(0, max(K, 1), kc):
            terms, corner = min(kc, K - pc), b_at + pc * b_step + jc * b_column
            steps = (terms + (PER - 1)) // PER
            if PER == 2:
                b_exponent = pair_b(
                    b_packed,
                    kc // 2,
                    a_packed,
                    a_pitch,
                    b,
                    corner,
                    b_step,
                    b_column,
                    terms,
                    columns,
                )
            else:
                for jr in range(0, columns, NR):  # pack b in panels, each as wide as a tile
                    panel, count = region(b_packed, jr * kc), min(NR, columns - jr)
                    pack_b(panel, NR, b, corner + jr * b_column, b_step, b_column, terms, count)
            # The block of b that comes next, in this piece or in the one after it, is prefetched.
            k, j = (pc + kc, jc) if pc + kc < K else (0, (piece + 1) % across * nc)
            later, strip = region(b, b_at + k * b_step + j * b_column), 0
            if B_BY_TERMS:
                ahead = later, b_column, min(nc, N - j), min(kc, K - k), share
            else:
                ahead = later, b_step, min(kc, K - k), min(nc, N - j), share
            for ic in range(top, bottom, MC):
                corner, rows = a_at + ic * a_row + pc * a_step, min(MC, bottom - ic)
                a_block, pitch = a_packed, a_pitch
                if PER == 2:
                    a_exponent = pair_a(a_block, pitch, a, corner, a_row, a_step, rows, terms)
                elif IS_A_READY and rows % MR == 0:  # whole tiles are read where they lie
                    a_block, pitch = region(a, corner), a_row
                else:
                    pack_a(a_block, pitch, a, corner, a_row, a_step, rows, terms)
                # If kc takes all terms, no sum has to wait, so all blocks use the same place.
                c_block = region(c, (ic - top) * c_pitch * (kc < K))
                for jr in range(0, columns, NR):
                    sums, panel = region(c_block, jr), region(b_packed, jr * (kc // PER))
                    blocks = sums, c_pitch, a_block, pitch, panel
                    if PER == 2 and a_exponent + b_exponent < SAFE_EXPONENTS:
                        strip = multiply_one_by_one(blocks, rows, steps, pc > 0, ahead, strip)
                    else:
                        strip = multiply(blocks, rows, steps, pc > 0, ahead, strip)
                if pc + kc < K:
                    continue
                for row in range(ic, ic + rows):
                    begin_row(row)
                    for i in range(jc, jc + columns, WIDTH):
                        n = lanes(jc + columns - i, WIDTH)
                        epilogue(load_whole(c_block, (row - ic) * c_pitch + i - jc, WIDTH), i, n)


def _splits(size: int, multiple: int, most: int) -> list[int]:
    """The sizes of block that cut an axis into nearly equal parts."""
    fewest = -(-size // max(most - most % multiple, multiple))
    counts = range(max(fewest, 1), fewest + 8 * registers().threads)
    return sorted({rounded_up(-(-max(size, 1) // count), multiple) for count in counts})


class CpuProductPrinter(ProductPrinter):
    def __init__(self, kernel: ProductKernel, target: Target) -> None:
        super().__init__(kernel, target)
        self.blocks, self.workspace = Blocks(target, self.dtype), self.dtype
        self.MR, self.NR = self._tile()
        self.per = 2 if self._takes_pairs() else 1
        self.numbers |= self._blocks()

    def _takes_pairs(self) -> bool:
        n, a, b = self.numbers, self.kernel.a, self.kernel.b
        is_plain = 1 in (n["a_row"], n["a_step"]) and 1 in (n["b_step"], n["b_column"])
        is_bfloat16 = a.dtype == b.dtype == bfloat16 and self.dtype.itemsize == 4
        return registers().has_pairs and is_bfloat16 and is_plain

    def _tile(self) -> tuple[int, int]:
        """Its sums fill most of the registers, and leave some for a line of b and one of a."""
        lanes, most = self.blocks.lanes, registers().number // 8
        vectors = min(most, 1 << ((self.N - 1) // lanes).bit_length())
        rows = 6 if vectors == most else 12 if self.M > 8 else 8
        return (4 if self.M <= 4 or self.M in (7, 8, 16) else rows), vectors * lanes

    def _time(self, rows: int, columns: int) -> float:
        """A guess, for blocks of this size. Large ones are packed less often, but share badly."""
        pieces = self.batches * -(-self.M // rows) * -(-self.N // columns)
        turns = -(-pieces // registers().threads) + IDLE
        return turns * (rows * columns + PACKING * (rows + columns))

    def _blocks(self) -> dict[str, int]:
        has_few_rows = self.M <= 2 * self.MR  # then b is read in long, narrow blocks
        kc = min(KC * (4 if has_few_rows else self.per), rounded_up(max(self.K, 1), RUN))
        widest = max(PACKED_BYTES * self.per // (kc * self.dtype.itemsize), self.NR)
        elements = LONGEST_PIECE // max(self.K, 1)
        widest = min(widest, math.isqrt(elements))
        heights = _splits(self.M, 12, min(MOST_ROWS, elements // max(widest, self.NR)))
        sizes = itertools.product(heights, _splits(self.N, self.NR, widest))
        rows, nc = min(sizes, key=lambda pair: self._time(*pair))
        runs = -(-min(rows, self.M) // self.MR) * (nc // self.NR) * (kc // RUN)
        strides = self.numbers["b_step"], self.numbers["b_column"]
        strips = nc if strides[0] == 1 else kc if strides[1] == 1 else 0
        return {
            "share": -(-strips // runs),
            **{"piece_rows": rows, "nc": nc, "kc": kc},
            **{"down": -(-self.M // rows), "across": -(-self.N // nc)},
            # Rows that lay a power of two apart would crowd into the same sets of the cache.
            **{"a_pitch": kc // self.per + 16, "c_pitch": nc + 16},
        }

    def work(self) -> Work:
        n = self.numbers
        c_rows = rounded_up(n["piece_rows"], MC) + 1
        elements = n["kc"] // self.per * n["nc"] + A_ROWS * n["a_pitch"] + c_rows * n["c_pitch"]
        size = self.batches * n["down"] * n["across"]
        steps = self.kernel.elements * (self.K + self.kernel.cost + 8)
        packing = 4 * self.batches * self.K * (self.N + self.M)
        return Work(size, (steps + packing) // size, workspace=elements * self.dtype.itemsize)

    def loops(self) -> Block:
        n, blocks, a, b = self.numbers, self.blocks, self.kernel.a, self.kernel.b
        constants = {"MR": self.MR, "NR": self.NR, "PER": self.per, "B_BY_TERMS": n["b_step"] == 1}
        helper = functools.partial(
            Helper.of,
            **constants,
            DTYPE=self.dtype,
            LINE=64 // b.dtype.itemsize,
            A_STEP=1 if self.per == 1 or n["a_step"] == 1 else MC,
        )
        return self.from_template(
            matmul,
            **constants,
            WIDTH=min(2 * blocks.lanes, 32) if self.N > 16 else 16,
            IS_A_READY=a.dtype == self.dtype and n["a_step"] == 1 and n["a_row"] >= 0,
            pack_a=blocks.pack(a.dtype, n["a_row"], n["a_step"]),
            pack_b=blocks.pack(b.dtype, n["b_step"], n["b_column"]),
            pair_a=helper(pairs.pair_a),
            pair_b=helper(pairs.pair_b, transpose=blocks.pack(self.dtype, 1, 0)),
            multiply=helper(tiles.multiply, add_term="fma_pairs" if self.per == 2 else "fma"),
            multiply_one_by_one=helper(
                tiles.multiply, "multiply_one_by_one", add_term=Helper.of(pairs.one_by_one)
            ),
        )
