"""MindSpore's path to the dtypes."""

from typing import TYPE_CHECKING

from workbench.dtype import __all__ as __all__

if TYPE_CHECKING:
    from workbench.dtype import *  # noqa: F403
else:  # the star would load bfloat16
    from workbench.dtype import __dir__, __getattr__  # noqa: F401
