"""Arrays to and from NumPy, torch, jax and MindSpore. Each is imported only when it is named."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from workbench.frontends.torch.arrays import AS_INTEGERS, as_array, as_torch
from workbench.ir import formats
from workbench.ir.dtypes import Array, DType, is_long_double
from workbench.runtime import autodiff
from workbench.tensor import Tensor


def library_of(x: Any) -> str:
    """The package that defines x's class or, for a subclass, the peer that it derives from."""
    packages = [cls.__module__.partition(".")[0] for cls in type(x).__mro__]
    return next((name for name in packages if name in ("torch", "mindspore")), packages[0])


def to_numpy(x: Any, who: str) -> Array:
    """The values of any library's array, in the same dtype, and with no copy where possible."""
    if isinstance(x, np.ma.MaskedArray):
        raise TypeError(f"{who} is a masked array, whose mask would be lost; use .filled()")
    if isinstance(x, Tensor):
        return x._peek()
    if library_of(x) == "torch" and hasattr(x, "detach"):
        array = as_array(x)
    elif hasattr(x, "asnumpy"):
        array = _from_mindspore(x)
    else:
        try:
            array = np.asarray(x)
        except ValueError:
            raise ValueError(f"{who} is ragged: its rows must all have the same length") from None
    if not (array.dtype.kind in "biu" or is_long_double(array.dtype) or formats.of(array.dtype)):
        got = array.dtype if hasattr(x, "dtype") else type(x).__name__
        hint = formats.lookalike(got)
        raise TypeError(f"{who} must be an array or tensor of real numbers, got {got}{hint}")
    return array


def _from_mindspore(tensor: Any) -> Array:
    if str(tensor.dtype) == "BFloat16":  # MindSpore has a NumPy type of its own for it
        return np.asarray(tensor.float().asnumpy()).astype(ml_dtypes.bfloat16)
    return np.asarray(tensor.asnumpy())


class Library:
    """How to call a function that takes one library's arrays. This one is NumPy."""

    name = "numpy"
    imports: tuple[str, ...] = ()

    def holds(self, dtype: DType) -> bool:
        return True

    def wrap(self, x: Array) -> Any:
        return x

    def gradient(self, fn: Callable[..., Any], args: Sequence[Any]) -> Any:
        """The gradient of the sum, for the first input. With NumPy, `fn` is the derivative."""
        return fn(*args)

    def call(
        self, fn: Callable[..., Any], inputs: Sequence[Array], grad: bool
    ) -> tuple[Any, list[Any]]:
        """What `fn` returns on copies of the inputs, and those copies afterwards."""
        args = [self.wrap(x.copy()) for x in inputs]
        with np.errstate(all="ignore"):
            return self.gradient(fn, args) if grad else fn(*args), args

    def source(self, array: str, dtype: str) -> str:
        """Python text for `wrap`."""
        return array

    def gradient_source(self, fn: str) -> str:
        """Python text for `gradient`."""
        return f"{fn}(x)"


class _Workbench(Library):
    name = "workbench"
    imports = ("import workbench as wb",)

    def holds(self, dtype: DType) -> bool:
        return dtype.itemsize > 1

    def wrap(self, x: Array) -> Any:
        return Tensor.from_numpy(x)

    def gradient(self, fn: Callable[..., Any], args: Sequence[Any]) -> Any:
        return autodiff.grad(fn)(*args)

    def source(self, array: str, dtype: str) -> str:
        return f"wb.Tensor({array})"

    def gradient_source(self, fn: str) -> str:
        return f"wb.grad({fn})(x)"


class _Torch(Library):
    name = "torch"
    imports = ("import torch",)

    def holds(self, dtype: DType) -> bool:
        return dtype.itemsize > 1 or dtype.name in AS_INTEGERS

    def wrap(self, x: Array) -> Any:
        return as_torch(x)

    def gradient(self, fn: Callable[..., Any], args: Sequence[Any]) -> Any:
        import torch

        with torch.enable_grad():
            x = args[0].requires_grad_()
            y = fn(x, *args[1:])
            return torch.autograd.grad(y, x, torch.ones_like(y))[0]

    def source(self, array: str, dtype: str) -> str:
        if dtype in AS_INTEGERS:
            return f"torch.from_numpy({array}.astype('float32')).to(torch.{dtype})"
        return f"torch.from_numpy({array})"

    def gradient_source(self, fn: str) -> str:
        return f"torch.autograd.grad({fn}(x.requires_grad_()).sum(), x)[0]"


class _Jax(Library):
    name = "jax"
    imports = ("import jax",)

    def wrap(self, x: Array) -> Any:
        import jax

        return jax.numpy.asarray(x)

    def gradient(self, fn: Callable[..., Any], args: Sequence[Any]) -> Any:
        import jax

        y, pull_back = jax.vjp(lambda x: fn(x, *args[1:]), args[0])
        return pull_back(jax.numpy.ones_like(y))[0]

    def call(
        self, fn: Callable[..., Any], inputs: Sequence[Array], grad: bool
    ) -> tuple[Any, list[Any]]:
        import jax

        if all(x.dtype != np.float64 for x in inputs):
            return super().call(fn, inputs, grad)
        with jax.enable_x64(True):  # or jax would quietly narrow the inputs to float32
            return super().call(fn, inputs, grad)

    def source(self, array: str, dtype: str) -> str:
        switch = "  # with JAX_ENABLE_X64=1" if dtype == "float64" else ""
        return f"jax.numpy.asarray({array}){switch}"

    def gradient_source(self, fn: str) -> str:
        return f"jax.grad(lambda x: {fn}(x).sum())(x)"


class _MindSpore(Library):
    name = "mindspore"
    imports = ("import mindspore",)

    def wrap(self, x: Array) -> Any:
        import mindspore

        if x.dtype.name == "bfloat16":
            return mindspore.Tensor(x.astype(np.float32), mindspore.bfloat16)
        return mindspore.Tensor(x)

    def gradient(self, fn: Callable[..., Any], args: Sequence[Any]) -> Any:
        import mindspore

        return mindspore.grad(lambda *inputs: fn(*inputs))(*args)

    def source(self, array: str, dtype: str) -> str:
        if dtype == "bfloat16":
            return f"mindspore.Tensor({array}.astype('float32'), mindspore.bfloat16)"
        return f"mindspore.Tensor({array})"

    def gradient_source(self, fn: str) -> str:
        return f"mindspore.grad(lambda x: {fn}(x))(x)"


LIBRARIES = {each.name: each for each in (Library(), _Workbench(), _Torch(), _Jax(), _MindSpore())}


def library(via: Any, who: str) -> Library:
    if not isinstance(via, str) or via.lower() not in LIBRARIES:
        raise ValueError(f"{who}: via must be one of {', '.join(LIBRARIES)}; got {via!r}")
    try:
        importlib.import_module(via.lower())
    except ImportError as error:
        raise ImportError(f"{who}: via={via!r} needs that package installed ({error})") from error
    return LIBRARIES[via.lower()]
