"""The quantisation lab's data: what becomes of each value under one choice of format and block."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from workbench.ir.dtypes import Array, widened
from workbench.ir.scaled_formats import SCALED, Scaled
from workbench.numerics.quantization.quantize import CHUNK, quantize

BLOCKS = (8, 16, 32, 64, 128, 256, "row", "array")
COMPARED = ("int8", "float8_e4m3", "mxfp8_e4m3", "mxfp6_e2m3", "int4", "mxfp4", "nvfp4")
ROUNDED, FLUSHED, CLIPPED, NAN = range(4)  # a value's fate
HAIR = 1 - 2.0**-22  # a rounded scale can put its own largest value this far past the end
SHOWN = 64  # of a longer block, only so many values are drawn


def own_block(format_: str) -> int | str:
    return SCALED[format_].block or "row"


@dataclass(frozen=True)
class Block:
    """Neighbours that share a scale."""

    places: Array  # counted from the start of the block
    picked: int  # the place of the value that was asked for
    before: Array
    after: Array
    fates: Array
    scale: float
    grid: Array  # the sizes above zero that can be stored with that scale


@dataclass(frozen=True)
class Loss:
    """The figures of a whole array. The errors are of the values that did not become NaN."""

    format: Scaled
    block: int | str
    bits: float  # for each value, with the scales
    median_error: float  # relative to each value, so an outlier counts for no more than any other
    snr_db: float
    clipped: float  # these three are shares of all the values
    flushed: float
    became_nan: float

    @property
    def rms_error(self) -> float:
        """The errors' root mean square over that of the values."""
        return float(10 ** (-self.snr_db / 20))


class Outcome:
    """Rows of values, quantised by `wb.quantize`. `block` is one of BLOCKS."""

    def __init__(self, values: Array, format_: str, block: int | str, rule: str) -> None:
        self.values, self.format, self.block = values, SCALED[format_], block
        sizes = {"row": (1, values.shape[1]), "array": values.shape}.get(str(block), (1, block))
        self.report = quantize(values, format_, None, sizes, rule)
        self.after = self.report.dequantize()

    @functools.cached_property
    def loss(self) -> Loss:
        report, became_nan = self.report, float(np.isnan(self.after).mean())
        median, snr_db = self._median_error(), report.snr_db
        if math.isnan(snr_db) and became_nan < 1:  # all that is left is zeros, and they are exact
            median, snr_db = 0.0, math.inf
        shares = report.clipped, report.flushed, became_nan
        return Loss(self.format, self.block, report.bits_per_value, median, snr_db, *shares)

    def _median_error(self) -> float:
        with np.errstate(all="ignore"):
            errors = np.abs((self.after - self.values) / self.values)
        errors = np.sort(errors, None)
        count = int(np.searchsorted(errors, np.nan))  # zeros and NaN blocks give NaN, sorted last
        return float(errors[(count - 1) // 2] + errors[count // 2]) / 2 if count else np.nan

    def _scales(self, rows: slice) -> Array:
        """The scale of each value's block, times that of the tensor if there is one."""
        (height, width), (count, length) = self.report.block, self.values.shape
        scales = self.report.scales[np.arange(*rows.indices(count)) // height]
        factors = scales.astype(np.float32) * np.float32(self.report.tensor_scale or 1)
        return widened(factors[:, np.arange(length) // width])

    @functools.cached_property
    def fates(self) -> Array:
        fates, step = np.empty(self.values.shape, np.uint8), max(1, CHUNK // self.values.shape[1])
        for rows in (slice(start, start + step) for start in range(0, len(fates), step)):
            values, scales = self.values[rows], self._scales(rows)
            with np.errstate(all="ignore"):
                is_clipped = np.abs(values) / scales * HAIR > self.format.element.max
            is_flushed = (self.after[rows] == 0) & (values != 0)
            cases = [np.isnan(scales), is_clipped, is_flushed]
            fates[rows] = np.select(cases, [NAN, CLIPPED, FLUSHED])
        return fates

    def block_at(self, row: int, place: int) -> Block:
        width = self.report.block[1]
        start = place // width * width
        end = min(start + width, self.values.shape[1])
        first = max(start, min(place - SHOWN // 2, end - SHOWN))
        places = np.arange(first, min(end, first + SHOWN))
        elements = widened(self.format.element.values())
        scale = float(self._scales(slice(row, row + 1))[0, place])
        grid = np.unique(elements[np.isfinite(elements) & (elements > 0)]) * scale
        before, after = (widened(x[row, places]) for x in (self.values, self.after))
        fates = self.fates[row, places]
        return Block(places - start, place - start, before, after, fates, scale, grid)


MEASURES: dict[str, Callable[[Loss], float]] = {
    "median": lambda loss: loss.median_error,
    "RMS": lambda loss: loss.rms_error,
}
