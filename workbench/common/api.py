"""MindSpore's path to `jit`."""

from workbench.runtime.jit import jit

__all__ = ["jit"]
