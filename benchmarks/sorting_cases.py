"""Sorts, gathers and scatters in each library, and the worker process that times them."""

import functools
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.libraries import LIBRARIES
from benchmarks.worker import median_seconds, serve
from workbench.ir.dtypes import Array

Run = Callable[[], Any]
# Set by `sorting.py --one-thread`, which is for tuning on a machine that is busy.
ONE_THREAD = "BENCHMARK_ONE_THREAD"


class Cell(NamedTuple):
    work: str
    shape: tuple[int, int]  # of x
    picks: int = 0  # k, or the number of indices along the axis


CELLS = {
    "top 8 of 64 experts, 4,096 tokens": Cell("topk", (4096, 64), 8),
    "top 2 of 8 experts, 16,384 tokens": Cell("topk", (16384, 8), 2),
    "top 50 of 50,257 logits, 8 rows": Cell("topk", (8, 50257), 50),
    "sort, 256 rows of 1,024": Cell("sort", (256, 1024)),
    "sort, one row of 262,144": Cell("sort", (1, 1 << 18)),
    "scatter, 8 into each of 4,096 rows of 64": Cell("scatter", (4096, 64), 8),
    "scatter, 512 rows of 1,024, permuted": Cell("scatter", (512, 1024), 1024),
    "gather, 512 rows of 1,024": Cell("gather", (512, 1024), 1024),
    "scatter_add, or that gather's gradient": Cell("scatter_add", (512, 1024), 1024),
    "scatter_add, 524,288 into 1,000 bins": Cell("scatter_add", (1, 1000), 1 << 19),
    "index_add, 4,096 rows into 2,048 × 768": Cell("index_add", (2048, 768), 4096),
    "an embedding's gradient, 4,096 rows into 8,192 × 256": Cell("gradient", (8192, 256), 4096),
}


def make_inputs(cell: Cell) -> list[Array]:
    """x; and, if the work takes them, the indices and what is written or added."""
    random, (rows, columns) = np.random.default_rng(0), cell.shape
    x = random.standard_normal(cell.shape, np.float32)
    if cell.work in ("topk", "sort"):
        return [x]
    if cell.work in ("index_add", "gradient"):
        src = random.standard_normal((cell.picks, columns), np.float32)
        return [x, random.integers(0, rows, cell.picks), src]
    indices = random.integers(0, columns, (rows, cell.picks))
    if cell.work == "scatter":  # with no repeats, for which the libraries name no winner
        indices = np.ascontiguousarray(x.argsort()[:, : cell.picks])
    src = random.standard_normal(indices.shape, np.float32)
    return [x, indices] if cell.work == "gather" else [x, indices, src]


def _methods(cell: Cell) -> Callable[..., Any]:
    """Our Tensors have the methods of torch's."""
    functions: dict[str, Callable[..., Any]] = {
        "topk": lambda x: x.topk(cell.picks),
        "sort": lambda x: x.sort(),
        "gather": lambda x, indices: x.gather(1, indices),
        "scatter": lambda x, indices, src: x.scatter(1, indices, src),
        "scatter_add": lambda x, indices, src: x.scatter_add(1, indices, src),
        "index_add": lambda x, indices, src: x.index_add(0, indices, src),
    }
    return functions[cell.work]


def _ours(cell: Cell) -> Run:
    wb = LIBRARIES["workbench"]().wb  # type: ignore[attr-defined]
    inputs = list(map(wb.Tensor, make_inputs(cell)))
    if cell.work != "gradient":
        return functools.partial(_methods(cell), *inputs)
    gradient = wb.ops.GradOperation(sens_param=True)(lambda x, ids: wb.ops.embedding(ids, x))
    return functools.partial(wb.jit(gradient), *inputs)


