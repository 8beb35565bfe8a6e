"""The Cells that are one operator each. They are written from the catalogue, as is the stub."""

from workbench.nn.cell import Cell
from workbench.runtime import publishing

_cells = publishing.run(publishing.classes("cell", "Cell", "construct"), "workbench.nn", Cell=Cell)
globals().update(_cells)

__all__ = sorted(_cells)
