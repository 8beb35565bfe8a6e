"""A Figure as a PNG in the browser, redrawn quickly enough to follow a slider."""

import io
from typing import Any

import ipywidgets as widgets
import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from PIL import Image

Layer = tuple[object, list[Any]]  # all that decides how some artists look, and those artists


class Picture(widgets.Image):  # type: ignore[misc]
    """Text is the slow part of a figure and changes least, so its pixels are kept and reused."""

    def __init__(self) -> None:
        super().__init__(format="png", layout={"max_width": "100%", "align_self": "flex-start"})
        self.figure: Figure | None = None
        self._kept: list[tuple[object, Any]] = []  # each layer's key, and the pixels up to it

    def show(self, figure: Figure) -> None:
        if figure is not self.figure:
            self.figure, self._kept = figure, []
        canvas: Any = figure.canvas
        if figure.get_gid():  # made by `panels`, so its axes stay in place
            self._draw_changed_layers(figure, canvas)
        else:
            canvas.draw()
        self._pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        self.value = _png(self._pixels, compress_level=1)  # speed matters more than size here

    def _draw_changed_layers(self, figure: Figure, canvas: Any) -> None:
        layers, same = _layers(figure), 0
        while same < len(self._kept) and self._kept[same][0] == layers[same][0]:
            same += 1
        del self._kept[same:]
        if self._kept:
            canvas.restore_region(self._kept[-1][1])
        for key, artists in layers[same:]:
            for artist in artists:
                figure.draw_artist(artist)
            self._kept.append((key, canvas.copy_from_bbox(figure.bbox)))

    def small_png(self) -> bytes:
        """The picture in few colours, to be saved in a notebook. Too slow for every redraw."""
        return _png(self._pixels.quantize(256, Image.Quantize.MAXCOVERAGE), optimize=True)


def _layers(figure: Figure) -> list[Layer]:
    """From the bottom up: heading and legend, each axis with its ticks, and then the data."""
    words = [text.get_text() for text in figure.texts], [each.get_gid() for each in figure.legends]
    backgrounds = [figure.patch, *(axes.patch for axes in figure.axes)]
    rulers: list[Axis] = [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]
    rest = [a for axes in figure.axes for a in axes.get_children() if a is not axes.patch]
    data = sorted((a for a in rest if not isinstance(a, Axis)), key=lambda a: a.get_zorder())
    return [
        (words, [*backgrounds, *figure.texts, *figure.legends]),
        ([_look_of(axis) for axis in rulers[0::2]], rulers[0::2]),
        ([_look_of(axis) for axis in rulers[1::2]], rulers[1::2]),
        (object(), data),  # equal to nothing else, so always drawn
    ]


def _look_of(axis: Axis) -> object:
    ticks = list(axis.get_majorticklocs())
    labels = axis.get_major_formatter().format_ticks(ticks)
    return list(axis.get_view_interval()), axis.get_scale(), ticks, labels, axis.label.get_text()


def _png(pixels: Image.Image, **options: Any) -> bytes:
    buffer = io.BytesIO()
    pixels.save(buffer, format="png", **options)
    return buffer.getvalue()
