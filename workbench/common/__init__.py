"""MindSpore's import paths, so that its operator tests run with only the package renamed."""

from workbench.common import dtype
from workbench.runtime.jit import jit
from workbench.tensor import Tensor

__all__ = ["Tensor", "dtype", "jit"]
