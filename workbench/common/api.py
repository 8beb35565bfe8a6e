"""MindSpore's path to `jit`."""

from workbench.transforms import jit

__all__ = ["jit"]
