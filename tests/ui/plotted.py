"""Reading a widget as its user would: from the figure and the HTML."""

import html
import re

import ipywidgets as widgets
import numpy as np


def line(axes, gid):
    """The x and y of the one line with this id."""
    [found] = [each for each in axes.lines if each.get_gid() == gid]
    return np.asarray(found.get_xdata(), float), np.asarray(found.get_ydata(), float)


def choose(lab, **values):
    """Set controls; an underscore in a name stands for a space."""
    for name, value in values.items():
        lab.controls[name.replace("_", " ")].value = value
    assert lab.error == ""


def type_in(lab, name, typed, box=0):
    """As the browser reports a number typed beside a slider."""
    lab.controls[name].boxes[box].value = typed


def caption(figure):
    [found] = figure.findobj(lambda artist: artist.get_gid() == "caption")
    return found.get_text()


def options(lab, name):
    return [each[1] if isinstance(each, tuple) else each for each in lab.controls[name].options]


def markup(widget):
    own = widget.value if isinstance(widget, widgets.HTML) else ""
    return own + "".join(map(markup, getattr(widget, "children", ())))


def text(widget):
    return html.unescape(re.sub(r"<[^>]*>", "", markup(widget)))


def table(widget):
    """Each row's cells, by its first."""
    rows = re.findall(r"<tr>(.*?)</tr>", markup(widget).replace("<wbr>", ""))
    cells = [list(map(html.unescape, re.findall(r"<t[dh][^>]*>(.*?)</t", row))) for row in rows]
    return {first: rest for first, *rest in cells}


def legend(figure):
    return [each.get_text().strip() for each in figure.legends[0].get_texts()]
