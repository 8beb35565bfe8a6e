"""Running a user's function as a graph."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, overload

from workbench.runtime import settings
from workbench.runtime.dispatch import as_one_graph
from workbench.runtime.foreign import call_ours, is_torch_module, refuse_torch_result
from workbench.runtime.tensor import Tensor, wrap_arrays

T = TypeVar("T")


def check_callable(fn: Any, who: str, expected: str = "a function or a Cell") -> None:
    if is_torch_module(fn):
        raise TypeError(f"{who}: fn is a torch Module; convert it first with wb.from_torch(fn)")
    if not callable(fn) or isinstance(fn, type):
        got = f"the class {fn.__name__}" if isinstance(fn, type) else type(fn).__name__
        raise TypeError(f"{who}: fn must be {expected}, got {got}")


def call_in_mode(fn: Callable[..., T], who: str, /, *args: Any, **kwargs: Any) -> T:
    """Call `fn` as a Cell's `construct` is called: on Tensors, and recorded if in graph mode."""
    if any(type(x) is not Tensor for x in args):
        args = wrap_arrays(args, f"{who}: an input")
    if kwargs:
        kwargs = {name: wrap_arrays(x, f"{who}: {name}") for name, x in kwargs.items()}
    if settings.current_settings().mode == settings.GRAPH_MODE:
        result: T = as_one_graph(call_ours, fn, *args, **kwargs)
        return result
    return call_ours(fn, *args, **kwargs)


@overload
def jit(fn: Callable[..., T]) -> Callable[..., T]: ...
@overload
def jit() -> Callable[[Callable[..., T]], Callable[..., T]]: ...


def jit(fn: Any = ...) -> Any:
    """`fn` in graph mode with fusion, whatever the context says. Also `@jit` or `@jit()`."""
    if fn is ...:
        return jit
    check_callable(fn, "jit")

    @functools.wraps(fn, updated=())
    def fused(*args: Any, **kwargs: Any) -> Any:
        result = settings.fused(call_in_mode, fn, "jit", *args, **kwargs)
        refuse_torch_result(result, args, "jit")
        return result

    vars(fused)["_jitted"] = True
    return fused


def is_jitted(fn: Any) -> bool:
    return any(getattr(f, "_jitted", False) for f in (fn, getattr(fn, "construct", None)))
