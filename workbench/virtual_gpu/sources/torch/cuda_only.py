"""Forms of torch's operators that it has for CUDA alone, put in terms that the CPU has."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


def _product(func: Any, *args: Any, out_dtype: Any = None, **kwargs: Any) -> Any:
    """16-bit factors with a float32 result. To widen them first loses nothing."""
    if args and isinstance(args[-1], torch.dtype):
        args, out_dtype = args[:-1], args[-1]
    if out_dtype is not None:
        args = tuple(x.to(out_dtype) if isinstance(x, torch.Tensor) else x for x in args)
    return func(*args, **kwargs)


def _attention(*args: Any, **kwargs: Any) -> Any:
    """The program may have allowed only a back end that the CPU lacks, such as cuDNN."""
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]):
        return torch._C._nn.scaled_dot_product_attention(*args, **kwargs)


def _histogram(x: Any, *args: Any, **kwargs: Any) -> Any:
    return torch.histc(x if x.is_floating_point() else x.double(), *args, **kwargs).to(x.dtype)


_PRODUCTS = torch.mm, torch.bmm, torch.addmm, torch.baddbmm
ON_THE_CPU: dict[Any, Callable[..., Any]] = {
    **{func: functools.partial(_product, func) for func in _PRODUCTS},
    torch._C._nn.scaled_dot_product_attention: _attention,
    torch.histc: _histogram,
    torch.Tensor.histc: _histogram,
}
