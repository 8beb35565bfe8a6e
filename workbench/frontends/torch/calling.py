"""One call of a converted function: export it for these arguments, check it, and run it."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from workbench.catalog.shaping import copy
from workbench.frontends.torch import promotion, values
from workbench.frontends.torch.exporting import Exported, Hole, export
from workbench.frontends.torch.interpreter import Interpreter
from workbench.frontends.torch.translation import Translation
from workbench.runtime import paths
from workbench.runtime.tensor import Tensor


def call(fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    leaves, structure = pytree.tree_flatten((args, kwargs))
    inputs = [x for x in leaves if _is_array(x)]
    holes = [Hole(tuple(x.shape), values.torch_dtype(x)) if _is_array(x) else x for x in leaves]
    exported = _export_with_fitting_weights(fn, pytree.tree_unflatten(holes, structure))
    given = [values.taken(x) for x in exported.arguments(inputs)]
    results = Interpreter(Translation(exported.graph)).run_function(exported.graph, given)
    tensors = iter([_own(y, given) for y in results])
    result, layers = _filled((exported.result, exported.layers), tensors)
    if watch := paths.this_thread.watch:
        watch.results |= {paths.below(path): each for path, each in layers.items()}
    return result


def _is_array(x: Any) -> bool:
    is_foreign = hasattr(x, "__dlpack__") and hasattr(x, "shape")
    return is_foreign or isinstance(x, np.ndarray | Tensor)


def _export_with_fitting_weights(fn: Callable[..., Any], arguments: Any) -> Exported:
    """The function as it is, if torch would run it. Else its weights take the inputs' dtype."""
    if (watch := paths.this_thread.watch) and watch.weights_as is not None:
        return _checked(export(fn, arguments, getattr(torch, watch.weights_as.name)))
    holes = [x for x in pytree.tree_leaves(arguments) if isinstance(x, Hole)]
    dtypes = {x.dtype for x in holes if x.dtype.is_floating_point}
    try:
        return _checked(export(fn, arguments))
    except TypeError as error:
        if len(dtypes) != 1:
            raise
        try:
            return _checked(export(fn, arguments, weights_as=dtypes.pop()))
        except TypeError:
            raise error from error.__cause__


def _checked(exported: Exported) -> Exported:
    promotion.refuse_mixed_dtypes(exported.graph)
    return exported


def _own(y: Any, given: list[Any]) -> Any:
    """A result never shares memory with an input."""
    is_given = isinstance(y, torch.Tensor) or any(y is x for x in given)
    return copy(values.ours(y)) if is_given else y


def _filled(result: Any, tensors: Any) -> Any:
    def fill(x: Any) -> Any:
        if isinstance(x, Hole):
            return next(tensors)
        if dataclasses.is_dataclass(x) and not isinstance(x, type):
            for name, item in vars(x).items():
                vars(x)[name] = _filled(item, tensors)
        return x

    return pytree.tree_map(fill, result)
