"""MindSpore's import paths, so that its operator tests run with only the package renamed."""

from workbench.common import dtype
from workbench.tensor import Tensor
from workbench.transforms import jit

__all__ = ["Tensor", "dtype", "jit"]
