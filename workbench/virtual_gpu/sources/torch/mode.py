"""A torch function mode that runs every call on the CPU, and keeps account of what is on "cuda".

torch turns a mode off while it handles a call, so the code here sees plain CPU tensors.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, overrides
from torch.utils import _device, checkpoint

from workbench.virtual_gpu.sources.patching import replaced
from workbench.virtual_gpu.sources.torch import autocast, cuda_only, moving, places
from workbench.virtual_gpu.sources.torch.custom_ops import CudaKernels
from workbench.virtual_gpu.sources.torch.moving import CUDA
from workbench.virtual_gpu.sources.torch.places import Place

UNWRITTEN = frozenset(
    "empty empty_like empty_permuted empty_strided new_empty new_empty_strided".split()
)
# Many operators take some tensors from the host, such as indices and lengths. These take none.
ON_ONE_DEVICE = frozenset(
    """add add_ addmm allclose bmm cat conv1d conv2d conv3d cross_entropy div div_ embedding eq
    equal gather ge gt isclose layer_norm le linear lt matmul maximum minimum mm mse_loss mul mul_
    ne scaled_dot_product_attention stack sub sub_ __eq__ __rsub__""".split()
)


class VirtualCuda(overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.is_active = True
        self.cuda_kernels = CudaKernels()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _METADATA or not self.is_active:  # a thread may outlive the block
            return func(*args, **kwargs)
        if func in _HANDLERS:
            return _HANDLERS[func](*args, **kwargs)
        if func in _CALL_BACK:
            return self._differentiate(func, types, args, kwargs)
        if func in _ASK_THE_DEVICE:
            return self._with_mode_on(func, types, args, kwargs)
        if self.cuda_kernels.prepare(func):
            return _call(lambda *a, **k: self._with_mode_on(func, types, a, k), args, kwargs)
        return _call(func, args, kwargs)

    def _with_mode_on(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        with self:
            return overrides.redispatch_function(func, types, args, kwargs)

    def _differentiate(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """The user's `backward` methods and hooks run inside this call, and must see "cuda"."""
        outer = places.backward.place
        places.backward.place = _common_place(_tensors_in(args[:1])) or Place.HOST
        try:
            result = self._with_mode_on(func, types, args, kwargs)
        finally:
            places.backward.place = outer
        if func is torch.autograd.grad:
            for x, gradient in zip(_tensors_in(args[1:2]), result, strict=False):
                moving.place_gradient(x, gradient)
        return result


def _call(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Any operator. Its results are where it was told to put them, or where its inputs are."""
    name = getattr(func, "__name__", "").partition(".")[0]
    device = kwargs.get("device")
    if device is None and func in _device._device_constructors():
        device = _default_device()
    asked = moving.place_named(device)
    if asked is Place.DEVICE:
        kwargs = kwargs | {"device": "cpu"}
    if kwargs.get("pin_memory"):
        asked, kwargs = Place.PINNED, kwargs | {"pin_memory": False}
    if name in autocast.NAMES and torch.is_autocast_enabled("cuda"):
        args, kwargs = autocast.cast(name, args, kwargs)
    inputs = _tensors_in((*args, *kwargs.values()))
    if name in ON_ONE_DEVICE and places.backward.place is None:
        _require_one_device(name, inputs)

    result = cuda_only.ON_THE_CPU.get(func, func)(*args, **kwargs)

    if asked and name in ("as_tensor", "asarray") and isinstance(result, Tensor):
        result = _not_shared(result, asked, [*args, *kwargs.values()][0])
    for storage in map(places.storage_of, _tensors_in((result,))):
        if not places.labelled(storage) and (place := asked or _common_place(inputs)):
            if any(storage is places.storage_of(x) for x in inputs):
                continue  # a view of a tensor that has no label
            places.label(storage, place)
    if name in UNWRITTEN and kwargs.get("out") is None:
        places.mark_unwritten(result)
    return result


def _default_device() -> Any:
    """torch's own mode for the default device comes after ours, too late to be translated."""
    stack = overrides._get_current_function_mode_stack()
    return next((m.device for m in stack if isinstance(m, _device.DeviceContext)), None)


def _not_shared(result: Any, asked: Place, source: Any) -> Any:
    """`as_tensor` shares its argument's memory, which it could not do across devices."""
    if isinstance(source, Tensor):
        return moving.moved(source, result, asked)
    return result.clone() if asked is Place.DEVICE else result


def _tensors_in(values: Iterable[Any]) -> list[Any]:
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += _tensors_in(value)
    return found


def _common_place(tensors: list[Any]) -> Place | None:
    found = [places.place_of(x) for x in tensors]
    if Place.DEVICE in found:
        return Place.DEVICE
    return None if None in found else Place.HOST


def _require_one_device(name: str, tensors: list[Any]) -> None:
    """A tensor with no dimensions counts as a number, and `cat` skips empty ones."""
    found = {places.place_of(x) for x in tensors if x.dim() and x.numel()}
    if Place.DEVICE in found and found & {Place.HOST, Place.PINNED}:
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            f"cuda:0 and cpu! (in {name})"
        )


