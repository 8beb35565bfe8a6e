"""MindSpore's path to `Parameter`."""

from workbench.runtime.parameter import Parameter

__all__ = ["Parameter"]
