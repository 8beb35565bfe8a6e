"""What a program gets when it asks how long the GPU took."""

import math
import warnings


def no_time() -> float:
    """NaN, as any number would be read as a GPU's."""
    warnings.warn(
        "The virtual GPU counts and does not keep time, so every time that it reports is NaN. "
        "Compare the counts in gpu.launches instead.",
        RuntimeWarning,
        stacklevel=1,  # this one place, so that it shows once
    )
    return math.nan
