"""What a target is called in a legend, so that a stand-in is never taken for the real device."""

import os

from workbench.backends.ascend import STAND_IN


def target_remark(target: str) -> str:
    """Why the virtual GPU stands in for a real one, with the cure if there is one."""
    if target != "GPU":
        return ""
    from workbench.backends.cuda import driver

    reason = driver.why_unusable()
    return f"There is no GPU to run on: {reason}" if reason else ""


def target_label(target: str) -> str:
    if target == "GPU":
        from workbench.backends.cuda import driver

        return "the virtual GPU" if driver.why_unusable() else "the GPU"
    if target == "Ascend" and os.environ.get(STAND_IN):
        return "MindSpore's CPU (Ascend stand-in)"
    return target
