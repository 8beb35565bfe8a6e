"""The widgets (docs/widgets.md). Each is imported on first use, so figures need no ipywidgets."""

import difflib
import importlib
from typing import TYPE_CHECKING, Any

from workbench.ui.slips import shortened

if TYPE_CHECKING:
    from workbench.ui.explorer import explore
    from workbench.ui.float_widget import float_inspector
    from workbench.ui.fusion_widget import fusion_viewer
    from workbench.ui.roofline_widget import roofline
    from workbench.ui.summation_widget import summation_lab
    from workbench.ui.tolerance_widget import tolerance_lab

__all__ = [
    "explore",
    "float_inspector",
    "fusion_viewer",
    "roofline",
    "summation_lab",
    "tolerance_lab",
]

_MODULES = {
    "explore": "explorer",
    "float_inspector": "float_widget",
    "fusion_viewer": "fusion_widget",
    "roofline": "roofline_widget",
    "summation_lab": "summation_widget",
    "tolerance_lab": "tolerance_widget",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        close = difflib.get_close_matches(name, __all__, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"the widgets are {', '.join(__all__)}"
        raise shortened(AttributeError(f"module 'workbench.ui' has no attribute {name!r}; {hint}"))
    return getattr(importlib.import_module(f"workbench.ui.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
