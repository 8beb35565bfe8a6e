"""Saving a widget's picture after the page was reloaded.

The kernel can update an output only in the page that ran its cell. A widget, by contrast, is
loaded again with the page, so one that is never displayed carries a script to do it.
"""

from pathlib import Path

import anywidget
import traitlets


class PictureKeeper(anywidget.AnyWidget):
    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    lab_id = traitlets.Unicode().tag(sync=True)
    png = traitlets.Unicode().tag(sync=True)  # as a notebook holds it
