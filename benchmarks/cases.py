"""What the CPU benchmark times, and on which inputs."""

import functools
from typing import NamedTuple

import numpy as np

from workbench.ir import dtypes
from workbench.ir.dtypes import Array

ROW = 1024
DTYPES = ("float32", "float16", "bfloat16")
SIZES = (20, 24)  # powers of two

BASIC = ("relu", "softsign", "celu", "addn", "isclose")
ACTIVATIONS = """
    relu6 leaky_relu prelu elu selu gelu gelu_tanh fast_gelu silu mish softplus sigmoid logsigmoid
    tanh hardsigmoid hardswish hardshrink softshrink
""".split()
GROUPS = {
    "basic": [*BASIC, "chain"],
    "activations": [*ACTIVATIONS, *(f"{name}_grad" for name in ACTIVATIONS)],
    "rows": ["softmax", "layer_norm", "bias_gelu"],
}


class Case(NamedTuple):
    work: str
    dtype: str
    size: int  # a power of two

    @property
    def forward(self) -> str:
        return self.work.removesuffix("_grad")

    @property
    def is_gradient(self) -> bool:
        """Its inputs are then those of the forward function, and dy last."""
        return self.work != self.forward

    def input_names(self) -> list[str]:
        extra = {
            "addn": [f"x{k}" for k in range(1, 10)],
            "chain": ["x1", "x2"],
            "isclose": ["near"],
            "prelu": ["slope"],
            "layer_norm": ["row0", "row1"],
            "bias_gelu": ["row0"],
        }
        return ["x0", *extra.get(self.forward, []), *["x1"] * self.is_gradient]


def cases(group: str) -> list[Case]:
    if group == "small":
        return [Case(work, "float32", 10) for work in BASIC]
    return [Case(work, dtype, size) for size in SIZES for dtype in DTYPES for work in GROUPS[group]]


@functools.lru_cache(maxsize=16)
def _normal(name: str, size: int) -> Array:
    random = np.random.default_rng(list(name.encode()))
    shape = (ROW,) if name.startswith("row") else ((1 << size) // ROW, ROW)
    return random.standard_normal(shape, np.float32) * np.float32(2)


def make_input(name: str, dtype: str, size: int) -> Array:
    """Seeded, so that every process makes the same values."""
    if name == "slope":
        values = np.array([0.25], np.float32)
    elif name == "near":  # equal to x0 in about half of its elements
        values = _normal("x0", size) + (_normal("x1", size) > 0)
    else:
        values = _normal(name, size)
    return values.astype(dtypes.as_dtype(dtype))
