"""torch's "cuda" device, on the CPU.

A "cuda" tensor is an ordinary CPU tensor whose storage carries a label (places.py). A torch
function mode reads and hands on the labels (mode.py), and `torch.cuda` answers for the virtual GPU
(api.py).
"""

import contextlib
from collections.abc import Iterator

from workbench.virtual_gpu.device import Device
from workbench.virtual_gpu.sources.torch import api, mode


@contextlib.contextmanager
def patched(gpu: Device) -> Iterator[None]:
    with api.patched(gpu.spec), mode.entered():
        yield
