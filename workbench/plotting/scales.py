"""The explorer's two kinds of axis: linear, and logarithmic on both sides of zero."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from matplotlib.axis import Axis, XAxis

from workbench.ir.dtypes import Array
from workbench.plotting.drawing import exactly, number, round_step, set_limits, set_ticks
from workbench.plotting.style import plain

DIGIT, OVERHANG = 8.0, 13.0  # pixels: a digit's width, and how far a label may jut from its panel


class Linear:
    """An ordinary axis. A scale turns values into positions, and labels an axis to match."""

    def position(self, values: Array) -> Array:
        # matplotlib's own arithmetic overflows near the end of float64.
        return np.where(np.abs(values) < 1e300, values, np.nan)

    def apply(self, axis: Axis, positions: Array, name: str = "", margin: float = 0.0) -> None:
        finite = positions[np.isfinite(positions)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        is_flat = high - low <= max(1e-12 * abs(high), 1e-280)
        pad = max(abs(high), 1.0) / 2 if is_flat else margin * (high - low)
        set_limits(axis, low - pad, high + pad)
        ticks, base = _round_ticks(low - pad, high + pad)
        # Each label is complete in itself: a multiplier in the corner would hit the title.
        labels = {float(x): exactly(float(x - base)) for x in ticks}
        if isinstance(axis, XAxis):
            labels = _with_room(axis, labels)
        _set_labels(axis, labels)
        if base and name:
            name += f" {'−' if base > 0 else '+'} {exactly(float(abs(base)))}"
        axis.label.set_text(plain(name))


def _round_ticks(low: float, high: float) -> tuple[list[Decimal], Decimal]:
    """Ticks, and what to subtract from their labels if those would need many digits."""
    step = round_step((high - low) / 5)
    first, last = Decimal(str(low)) / step, Decimal(str(high)) / step
    ticks = [k * step for k in range(math.ceil(first), math.floor(last) + 1)]
    is_long = max(abs(low), abs(high)) > 1000 * step
    return ticks, min(ticks, key=abs) if is_long else Decimal(0)


def _set_labels(axis: Axis, labels: dict[float, str]) -> None:
    """Along y, a label of over six characters is set smaller, to keep off the axis's name."""
    set_ticks(axis, list(labels), list(labels.values()))
    if not isinstance(axis, XAxis):
        axis.set_tick_params(labelsize=9 * 6 / max([6, *map(len, labels.values())]))


def _with_room(axis: Axis, labels: dict[float, str]) -> dict[float, str]:
    """The labels along x that touch neither each other nor those of the next panel."""
    axes: Any = axis.axes
    (low, high), width = axis.get_view_interval(), axes.bbox.width
    kept, free_from = {}, -OVERHANG
    for tick, text in labels.items():
        middle, half = (tick - low) / (high - low) * width, len(text) * DIGIT / 2
        if free_from <= middle - half and middle + half <= width + OVERHANG:
            kept[tick], free_from = text, middle + half + DIGIT / 2
    return kept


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

    def apply(self, axis: Axis, positions: Array, name: str = "", margin: float = 0.0) -> None:
        axis.label.set_text(plain(name))
        end = float(self.position(np.array(self.largest))) * (1 + margin)
        set_limits(axis, -end, end)
        sizes = np.array([_round_power(self.largest**0.75)])
        axes: Any = axis.axes
        if self.smallest < 1:
            has_room = axis is axes.xaxis and axes.bbox.width > 250
            sizes = np.append(sizes, [1, _round_power(self.smallest**0.55)] if has_room else 1)
        values = np.concatenate([-sizes, [0], sizes])
        _set_labels(axis, dict(zip(self.position(values), map(number, values), strict=True)))


def _round_power(value: float) -> float:
    """A nearby power of ten with a round exponent."""
    exponent = round(math.log10(value))
    return 10.0 ** (5 * round(exponent / 5) if abs(exponent) > 15 else exponent)
