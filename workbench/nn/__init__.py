"""Cells: the base class of a user's network, and the operators in that form."""

from workbench.nn import operators
from workbench.nn.cell import Cell
from workbench.nn.layers import LayerNorm, PReLU
from workbench.nn.operators import *  # noqa: F403

__all__ = ["Cell", "LayerNorm", "PReLU"]
__all__ += operators.__all__
