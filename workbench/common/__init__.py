"""MindSpore's import paths, so that its operator tests run with only the package renamed."""

from workbench.common import dtype
from workbench.runtime.jit import jit
from workbench.runtime.parameter import Parameter
from workbench.tensor import Tensor

__all__ = ["Parameter", "Tensor", "dtype", "jit"]
