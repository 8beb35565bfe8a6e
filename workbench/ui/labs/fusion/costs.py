"""The fusion viewer's data: chains to look at, and what each way of running one costs."""

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench import context, ops
from workbench.introspection.explain import explain
from workbench.ir import dtypes
from workbench.ir.dtypes import FLOATS, Array, DType
from workbench.numerics import exact, ulp_error
from workbench.runtime.autodiff import grad
from workbench.runtime.jit import call_in_mode
from workbench.runtime.tensor import taken_as_constant
from workbench.tensor import Tensor
from workbench.ui.timing import best_time

ROUNDINGS = ("operator", "kernel", "primitive")


def _arithmetic(x: Tensor, y: Tensor) -> Any:
    return ops.softsign(x * y + x) * 0.3 + y


def _activations(x: Tensor, y: Tensor) -> Any:
    return ops.softsign(ops.celu(x) * y) + ops.relu(y)


def _gelu(x: Tensor) -> Any:
    return 0.5 * x * (1 + ops.tanh(0.7978846 * (x + 0.044715 * x * x * x)))


def _softmax(x: Tensor) -> Any:
    weights = ops.exp(x - ops.amax(x, -1, True))
    return weights / ops.sum(weights, -1, True)


def _gradient(x: Tensor, y: Tensor) -> Any:
    return grad(lambda x: ops.softsign(x * y))(x)


# Each with its number of inputs.
EXAMPLES: dict[str, tuple[Callable[..., Any], int]] = {
    "arithmetic": (_arithmetic, 2),
    "activations": (_activations, 2),
    "GELU by hand": (_gelu, 1),
    "softmax by hand": (_softmax, 1),
    "a gradient": (_gradient, 2),
}


def example_inputs(count: int, size: int, dtype: DType) -> list[Array]:
    """Normally distributed, in rows of 256, and the same on every machine."""
    values = np.random.default_rng(0).standard_normal((count, size // 256, 256))
    return [dtypes.convert(each, dtype) for each in values]


@dataclass(frozen=True)
class Cost:
    """Errors are in ULPs, and NaN if there is no float result."""

    fused: bool
    rounding: str
    dtype: str
    bytes_moved: int
    seconds: float
    mean_error: float
    worst_error: float


def running(fused: bool, rounding: str, target: str = "CPU") -> AbstractContextManager[None]:
    """Graph mode either way, so that only fusion differs."""
    return context.settings(
        mode=context.GRAPH_MODE, enable_graph_kernel=fused, rounding=rounding, device_target=target
    )


def measure(fn: Callable[..., Any], inputs: Sequence[Any]) -> list[Cost]:
    """Run `fn` on the CPU with and without fusion, under each rounding habit."""
    right = _listed(exact(fn, *inputs))
    run = functools.partial(call_in_mode, fn, "fusion_viewer", *taken_as_constant(inputs))
    costs = []
    for fused in (False, True):
        for rounding in ROUNDINGS:
            with running(fused, rounding):
                moved, seconds = explain(fn, *inputs).bytes_moved, best_time(run)
                results = [y.asnumpy() for y in _listed(run())]
            dtype = results[0].dtype.name
            costs.append(Cost(fused, rounding, dtype, moved, seconds, *_errors(results, right)))
    return costs


def _listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]


def _errors(results: list[Array], right: list[Array]) -> tuple[float, float]:
    pairs = zip(results, right, strict=True)
    each = [np.ravel(ulp_error(y, exact_y)) for y, exact_y in pairs if y.dtype in FLOATS]
    errors = np.concatenate([np.empty(0), *each])
    return (float(errors.mean()), float(errors.max())) if errors.size else (math.nan, math.nan)
