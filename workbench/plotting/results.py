"""The pictures behind the `.plot()` of the numerics tools: data in, Figure out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from workbench.ir.dtypes import Array
from workbench.plotting.style import DTYPE_COLOURS, FAILURE, INK, MUTED, new_figure, plain

PASSING = "#0072B2"
SIDES = {"actual": "#0072B2", "expected": "#E69F00"}


def _dots(axes: Any, x: Array, y: Array, colour: str, label: str | None = None) -> None:
    if x.size:
        axes.plot(x, y, ".", markersize=3, color=colour, label=label, rasterized=True)


def _legend(axes: Any, **options: Any) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=8, markerscale=2, framealpha=0.9, **options)


def _signed_log(x: Array) -> Array:
    """A symmetric log axis that gives the sizes near 1, where activations bend, the most room."""
    with np.errstate(divide="ignore"):
        decades = np.clip(np.log10(np.abs(x)), -330, 330)
    return np.asarray(np.sign(x) * np.arcsinh(decades / 2))


def _input_axis(axes: Any, x: Array, label: str) -> Array:
    """Where to draw each x, with negative inputs on the left and a break at zero."""
    sizes = np.abs(x[np.isfinite(x) & (x != 0)])
    low, high = (sizes.min(), sizes.max()) if sizes.size else (0.1, 10.0)
    start, stop = _signed_log(np.array([low, high]))
    pad = max(stop - start, 0.1) * 0.07

    def place(values: Array) -> Array:
        held = np.where(
            np.isinf(values), stop + pad, _signed_log(np.clip(np.abs(values), low, high))
        )
        return np.asarray(np.sign(values) * (held - start + pad))

    powers = [p for p in (0, 1, -1, -3, 3, -8, 8, -30, 30, 2, -2, -5) if low <= 10.0**p <= high]
    ticks: list[float] = []
    for size in [*(10.0**p for p in powers), *([low, high] if len(powers) < 2 else [])]:
        if all(abs(place(np.array(size)) - place(np.array(each))) > 2 * pad for each in ticks):
            ticks.append(size)
    signs = [sign for sign in (-1, 1) if (np.sign(x) == sign).any()]
    marks = np.array([sign * size for sign in signs for size in ticks])
    axes.set_xticks(
        place(marks),
        [
            f"{mark:.3g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")
            for mark in marks
        ],
    )
    axes.set_xlabel(plain(label))
    return place(x)


def audit_figure(
    x: Array, ulps: Array, absolute: Array, limit: float, dtype: str, title: str, label: str
) -> Figure:
    """An infinite error stands for a wrong NaN or infinity."""
    figure, (top, bottom) = new_figure(2, 1, (7.5, 4.8), sharex=True)
    x, ulps, absolute = (each[~np.isnan(x)] for each in (x, ulps, absolute))
    at = _input_axis(bottom, x, label)
    is_special = np.isinf(ulps)
    is_over = (ulps > limit) & ~is_special
    floor = 0.01
    for axes, y in (
        (top, np.maximum(ulps, floor)),
        (bottom, np.where(absolute > 0, absolute, np.nan)),
    ):
        axes.set_yscale("log")
        axes.axvline(0, color=MUTED, linewidth=0.6)
        _dots(axes, at[ulps <= limit], y[ulps <= limit], DTYPE_COLOURS.get(dtype, PASSING))
        _dots(axes, at[is_over], y[is_over], INK, "over the limit")
    if is_special.any():
        heights = np.full(is_special.sum(), 0.97)
        style = {"color": FAILURE, "markersize": 4, "transform": top.get_xaxis_transform()}
        top.plot(at[is_special], heights, "x", label="wrong NaN or inf", **style)
    if limit > 0:
        top.axhline(limit, color=MUTED, linestyle="--", linewidth=1, label=f"limit, {limit:g} ULP")
    top.set_ylim(floor / 1.5, min(np.max(ulps[~is_special], initial=max(limit, 1)), 1e300) * 8)
    largest = min(np.max(absolute, initial=0), 1e300) or 1.0
    # Errors in a vanishing tail reach down to 1e-300, and would flatten the rest.
    smallest = np.min(absolute[is_over | (absolute > largest * 1e-16)], initial=largest)
    bottom.set_ylim(max(smallest, min(largest, 1e-4) * 1e-12) / 4, largest * 4)
    top.set_ylabel("worst error, ULP")
    bottom.set_ylabel("absolute error")
    top.set_title(plain(title), fontsize=10)
    _legend(top)
    return figure


def _allowed_line(axes: Any, size: Array, rtol: float, atol: float) -> None:
    if size.size and (rtol or atol):
        span = np.geomspace(size.min() / 2, min(size.max(), 1e300) * 2, 200)
        axes.plot(span, atol + rtol * span, color=INK, label=f"{atol:g} + {rtol:g} × |expected|")


def comparison_figure(
    size: Array, difference: Array, failed: Array, rtol: float, atol: float, title: str
) -> Figure:
    """Elements that are equal, or not finite, have no place on these axes."""
    figure, axes = new_figure()
    positive = size[np.isfinite(size) & (size > 0)]
    size = np.maximum(size, positive.min() / 2 if positive.size else 1.0)  # zeros at the far left
    shown = np.isfinite(size) & np.isfinite(difference) & (difference > 0)
    _dots(axes, size[shown & ~failed], difference[shown & ~failed], PASSING, "passes")
    _dots(axes, size[shown & failed], difference[shown & failed], FAILURE, "fails")
    _allowed_line(axes, size[np.isfinite(size)], rtol, atol)
    if axes.lines:
        axes.set(xscale="log", yscale="log")
    axes.set(xlabel="|expected|", ylabel="|actual − expected|")
    axes.set_title(plain(title), fontsize=10)
    _legend(axes, loc="upper left")
    return figure


def diagnosis_figure(
    exact: Array,
    errors: Mapping[str, Array],
    unexplained: Array,
    sizes: Array,
    wrong: Array,
    shape: tuple[int, ...],
    title: str,
) -> Figure:
    """Each side's signed error in ULPs against the exact value, and a map of an output's errors."""
    figure, (axes, over) = new_figure(1, 2, (8.5, 3.6))
    axes.axhspan(-0.5, 0.5, color="#EEEEEE", zorder=0, label="correctly rounded")
    for side in sorted(errors, reverse=True):
        _dots(axes, exact, errors[side], SIDES[side], side)
    for side in errors:
        marked = unexplained == side
        _dots(axes, exact[marked], errors[side][marked], FAILURE, f"{side}, unexplained")
    axes.set_yscale("symlog", linthresh=1)
    axes.yaxis.get_major_locator().set_params(numticks=9)
    axes.set(xlabel="exact value", ylabel="error, ULP")
    _legend(axes)
    _error_map(over, sizes, wrong, shape)
    figure.suptitle(plain(title), fontsize=10)
    return figure


def _error_map(axes: Any, sizes: Array, wrong: Array, shape: tuple[int, ...]) -> None:
    """The output as a matrix, with all its leading axes down the side."""
    rows, columns = int(np.prod(shape[:-1])), shape[-1] if shape else 1
    top = float(sizes.max(where=np.isfinite(sizes), initial=0)) or 1.0
    shades = LinearSegmentedColormap.from_list("error", ["white", "#9ECAE1", "#08306B"])
    extent = (0, columns, rows, 0)
    style = {"extent": extent, "aspect": "auto", "interpolation": "nearest"}
    image = axes.imshow(
        np.clip(sizes, top / 1e3, top), cmap=shades, norm=LogNorm(top / 1e3, top), **style
    )
    axes.figure.colorbar(image, ax=axes, label="error beyond the store, relative")
    if wrong.any():
        down, across = (np.flatnonzero(wrong.any(axis=k)) for k in (1, 0))
        ys = np.array([down[0], down[-1] + 1]) * rows / wrong.shape[0]
        xs = np.array([across[0], across[-1] + 1]) * columns / wrong.shape[1]
        corners = xs[[0, 1, 1, 0, 0]], ys[[0, 0, 1, 1, 0]]
        axes.plot(
            *corners, color=FAILURE, linewidth=1.5, clip_on=False, label="holds the unexplained"
        )
    axes.grid(False)
    axes.set(xlabel="last axis", ylabel="row" if len(shape) <= 2 else "row, over the leading axes")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True))
    _legend(axes)


def tolerance_figure(excess: Mapping[str, float], title: str) -> Figure:
    """Each kernel's worst error as a multiple of what is allowed: above 1, the test fails it."""
    figure, axes = new_figure(size=(7.0, 1.3 + 0.32 * len(excess)))
    values = np.clip(list(excess.values()), 0.11, 1e7)
    rows = np.arange(len(excess))
    axes.barh(rows, values - 0.1, left=0.1, color=[FAILURE if v > 1 else PASSING for v in values])
    for row, value, true in zip(rows, values, excess.values(), strict=True):
        text = f"  {'fails' if true > 1 else 'passes'}, {true:.3g}"
        axes.text(max(value, 1), row, text, va="center", fontsize=8)
    axes.axvline(1, color=INK)
    axes.set_xscale("log")
    axes.set_xlim(0.1, max(values.max(), 1) ** 1.25 * 5)
    axes.set_yticks(rows, [plain(name) for name in excess])
    axes.invert_yaxis()
    axes.set_xlabel("worst error ÷ allowed error")
    axes.set_title(plain(title), fontsize=10)
    return figure


