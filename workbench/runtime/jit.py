"""Running a user's function as a graph."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, overload

from workbench.runtime import purity, settings
from workbench.runtime.dispatch import as_one_graph, expect_writes, reads_late
from workbench.runtime.foreign import call_ours, is_torch_module, refuse_torch_result
from workbench.runtime.shortcut import Shortcut
from workbench.runtime.tensor import Tensor, wrap_arrays

T = TypeVar("T")
_Shortcut = Shortcut  # where pickles of jitted functions look for it


def check_callable(fn: Any, who: str, expected: str = "a function or a Cell") -> None:
    if is_torch_module(fn):
        raise TypeError(f"{who}: fn is a torch Module; convert it first with wb.from_torch(fn)")
    if not callable(fn) or isinstance(fn, type):
        got = f"the class {fn.__name__}" if isinstance(fn, type) else type(fn).__name__
        raise TypeError(f"{who}: fn must be {expected}, got {got}")


def call_in_mode(fn: Callable[..., T], who: str, /, *args: Any, **kwargs: Any) -> T:
    """Call `fn` as a Cell's `construct` is called: on Tensors, and recorded if in graph mode."""
    for x in args:
        if type(x) is not Tensor:
            args = wrap_arrays(args, f"{who}: an input")
            break
    if kwargs:
        kwargs = {name: wrap_arrays(x, f"{who}: {name}") for name, x in kwargs.items()}
    if settings.current_settings().mode == settings.GRAPH_MODE:
        result: T = as_one_graph(_call_recorded, fn, args, kwargs)
        return result
    return call_ours(fn, *args, **kwargs)


def _call_recorded(fn: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]) -> T:
    if reads_late() and purity.may_write(fn, (args, kwargs)):
        expect_writes()
    return call_ours(fn, *args, **kwargs)


@overload
def jit(fn: Callable[..., T]) -> Callable[..., T]: ...
@overload
def jit() -> Callable[[Callable[..., T]], Callable[..., T]]: ...


def jit(fn: Any = ...) -> Any:
    """`fn` in graph mode with fusion, whatever the context says. Also `@jit` or `@jit()`.

    Args:
        fn: a function or Cell over `ops`. Arrays among its arguments become Tensors.

    Example:
        >>> wb.jit(lambda x: ops.relu(x) + 1)(np.float32([-1, 2])).tolist()
        [1.0, 3.0]
    """
    if fn is ...:
        return jit
    check_callable(fn, "jit")
    shortcut = Shortcut(fn)

    @functools.wraps(fn, updated=())
    def fused(*args: Any, **kwargs: Any) -> Any:
        is_tried = shortcut.is_open and not kwargs
        if is_tried and (result := settings.fused(shortcut.take, args)) is not None:
            return result
        result = settings.fused(call_in_mode, fn, "jit", *args, **kwargs)
        refuse_torch_result(result, args, "jit")
        return result

    vars(fused)["_jitted"] = True
    return purity.wrapper(fused, fn)


def is_jitted(fn: Any) -> bool:
    return any(getattr(f, "_jitted", False) for f in (fn, getattr(fn, "construct", None)))
