"""Expressions, each with a kernel from the textbook and bugs that the tools do not plant."""

from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np
from scipy import special

import workbench as wb
from workbench import ops

DTYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "float32": np.float32}


class Case(NamedTuple):
    fn: Callable
    shapes: list
    # Both take float32 arrays, and `r`, which is applied to each operator's result.
    kernel: Callable
    bugs: dict


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu_tanh(x, root=0.7978845608028654, cubic=0.044715):
    return 0.5 * x * (1 + np.tanh(root * (x + cubic * x * x * x)))


def gelu_erf(x):
    return 0.5 * x * (1 + special.erf(x * 0.7071067811865476))


def running_sum(x):
    """Left to right, the least accurate of the sound orders."""
    return np.cumsum(x, axis=-1)[..., -1:]


def softmax(x, extra=0.0):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / (running_sum(e) + np.float32(extra))


def layer_norm(x, g, b, epsilon=1e-5, lost=0):
    centred = x - running_sum(x) / x.shape[-1]
    variance = running_sum(centred * centred) / (x.shape[-1] - lost)
    return centred / np.sqrt(variance + epsilon) * g + b


def quick_exp(x):
    """A cubic for 2 ** fraction, good to about 1e-4."""
    t = x * np.float32(1.4426950408889634)
    f = t - np.floor(t)
    return np.ldexp(1 + f * (0.6951786 + f * (0.2262697 + f * 0.0785517)), np.floor(t).astype(int))


def silu_slope(x):
    s = sigmoid(x)
    return s * (1 + x * (1 - s))


M, V = (48, 131), (131,)

