"""MindSpore's path to `Tensor`."""

from workbench.tensor import Tensor

__all__ = ["Tensor"]