def _data_ptr(x: Any) -> int:
    """The address may go into a table of pointers."""
    address: int = x.data_ptr()
    places.track(x)
    return address


def _numpy(x: Any, *, force: bool = False) -> Any:
    if places.labelled(places.storage_of(x)) is not Place.DEVICE or places.backward.place:
        return x.numpy(force=force)
    if force:
        return x.numpy(force=True).copy()
    raise TypeError(
        "can't convert cuda:0 device type tensor to numpy. "
        "Use Tensor.cpu() to copy the tensor to host memory first."
    )


def _on_device(answer: Any, otherwise: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: answer if places.is_on_device(x) else otherwise(x)


_METADATA = {
    *(getattr(Tensor, name).__get__ for name in "dtype ndim requires_grad shape".split()),
    *(getattr(Tensor, name) for name in "dim element_size is_contiguous numel size stride".split()),
}
_ASK_THE_DEVICE = {Tensor.__repr__, Tensor.__format__, Tensor.__cuda_array_interface__.__get__}
_CALL_BACK = {Tensor.backward, torch.autograd.backward, torch.autograd.grad}
_HANDLERS: dict[Any, Callable[..., Any]] = {
    Tensor.device.__get__: _on_device(CUDA, Tensor.device.__get__),
    Tensor.is_cuda.__get__: _on_device(True, Tensor.is_cuda.__get__),
    Tensor.is_cpu.__get__: _on_device(False, Tensor.is_cpu.__get__),
    Tensor.get_device: _on_device(0, Tensor.get_device),
    torch.get_device: _on_device(0, Tensor.get_device),
    Tensor.grad.__get__: lambda x: moving.place_gradient(x, x.grad),
    Tensor.data_ptr: _data_ptr,
    Tensor.numpy: _numpy,
    Tensor.record_stream: lambda x, stream: None,
    **moving.HANDLERS,
}

_mode: VirtualCuda | None = None


@contextlib.contextmanager
def entered() -> Iterator[None]:
    """Blocks that nest share one mode, as a second would take the first's calls for the host's."""
    global _mode
    if _mode is not None:
        yield
        return
    default = getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None)
    _mode = mode = VirtualCuda()
    mode.__enter__()
    try:
        with (
            replaced(threading.Thread, _bootstrap_inner=_in_mode(mode)),
            replaced(torch._C.ScriptFunction, __call__=_as_operator(torch._C.ScriptFunction)),
            replaced(torch._C.ScriptMethod, __call__=_as_operator(torch._C.ScriptMethod)),
            replaced(torch.autograd.function._SingleLevelFunction, apply=classmethod(_apply)),
            replaced(checkpoint, _allowed_determinism_checks_to_fns=_checks_without_devices()),
        ):
            yield
    finally:
        _mode, mode.is_active = None, False
        _remove(mode)
        mode.cuda_kernels.close()
        now = getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None)
        if now is not default and now is not None and now.device.type == "cuda":
            torch.set_default_device(default and default.device)


def _in_mode(mode: VirtualCuda) -> Callable[[threading.Thread], None]:
    """A mode holds for one thread only, so each new thread enters it."""
    bootstrap = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    @functools.wraps(bootstrap)
    def in_mode(thread: threading.Thread) -> None:
        with mode:
            bootstrap(thread)

    return in_mode


def _as_operator(kind: type) -> Callable[..., Any]:
    """TorchScript runs in C++, where no mode sees it."""
    run = kind.__call__

    def call(*args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            if any(map(places.is_on_device, _tensors_in((*args, *kwargs.values())))):
                return _call(functools.partial(run), args, kwargs)  # which can be hashed
        return run(*args, **kwargs)

    return call


def _apply(function: Any, *args: Any, **kwargs: Any) -> Any:
    """`Function.apply`, whose `backward` must find the gradients of host tensors on the host."""
    result = vars(torch._C._FunctionBase)["apply"].__get__(None, function)(*args, **kwargs)
    with torch._C.DisableTorchFunction():
        for x in _tensors_in((result,)):
            if x.grad_fn is not None and x.dim() and places.place_of(x) is Place.HOST:
                x.register_hook(moving.label_as_hosts)
    return result


def _checks_without_devices() -> dict[str, Any]:
    """Checkpointing notes a tensor's device with our mode off, and compares it with it on."""
    checks = checkpoint._allowed_determinism_checks_to_fns
    return {**checks, "default": lambda x: checks["default"](x) | {"device": None}}


def _remove(mode: VirtualCuda) -> None:
    """It need not be on top: the block may have first imported torch, and then entered another."""
    stack = [overrides._pop_mode() for _ in range(torch._C._len_torch_function_stack())]
    for other in reversed(stack):
        if other is not mode:
            overrides._push_mode(other)
