"""A place for what an axis has no number for: a shaded strip past its end, with a name for a tick.

An infinity or a NaN must be neither dropped in silence nor drawn where it can be read as a number.
"""

from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike

from workbench.ir.dtypes import Array
from workbench.plotting.drawing import set_limits, set_ticks
from workbench.plotting.scales import DIGIT

STRIP, SHADE = "off the scale", "#FBE9E7"  # its id and its colour
FARTHEST = 1e300  # matplotlib's own arithmetic overflows near the end of float64
_GAP, _END = 0.07, 0.21  # where a strip begins and ends, as shares of the scale before it


def strip(axis: Axis, name: str, *, is_below: bool = False, colour: str = SHADE) -> float:
    """Add a strip to an axis whose limits and ticks are final. Returns where to draw in it."""
    axes: Any = axis.axes
    low, high = axis.get_view_interval()[0], _top(axis)
    ticks = list(axis.get_majorticklocs())
    labels = axis.get_major_formatter().format_ticks(ticks)
    kept = {at: text for at, text in zip(ticks, labels, strict=True) if low <= at <= high}
    first, last = axis.get_transform().transform(np.array([low, high]))
    edge, outward = (first, first - last) if is_below else (last, last - first)
    lengths = edge + outward * np.array([_GAP, (_GAP + _END) / 2, _END])
    start, middle, end = axis.get_transform().inverted().transform(lengths)
    set_limits(axis, *((end, high) if is_below else (low, end)))
    if axis is axes.xaxis:
        kept = {at: text for at, text in kept.items() if _are_apart(axes, at, text, middle, name)}
    set_ticks(axis, [*kept, middle], [*kept.values(), name])
    _shade(axis, start, end, colour)
    return float(middle)


def _are_apart(axes: Any, at: float, text: str, middle: float, name: str) -> bool:
    """Whether two labels along x have room. A power of ten is typeset in about four places."""
    one, other = axes.get_xaxis_transform().transform([(at, 0), (middle, 0)])[:, 0]
    width = (4 if "$" in text else len(text)) + len(name)
    return bool(abs(one - other) > DIGIT * width / 2)


def _shade(axis: Axis, start: float, end: float, colour: str) -> None:
    """In every panel that shares this axis."""
    axes: Any = axis.axes
    is_x = axis is axes.xaxis
    for each in (axes.get_shared_x_axes() if is_x else axes.get_shared_y_axes()).get_siblings(axes):
        if is_x:
            band = Rectangle((start, 0), end - start, 1, transform=each.get_xaxis_transform())
        else:
            band = Rectangle((0, start), 1, end - start, transform=each.get_yaxis_transform())
        band.set(facecolor=colour, linewidth=0, zorder=0.6, gid=STRIP)
        each.add_artist(band)


def _top(axis: Axis) -> float:
    """Where the scale ends, or has to end so that a strip has room before FARTHEST."""
    (low, high), scale = axis.get_view_interval(), axis.get_transform()
    first, most = scale.transform(np.array([low, FARTHEST]))
    [room] = scale.inverted().transform(np.array([(most + _END * first) / (1 + _END)]))
    return float(min(high, room))


def placed(axis: Axis, *series: ArrayLike) -> list[Array]:
    """Where to draw these values. NaN, infinities and all above the scale go into a strip."""
    arrays = [np.asarray(each, float) for each in series]
    top = _top(axis)
    are_off = [~np.isfinite(x) | (x > top) for x in arrays]
    off = np.concatenate([x[is_off] for x, is_off in zip(arrays, are_off, strict=True)])
    if not off.size:
        return arrays
    place = strip(axis, name_for(off))
    return [np.where(is_off, place, x) for x, is_off in zip(arrays, are_off, strict=True)]


def name_for(off: Array) -> str:
    if np.isfinite(off).any():
        return "beyond"
    infinity = {(True, False): "inf", (False, True): "−inf", (True, True): "±inf"}
    signs = bool(np.isposinf(off).any()), bool(np.isneginf(off).any())
    return "/".join(filter(None, [infinity.get(signs), "NaN" * bool(np.isnan(off).any())]))