def _torch(cell: Cell, compiles: bool = False) -> Run:
    import torch

    def gradient(x: Any, indices: Any, dy: Any) -> Any:
        return torch.ops.aten.embedding_dense_backward(dy, indices, len(x), -1, False)

    function = gradient if cell.work == "gradient" else _methods(cell)
    if compiles:
        torch.compiler.reset()
        function = torch.compile(function, dynamic=False, fullgraph=True)
    return functools.partial(function, *map(torch.from_numpy, make_inputs(cell)))


def _jax(cell: Cell) -> Run:
    import jax
    from jax import numpy as jnp

    rows = np.arange(cell.shape[0])[:, None]
    functions: dict[str, Callable[..., Any]] = {
        "topk": lambda x: jax.lax.top_k(x, cell.picks),
        "sort": lambda x: jax.lax.sort_key_val(x, jax.lax.broadcasted_iota("int32", x.shape, 1)),
        "gather": lambda x, indices: jnp.take_along_axis(x, indices, 1),
        "scatter": lambda x, indices, src: x.at[rows, indices].set(src),
        "scatter_add": lambda x, indices, src: x.at[rows, indices].add(src),
        "index_add": lambda x, indices, src: x.at[indices].add(src),
        "gradient": lambda x, indices, dy: jax.vjp(lambda x: x[indices], x)[1](dy),
    }
    run, inputs = jax.jit(functions[cell.work]), list(map(jnp.asarray, make_inputs(cell)))
    return lambda: jax.block_until_ready(run(*inputs))


def _onnxruntime(cell: Cell) -> Run:
    import onnxruntime
    from onnx import helper

    arrays = make_inputs(cell)
    nodes: dict[str, tuple[str, dict[str, Any]]] = {
        "topk": ("TopK", {}),
        "sort": ("TopK", {"largest": 0}),
        "gather": ("GatherElements", {"axis": 1}),
        "scatter": ("ScatterElements", {"axis": 1}),
        "scatter_add": ("ScatterElements", {"axis": 1, "reduction": "add"}),
        "index_add": ("ScatterND", {"reduction": "add"}),
        "gradient": ("ScatterND", {"reduction": "add"}),
    }
    name, attributes = nodes[cell.work]
    if name == "TopK":
        arrays.append(np.array([cell.picks or cell.shape[1]]))
    elif name == "ScatterND":
        arrays[:2] = arrays[0] * (cell.work == "index_add"), arrays[1][:, None]
    feed = {f"x{k}": x for k, x in enumerate(arrays)}
    results = ["y", "indices"][: 1 + (name == "TopK")]
    inputs = [
        helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for key, x in feed.items()
    ]
    node = helper.make_node(name, list(feed), results, **attributes)
    outputs = list(map(helper.make_empty_tensor_value_info, results))
    graph = helper.make_graph([node], name, inputs, outputs)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(ONE_THREAD in os.environ)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return functools.partial(session.run, None, feed)


PREPARERS: dict[str, Callable[[Cell], Run]] = {
    "workbench": _ours,
    "torch": _torch,
    "torch.compile": functools.partial(_torch, compiles=True),
    "jax.jit": _jax,
    "onnxruntime": _onnxruntime,
}


class Worker:
    def __init__(self, name: str) -> None:
        self.make = PREPARERS[name]
        if ONE_THREAD in os.environ:  # the libraries count the cores that they may use
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    def prepare(self, label: str, dtype: str) -> float | str:
        """Compile and warm up. The answer is a digest of the result, or why there is none."""
        try:
            self.run = self.make(CELLS[label])
            result = self.run()
            y = np.asarray(result[0] if isinstance(result, tuple | list) else result, float)
            return float(np.linalg.norm(y.ravel()[:64] * np.arange(64)) + np.abs(y).mean())
        except Exception as error:  # each library refuses in its own way
            return f"{type(error).__name__}: {error}".splitlines()[0][:120]

    def round(self) -> float:
        if ONE_THREAD not in os.environ:
            return median_seconds(self.run)
        times = []
        for _ in range(5):
            start = time.process_time()
            self.run()
            times.append(time.process_time() - start)
        return min(times)


if __name__ == "__main__":
    serve(Worker)
