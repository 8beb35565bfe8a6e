"""Naming a device, and moving a tensor: `.to`, `.cuda`, `.cpu` and their relatives."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from workbench.virtual_gpu.sources.torch import places
from workbench.virtual_gpu.sources.torch.places import Place

CUDA = torch.device("cuda", 0)


def _is_index(device: Any) -> bool:
    return isinstance(device, int) and not isinstance(device, bool)


def _spelled_out(device: Any) -> Any:
    return f"cuda:{device}" if _is_index(device) else device


def place_named(device: Any) -> Place | None:
    """None if no device is named, or one that is not our business, such as "meta"."""
    if not isinstance(device := _spelled_out(device), str | torch.device):
        return None
    device = torch.device(device)
    if device.type == "cuda" and device.index:
        raise RuntimeError(f"CUDA error: invalid device ordinal. There is one GPU; got {device}")
    return {"cuda": Place.DEVICE, "cpu": Place.HOST}.get(device.type)


def moved(source: Any, converted: Any, place: Place | None) -> Any:
    """`converted`, which torch made from `source` on the CPU, as a tensor in that place."""
    origin = places.place_of(source)
    crosses = place is not None and (origin is Place.DEVICE) != (place is Place.DEVICE)
    if places.storage_of(converted) is places.storage_of(source):
        if not crosses:
            return converted
        converted = converted.clone()
    if place := place or origin:
        places.label(places.storage_of(converted), Place.HOST if place is Place.PINNED else place)
    if crosses and place is Place.DEVICE:
        places.keep_unwritten(source, converted)
    if crosses and converted.grad_fn is not None:
        converted.grad_fn.register_prehook(_moving_back(origin or Place.HOST))
    return converted


def _moving_back(place: Place) -> Callable[[Any], Any]:
    def hook(gradients: Any) -> Any:
        if place is Place.DEVICE and places.backward.place:
            places.backward.place = place
        with torch._C.DisableTorchFunction():
            return tuple(x if x is None else _copy_in(place, x) for x in gradients)

    return hook


def _copy_in(place: Place, x: Any) -> Any:
    copy = x.clone()
    places.label(places.storage_of(copy), place)
    return copy


def place_gradient(x: Any, gradient: Any) -> Any:
    """A gradient is where its tensor is."""
    if gradient is not None and (place := places.place_of(x)):
        places.label(places.storage_of(gradient), place)
    return gradient


def label_as_hosts(gradient: Any) -> None:
    with torch._C.DisableTorchFunction():
        if gradient is not None:
            places.label(places.storage_of(gradient), Place.HOST)


def _to(x: Any, *args: Any, **kwargs: Any) -> Any:
    target = args[0] if args else kwargs.get("device", kwargs.get("other", kwargs.get("tensor")))
    if isinstance(target, Tensor):
        return moved(x, x.to(*args, **kwargs), places.place_of(target) or Place.HOST)
    place = place_named(target)
    if place is Place.DEVICE:
        args, kwargs = (("cpu", *args[1:]), kwargs) if args else ((), kwargs | {"device": "cpu"})
    return moved(x, x.to(*args, **kwargs), place)


def _cuda(x: Any, device: Any = None, non_blocking: bool = False, **options: Any) -> Any:
    if device is not None and place_named(device) is not Place.DEVICE:
        raise RuntimeError(f"Invalid device, must be cuda device; got {device}")
    return _to(x, CUDA, **options)


def _type(x: Any, dtype: Any = None, non_blocking: bool = False) -> Any:
    """The old spelling, in which "torch.cuda.FloatTensor" names a device and a dtype."""
    if dtype is None:
        return x.type().replace("torch.", "torch.cuda.") if places.is_on_device(x) else x.type()
    if isinstance(dtype, torch.dtype):
        return _to(x, dtype)
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    place = Place.DEVICE if ".cuda." in name else Place.HOST
    return moved(x, x.type(name.replace(".cuda.", ".")), place)


def _is_pinned(x: Any, device: Any = None) -> bool:
    return places.place_of(x) is Place.PINNED


def _with_index_spelled_out(func: Any) -> Callable[..., Any]:
    """To torch, a bare number is a device of the accelerator that it was built for."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if "device" in kwargs:
            kwargs["device"] = _spelled_out(kwargs["device"])
        return func(*map(_spelled_out, args[:1]), *args[1:], **kwargs)

    return call


HANDLERS: dict[Any, Callable[..., Any]] = {
    Tensor.to: _to,
    Tensor.cuda: _cuda,
    Tensor.cpu: lambda x, **options: _to(x, "cpu", **options),
    Tensor.type: _type,
    Tensor.type_as: lambda x, other: _to(x, other),
    Tensor.pin_memory: lambda x, device=None: x if _is_pinned(x) else _copy_in(Place.PINNED, x),
    Tensor.is_pinned: _is_pinned,
    torch.device: _with_index_spelled_out(torch.device),
    torch._C._nn._parse_to: _with_index_spelled_out(torch._C._nn._parse_to),  # for Module.to
}
