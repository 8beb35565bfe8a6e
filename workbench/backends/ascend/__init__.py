"""The Ascend target: the graph is handed to MindSpore, the framework that owns the device."""

import functools
import os
import warnings

from workbench.backends.base import Backend

STAND_IN = "WORKBENCH_ASCEND_STANDIN"


class StandInWarning(UserWarning):
    """The Ascend target is running on MindSpore's CPU device."""


def cannot_run(reason: str, remedy: str) -> RuntimeError:
    return RuntimeError(
        f"The Ascend target cannot run, because {reason}. "
        f'{remedy}, or use device_target="CPU" or "GPU".'
    )


@functools.cache
def npu_or_stand_in() -> Backend:
    """The back end. It is never the stand-in unless the environment asks for that."""
    stand_in = os.environ.get(STAND_IN, "")
    if stand_in not in ("", "CPU"):
        raise ValueError(f"{STAND_IN} must be CPU or unset, got {stand_in!r}")
    try:
        import mindspore  # noqa: F401
    except ImportError as error:
        state = "is not installed" if error.name == "mindspore" else f"fails to load ({error})"
        remedy = "Run pip install 'operator-workbench[ascend]'"
        raise cannot_run(f"MindSpore {state}", remedy) from error
    from workbench.backends.ascend import device, runtime

    if not stand_in and (reason := runtime.why_no_npu()):
        raise cannot_run(reason, f"Set {STAND_IN}=CPU to have MindSpore's CPU device stand in")
    runtime.start(stand_in or "Ascend")
    if stand_in:
        message = (
            f"MindSpore's CPU device stands in for the Ascend NPU, because {STAND_IN}=CPU. "
            "An NPU has other kernels, so its results and timings will differ."
        )
        # Not attributed to a line of the caller, so that saved notebooks hold no path.
        warnings.warn_explicit(message, StandInWarning, "workbench", 0)
    return device.Ascend()
