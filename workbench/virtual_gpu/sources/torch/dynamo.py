"""`torch.compile`, which inside the block runs the function as it is.

Its compiler would take our tensors for the CPU's, and call a Triton kernel by ways of its own.
"""

import contextlib
from collections.abc import Iterator

from torch._dynamo import eval_frame

from workbench.virtual_gpu.device import Device
from workbench.virtual_gpu.sources.patching import replaced


@contextlib.contextmanager
def patched(gpu: Device) -> Iterator[None]:
    with replaced(eval_frame, _stance=eval_frame.DynamoStance("force_eager")):
        yield
