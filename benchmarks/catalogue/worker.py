"""One library in a process of its own, which prepares and times the cells that it is sent."""

import functools
import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.catalogue import everyday
from benchmarks.catalogue.cells import Cell, arguments
from benchmarks.worker import serve
from workbench.ir import dtypes
from workbench.ir.dtypes import Array

ONE_THREAD = "BENCHMARK_ONE_THREAD"
TAPED = "BENCHMARK_TAPED"
ROUND_SECONDS = 0.004
WARM_UP = 8 if TAPED in os.environ else 4  # calls, after which a repeated one has its plan
CHECKED = 256  # elements, spread over the result


class Library:
    ops: Any

    def tensor(self, x: Array) -> Any:
        raise NotImplementedError

    def value(self, function: Callable[..., Any], inputs: list[Any]) -> Callable[[], Any]:
        """A call that gives a tuple of tensors."""
        raise NotImplementedError

    def gradient(
        self, function: Callable[..., Any], inputs: list[Any], dy: list[Any]
    ) -> Callable[[], Any]:
        """The same for the forward and the backward pass."""
        raise NotImplementedError

    def numpy(self, y: Any) -> Array:
        raise NotImplementedError


class Workbench(Library):
    def __init__(self) -> None:
        import workbench

        self.wb, self.ops = workbench, workbench.ops

    def tensor(self, x: Array) -> Any:
        return self.wb.Tensor(x) if x.flags.c_contiguous else self.wb.Tensor.from_numpy(x)

    def value(self, function: Callable[..., Any], inputs: list[Any]) -> Callable[[], Any]:
        return functools.partial(function, *inputs)

    def gradient(
        self, function: Callable[..., Any], inputs: list[Any], dy: list[Any]
    ) -> Callable[[], Any]:
        if TAPED in os.environ:  # what a list holds may change, so this has to run at each call
            box = [function]
            function = lambda *xs: box[0](*xs)  # noqa: E731
        backward = self.ops.GradOperation(get_all=True, sens_param=True)(function)
        return functools.partial(backward, *inputs, dy[0] if len(dy) == 1 else tuple(dy))

    def numpy(self, y: Any) -> Array:
        return np.asarray(y.asnumpy())


class Torch(Library):
    def __init__(self) -> None:
        import torch

        from benchmarks.catalogue.in_torch import Ops

        self.torch, self.ops = torch, Ops()

    def tensor(self, x: Array) -> Any:
        if x.dtype == dtypes.bfloat16:
            return self.tensor(x.view(np.int16)).view(self.torch.bfloat16)
        return self.torch.tensor(x) if x.flags.c_contiguous else self.torch.from_numpy(x)

    def _as_ours(self, call: Callable[[], Any], inputs: list[Any]) -> Callable[[], Any]:
        """Our results are C-ordered and share no memory, so torch's are made so too."""
        given = {x.untyped_storage().data_ptr() for x in inputs}
        copies = [
            not y.is_contiguous() or y.untyped_storage().data_ptr() in given
            for y in _several(call())
        ]
        copy = functools.partial(self.torch.clone, memory_format=self.torch.contiguous_format)
        if not any(copies):
            return call
        return lambda: [
            copy(y) if it else y for y, it in zip(_several(call()), copies, strict=True)
        ]

    def value(self, function: Callable[..., Any], inputs: list[Any]) -> Callable[[], Any]:
        return self._as_ours(functools.partial(function, *inputs), inputs)

    def gradient(
        self, function: Callable[..., Any], inputs: list[Any], dy: list[Any]
    ) -> Callable[[], Any]:
        inputs = [x.detach().requires_grad_() for x in inputs]
        grad = functools.partial(self.torch.autograd.grad, materialize_grads=True)
        return self._as_ours(lambda: grad(function(*inputs), inputs, dy), [*inputs, *dy])

    def numpy(self, y: Any) -> Array:
        if y.dtype == self.torch.bfloat16:
            return np.asarray(y.detach().view(self.torch.int16).numpy()).view(dtypes.bfloat16)
        return np.asarray(y.detach().numpy())


def _several(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]


def _on_floats(
    function: Callable[..., Any], args: tuple[Any, ...], library: Library, dtype: str
) -> tuple[Callable[..., Any], list[Any]]:
    """The call as a function of its drawn tensors alone, and those tensors."""
    given = [x[0] if isinstance(x, list) else x for x in args]
    places = [k for k, x in enumerate(given) if isinstance(x, np.ndarray) and x.dtype.name == dtype]
    fixed = tuple(library.tensor(x) if isinstance(x, np.ndarray) else x for x in args)
    if isinstance(args[0], list):
        rest = fixed[1:]
        return (lambda *xs: function(xs, *rest)), [library.tensor(x) for x in args[0]]
    if places == list(range(len(args))):
        return function, list(fixed)
    # Written out, so that a tiny call pays for no loop here.
    names = [f"x{k}" if k in places else f"fixed[{k}]" for k in range(len(args))]
    source = f"lambda {', '.join(f'x{k}' for k in places)}: function({', '.join(names)})"
    others = tuple(None if k in places else x for k, x in enumerate(fixed))
    return eval(source, {"function": function, "fixed": others}), [fixed[k] for k in places]


class Worker:
    def __init__(self, name: str) -> None:
        self.library = {"workbench": Workbench, "torch": Torch}[name]()
        everyday.ops = self.library.ops
        self.clock = time.thread_time if ONE_THREAD in os.environ else time.perf_counter

    def prepare(self, *fields: Any) -> Any:
        """Compile and warm up. The answer is a sample of the result, or why there is none."""
        try:
            self.run = self._call(Cell(*fields))
            results = [self.run() for _ in range(WARM_UP)][-1]
            y = self.library.numpy(_several(results)[0]).reshape(-1)
        except Exception as error:  # each library refuses in its own way
            return f"{type(error).__name__}: {error}".splitlines()[0][:120]
        return y[:: y.size // CHECKED + 1].astype(float).tolist()

    def _call(self, cell: Cell) -> Callable[[], Any]:
        library = self.library
        known = everyday.EVERYDAY.get(cell.call)
        whole = known.function if known else getattr(library.ops, cell.call)
        function, inputs = _on_floats(whole, arguments(cell), library, cell.dtype)
        if cell.result == "value":
            return library.value(function, inputs)
        if cell.call in ("sort", "topk"):
            function = functools.partial(lambda f, *xs: f(*xs)[0], function)
        random, results = np.random.default_rng(0), map(library.numpy, _several(function(*inputs)))
        dy = [np.asarray(random.random(y.shape, np.float32), y.dtype) for y in results]
        return library.gradient(function, inputs, [library.tensor(x) for x in dy])

    def round(self) -> float:
        """The mean of the calls that fit into a round, after one that wakes the threads."""
        self.run()
        start, calls = self.clock(), 0
        while (seconds := self.clock() - start) < ROUND_SECONDS:
            for _ in range(calls + 1):
                self.run()
            calls += calls + 1
        return seconds / calls


if __name__ == "__main__":
    serve(Worker)
