"""The gradient of the filters on the CPU. It is a sum over the positions, taken box by box.

The boxes depend on the shapes alone, so neither a layout nor the threads change a bit.
"""

# mypy: allow-untyped-defs, allow-untyped-calls

import itertools
import math

from workbench.backends.lanes import (
    fma,
    lane_sum,
    lanes,
    load_whole,
    region,
    splat,
    store_whole,
    where_used,
)
from workbench.compiler.codegen.blocks import rounded_up
from workbench.compiler.codegen.convolution.cutting import CACHE, rounds
from workbench.compiler.codegen.convolution.patches import LINE, Box, Patch, evenly, spaced
from workbench.compiler.codegen.convolution.printer import CpuSlidingPrinter
from workbench.compiler.codegen.convolution.tiles import GROUP
from workbench.compiler.codegen.printer import Work
from workbench.compiler.codegen.registers import registers
from workbench.compiler.codegen.targets import Target
from workbench.compiler.codegen.templates import CONSTANT, unrolled
from workbench.compiler.codegen.tree import Block
from workbench.compiler.kernels.convolution import FilterGradientKernel, Slide, with_rows_joined
from workbench.ir.windows import Window

DTYPE = TOGETHER = CONSTANT
SUMS = 32  # in a depthwise gradient, position i of a box goes to the running sum i % SUMS


