"""One of the modules among which MindSpore divides its classes. Here each has them all."""

from workbench.ops.operations import *  # noqa: F403
from workbench.ops.operations import __all__ as __all__
