"""Operators along any axes. Kernels know only the last axis, so the others are moved there.

The moves are views: inside a graph they cost nothing unless the layout forces a copy.
"""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from workbench.catalog import normalisation, reductions, shaping
from workbench.dispatch import as_one_graph
from workbench.dtypes import FLOATS
from workbench.ir.graph import Shape
from workbench.ir.operator import Operator
from workbench.tensor import Tensor, apply, as_tensor

Axes: TypeAlias = int | Sequence[int] | None


def checked_axis(axis: Any, rank: int, who: str) -> int:
    if not isinstance(axis, Integral) or isinstance(axis, bool):
        raise TypeError(f"{who} must be an int, got {axis!r}")
    if not -max(rank, 1) <= int(axis) < max(rank, 1):
        raise ValueError(f"{who} must be from {-rank} to {rank - 1} for {rank} axes, got {axis}")
    return int(axis) % max(rank, 1)


def checked_axes(axis: Any, rank: int, who: str) -> Shape:
    """Sorted and not negative. None and () mean every axis."""
    given = [] if axis is None else axis if isinstance(axis, tuple | list) else [axis]
    axes = sorted(checked_axis(each, rank, who) for each in given)
    if len(set(axes)) < len(axes):
        raise ValueError(f"{who} names an axis twice: {axis}")
    return tuple(axes if axes and rank else range(rank))


def reshape(x: Tensor, shape: Shape) -> Tensor:
    return x if x.shape == shape else apply(shaping.view(shaping.reshape, shape=shape), x)


def transpose(x: Tensor, axes: Shape) -> Tensor:
    is_in_order = axes == tuple(range(len(axes)))
    return x if is_in_order else apply(shaping.view(shaping.transpose, axes=axes), x)


def inverse(axes: Shape) -> Shape:
    return tuple(axes.index(axis) for axis in range(len(axes)))


def _merge_from(x: Tensor, axis: int) -> Tensor:
    """All axes from this one on, as one."""
    return reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:])))


def _last(x: Tensor, axes: Shape) -> tuple[Tensor, Shape]:
    order = (*(axis for axis in range(x.ndim) if axis not in axes), *axes)
    return transpose(x, order), order


def reduce(op: Operator, x: Any, axis: Any, keep_dims: bool) -> Tensor:
    x = as_tensor(x, f"{op.name}: x")
    call = op.bind(keep_dims=keep_dims)
    axes = checked_axes(axis, x.ndim, f"{op.name}: axis")
    if op in (reductions.amax, reductions.amin) and any(x.shape[k] == 0 for k in axes):
        raise ValueError(f"{op.name}: x has shape {x.shape}, and an empty axis has no such value")
    if axes == (x.ndim - 1,):
        return apply(call, x)

    def moved() -> Tensor:
        result = apply(op.bind(), _merge_from(_last(x, axes)[0], x.ndim - len(axes)))
        kept = tuple(1 if k in axes else size for k, size in enumerate(x.shape))
        return reshape(result, kept) if keep_dims else result

    return as_one_graph(moved)


def normalise(op: Operator, x: Any, axis: Any) -> Tensor:
    """softmax or log_softmax."""
    x = as_tensor(x, f"{op.name}: x")
    axes = checked_axes(-1 if axis is None else axis, x.ndim, f"{op.name}: axis")
    if axes == (x.ndim - 1,):
        return apply(op.bind(), x)

    def moved() -> Tensor:
        rows, order = _last(x, axes)
        result = apply(op.bind(), _merge_from(rows, x.ndim - len(axes)))
        return transpose(reshape(result, rows.shape), inverse(order))

    return as_one_graph(moved)


def layer_norm(
    x: Tensor, gamma: Any, beta: Any, norm_axis: int, params_axis: int, epsilon: float
) -> Tensor:
    """Normalise over the axes from `norm_axis`; gamma and beta span those from `params_axis`."""
    call = normalisation.layer_norm.bind(epsilon=epsilon)
    if x.dtype not in FLOATS:
        raise TypeError(f"layer_norm: x must have a float dtype, got {x.dtype}")
    parameters = [
        default if given is None else _parameter(given, name, x, params_axis)
        for name, given, default in (("gamma", gamma, 1.0), ("beta", beta, 0.0))
    ]
    if norm_axis == x.ndim - 1:
        return apply(call, x, *parameters)

    def as_rows(parameter: Tensor | float) -> Tensor | float:
        if not isinstance(parameter, Tensor):
            return parameter
        if params_axis > norm_axis:
            ones = np.broadcast_to(np.ones((), parameter.dtype), x.shape[norm_axis:])
            return _merge_from(parameter * ones, 0)
        return _merge_from(parameter, norm_axis - params_axis)

    return as_one_graph(
        lambda: reshape(apply(call, _merge_from(x, norm_axis), *map(as_rows, parameters)), x.shape)
    )


def _parameter(given: Any, name: str, x: Tensor, axis: int) -> Tensor:
    parameter, shape = as_tensor(given, f"layer_norm: {name}", beside=x.dtype), x.shape[axis:]
    if parameter.shape != shape:
        raise ValueError(f"layer_norm: {name} must have shape {shape}, got {parameter.shape}")
    return parameter