def sweep_figure(
    grids: Mapping[tuple[str, str], Array], rtols: Sequence[float], atols: Sequence[float]
) -> Figure:
    """A panel for each operator and dtype. A grid has the share that fails, by rtol and atol."""
    names, dtypes = (list(dict.fromkeys(key[k] for key in grids)) for k in (0, 1))
    size = (1.2 + len(dtypes) * (0.9 + 0.36 * len(atols)), len(names) * (1.2 + 0.3 * len(rtols)))
    figure, panels = new_figure(len(names), len(dtypes), size, squeeze=False)
    shades = LinearSegmentedColormap.from_list("failing", ["#FDE5D2", FAILURE])
    colours = shades.with_extremes(bad="#CDE6F5")
    for (name, dtype), grid in grids.items():
        axes = panels[names.index(name), dtypes.index(dtype)]
        shares = np.ma.masked_equal(grid, 0)
        image = axes.imshow(
            shares, cmap=colours, norm=LogNorm(1e-4, 1), origin="lower", aspect="auto"
        )
        _frontier(axes, grid == 0)
        axes.grid(False)
        axes.set_xticks(range(len(atols)), [f"{a:g}" for a in atols], rotation=60, fontsize=8)
        axes.set_yticks(range(len(rtols)), [f"{r:g}" for r in rtols], fontsize=8)
        axes.set(xlabel="atol", ylabel="rtol" if dtype == dtypes[0] else "")
        axes.set_title(plain(f"{name}, {dtype}"), fontsize=10)
    figure.colorbar(image, ax=panels, label="share that fails (✓ none)", fraction=0.05)
    return figure


def _frontier(axes: Any, passing: Array) -> None:
    """Tick the cells that pass, and draw each edge that one shares with a cell that fails."""
    for row, column in np.argwhere(passing):
        axes.text(column, row, "✓", ha="center", va="center", fontsize=8, color=PASSING)
    for row, column in np.argwhere(passing[1:] != passing[:-1]):
        axes.plot([column - 0.5, column + 0.5], [row + 0.5] * 2, color=INK, linewidth=2)
    for row, column in np.argwhere(passing[:, 1:] != passing[:, :-1]):
        axes.plot([column + 0.5] * 2, [row - 0.5, row + 0.5], color=INK, linewidth=2)
