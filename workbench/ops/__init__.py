"""The operators under MindSpore's names: functions like `ops.celu`, classes like `ops.CeLU`."""

from workbench.ops import composite, functional, operations
from workbench.ops.composite import GradOperation
from workbench.ops.functional import *  # noqa: F403
from workbench.ops.operations import *  # noqa: F403

__all__ = ["GradOperation", "composite", "functional", "operations"]
__all__ += functional.__all__
__all__ += operations.__all__
