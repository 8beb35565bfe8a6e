"""The same work in each library, written as its own users would write it."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.cases import LAYOUTS, ROW, Case
from workbench.ir.dtypes import Array

Function = Callable[..., Any]
Table = dict[str, Function]

_COMPOSED = ("chain", "bias_gelu", "add_transposed")  # of several operators


def _total(*terms: Any) -> Any:
    return functools.reduce(operator.add, terms)


def _with_compositions(table: Table) -> Table:
    relu, softsign, celu, addn, gelu = (table[x] for x in "relu softsign celu addn gelu".split())
    return table | {
        "chain": lambda a, b, c: relu(softsign(celu(addn(a, b, c))) + a),
        "bias_gelu": lambda x, bias: gelu(x + bias),
        "add": operator.add,
        "add_transposed": lambda x: x + x.T,
    }


def _mindspore_names(ops: Any) -> Table:
    """MindSpore's operators, and ours."""
    same = "relu softsign celu isclose relu6 leaky_relu prelu elu selu gelu fast_gelu silu mish"
    same += " softplus sigmoid logsigmoid tanh hardsigmoid hardswish hardshrink softshrink softmax"
    table = {name: getattr(ops, name) for name in same.split()}
    table |= {"sum": ops.sum, "mean": ops.mean, "softmax_along": ops.softmax}
    table["addn"] = lambda *terms: ops.addn(terms)
    table["gelu_tanh"] = lambda x: ops.gelu(x, approximate="tanh")
    table["layer_norm"] = lambda x, gamma, beta: ops.layer_norm(x, (ROW,), gamma, beta)
    return _with_compositions(table)


class Library:
    version: str
    table: Table

    def forward(self, case: Case) -> Function:
        if case.work not in LAYOUTS:
            return self.table[case.forward]
        name, _, axis = LAYOUTS[case.work]
        function = self.table[name]
        return function if axis is None else lambda x: function(x, axis)

    def array(self, values: Array) -> Any:
        return values

    def prepare(self, case: Case, inputs: list[Any]) -> Callable[[], Any]:
        """What is timed: a call that returns when the result is in memory."""
        raise NotImplementedError

    def head(self, result: Any, count: int = 4) -> Array:
        """The start of a result, to be checked."""
        return np.asarray(result.asnumpy()[:count], np.float64)


class Workbench(Library):
    def __init__(self) -> None:
        import workbench

        self.wb, self.version = workbench, workbench.__version__
        self.table = _mindspore_names(workbench.ops)

    def array(self, values: Array) -> Any:
        return self.wb.Tensor(values)

    def function(self, case: Case) -> Function:
        function = self.forward(case)
        if case.is_gradient:
            return self.wb.jit(self.wb.ops.GradOperation(sens_param=True)(function))
        is_composed = any(function is self.table[name] for name in _COMPOSED)
        return self.wb.jit(function) if is_composed else function

    def prepare(self, case: Case, inputs: list[Any]) -> Callable[[], Any]:
        return functools.partial(self.function(case), *inputs)


class MindSpore(Library):
    def __init__(self) -> None:
        import mindspore

        mindspore.set_device("CPU")
        mindspore.runtime.launch_blocking()
        self.ms, self.version = mindspore, mindspore.__version__
        self.table = _mindspore_names(mindspore.ops)
        norm = mindspore.ops.LayerNorm(1, 1, 1e-5)
        self.table["layer_norm"] = lambda x, gamma, beta: norm(x, gamma, beta)[0]

    def array(self, values: Array) -> Any:
        if values.dtype.name == "bfloat16":
            raise NotImplementedError("no bfloat16 on the CPU")
        return self.ms.Tensor(values)

    def prepare(self, case: Case, inputs: list[Any]) -> Callable[[], Any]:
        function = self.forward(case)
        if case.is_gradient:
            function = self.ms.ops.GradOperation(sens_param=True)(function)
        return functools.partial(function, *inputs)


class NumPy(Library):
    """Values only: NumPy has no gradients."""

    def __init__(self) -> None:
        from scipy import special

        def layer_norm(x: Array, gamma: Array, beta: Array) -> Any:
            centred = x - x.mean(-1, keepdims=True)
            return (
                centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gamma + beta
            )

        def elu(x: Array) -> Any:
            return np.maximum(x, 0) + np.expm1(np.minimum(x, 0))

        self.version = np.__version__
        self.table = _with_compositions(
            {
                "relu": lambda x: np.maximum(x, 0),
                "softsign": lambda x: x / (1 + np.abs(x)),
                "celu": elu,
                "addn": _total,
                "isclose": np.isclose,
                "relu6": lambda x: np.clip(x, 0, 6),
                "leaky_relu": lambda x: np.maximum(x, 0.2 * x),
                "prelu": lambda x, w: np.maximum(x, 0) + w * np.minimum(x, 0),
                "elu": elu,
                "selu": lambda x: 1.0507 * np.maximum(x, 0) + 1.7581 * np.expm1(np.minimum(x, 0)),
                "gelu": lambda x: x * special.ndtr(x),
                "gelu_tanh": lambda x: x / (1 + np.exp(-1.5958 * (x + 0.044715 * x * x * x))),
                "fast_gelu": lambda x: x / (1 + np.exp(-1.702 * x)),
                "silu": lambda x: x / (1 + np.exp(-x)),
                "mish": lambda x: x * np.tanh(np.log1p(np.exp(x))),
                "softplus": lambda x: np.log1p(np.exp(x)),
                "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
                "logsigmoid": lambda x: np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x))),
                "tanh": np.tanh,
                "hardsigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
                "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
                "hardshrink": lambda x: x * (np.abs(x) > 0.5),
                "softshrink": lambda x: x - np.clip(x, -0.5, 0.5),
                "softmax": lambda x: special.softmax(x, -1),
                "layer_norm": layer_norm,
                "sum": np.sum,
                "mean": np.mean,
                "softmax_along": special.softmax,
            }
        )
        np.seterr(all="ignore")

    def prepare(self, case: Case, inputs: list[Any]) -> Callable[[], Any]:
        if case.is_gradient:
            raise NotImplementedError("no gradients")
        return functools.partial(self.forward(case), *inputs)

    def head(self, result: Any, count: int = 4) -> Array:
        return np.asarray(result[:count], np.float64)


