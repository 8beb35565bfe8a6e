"""The targets. Each is imported when an operator first runs on it."""

import functools

from workbench.backends import signals
from workbench.backends.base import Backend
from workbench.context import Settings


@functools.cache
@signals.deferred()  # an import of numba that is cut short cannot be tried again
def backend_for(settings: Settings) -> Backend:
    if settings.device_target == "CPU":
        from workbench.backends.cpu.device import Cpu

        return Cpu()
    if settings.device_target == "GPU":
        from workbench.backends.cuda.device import gpu_or_simulator

        return gpu_or_simulator(settings.allow_simulator)
    from workbench.backends.ascend import npu_or_stand_in

    return npu_or_stand_in()
