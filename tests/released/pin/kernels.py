"""Printed kernels that between them import every name that one can, and a small run of each."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench import ops
from workbench import primitives as p

ROWS, LENGTH = 6, 64
X = np.linspace(0.25, 3, ROWS * LENGTH).reshape(ROWS, LENGTH)
ALPHA = 1.5


@wb.operator
def every_primitive(x):
    growing = p.exp(x) + p.expm1(x) + p.log(x + 2) + p.log1p(x) + p.pow(x, x) + p.sqrt(x)
    bounded = p.erf(x) + p.erfc(x) + p.tanh(x) + p.minimum(x, 1) + p.maximum(x, 2)
    return p.fma(growing, bounded, p.copysign(x, p.where(x > 1, x, -x)))


class Case(NamedTuple):
    fn: Callable
    x: np.ndarray
    printed_for: np.ndarray | None = None  # a large array gets other loops, which suit `x` too


def zeros(*shape):
    return np.zeros(shape, np.float32)


X32 = X.astype(np.float32)
RAGGED = X32[:, :37].copy()  # it ends in a vector that is not full
ON_BOTH = {
    "primitives": Case(every_primitive, RAGGED),
    "activations": Case(
        lambda x: ops.tanh(ops.softplus(ops.gelu(ops.celu(-x, ALPHA)))), X.astype(np.float16)
    ),
    "gelu_float64": Case(lambda x: ops.gelu(-x), X),
    "to_bfloat16": Case(lambda x: ops.cast(x, "bfloat16"), X),
    "relu_bfloat16": Case(ops.relu, (X - 1).astype(wb.bfloat16)),
    "integers": Case(lambda x: ops.real_div(x * x - x, -x), (X * 9).astype(np.int32)),
    "to_bool": Case(lambda x: x * x > x, RAGGED),
    "softmax": Case(ops.softmax, RAGGED),
    "amin": Case(lambda x: ops.amin(x, -1), RAGGED),
    "amax": Case(lambda x: ops.amax(x, -1), RAGGED),
    "sum_float64": Case(lambda x: ops.sum(x, -1), X),
}
ON_CPU = {
    "strided": Case(ops.neg, X32.ravel()[::2]),
    "large_streamed": Case(ops.neg, X32, zeros(4096, 2048)),
    "large_transposed": Case(ops.neg, np.asfortranarray(X32), zeros(512, 512).T),
}


def printed(case, target):
    x = case.x if case.printed_for is None else case.printed_for
    with wb.settings(device_target=target):
        [kernel] = wb.explain(wb.jit(case.fn), x).kernels
    return kernel.source


def stored_as(dtype):
    """Kernels see 16-bit floats and bools as unsigned integers."""
    is_bits = dtype in (wb.float16, wb.bfloat16, wb.bool_)
    return np.dtype(f"u{dtype.itemsize}") if is_bits else dtype


def layout(text, x, result):
    """The numbers that the text reads from its layout, in order."""
    steps = [stride // x.itemsize for stride in x.strides]
    numbers = {"length": x.shape[-1], "step0": steps[-1], "stride0_0": steps[0]}
    numbers["stride1_0"] = result.size // len(x)
    numbers["threads"] = 8  # on CUDA, enough for a row of up to 256
    return [numbers[name] for name in re.findall(r"(\w+) = layout\[", text)]


def small_run(case, text, target):
    """The kernel's arguments but for the output, and what the operators themselves give."""
    x, result = case.x, wb.jit(case.fn)(case.x).asnumpy()
    count = len(x) if "lane_" in text else x.size
    arguments = [0, count] if target == "CPU" else [count]
    if numbers := layout(text, x, result):
        arguments.append(np.array(numbers, np.int64))
    memory = x.ravel("K") if x.flags.forc else x.base.ravel()
    arguments.append(memory.view(stored_as(x.dtype)))
    if "alpha_in" in text:
        arguments.append(np.float32([ALPHA] if target == "CPU" else ALPHA))
    return {"arguments": arguments, "result": result, "stored as": stored_as(result.dtype)}


def folder(target, cases):
    name = f"{target.lower()}_kernels"
    texts = {key: printed(case, target) for key, case in cases.items()}
    runs = {key: small_run(case, texts[key], target) for key, case in cases.items()}
    return {f"{name}/{key}.txt": text for key, text in texts.items()} | {
        f"{name}/runs.pickle": runs
    }


def files():
    return folder("CPU", ON_BOTH | ON_CPU) | folder("GPU", ON_BOTH)
