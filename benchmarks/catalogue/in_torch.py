"""The functions of `ops`, with our arguments, as a user of torch calls them."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional as F

from benchmarks.catalogue.cells import FUNCTIONS


def _swiglu(x: Any) -> Any:
    gate, up = x.chunk(2, -1)
    return F.silu(gate) * up


def _rotary(x: Any, cos: Any, sin: Any) -> Any:
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat([-high, low], -1) * sin


def _to_mxfp8(x: Any) -> Any:
    blocks = F.pad(x, (0, -x.shape[-1] % 32)).unflatten(-1, (-1, 32)).float()
    scale = torch.exp2(blocks.abs().amax(-1, keepdim=True).log2().floor() - 8)
    rounded = (blocks / scale).clamp(-448, 448).to(torch.float8_e4m3fn).float() * scale
    y = rounded.flatten(-2)[..., : x.shape[-1]].to(x.dtype)
    return x + (y - x).detach() if x.requires_grad else y  # the gradient passes straight through


def _real_div(x: Any, y: Any) -> Any:
    return torch.div(x, y, rounding_mode=None if x.is_floating_point() else "trunc")


_WRITTEN_OUT: dict[str, Callable[..., Any]] = {
    "addn": lambda terms: functools.reduce(operator.add, terms),
    "argsort": lambda x, *axis: torch.argsort(x, stable=True, dim=(*axis, -1)[0]),
    "cast": lambda x, dtype: x.to(getattr(torch, dtype)),
    "conv2d": lambda x, w, bias, stride, padding: F.conv2d(x, w, bias, stride, padding),
    "embedding": F.embedding,
    "equal": torch.eq,
    "expand_dims": torch.unsqueeze,
    "fake_quantize": _to_mxfp8,
    "fast_gelu": lambda x: x * torch.sigmoid(1.702 * x),
    "floor_div": torch.floor_divide,
    "floor_mod": torch.remainder,
    "gather": lambda x, indices, axis: torch.index_select(x, axis, indices),
    "gather_elements": torch.gather,
    "index_add": lambda x, indices, y, axis: torch.index_add(x, axis, indices, y),
    "inv": lambda x: torch.reciprocal(x) if x.is_floating_point() else 1 // x,
    "leaky_relu": lambda x: F.leaky_relu(x, 0.2),
    "real_div": _real_div,
    "rotary_position_embedding": _rotary,
    "squared_difference": lambda x, y: torch.square(x - y),
    "swiglu": _swiglu,
    "transpose": torch.permute,
    "var": lambda x, axis: torch.var(x, axis, correction=0),
}


class Ops:
    """What is not written out above is found by our name, or by the catalogue's name for torch."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        names = [name, *(each.partition(".")[0] for each in FUNCTIONS[name].torch)]
        found = (getattr(module, x) for x in names for module in (F, torch) if hasattr(module, x))
        if not (function := _WRITTEN_OUT.get(name) or next(found, None)):
            raise LookupError(f"{name} has no peer in torch; write one out in {__name__}")
        setattr(self, name, function)
        return function
