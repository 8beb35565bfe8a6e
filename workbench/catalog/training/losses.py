"""`ops.cross_entropy`: check the target, take the loss of each row, and add those up."""

from __future__ import annotations

import functools
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from workbench.catalog import axes, errors
from workbench.catalog.elementwise.arithmetic import div
from workbench.catalog.examples import Draw, example
from workbench.catalog.moving import bounds, gathering, shaping, views
from workbench.catalog.names import public
from workbench.catalog.reducing.reductions import exact_sum, sum_
from workbench.catalog.registry import on_tensors
from workbench.catalog.training.cross_entropy import Share, cross_entropy, cross_entropy_by_index
from workbench.ir import dtypes
from workbench.ir.dtypes import FLOATS, INTEGERS, Array, DType
from workbench.ir.kinds import REDUCE
from workbench.ir.operator import Operator
from workbench.ir.parameters import Apart
from workbench.ir.rows import index_dtype, row_sum
from workbench.ir.tensors import Tensor, TensorLike, runtime
from workbench.ir.tracing import cast
from workbench.ir.traits import ErrorRule
from workbench.ir.value import Value

WHO = "cross_entropy"
_REDUCTIONS = ("mean", "sum", "none")


def _unrounded(op: Operator) -> Operator:
    """The same operator, but the losses of 16-bit logits stay in float32 until they are added.

    So does their gradient dy, which is 1 / N for a mean, and too small for float16 in a large
    batch. It takes no part in promotion, so the gradient of the logits has their own dtype.
    """

    def backward(position: int) -> Operator:
        plain = op.backward(position)
        assert plain.parameters
        apart = plain.apart | {"dy": Apart("a float", tuple(FLOATS))}
        return replace(plain, parameters=plain.parameters._replace(apart=apart))

    gradients = [backward(position) for position in range(len(op.inputs))]

    def vjp(dy: Tensor, /, *inputs: Any, **attributes: Any) -> list[Any]:
        dy = REDUCE.aligned(dy, inputs[0])
        return [functools.partial(each, dy, *inputs, **attributes) for each in gradients]

    return replace(op, casts=True, rules=replace(op.rules, vjp=vjp))


_TO_BE_ADDED = {op: _unrounded(op) for op in (cross_entropy, cross_entropy_by_index)}


def _total_terms(y: Array, losses: Array, divisor: Array, **options: Any) -> Array:
    return np.asarray(np.abs(losses / divisor).sum(axis=-1))


@on_tensors(
    kind=REDUCE, casts=True, errs=ErrorRule(terms=_total_terms, narrow_terms=errors.no_terms)
)
def total_loss(losses: Value, divisor: Value, *, dtype: DType, keep_dims: bool = False) -> Value:
    """The sum of the losses over one divisor, rounded once to the dtype of the logits."""
    return cast(row_sum(losses) / divisor, dtype)


@total_loss.reference
def _(losses: Array, divisor: Array, **options: Any) -> Array:
    return np.asarray(exact_sum(losses, keep_dims=False) / divisor).astype(float)


@total_loss.vjp
def _(dy: Tensor, losses: Tensor, divisor: Any, **options: Any) -> list[Any]:
    """The losses' gradient does not read them, so a graph that wants only that leaves them out."""
    share = div(shaping.cast(dy, dtype=losses.dtype), divisor)
    return [
        views.broadcast_to(share, shape=losses.shape),
        lambda: -share * total_loss(losses, divisor, dtype=losses.dtype),
    ]


