"""Keeping a widget's last picture in a notebook that is saved from JupyterLab.

A trusted notebook prefers a widget to any picture in the same output, even after the kernel that
ran the widget is gone. Nor can that output be updated without rebuilding the widget under the
user's hand. So the picture gets an output of its own, and a style sheet shows one or the other.
"""

import base64
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

_display: Any = display  # it has no type hints

# The outputs are the widget, this sheet, and the picture. A widget whose kernel was restarted
# stays in the page, but ipywidgets marks it.
_LIVE = ".workbench-lab:not(.jupyter-widgets-disconnected)"
_SHEET = f"""<style class="workbench-saved">
.jp-OutputArea-child:has(+ * .workbench-saved):not(:has({_LIVE})),
.jp-OutputArea-child:has({_LIVE}) + :has(.workbench-saved),
.jp-OutputArea-child:has({_LIVE}) + :has(.workbench-saved) + * {{ display: none }}
.jp-OutputArea-output:has(> .workbench-saved)::before {{
  content: "This is a saved picture of the widget. Run the cell to use it.";
}}
</style>"""


def is_in_jupyterlab() -> bool:
    """Other front ends would not heed the style sheet, and would show the picture twice."""
    kernel: Any = getattr(get_ipython(), "kernel", None)
    request = kernel.get_parent() if hasattr(kernel, "get_parent") else {}
    return "deletedCells" in request.get("metadata", {})  # JupyterLab sends it with each cell


def show_whole(bundle: dict[str, Any]) -> None:
    """Display a widget's mime bundle as one output, whose picture never changes."""
    _display(bundle, raw=True)


class SavedPicture:
    """The output that holds a lab's picture in JupyterLab."""

    def __init__(self, lab_id: str) -> None:
        from workbench.ui.reloading import PictureKeeper  # no other front end needs anywidget

        self._id, self._keeper = lab_id, PictureKeeper(lab_id=lab_id)

    def show(self, bundle: dict[str, Any]) -> None:
        """Display the lab's mime bundle, with its picture apart."""
        _display({kind: data for kind, data in bundle.items() if kind != "image/png"}, raw=True)
        _display({"text/html": _SHEET}, raw=True)
        _display({"image/png": bundle["image/png"]}, raw=True, display_id=self._id)

    def update(self, png: bytes) -> None:
        """Without anywidget's extension in the JupyterLab, only the first of these ways works."""
        text = as_text(png)
        _display({"image/png": text}, raw=True, display_id=self._id, update=True)
        self._keeper.png = text

    def close(self) -> None:
        self._keeper.layout.close()
        self._keeper.close()


def as_text(png: bytes) -> str:
    """As a notebook holds it."""
    return base64.b64encode(png).decode()
