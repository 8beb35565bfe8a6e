"""One call of a converted function: export it, unless an earlier export still holds, and run it."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from workbench.frontends.torch import promotion, values
from workbench.frontends.torch.exporting import Exported, Hole, export, repeated
from workbench.frontends.torch.program import Program
from workbench.runtime import paths, tape
from workbench.runtime.dispatch import is_observed
from workbench.runtime.lru import Lru
from workbench.runtime.tensor import Tensor


def call(
    fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], kept: Lru[Program]
) -> Any:
    leaves, structure = pytree.tree_flatten((args, kwargs))
    inputs = [x for x in leaves if _is_array(x)]
    holes = [Hole(tuple(x.shape), values.torch_dtype(x)) if _is_array(x) else x for x in leaves]
    program, returned = _program_for(fn, pytree.tree_unflatten(holes, structure), holes, kept)
    result, layers = _filled(returned, iter(program(inputs)))
    if watch := paths.this_thread.watch:
        watch.results |= {paths.below(path): each for path, each in layers.items()}
    return result


def _program_for(
    fn: Callable[..., Any], arguments: Any, leaves: list[Any], kept: Lru[Program]
) -> tuple[Program, Any]:
    """Also what the function and its Modules returned, with holes."""
    # The key only picks the likeliest export. Whether that holds is always checked.
    key = tuple(x for x in leaves if isinstance(x, Hole | int | float | str))
    # A mode of the caller's could change any call, where the transcript does not see it.
    may_keep = not _is_for_a_tool() and not torch._C._len_torch_function_stack()
    program = kept.get(key) if may_keep else None
    if program and (results := repeated(fn, arguments, program.exported)):
        return program, (results[0], {})
    exported = _export_with_fitting_weights(fn, arguments)
    program = Program(exported)
    if may_keep and exported.transcript.is_complete:
        kept.put(key, program)
    return program, (exported.result, exported.layers)


def _is_for_a_tool() -> bool:
    """The numerics tools ask which Module made each call, and a transcript does not say."""
    is_replayed = not all(isinstance(x, tape.GradientTape) for x in tuple(tape.OPEN))
    return is_replayed or is_observed() or paths.this_thread.watch is not None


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


def _filled(result: Any, tensors: Any) -> Any:
    def fill(x: Any) -> Any:
        if isinstance(x, Hole):
            return next(tensors)
        if dataclasses.is_dataclass(x) and not isinstance(x, type):
            for name, item in vars(x).items():
                vars(x)[name] = _filled(item, tensors)
        return x

    return pytree.tree_map(fill, result)
