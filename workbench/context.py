"""Where and how operators run: process-wide with `set_context`, for one block with `settings`."""

from workbench.runtime.settings import (
    GRAPH_MODE,
    PYNATIVE_MODE,
    get_context,
    set_context,
    set_device,
    settings,
)

__all__ = ["GRAPH_MODE", "PYNATIVE_MODE", "get_context", "set_context", "set_device", "settings"]
