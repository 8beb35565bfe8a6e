"""MindSpore's path to the dtypes."""

from workbench.dtype import *  # noqa: F403
from workbench.dtype import __all__ as __all__