CASES = {
    "bias-gelu-residual": Case(
        lambda x, b, c: ops.gelu(x + b, "tanh") + c,
        [M, V, M],
        lambda r, x, b, c: r(gelu_tanh(r(x + b))) + c,
        {
            "erf form": lambda r, x, b, c: gelu_erf(x + b) + c,
            "0.798": lambda r, x, b, c: gelu_tanh(x + b, root=0.798) + c,
            "0.0447": lambda r, x, b, c: gelu_tanh(x + b, cubic=0.0447) + c,
            "bias off by one": lambda r, x, b, c: gelu_tanh(x + np.roll(b, 1)) + c,
        },
    ),
    "swiglu": Case(
        lambda a, b: ops.silu(a) * b,
        [M, M],
        lambda r, a, b: r(a * sigmoid(a)) * b,
        {
            "swapped": lambda r, a, b: b * sigmoid(b) * a,
            "quick exp": lambda r, a, b: a / (1 + quick_exp(-a)) * b,
        },
    ),
    "celu": Case(
        lambda x: ops.celu(x, 1.5),
        [M],
        lambda r, x: np.where(x > 0, x, 1.5 * (np.exp(x / 1.5) - 1)),
        {
            "elu": lambda r, x: np.where(x > 0, x, 1.5 * np.expm1(x)),
            "dead zone": lambda r, x: np.where(
                x > -0.01, np.maximum(x, 0), 1.5 * np.expm1(x / 1.5)
            ),
        },
    ),
    "gate": Case(
        lambda x, y, z: ops.sigmoid(x) * ops.tanh(y) - z * 0.3,
        [M, M, M],
        lambda r, x, y, z: r(r(sigmoid(x)) * r(2 * sigmoid(2 * y) - 1)) - r(z * 0.3),
        {
            "Pade tanh": lambda r, x, y, z: (
                sigmoid(x) * y * (27 + y * y) / (27 + 9 * y * y) - z * 0.3
            ),
            "offset": lambda r, x, y, z: sigmoid(x) * np.tanh(y) - z * 0.3 + 5e-5,
        },
    ),
    "mish": Case(
        lambda x, b: ops.mish(x - b),
        [M, V],
        lambda r, x, b: r(x - b) * np.tanh(np.log(1 + np.exp(r(x - b)))),
        {
            "early cut-off": lambda r, x, b: np.where(
                x - b > 3, x - b, (x - b) * np.tanh(np.logaddexp(0, x - b))
            )
        },
    ),
    "relu-of-sum": Case(
        lambda x, y, z: ops.relu(x + y + z),
        [M, M, M],
        lambda r, x, y, z: np.maximum(r(r(x + y) + z), 0),
        {"leak": lambda r, x, y, z: np.maximum(x + y + z, 1e-4 * (x + y + z))},
    ),
    "softmax": Case(
        lambda x, m: ops.softmax(x * 1.7 + m),
        [M, V],
        lambda r, x, m: softmax(r(r(x * 1.7) + m)),
        {
            "epsilon below": lambda r, x, m: softmax(x * 1.7 + m, 1e-2),
            "scaled mask": lambda r, x, m: softmax((x + m) * 1.7),
        },
    ),
    "log-softmax": Case(
        ops.log_softmax,
        [M],
        lambda r, x: x - np.log(running_sum(np.exp(x))),
        {"padding counted": lambda r, x: x - np.log(running_sum(np.exp(x)) + 1)},
    ),
    "add-layer-norm": Case(
        lambda x, y, g, b: ops.layer_norm(x + y, V, g, b),
        [M, M, V, V],
        lambda r, x, y, g, b: layer_norm(r(x + y), g, b),
        {
            "n - 1": lambda r, x, y, g, b: layer_norm(x + y, g, b, lost=1),
            "epsilon": lambda r, x, y, g, b: layer_norm(x + y, g, b, epsilon=1e-2),
        },
    ),
    "rms-norm": Case(
        lambda x, g: x * ops.rsqrt(ops.mean(x * x, -1, True) + 1e-6) * g,
        [M, V],
        lambda r, x, g: r(x * r(1 / np.sqrt(r(r(running_sum(r(x * x)) / V[0]) + 1e-6)))) * g,
        {"padded length": lambda r, x, g: x / np.sqrt(running_sum(x * x) / 132 + 1e-6) * g},
    ),
    "column-dot": Case(
        lambda x, y: ops.sum(x * y, 0),
        [M, M],
        lambda r, x, y: running_sum(r(x * y).T)[:, 0],
        {"first row twice": lambda r, x, y: (x * y).sum(0) + x[0] * y[0]},
    ),
    "silu-gradient": Case(
        wb.grad(lambda x, w: ops.silu(x) * w),
        [M, M],
        lambda r, x, w: w * silu_slope(x),
        {"gate only": lambda r, x, w: w * sigmoid(x)},
    ),
    "softmax-gradient": Case(
        wb.grad(lambda x, w: ops.softmax(x) * w),
        [M, M],
        lambda r, x, w: softmax(x) * (w - running_sum(softmax(x) * w)),
        {"diagonal only": lambda r, x, w: softmax(x) * (1 - softmax(x)) * w},
    ),
}


def draw(case, dtype, seed, scale=1.0):
    random = np.random.default_rng(seed)
    return [(scale * random.normal(size=shape)).astype(DTYPES[dtype]) for shape in case.shapes]


def run(kernel, inputs, eager=False):
    """Widen to float32, compute, and round once; or, if eager, after each operator too."""
    dtype = inputs[0].dtype
    r = (lambda y: y.astype(dtype).astype(np.float32)) if eager else (lambda y: y)
    with np.errstate(all="ignore"):
        return kernel(r, *(x.astype(np.float32) for x in inputs)).astype(np.float32).astype(dtype)


def truncated(kernel, inputs):
    """The float32 result with its low bits dropped."""
    dtype = inputs[0].dtype
    wide = run(kernel, [x.astype(np.float32) for x in inputs])
    near = wide.astype(dtype)
    went_up = np.abs(near.astype(np.float32)) > np.abs(wide)
    return (near.view(np.uint16) - went_up.astype(np.uint16)).view(dtype)
