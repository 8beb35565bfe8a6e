"""The pieces of a transformer in each library, and the worker process that times them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.libraries import LIBRARIES, Function, Table
from benchmarks.worker import median_seconds, serve
from workbench.ir import dtypes
from workbench.ir.dtypes import Array


class Cell(NamedTuple):
    work: str
    shapes: list[tuple[int, ...]]
    is_backward: bool = False


def _attention(length: int, is_backward: bool = False) -> Cell:
    return Cell("attention", [(1, 8, length, 64)] * 3, is_backward)


CELLS = {
    "matmul, 1,024³": Cell("matmul", [(1024, 1024)] * 2),
    "matmul, 1,000 × 1,001 × 999": Cell("matmul", [(1000, 1001), (1001, 999)]),
    "matmul, 128 of 64³": Cell("matmul", [(128, 64, 64)] * 2),
    "matmul, 512 of 32³": Cell("matmul", [(512, 32, 32)] * 2),
    "dense, one row, 4,096 to 8,192": Cell("dense", [(1, 4096), (8192, 4096)]),
    "dense with bias and SiLU, 512 × 1,024 to 2,048": Cell(
        "layer", [(512, 1024), (2048, 1024), (2048,)]
    ),
    **{f"attention, T = {t:,}": _attention(t) for t in (512, 1024, 2048)},
    **{f"its backward, T = {t:,}": _attention(t, True) for t in (512, 1024, 2048)},
    "rms_norm, 2,048 × 4,096": Cell("rms_norm", [(2048, 4096), (4096,)]),
    "cross_entropy, 512 × 32,000": Cell("cross_entropy", [(512, 32000)]),
    "its backward, 512 × 32,000": Cell("cross_entropy", [(512, 32000)], True),
}


def make_inputs(cell: Cell, dtype: str) -> list[Array]:
    """Seeded, so that every process makes the same values."""
    random = np.random.default_rng(0)
    values = [random.standard_normal(shape, np.float32) for shape in cell.shapes]
    if cell.work in ("matmul", "dense", "layer"):  # so that the results are near 1
        values[1] /= np.sqrt(cell.shapes[0][-1])
    inputs = [x.astype(dtypes.as_dtype(dtype)) for x in values]
    rows, classes = cell.shapes[0][0], cell.shapes[0][-1]
    return [*inputs, random.integers(0, classes, rows)] if cell.work == "cross_entropy" else inputs


def _same_names(ops: Any, matmul: Function, dense: Function) -> Table:
    return {
        "matmul": matmul,
        "dense": dense,
        "layer": lambda *inputs: ops.silu(dense(*inputs)),
        "attention": functools.partial(ops.scaled_dot_product_attention, is_causal=True),
        "rms_norm": lambda x, weight: ops.rms_norm(x, x.shape[-1:], weight, 1e-6),
        "cross_entropy": functools.partial(ops.cross_entropy, reduction="sum"),
    }


def _ours(library: Any, cell: Cell, inputs: list[Any]) -> Callable[[], Any]:
    wb = library.wb
    function = _same_names(wb.ops, wb.ops.matmul, wb.ops.dense)[cell.work]
    if not cell.is_backward:
        return functools.partial(wb.jit(function) if cell.work == "layer" else function, *inputs)
    seed = function(*inputs) * 0 + 1
    gradients = wb.ops.GradOperation(get_all=len(cell.shapes) > 1, sens_param=True)(function)
    return functools.partial(wb.jit(gradients), *inputs, seed)


def _torch(
    library: Any, cell: Cell, inputs: list[Any], compiles: bool = False
) -> Callable[[], Any]:
    torch = library.torch
    function = _same_names(torch.nn.functional, torch.matmul, torch.nn.functional.linear)[cell.work]
    if compiles:
        torch.compiler.reset()
        from torch._functorch import config

        config.donated_buffer = False  # or the backward pass could run only once
        function = torch.compile(function, dynamic=False, fullgraph=True)
    if not cell.is_backward:
        return functools.partial(function, *inputs)
    floats = [x.requires_grad_() for x in inputs[: len(cell.shapes)]]
    y = function(*inputs)
    return functools.partial(torch.autograd.grad, y, floats, torch.ones_like(y), retain_graph=True)


def _jax(library: Any, cell: Cell, inputs: list[Any]) -> Callable[[], Any]:
    jax, jnp = library.jax, library.jax.numpy

    def rms_norm(x: Any, weight: Any) -> Any:
        wide = x.astype("float32")
        return (wide * jax.lax.rsqrt((wide * wide).mean(-1, keepdims=True) + 1e-6) * weight).astype(
            x.dtype
        )

    def cross_entropy(x: Any, target: Any) -> Any:
        picked = jnp.take_along_axis(x, target[:, None], -1)[:, 0]
        return (jax.nn.logsumexp(x.astype("float32"), -1) - picked).sum().astype(x.dtype)

    def dense(x: Any, weight: Any, bias: Any = 0) -> Any:
        return x @ weight + bias

    function = {
        "matmul": jnp.matmul,
        "dense": dense,
        "layer": lambda *x: jax.nn.silu(dense(*x)),
        "attention": functools.partial(jax.nn.dot_product_attention, is_causal=True),
        "rms_norm": rms_norm,
        "cross_entropy": cross_entropy,
    }[cell.work]
    # jax's users keep weights as (inputs, outputs), and heads after the positions.
    if cell.work in ("dense", "layer"):
        inputs[1] = inputs[1].T
    if cell.work == "attention":
        inputs = [x.swapaxes(1, 2) for x in inputs]
    run, arguments = jax.jit(function), inputs
    if cell.is_backward:
        count = len(cell.shapes)
        y, back = jax.vjp(lambda *x: jax.jit(function)(*x, *inputs[count:]), *inputs[:count])
        run, arguments = jax.jit(lambda back, dy: back(dy)), [back, jnp.ones_like(y)]
    return lambda: jax.block_until_ready(run(*arguments))


PREPARERS: dict[str, Callable[..., Callable[[], Any]]] = {
    "workbench": _ours,
    "torch": _torch,
    "torch.compile": functools.partial(_torch, compiles=True),
    "jax.jit": _jax,
}


class Worker:
    def __init__(self, name: str) -> None:
        self.library, self.make = LIBRARIES[name](), PREPARERS[name]

    def version(self) -> str:
        return self.library.version

    def prepare(self, label: str, dtype: str) -> float | str:
        """Compile and warm up. The answer is the first result's norm, or why there is none."""
        try:
            inputs = list(map(self.library.array, make_inputs(CELLS[label], dtype)))
            self.run = self.make(self.library, CELLS[label], inputs)
            result = self.run()
            flat = (result[0] if isinstance(result, tuple) else result).reshape(1, -1)
            return float(np.linalg.norm(self.library.head(flat)))
        except Exception as error:  # each library refuses in its own way
            return f"{type(error).__name__}: {error}".splitlines()[0][:120]

    def round(self) -> float:
        return median_seconds(self.run)


if __name__ == "__main__":
    serve(Worker)