class Torch(Library):
    def __init__(self) -> None:
        import torch
        from torch.nn import functional as F

        self.torch, self.version = torch, torch.__version__
        same = "relu softsign celu relu6 prelu elu selu gelu silu mish softplus sigmoid logsigmoid"
        same += " tanh hardsigmoid hardswish hardshrink softshrink"
        self.table = _with_compositions(
            {name: getattr(F, name) for name in same.split()}
            | {
                "addn": _total,
                "isclose": torch.isclose,
                "leaky_relu": lambda x: F.leaky_relu(x, 0.2),
                "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
                "fast_gelu": lambda x: x * torch.sigmoid(1.702 * x),
                "softmax": lambda x: F.softmax(x, -1),
                "sum": torch.sum,
                "mean": torch.mean,
                "softmax_along": F.softmax,
                "layer_norm": lambda x, gamma, beta: F.layer_norm(x, (ROW,), gamma, beta),
            }
        )

    def array(self, values: Array) -> Any:
        if values.dtype.name == "bfloat16":
            return self.torch.tensor(values.view(np.int16)).view(self.torch.bfloat16)
        return self.torch.tensor(values)

    def prepare(self, case: Case, inputs: list[Any]) -> Callable[[], Any]:
        function = self.forward(case)
        if not case.is_gradient:
            return functools.partial(function, *inputs)
        x, *others, dy = inputs
        x = x.detach().requires_grad_()
        return lambda: self.torch.autograd.grad(function(x, *others), x, dy)[0]

    def head(self, result: Any, count: int = 4) -> Array:
        return np.asarray(result[:count].double().cpu().numpy())


class TorchCompile(Torch):
    def prepare(self, case: Case, inputs: list[Any]) -> Callable[[], Any]:
        forward, vjp = self.forward(case), self.torch.func.vjp

        def function(*args: Any) -> Any:
            if not case.is_gradient:
                return forward(*args)
            return vjp(lambda x: forward(x, *args[1:-1]), args[0])[1](args[-1])[0]

        self.torch.compiler.reset()  # or it would fall back to eager after a few shapes
        return functools.partial(
            self.torch.compile(function, dynamic=False, fullgraph=True), *inputs
        )


class Jax(Library):
    def __init__(self) -> None:
        import jax
        from jax import nn
        from jax import numpy as jnp

        self.jax, self.version = jax, jax.__version__
        same = "relu celu relu6 elu selu silu mish softplus sigmoid tanh softmax".split()
        self.table = _with_compositions(
            {name: getattr(nn, name) for name in same}
            | {
                "softsign": nn.soft_sign,
                "addn": _total,
                "isclose": jnp.isclose,
                "leaky_relu": lambda x: nn.leaky_relu(x, 0.2),
                "prelu": lambda x, w: jnp.where(x > 0, x, w * x),
                "gelu": lambda x: nn.gelu(x, approximate=False),
                "gelu_tanh": nn.gelu,
                "fast_gelu": lambda x: x * nn.sigmoid(1.702 * x),
                "logsigmoid": nn.log_sigmoid,
                "hardsigmoid": nn.hard_sigmoid,
                "hardswish": nn.hard_swish,
                "hardshrink": lambda x: jnp.where(jnp.abs(x) > 0.5, x, 0),
                "softshrink": lambda x: x - jnp.clip(x, -0.5, 0.5),
                "layer_norm": lambda x, gamma, beta: nn.standardize(x, epsilon=1e-5) * gamma + beta,
                "sum": jnp.sum,
                "mean": jnp.mean,
                "softmax_along": nn.softmax,
            }
        )

    def array(self, values: Array) -> Any:
        return self.jax.numpy.array(values)

    def prepare(self, case: Case, inputs: list[Any]) -> Callable[[], Any]:
        forward = self.forward(case)

        def gradient(*args: Any) -> Any:
            return self.jax.vjp(lambda x: forward(x, *args[1:-1]), args[0])[1](args[-1])[0]

        function = self.jax.jit(gradient if case.is_gradient else forward)
        return lambda: function(*inputs).block_until_ready()

    def head(self, result: Any, count: int = 4) -> Array:
        return np.asarray(np.asarray(result)[:count], np.float64)


LIBRARIES: dict[str, type[Library]] = {
    "workbench": Workbench,
    "NumPy": NumPy,
    "torch": Torch,
    "torch.compile": TorchCompile,
    "jax.jit": Jax,
    "MindSpore": MindSpore,
}
