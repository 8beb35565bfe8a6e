"""Tools for figures that a slider redraws: reusing a figure, plain ticks, and safe formulas."""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import (
    FixedFormatter,
    FixedLocator,
    MaxNLocator,
    NullLocator,
    ScalarFormatter,
)

from workbench.ir.dtypes import Array
from workbench.ui.style import DTYPE_COLOURS, new_figure, plain

WIDTH = 8.0  # inches; fits a notebook beside JupyterLab's file browser
Box = tuple[float, float, float, float]  # left, bottom, width and height, as shares of the figure

# For what is not a dtype: a colour of no dtype's, a line and a marker, so colour is never needed.
OTHER_STYLES = [
    ("#222222", "--", "+"),
    ("#332288", ":", "2"),
    ("#8C510A", "-.", "_"),
    ("#777777", (0, (6, 2, 1, 2, 1, 2)), "|"),
]


def colour_of(dtype: Any) -> str:
    """Integers share one colour."""
    return DTYPE_COLOURS.get(str(dtype), "#44AA99")


def panels(into: Figure | None, height: float, boxes: Sequence[Box]) -> tuple[Figure, list[Axes]]:
    """A figure with empty axes at fixed places. `into` is emptied and reused if it has the same.

    Making axes and finding room for their labels would be most of the time of a redraw.
    """
    if into is not None and into.get_gid() == repr((height, boxes)):
        for axes in into.axes:
            for artist in [*axes.lines, *axes.collections, *axes.images, *axes.patches]:
                artist.remove()
            for text in list(axes.texts):
                text.remove()
        return into, into.axes
    figure, _ = new_figure(1, len(boxes), (WIDTH, height))
    figure.set_layout_engine("none")
    figure.set_gid(repr((height, boxes)))
    for axes, box in zip(figure.axes, boxes, strict=True):
        axes.set_position(box)
        axes.set_autoscale_on(False)
        axes.xaxis.set_label_coords(0.5, -0.27 / (box[3] * height))
        axes.yaxis.set_label_coords(-0.55 / (box[2] * WIDTH), 0.5)
    return figure, figure.axes


def label(axes: Axes, title: str = "", x: str = "", y: str = "") -> None:
    axes.set_title(plain(title), loc="left", y=1.0, pad=5, fontsize=9)
    axes.set_xlabel(plain(x), fontsize=9)
    axes.set_ylabel(plain(y), fontsize=9)


def legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str], columns: int = 5) -> None:
    """One legend for all panels, at the foot, where it hides no data."""
    texts = [plain(f" {text}") for text in labels]  # matplotlib drops one that starts with "_"
    key = repr((texts, [each.get_color() for each in handles]))
    if [each.get_gid() for each in figure.legends] == [key]:
        return
    figure.legends.clear()
    options: dict[str, Any] = {
        "frameon": False,
        "fontsize": 9,
        "handletextpad": 0.3,
        "columnspacing": 1.3,
    }
    options |= {"loc": "lower center", "ncols": columns, "borderaxespad": 0.1}
    figure.legend(handles, texts, **options).set_gid(key)


def number(value: float, digits: int = 3) -> str:
    """Short and plain, as 0.25, 1e-5 or 6.55e4."""
    text = f"{value:.{digits - 1}e}" if 0 < abs(value) < 0.01 else f"{value:.{digits}g}"
    mantissa, _, exponent = text.partition("e")
    if exponent and "." in mantissa:
        mantissa = mantissa.rstrip("0").rstrip(".")
    if exponent and 0 <= int(exponent) < 4:
        return f"{float(mantissa) * 10 ** int(exponent):.0f}"
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def set_ticks(axis: Axis, positions: Sequence[float], labels: Sequence[str]) -> None:
    axis.set_major_locator(FixedLocator(positions))
    axis.set_major_formatter(FixedFormatter([re.sub(r"-(?=\d)", "−", text) for text in labels]))
    axis.set_minor_locator(NullLocator())


def _set_limits(axis: Axis, low: float, high: float) -> None:
    axes: Any = axis.axes
    (axes.set_xlim if axis is axes.xaxis else axes.set_ylim)(low, high)


def log_axis(axis: Axis, low: float, high: float, ticks: int = 5) -> None:
    """Labels are plain text, since typesetting powers of ten is slow."""
    axes: Any = axis.axes
    (axes.set_xscale if axis is axes.xaxis else axes.set_yscale)("log")
    _set_limits(axis, low, high)
    first, last = math.ceil(math.log10(low)), math.floor(math.log10(high))
    step = max(1, math.ceil((last - first + 1) / ticks))
    values = [10.0**k for k in range(first, last + 1) if k % step == 0]
    set_ticks(axis, values, [number(value) for value in values])


class Linear:
    """An ordinary axis. A scale turns values into positions, and labels an axis to match."""

    def position(self, values: Array) -> Array:
        # matplotlib's own arithmetic overflows near the end of float64.
        return np.where(np.abs(values) < 1e300, values, np.nan)

    def apply(self, axis: Axis, positions: Array, margin: float = 0.0) -> None:
        finite = positions[np.isfinite(positions)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        is_flat = high - low <= max(1e-12 * abs(high), 1e-280)
        pad = max(abs(high), 1.0) / 2 if is_flat else margin * (high - low)
        _set_limits(axis, low - pad, high + pad)
        formatter = ScalarFormatter(useOffset=False)
        formatter.set_powerlimits((-3, 4))
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(formatter)


@dataclass(frozen=True)
class SignedLog(Linear):
    """All of a dtype on one axis: magnitudes grow logarithmically on both sides of zero.

    matplotlib's "symlog" overflows on the 632 decades of float64.
    """

    smallest: float
    largest: float

    def position(self, values: Array) -> Array:
        low, high = math.log10(self.smallest), math.log10(self.largest)
        with np.errstate(all="ignore"):
            decades = np.log10(np.abs(values)) - low + 0.04 * (high - low)
        return np.where(np.isfinite(values), np.sign(values) * np.maximum(decades, 0), np.nan)

    def apply(self, axis: Axis, positions: Array, margin: float = 0.0) -> None:
        end = float(self.position(np.array(self.largest))) * (1 + margin)
        _set_limits(axis, -end, end)
        sizes = np.array([_round_power(self.largest**0.75)])
        axes: Any = axis.axes
        if self.smallest < 1:
            has_room = axis is axes.xaxis and axes.bbox.width > 250
            sizes = np.append(sizes, [1, _round_power(self.smallest**0.55)] if has_room else 1)
        values = np.concatenate([-sizes, [0], sizes])
        set_ticks(axis, list(self.position(values)), [number(value) for value in values])


def _round_power(value: float) -> float:
    """A nearby power of ten with a round exponent."""
    exponent = round(math.log10(value))
    return 10.0 ** (5 * round(exponent / 5) if abs(exponent) > 15 else exponent)


@functools.lru_cache(maxsize=256)
def formula(latex: str) -> str:
    """For matplotlib to draw: as mathematics if it can, and as the text itself if not."""
    text = " ".join(latex.split())
    if text and "$" not in text and len(text) < 200:
        try:
            MathTextParser("path").parse(f"${text}$")
        except (ValueError, RecursionError):
            pass
        else:
            return f"${text}$"
    return plain(text[:80])
