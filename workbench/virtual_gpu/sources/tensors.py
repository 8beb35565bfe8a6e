"""torch's tensors as the arguments of any kernel, for which torch need not be installed."""

import sys
from typing import Any

from workbench.virtual_gpu.memory import Pointer


def is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def pointer(name: str, tensor: Any) -> Pointer:
    """A ValueError if it is known to be on the host, where a real GPU could not reach it."""
    from workbench.virtual_gpu.sources.torch import places

    return places.pointer(name, tensor)
