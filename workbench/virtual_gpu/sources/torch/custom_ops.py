"""Operators from `torch.library`, whose "cuda" kernel torch would not choose for our tensors."""

import warnings
from typing import Any

import torch
from torch._ops import OpOverload, OpOverloadPacket
from torch.utils._pytree import tree_leaves

from workbench.virtual_gpu.sources.torch import places

_TORCHS_OWN = {"aten", "prim", "prims", "profiler", "quantized", "c10d"}


class CudaKernels:
    """Gives each such operator, until `close`, a CPU kernel that chooses by the tensors' place."""

    def __init__(self) -> None:
        self._libraries: dict[Any, Any] = {}

    def prepare(self, func: Any) -> bool:
        """Whether it is a user's operator."""
        if isinstance(func, OpOverloadPacket):
            return any([self.prepare(getattr(func, name)) for name in func.overloads()])  # noqa: C419
        if not isinstance(func, OpOverload) or func.namespace in _TORCHS_OWN:
            return False
        if func not in self._libraries and _is_python(func, "CUDA"):
            self._libraries[func] = _choosing(func)
        return True

    def close(self) -> None:
        while self._libraries:
            self._libraries.popitem()[1]._destroy()


def _is_python(op: Any, key: str) -> bool:
    """A kernel in C++ would take the host's addresses to a real driver."""
    name = op.name().replace("::", "/")
    return any(f"{name}{dot}/{key}" in torch.library._impls for dot in ("", "."))


def _choosing(op: Any) -> Any:
    on_cuda = torch.library.get_kernel(op, "CUDA")
    has_cpu = op.has_kernel_for_any_dispatch_key(
        torch.DispatchKeySet(torch.DispatchKey.CPU).add(torch.DispatchKey.CompositeExplicitAutograd)
    )
    on_cpu = torch.library.get_kernel(op, "CPU") if has_cpu else on_cuda

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        with torch._C.DisableTorchFunction():
            chosen = on_cuda if any(map(places.is_on_device, tensors)) else on_cpu
        return chosen.call_boxed(keys, *args, **kwargs)

    library = torch.library.Library(op.namespace, "IMPL")
    with warnings.catch_warnings(action="ignore"):  # that we override its kernel for the CPU
        library.impl(op, kernel, "CPU", with_keyset=True, allow_override=True)
    return library