def correlate(
    start, stop, workspace, x, dy,
    filters, channels, taps,  # of one group
    all_planes, height, width, box_planes, box_rows, box_columns,  # of dy, and of a box of it
    span, blocks, block_filters,  # each `span` filters are cut into so many blocks
    parts, part_channels,  # and their channels into so many parts
    patch_size, dy_at, dy_size, transposed_at, pitch, sums_at, result_row,  # in the workspace
    x_geometry, dy_geometry, offsets, dy_rows,  # tables
    *, DEPTHWISE, copy_x, copy_dy, transpose_block, fill, multiply, begin_row, epilogue,
):  # fmt: skip
    """For each filter f, channel c of its group, and tap:

    total = 0
    for image in the batch:
        for position in dy:
            pixel = position * stride + tap * dilation - padding
            total += dy[image, f, position] * x[image, c, pixel]
    """
    patch, dy_patch = workspace, region(workspace, dy_at)
    transposed, sums = region(workspace, transposed_at), region(workspace, sums_at)
    for piece in range(start, stop):  # each is a block of filters, on some of their channels
        block, skipped = piece // parts, piece % parts * part_channels
        low = block // blocks * span + block % blocks * block_filters
        count = min(block_filters, (block // blocks + 1) * span - low)
        channel, own = low // filters * channels + skipped, min(part_channels, channels - skipped)
        fetched, terms = (count // filters if DEPTHWISE else own), own * taps
        fill(sums, count * taps * SUMS if DEPTHWISE else terms * pitch, DTYPE(0))
        for plane in range(0, all_planes, box_planes):
            for top in range(0, height, box_rows):
                for left in range(0, width, box_columns):
                    planes = min(box_planes, all_planes - plane)
                    size = planes * min(box_rows, height - top) * min(box_columns, width - left)
                    box = plane, planes, top, left
                    copy_x(patch, x, x_geometry, channel, fetched, box)
                    copy_dy(dy_patch, dy, dy_geometry, low, count, box)
                    if DEPTHWISE:
                        for f in range(count):
                            pixels = region(patch, f // filters * patch_size)
                            slopes = region(dy_patch, f * dy_size)
                            c = region(sums, f * taps * SUMS)
                            add_products(c, pixels, offsets, taps, slopes, size)
                    else:
                        # A vector holds neighbouring filters, so the sums come out transposed.
                        transpose_block(transposed, pitch, dy_patch, 0, 1, dy_size, size, count)
                        b = transposed, 0, dy_rows
                        for k in range(0, terms, GROUP):
                            a, rows = (patch, 0, region(offsets, k), 0), min(GROUP, terms - k)
                            c, nothing = region(sums, k * pitch), (sums, sums, 0, 0)
                            multiply(c, pitch, a, b, rows, count, size, size > 0, nothing)
        if DEPTHWISE:
            for k in range(count * taps):
                store_whole(transposed, k, lane_sum(load_whole(sums, k * SUMS, SUMS)))
        else:
            transpose_block(transposed, result_row, sums, 0, 1, pitch, count, terms)
        for f in range(low, low + count):
            begin_row(f)
            for i in range(skipped * taps, skipped * taps + terms, LINE):
                n = lanes(skipped * taps + terms - i, LINE)
                total = load_whole(transposed, (f - low) * result_row + i - skipped * taps, LINE)
                epilogue(total, i, n)


def add_products(sums, patch, offsets, taps, dy, size):
    """For each tap, add the products of what it reads with dy to its running sums.

    Some taps go together, to share the loads of dy and so that no sum waits for its last step.
    """
    whole = size - size % SUMS
    for t in range(0, taps, TOGETHER):
        s = [splat(DTYPE(0), SUMS) for k in unrolled(TOGETHER)]
        at = [offsets[t + k] for k in unrolled(TOGETHER)]
        for j in range(0, whole, SUMS):
            slope = load_whole(dy, j, SUMS)
            for k in unrolled(TOGETHER):
                s[k] = fma(load_whole(patch, at[k] + j, SUMS), slope, s[k])
        slope, n = load_whole(dy, whole, SUMS), lanes(size - whole, SUMS)
        for k in unrolled(TOGETHER):
            s[k] = where_used(n, fma(load_whole(patch, at[k] + whole, SUMS), slope, s[k]), s[k])
            store_whole(sums, (t + k) * SUMS, load_whole(sums, (t + k) * SUMS, SUMS) + s[k])


class CpuFilterGradientPrinter(CpuSlidingPrinter):
    kernel: FilterGradientKernel

    def __init__(self, kernel: FilterGradientKernel, target: Target) -> None:
        super().__init__(kernel, target)
        self.is_depthwise = kernel.is_depthwise
        self.span = kernel.filters * (kernel.groups if self.is_depthwise else 1)
        slides, box = kernel.slides, self.whole.part(256, 64)
        if self.is_depthwise:
            box = self.whole._replace(planes=1).part(1024, 64)
        joined = with_rows_joined(slides)
        if joined != slides and joined[1].positions == 1 and box.columns == self.whole.columns:
            slides, box = joined, Box(box.planes, 1, box.rows * box.columns)  # the same positions
            self.whole = Box.of_all(slides, kernel.images)
        self.patch = Patch(slides, box)
        layers, rows, columns = (
            Slide(Window(1), each.positions, each.positions, each.others[0], 0, ())
            for each in slides
        )
        self.dy_patch = Patch((layers, rows, columns), box)
        self.filters, self.channels = min(self._cuts(), key=self._time)
        self._lay_out()

    def _cuts(self) -> list[tuple[int, int]]:
        """How many filters and how many channels a piece might have."""
        kernel, capacity = self.kernel, CACHE // self.dtype.itemsize
        if self.is_depthwise:
            each = self.patch.size + kernel.filters * (self.dy_patch.size + kernel.taps * SUMS)
            return [(max(capacity // 8 // each, 1) * kernel.filters, 1)]
        limits = (self.register_tiles.lanes * k for k in (1, 3, 6, 9, 12))
        filters = {min(most, self.span) for most in limits}
        filters |= {
            rounded_up(evenly(self.span, most), self.register_tiles.lanes) for most in filters
        }
        channels = {evenly(kernel.channels, 1 << k) for k in range(10)}
        return [
            (f, c)
            for f, c in itertools.product(sorted(filters), sorted(channels))
            if c == 1 or c * (self.patch.size + kernel.taps * f) <= 1.25 * capacity
        ]

    def _pieces(self, filters: int, channels: int) -> int:
        spans = self.kernel.groups * self.kernel.filters // self.span
        return spans * -(-self.span // filters) * -(-self.kernel.channels // channels)

    def _time(self, cut: tuple[int, int]) -> float:
        """A guess in cycles, for one box."""
        (filters, channels), size = cut, self.patch.box.size
        copying = channels * (0.25 * self.patch.size + 5 * self.patch.lines) + filters * size
        multiplying = self.register_tiles.cycles(channels * self.kernel.taps, filters) * size
        return rounds(self._pieces(*cut)) * (copying + multiplying + 200)

    def _lay_out(self) -> None:
        kernel, box, filters = self.kernel, self.patch.box, self.filters
        terms, pitch = self.channels * kernel.taps, spaced(filters)
        result_row = terms if self.is_depthwise else spaced(terms)
        patches = filters // kernel.filters if self.is_depthwise else self.channels
        dy_at = patches * self.patch.size + SUMS
        transposed_at = dy_at + filters * self.dy_patch.size + SUMS
        transposed = max(filters * result_row, 0 if self.is_depthwise else box.size * pitch)
        sums_at = transposed_at + rounded_up(transposed, LINE) + LINE
        sums = filters * terms * SUMS if self.is_depthwise else rounded_up(terms, GROUP) * pitch
        self.workspace_size = sums_at + sums
        self.numbers |= {
            **{"filters": kernel.filters},
            **{"channels": kernel.channels, "taps": kernel.taps, "all_planes": self.whole.planes},
            **{"height": self.whole.rows, "width": self.whole.columns},
            **{"box_planes": box.planes, "box_rows": box.rows, "box_columns": box.columns},
            **{"span": self.span, "blocks": -(-self.span // filters), "block_filters": filters},
            **{"parts": -(-kernel.channels // self.channels), "part_channels": self.channels},
            **{"patch_size": self.patch.size, "dy_at": dy_at, "dy_size": self.dy_patch.size},
            **{
                "transposed_at": transposed_at,
                "pitch": pitch,
                "sums_at": sums_at,
                "result_row": result_row,
            },
        }
        taps = self.patch.taps()
        self.add_tables(
            x_geometry=self.patch.table(kernel.x),
            dy_geometry=self.dy_patch.table(kernel.w),
            offsets=[c * self.patch.size + tap for c in range(self.channels) for tap in taps],
            dy_rows=[k * pitch for k in range(box.size)],
        )

    def work(self) -> Work:
        size = self._pieces(self.filters, self.channels)
        steps = (
            self.kernel.multiply_adds * (3 if self.is_depthwise else 1) + 8 * self.kernel.elements
        )
        return Work(
            size, math.ceil(steps / size), workspace=self.workspace_size * self.dtype.itemsize
        )

    def loops(self) -> Block:
        kernel, blocks = self.kernel, self.blocks
        held = registers().size * registers().number // (SUMS * self.dtype.itemsize)
        most = min(max(held - 2, 1), 9)  # taps whose sums stay in registers
        return self.from_template(
            correlate,
            DEPTHWISE=self.is_depthwise,
            TOGETHER=max(k for k in range(1, most + 1) if kernel.taps % k == 0),
            copy_x=self.patch.copier(kernel.x, blocks, "copy_x"),
            copy_dy=self.dy_patch.copier(kernel.w, blocks, "copy_dy"),
            transpose_block=blocks.pack(self.dtype, 1, 0),
            fill=blocks.fill(),
            multiply=self.register_tiles.multiply,
        )