@public(cross_entropy, function="cross_entropy")
def cross_entropy_loss(
    input: TensorLike,
    target: TensorLike,
    weight: TensorLike | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The loss of a classifier. A logit of -inf is a mask.

    Args:
        input: the logits, of shape (C,), (N, C) or (N, C, d1, ...).
        target: class indices, in that shape without C; or probabilities, in that very shape. An
            index outside 0 to C - 1 is an IndexError, unless it is `ignore_index`.
        weight: one for each class. The mean over indices divides by the weights of the targets.
    """
    x = runtime.as_tensor(input, f"{WHO}: input")
    _check(x, ignore_index, reduction)
    axis = min(x.ndim - 1, 1)
    weight = None if weight is None else _checked_weight(weight, x, axis)
    target = runtime.as_tensor(target, f"{WHO}: target", beside=x.dtype)
    smoothing = cross_entropy.bind(label_smoothing=label_smoothing).attributes["label_smoothing"]
    if target.dtype in INTEGERS:
        classes = _checked_classes(target, x, axis, ignore_index)
        return _by_classes(x, classes, weight, reduction, smoothing)
    if target.dtype not in FLOATS or target.shape != x.shape:
        raise (ValueError if target.dtype in FLOATS else TypeError)(
            f"{WHO}: target must hold integer class indices, or probabilities in the shape of the "
            f"input, {x.shape}; got {target.dtype} in the shape {target.shape}"
        )
    return runtime.as_one_graph(_loss, x, target, weight, reduction, smoothing)


@public(cross_entropy, cell="CrossEntropyLoss")
def cross_entropy_layer(
    logits: TensorLike,
    labels: TensorLike,
    *,
    weight: TensorLike | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: Share = 0.0,
) -> Tensor:
    """`ops.cross_entropy` as a Cell.

    Args:
        weight: one for each class, or None.
    """
    return cross_entropy_loss(logits, labels, weight, ignore_index, reduction, label_smoothing)  # type: ignore[arg-type]


@public(cross_entropy, torch="cross_entropy_loss")
def cross_entropy_in_aten(
    x: Tensor, target: Tensor, weight: Any, reduction: int, ignore_index: int, smoothing: float
) -> Tensor:
    name = ("none", "mean", "sum")[reduction]
    return cross_entropy_loss(x, target, weight, ignore_index, name, smoothing)


def _check(x: Tensor, ignore_index: Any, reduction: Any) -> None:
    if x.dtype not in FLOATS:
        raise TypeError(f"{WHO}: input must have a float dtype, got {x.dtype}")
    if not x.shape or x.shape[min(x.ndim - 1, 1)] == 0:
        raise ValueError(f"{WHO}: input must have an axis of one class or more, got {x.shape}")
    if not isinstance(ignore_index, Integral) or isinstance(ignore_index, bool):
        raise TypeError(f"{WHO}: ignore_index must be an int, got {ignore_index!r}")
    if reduction not in _REDUCTIONS:
        raise ValueError(f"{WHO}: reduction must be one of {_REDUCTIONS}, got {reduction!r}")


def _checked_weight(given: TensorLike, x: Tensor, axis: int) -> Tensor:
    weight = runtime.as_tensor(given, f"{WHO}: weight", beside=x.dtype)
    if weight.shape != (x.shape[axis],):
        raise ValueError(
            f"{WHO}: weight must have one entry for each of the {x.shape[axis]} classes of the "
            f"input {x.shape}, got the shape {weight.shape}"
        )
    return weight


def _checked_classes(target: Tensor, x: Tensor, axis: int, ignore_index: int) -> Array:
    """The indices on the host, with -1 for those that are ignored."""
    count, wanted = x.shape[axis], x.shape[:axis] + x.shape[axis + 1 :]
    if target.shape != wanted:
        raise ValueError(
            f"{WHO}: for an input of shape {x.shape}, class indices must have the shape {wanted}; "
            f"got {target.shape}"
        )
    given = runtime.values(bounds.as_indices(target, f"{WHO}: target"))
    counts = np.asarray(given != ignore_index)
    classes = np.full(wanted, -1, index_dtype(count))
    classes[counts] = bounds.check_indices(given[counts], lowest=0, size=count, axis=axis, who=WHO)
    return classes


def _classes_last(x: Tensor) -> Tensor:
    return axes.transposed(x, (0, *range(2, x.ndim), 1)) if x.ndim > 2 else x


def _by_classes(x: Tensor, classes: Array, weight: Any, reduction: str, smoothing: float) -> Tensor:
    target, counted = runtime.new_tensor(classes[..., None], classes.dtype), classes[classes >= 0]
    if weight is None:
        return runtime.as_fixed_graph(_loss, (x, target), None, reduction, smoothing, counted.size)
    return runtime.as_one_graph(_loss, x, target, weight, reduction, smoothing, counted)


def _loss(
    x: Tensor, target: Tensor, weight: Any, reduction: str, smoothing: float, counted: Any = None
) -> Tensor:
    """`counted` has the class indices that are not ignored, or with no weight their number."""
    op, attributes = cross_entropy, dict[str, Any](label_smoothing=smoothing)
    if counted is None:
        target = _classes_last(target)
    else:
        op = cross_entropy_by_index
        attributes |= {"is_smoothed": smoothing != 0, "is_weighted": weight is not None}
    call = (op if reduction == "none" else _TO_BE_ADDED[op]).bind(**attributes)
    losses = runtime.apply(call, _classes_last(x), target, 1.0 if weight is None else weight)
    if reduction == "none":
        return losses
    divisor = _weight_of(counted, weight, losses) if reduction == "mean" else 1.0
    floats = [each.dtype for each in (x, target, weight) if each is not None]
    dtype = functools.reduce(lambda a, b: dtypes.promote(a, b, WHO), floats)
    flat = axes.reshaped(losses, (losses.size,))
    return runtime.apply(total_loss.bind(dtype=dtype), flat, divisor)


def _weight_of(counted: Any, weight: Tensor | None, losses: Tensor) -> Tensor | float:
    """What the mean divides by."""
    if counted is None or weight is None:
        return float(losses.size if counted is None else counted)
    wide = shaping.cast(weight, dtype=losses.dtype)
    return axes.reduce(sum_, gathering.gathered(wide, counted.astype(dtypes.int64), 0), None, False)


@example("cross_entropy")
def _(draw: Draw, n: int) -> tuple[Any, ...]:
    return draw(n, n + 3), np.arange(n) ** 2 % n


@example("cross_entropy")
def _(draw: Draw, n: int) -> tuple[Any, ...]:
    return draw(n, n), np.arange(n) ** 2 % n
