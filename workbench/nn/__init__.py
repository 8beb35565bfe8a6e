"""Cells: the base class of a user's network, and the operators in that form."""

from workbench.nn import layer
from workbench.nn.cell import Cell
from workbench.nn.layer import *  # noqa: F403

__all__ = ["Cell"]
__all__ += layer.__all__
