"""numba's way in: inside a block, `@cuda.jit` kernels and numba's device arrays are virtual.

numba still types and lowers a kernel. Its PTX comes from NVIDIA's compiler where numba-cuda is
installed, and from llvmlite's (nvptx.py) where it is not.
"""

import importlib
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workbench.virtual_gpu.device import Device


def patched(gpu: "Device") -> AbstractContextManager[None]:
    """Point numba.cuda at that GPU for the length of a block."""
    from workbench.virtual_gpu.sources.numba import arrays, internals, launching
    from workbench.virtual_gpu.sources.numba.context import Context

    return internals.applied(
        [
            *internals.compiler_patches(gpu.spec.capability),
            *internals.launch_patches(
                partial(launching.launch, gpu), partial(launching.launch_for_all, gpu)
            ),
            *internals.host_patches(Context(gpu.spec), arrays),
        ]
    )


# Inside a block this import calls `patched`, which must not find our modules half loaded.
importlib.import_module("numba.cuda")
