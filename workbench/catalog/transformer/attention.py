"""Scaled dot-product attention: what it computes. `compiler/codegen/attention/` has how."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from workbench.catalog import axes
from workbench.catalog.elementwise.arithmetic import add, mul, sub
from workbench.catalog.elementwise.logic import equal, where
from workbench.catalog.examples import Draw, example
from workbench.catalog.moving import views
from workbench.catalog.moving.shaping import cast
from workbench.catalog.names import public
from workbench.catalog.norms.softmax import softmax
from workbench.catalog.products.matmul import matmul, matrix_transpose
from workbench.catalog.reducing.reductions import sum_
from workbench.catalog.reducing.row_extremes import amax
from workbench.catalog.registry import on_tensors
from workbench.catalog.transformer.attention_errors import BACKWARD_ERRORS, FORWARD_ERRORS
from workbench.catalog.transformer.attention_weights import backward, forward, unrounded
from workbench.ir import dtypes, formats
from workbench.ir.dtypes import FLOATS, Array
from workbench.ir.kinds import ATTENTION, ATTENTION_GRADIENT
from workbench.ir.operator import Operator
from workbench.ir.parameters import Apart, Finite
from workbench.ir.shapes import broadcast
from workbench.ir.tensors import Tensor, TensorLike, runtime

AnyMask = Annotated[Array, Apart("bool or a float", (dtypes.bool_, *FLOATS))]
WHO = "scaled_dot_product_attention"


@on_tensors(
    kind=ATTENTION,
    latex=r"\mathrm{softmax}(s \, Q K^\top + M) \, V",
    errs=FORWARD_ERRORS,
)
def attention(
    q: Array, k: Array, v: Array, *mask: AnyMask, scale: Finite = 1.0, is_causal: bool = False
) -> Array:
    """For each query, the mean of the values, weighted by how well their keys match it."""
    return forward(unrounded, q, k, v, *mask, scale=scale, is_causal=is_causal)


@on_tensors(kind=ATTENTION_GRADIENT, casts=True, errs=BACKWARD_ERRORS)
def attention_grad(
    dy: Array, q: Array, k: Array, v: Array, *mask: AnyMask, scale: Finite, is_causal: bool
) -> Array:
    """dq, dk and dv of each head, end to end and in the compute dtype: they share most work."""
    return backward(unrounded, dy, q, k, v, *mask, scale=scale, is_causal=is_causal)


def _declare_faults(op: Operator, first: int) -> None:
    """The same ones for attention and its gradient. `first` is the position of q."""

    def seeing(
        ahead: Callable[[int, int], int], *inputs: Array, scale: float, is_causal: bool
    ) -> Any:
        queries, keys = (x.shape[-2] for x in inputs[first : first + 2])
        seen = np.tri(queries, keys, ahead(queries, keys), bool)
        return op.formula(*inputs, seen, scale=scale, is_causal=False) if is_causal else None

    off, mask = "mask off by one", "the mask of {op} is"
    for name, text, ahead in [
        (off, "off by one: a query sees the next key too", lambda q, k: 1),
        (off, "off by one: a query sees only the keys before its own", lambda q, k: -1),
        ("wrong mask", "aligned to the last key, and not to the first", lambda q, k: k - q),
    ]:
        op.fault(name, f"{mask} {text}")(functools.partial(seeing, ahead))

    @op.fault("wrong mask", f"{mask} aligned to the first key, and not to the last")
    def _(*inputs: Array, scale: float, is_causal: bool) -> Any:
        has_mask = len(inputs) > first + 3
        return op.formula(*inputs[: first + 3], scale=scale, is_causal=True) if has_mask else None


_declare_faults(attention, 0)
_declare_faults(attention_grad, 1)


@attention.fault("overflow", "the scores of {op} overflow float16 before they are scaled")
def _(q: Array, k: Array, v: Array, *mask: Array, **options: Any) -> Array | None:
    blocks = np.array_split(q, 1 + q.shape[-2] // 256, axis=-2)
    tops = [(x @ k.swapaxes(-1, -2)).max(-1, keepdims=True, initial=0) for x in blocks]
    is_lost = np.concatenate(tops, axis=-2) > formats.float16.max
    return (
        np.where(is_lost, np.nan, attention.formula(q, k, v, *mask, **options))
        if is_lost.any()
        else None
    )


@attention.vjp
def _(dy: Tensor, q: Tensor, k: Tensor, v: Tensor, *mask: Tensor, **options: Any) -> list[Any]:
    together = functools.cache(lambda: attention_grad(dy, q, k, v, *mask, **options))

    def part(start: int, x: Tensor) -> Tensor:
        flat = views.along(together(), dy.ndim - 2, range(start, start + math.prod(x.shape[-2:])))
        return axes.reshaped(flat, (*dy.shape[:-2], *x.shape[-2:]))

    later = functools.partial(functools.partial, runtime.as_one_graph)
    for_q, for_k = (math.prod(x.shape[-2:]) for x in (q, k))
    for_mask = [later(_mask_gradient, dy, q, k, v, x, *options.values()) for x in mask]
    return [later(part, 0, q), later(part, for_q, k), later(part, for_q + for_k, v), *for_mask]


def _mask_gradient(
    dy: Tensor, q: Tensor, k: Tensor, v: Tensor, mask: Tensor, scale: float, is_causal: bool
) -> Tensor:
    """The scores' own gradient. It has one number for each pair, so this is the textbook form."""
    dy, q, k, v, mask = (cast(x, dtype=dtypes.compute_dtype(dy.dtype)) for x in (dy, q, k, v, mask))
    scores = where(
        equal(mask, -math.inf), -math.inf, add(mul(matmul(q, matrix_transpose(k)), scale), mask)
    )
    if is_causal:
        scores = where(np.tri(*scores.shape[-2:], dtype=bool), scores, -math.inf)
    p = where(equal(amax(scores, keep_dims=True), -math.inf), 0.0, softmax(scores))
    dp = where(equal(p, 0.0), 0.0, matmul(dy, matrix_transpose(v)))
    return mul(p, sub(dp, sum_(mul(p, dp), keep_dims=True)))


