"""MindSpore's process-wide state: its device, its mode, and where it puts its files."""

import contextlib
import functools
import logging
import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mindspore

_FUSION_FLAGS = (
    # With no such limit, a long formula keeps the kernel compiler busy until it times out.
    "--composite_op_limit_size=24",
    # A fused Pow of integers ends that compiler. A fused Cast from float64 to float16 is garbage.
    "--disable_cluster_ops=Pow,Cast",
)

_lock = threading.RLock()


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        yield
    finally:
        logging.disable(before)


def why_no_npu() -> str | None:
    ascend = mindspore.device_context.ascend
    with _quietly():
        if not ascend.is_available():
            return "MindSpore finds no NPU: it cannot load Huawei's CANN toolkit and driver"
    try:
        return None if ascend.device_count() else "MindSpore finds no NPU"
    except RuntimeError as error:
        return f"MindSpore finds no NPU ({gist(error)})"


def gist(error: Exception) -> str:
    """MindSpore's message, without its headings and the C++ call stack that follows it."""
    lines = str(error).partition("- C++ Call Stack")[0].splitlines()
    return " ".join(line for line in lines if line and not line.startswith("-"))


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="workbench-ascend-", ignore_cleanup_errors=True)


def scratch_folder() -> Path:
    """A folder that lasts as long as this process."""
    return Path(_scratch().name)


def _environment() -> dict[str, str]:
    return {
        # Compiled kernels, and the dump of a graph that fails, would go to the working folder.
        "MS_COMPILER_CACHE_PATH": str(scratch_folder()),
        "MS_OM_PATH": str(scratch_folder()),
        # Or the kernel compiler complains, for each kernel, that it may not read its own tables.
        "AKG_WHITE_LIST_PATH": str(Path(mindspore.__file__).parent),
        "MS_DEV_GRAPH_KERNEL_FLAGS": " ".join(_FUSION_FLAGS),
    }


def start(device: str) -> None:
    for name, value in _environment().items():
        os.environ.setdefault(name, value)
    if mindspore.get_context("device_target") != device:
        mindspore.set_device(device)
    mindspore.runtime.launch_blocking()  # so that an error is raised by the call that causes it


@contextlib.contextmanager
def context(**wanted: Any) -> Iterator[None]:
    """MindSpore's context for one block, since the user may be running MindSpore too."""
    with _lock:
        before = {key: mindspore.get_context(key) for key in wanted}
        _change(before, wanted)
        try:
            yield
        finally:
            _change(wanted, before)


def _change(old: dict[str, Any], new: dict[str, Any]) -> None:
    if changes := {key: value for key, value in new.items() if value != old[key]}:
        # MindSpore logs that jit_level="O1" replaces enable_graph_kernel, but on its CPU device
        # only the latter fuses.
        with _quietly():
            mindspore.set_context(**changes)
