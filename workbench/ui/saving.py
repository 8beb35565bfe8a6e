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

# The outputs are the widget, this sheet, and the picture. Only a live widget has `workbench-lab`.
_SHEET = """<style class="workbench-saved">
.jp-OutputArea-child:has(+ * .workbench-saved):not(:has(.workbench-lab)),
.jp-OutputArea-child:has(.workbench-lab) + :has(.workbench-saved),
.jp-OutputArea-child:has(.workbench-lab) + :has(.workbench-saved) + * { display: none }
.jp-OutputArea-output:has(> .workbench-saved)::before {
  content: "This is the widget's last picture. Run the cell to use it.";
}
</style>"""


def is_in_jupyterlab() -> bool:
    """Other front ends would not heed the style sheet, and would show the picture twice."""
    kernel: Any = getattr(get_ipython(), "kernel", None)
    request = kernel.get_parent() if hasattr(kernel, "get_parent") else {}
    return "deletedCells" in request.get("metadata", {})  # JupyterLab sends it with each cell


def show(bundle: dict[str, Any], display_id: str) -> None:
    """Display a widget's mime bundle. In JupyterLab, `update` can then replace its picture."""
    if not is_in_jupyterlab():
        _display(bundle, raw=True)
        return
    _display({kind: data for kind, data in bundle.items() if kind != "image/png"}, raw=True)
    _display({"text/html": _SHEET}, raw=True)
    _display({"image/png": bundle["image/png"]}, raw=True, display_id=display_id)


def update(png: bytes, display_id: str) -> None:
    _display({"image/png": as_text(png)}, raw=True, display_id=display_id, update=True)


def as_text(png: bytes) -> str:
    """As a notebook holds it."""
    return base64.b64encode(png).decode()