@public(attention, function=WHO, torch="scaled_dot_product_attention")
def scaled_dot_product_attention(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    attn_mask: TensorLike | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Attention of q[..., L, E] to k[..., S, E] and v[..., S, Ev], as torch defines it.

    A query that sees no key gives zeros.

    Args:
        q: the queries.
        k: the keys.
        v: the values.
        attn_mask: bools that are True where a query may see a key, or floats to add to the scores.
        is_causal: whether query i sees only the keys up to i.
        scale: what the scores are multiplied by. By default it is 1 / sqrt(E).
        enable_gqa: whether each head of k and v serves several heads of q.

    Example:
        >>> q = k = v = np.ones((4, 10, 8), np.float32)  # heads, tokens, size of a head
        >>> ops.scaled_dot_product_attention(q, k, v, is_causal=True).shape
        (4, 10, 8)
    """
    named = {"q": q, "k": k, "v": v} | ({} if attn_mask is None else {"attn_mask": attn_mask})
    tensors = [runtime.as_tensor(x, f"{WHO}: {name}") for name, x in named.items()]
    groups = _check(*tensors, enable_gqa=enable_gqa)
    scale = 1 / math.sqrt(max(tensors[0].shape[-1], 1)) if scale is None else scale
    call = attention.bind(scale=scale, is_causal=is_causal)
    if groups == 1 and all(x.ndim >= 2 for x in tensors):
        return runtime.apply(call, *tensors)

    def grouped() -> Tensor:
        y = runtime.apply(call, *(_in_groups(x, tensors[0], groups) for x in tensors))
        return (
            axes.reshaped(y, (*y.shape[:-4], tensors[0].shape[-3], *y.shape[-2:]))
            if groups > 1
            else y
        )

    return runtime.as_one_graph(grouped)


def _in_groups(x: Tensor, q: Tensor, groups: int) -> Tensor:
    """The heads on two axes, along the second of which k and v broadcast."""
    shape = (1,) * (2 - x.ndim) + x.shape
    if groups > 1 and x.ndim > 2:
        heads = (shape[-3] // groups, groups) if shape[-3] == q.shape[-3] else (shape[-3], 1)
        shape = (*shape[:-3], *heads, *shape[-2:])
    return axes.reshaped(x, shape)


def _check(q: Tensor, k: Tensor, v: Tensor, *mask: Tensor, enable_gqa: bool) -> int:
    """How many heads of q share one of k and v."""
    shapes = f"q {q.shape}, k {k.shape} and v {v.shape}"
    if min(q.ndim, k.ndim, v.ndim) < (3 if enable_gqa else 2):
        raise ValueError(f"{WHO}: {shapes} need at least {3 if enable_gqa else 2} axes each")
    if q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise ValueError(f"{WHO}: {shapes} must end in (L, E), (S, E) and (S, Ev)")
    groups, batches = 1, [x.shape[:-2] for x in (q, k, v)]
    if enable_gqa and q.shape[-3] != k.shape[-3]:
        if (
            k.shape[-3] != v.shape[-3]
            or not 0 < k.shape[-3] < q.shape[-3]
            or q.shape[-3] % k.shape[-3]
        ):
            raise ValueError(f"{WHO}: of {shapes}, the heads of k and v must divide those of q")
        groups, batches = q.shape[-3] // k.shape[-3], [(*x[:-1], q.shape[-3]) for x in batches]
    if (batch := broadcast(tuple(batches))) is None:
        hint = "" if enable_gqa else "; for fewer heads of k and v, pass enable_gqa=True"
        raise ValueError(f"{WHO}: the leading axes of {shapes} do not broadcast{hint}")
    scores = (*batch, q.shape[-2], k.shape[-2])
    for x in mask:
        if broadcast((scores, x.shape)) != scores:
            raise ValueError(
                f"{WHO}: attn_mask {x.shape} does not broadcast to the scores {scores}"
            )
    return groups


@example("scaled_dot_product_attention")
def _(draw: Draw, n: int) -> tuple[Any, ...]:
    return tuple(draw(2, -(-n // 128), n, 64) for _ in range(3))
