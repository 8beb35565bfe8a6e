"""The Tensor, at the path by which pickles name it."""

from workbench.runtime.tensor import Tensor

__all__ = ["Tensor"]
