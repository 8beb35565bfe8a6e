"""Keeping our kernels in order with another library's work on memory that we share with it."""

import enum
import sys
from typing import TypeAlias

from workbench.backends.cuda import driver
from workbench.backends.cuda.driver import OUR_STREAM


class Unnamed(enum.Enum):
    """DLPack does not tell on which stream the other library works."""

    TORCH = enum.auto()  # torch can be asked, whenever the memory is used
    UNKNOWN = enum.auto()


Stream: TypeAlias = int | Unnamed


def wait_for(stream: Stream, device: int) -> None:
    """Before we queue work on the memory. An unknown stream was waited for when it was lent."""
    if stream is not Unnamed.UNKNOWN:
        driver.make_wait(OUR_STREAM, until=_handle(stream, device))


def hold_back(stream: Stream, device: int) -> None:
    """After we queue work, or the other library could overwrite what we have yet to read."""
    if stream is Unnamed.UNKNOWN:
        driver.finish_our_work()
    else:
        driver.make_wait(_handle(stream, device), until=OUR_STREAM)


def _handle(stream: Stream, device: int) -> int:
    if isinstance(stream, int):
        return stream
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return OUR_STREAM
    # torch gives the legacy default stream as 0.
    return int(torch.cuda.current_stream(device).cuda_stream) or OUR_STREAM
