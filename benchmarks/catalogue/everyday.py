"""Calls as a user of torch or NumPy writes them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from workbench.catalog.examples import Draw, Example

ops: Any = None  # a worker sets it to that of its library


class Everyday(NamedTuple):
    example: Example
    function: Callable[..., Any]


def _square(draw: Draw, n: int) -> tuple[Any, ...]:
    return (draw(n, n),)


def _squares(draw: Draw, n: int) -> tuple[Any, ...]:
    return draw(n, n), draw(n, n)


def _vectors(draw: Draw, n: int) -> tuple[Any, ...]:
    return draw(n * n), draw(n * n)


def _points(draw: Draw, n: int) -> tuple[Any, ...]:
    return draw(n * n // 3, 3), draw(n * n // 3, 3)


def _images(draw: Draw, n: int) -> tuple[Any, ...]:
    return (draw(16, n // 16 + 1, n // 32 + 2, 32),)


def _photo(draw: Draw, n: int) -> tuple[Any, ...]:
    return (draw(1, 3, n // 2, n // 2 + 8),)


def _indexed(draw: Draw, n: int) -> tuple[Any, ...]:
    return draw(n, n), np.arange(n) ** 3 % n


def _mlp(draw: Draw, n: int) -> tuple[Any, ...]:
    width = n // 4
    return draw(width, width), draw(width, width), draw(width), draw(10, width), draw(10)


def _mlp_loss(x: Any, w1: Any, b1: Any, w2: Any, b2: Any) -> Any:
    return (ops.dense(ops.relu(ops.dense(x, w1, b1)), w2, b2) ** 2).mean()


def _gated(x: Any) -> Any:
    a, b, c, d = ops.split(x, x.shape[1] // 4, 1)[:4]
    return a * b + c * d


_CALLS: dict[Example, dict[str, Callable[..., Any]]] = {
    _square: {
        "x**2": lambda x: x**2,
        "x**3": lambda x: x**3,
        "abs(x)**0.5": lambda x: abs(x) ** 0.5,
        "2**x": lambda x: 2**x,
        "x%3": lambda x: x % 3,
        "x//3": lambda x: x // 3,
        "x+x.T": lambda x: x + x.T,
        "x[1:]-x[:-1]": lambda x: x[1:] - x[:-1],
        "x[:,::2]": lambda x: x[:, ::2],
        "x[:,0]": lambda x: x[:, 0],
        "x[x>0]": lambda x: x[x > 0],
        "x.sum()": lambda x: x.sum(),
        "x.max()": lambda x: x.max(),
        "(x>0).sum()": lambda x: (x > 0).sum(),
        "x-x.mean(0)": lambda x: x - x.mean(0),
        "x.argmax(0)": lambda x: x.argmax(0),
        "gates": _gated,
        "concat(rows)": lambda x: ops.concat(ops.split(x, x.shape[0] // 64 + 1), 0),
    },
    _squares: {
        "einsum(ij,ij->i)": lambda x, y: ops.einsum("ij,ij->i", x, y),
        "einsum(ij,ij->j)": lambda x, y: ops.einsum("ij,ij->j", x, y),
        "squared-error": lambda x, y: ((x - y) ** 2).mean(),
        "stack(last)": lambda x, y: ops.stack([x, y], -1),
    },
    _vectors: {"dot": lambda x, y: x @ y},
    _points: {
        "einsum(points)": lambda x, y: ops.einsum("ij,ij->i", x, y),
        "concat(points)": lambda x, y: ops.concat([x, y], 1),
        "points.T": lambda x, y: x.T,
        "points.mean(0)": lambda x, y: x.mean(0),
        "points.T@points": lambda x, y: x.T @ y,
    },
    _images: {
        "NCHW->NHWC": lambda x: x.permute(0, 2, 3, 1),
        "NHWC->NCHW": lambda x: x.permute(0, 3, 1, 2),
        "reversed-axes": lambda x: x.permute(3, 2, 1, 0),
        "x.mean(1)": lambda x: x.mean(1),
        "x.sum(2)": lambda x: x.sum(2),
        "x.mean((2,3))": lambda x: x.mean((2, 3)),
        "x.mean((0,2,3))": lambda x: x.mean((0, 2, 3)),
    },
    _photo: {"photo->NHWC": lambda x: x.permute(0, 2, 3, 1)},
    _indexed: {
        "x[i]": lambda x, i: x[i],
        "x[:,i]": lambda x, i: x[:, i],
        "x[i,i]": lambda x, i: x[i, i],
        "gather(last)": lambda x, i: ops.gather(x, i, 1),
    },
    _mlp: {"MLP": _mlp_loss},
    (lambda draw, n: ([draw(n // 16 + 1, 16) for _ in range(32)],)): {
        "concat(small)": lambda parts: ops.concat(parts, 1)
    },
    (lambda draw, n: (draw(n, n), draw(n))): {
        "x@v": lambda x, v: x @ v,
        "outer": lambda x, v: v[:, None] * v,
    },
}
EVERYDAY = {
    name: Everyday(example, function)
    for example, calls in _CALLS.items()
    for name, function in calls.items()
}
