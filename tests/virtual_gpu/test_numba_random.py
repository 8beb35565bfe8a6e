"""Seeded random kernels, with branches, loops and exchanges between threads, against NumPy.

Each statement is written twice: for one thread, and for all threads at once under a mask.
"""

import random
import textwrap

import numpy as np
import pytest
from numba import cuda

import workbench as wb

BLOCKS, THREADS, NAMES = 3, 64, "abcd"
# All are exact or rounded once. A product goes through abs, so it cannot be fused with a sum.
COMMON = ["{0} + {1}", "{0} - {1}", "abs({0} * {1})", "min({0}, {1})", "max({0}, {1})", "-{0}"]
BITWISE = ["{0} ^ {1}", "{0} & {1}", "{0} >> ({1} & 7)", "{0} << ({1} & 7)"]
FORMS = {
    "i": [*COMMON, *BITWISE, "{0} // (({1} & 15) + 1)", "{0} % (({1} & 15) + 1)"],
    "f": [*COMMON, "{0} / T(abs({1}) + T(1))"],
}


class Program:
    def __init__(self, seed, dtype):
        self.random, self.forms = random.Random(seed), FORMS[np.dtype(dtype).kind]

    def value(self, depth=2):
        if depth == 0:
            return self.random.choice([*NAMES, f"T({self.random.randint(1, 9)})"])
        operands = (self.value(self.random.randrange(depth)) for _ in range(2))
        return f"T({self.random.choice(self.forms).format(*operands)})"

    def statements(self, depth, count):
        """For one thread, and for NumPy, where `mask{depth}` tells which threads take part."""
        pairs = [self.statement(depth) for _ in range(count)]
        return ["\n".join(texts) for texts in zip(*pairs, strict=True)]

    def statement(self, depth):
        kinds = ["assign", "if", "loop", "shuffle", "exchange"][: [5, 3, 1][depth]]
        kind, name, value = self.random.choice(kinds), self.random.choice(NAMES), self.value()
        outer, inner, k = f"mask{depth}", f"mask{depth + 1}", self.random.randrange(1, 32)
        if kind == "assign":
            return f"{name} = {value}", f"{name} = np.where({outer}, {value}, {name})"
        if kind == "shuffle":
            shuffled = f"T(cuda.shfl_xor_sync(0xFFFFFFFF, {name}, {k}))"
            return f"{name} = {shuffled}", f"{name} = {name}[:, t ^ {k}]"
        if kind == "exchange":
            other = f"(t + {k}) % {THREADS}"
            steps = f"tile[t] = {name}", f"{name} = tile[{other}]", ""
            return "\ncuda.syncthreads()\n".join(steps), f"{name} = {name}[:, {other}]"
        body, masked = self.statements(depth + 1, 2)
        body = textwrap.indent(body, "    ")
        if kind == "if":
            return (
                f"if {value} > {name}:\n{body}",
                f"{inner} = {outer} & ({value} > {name})\n{masked}",
            )
        masked = textwrap.indent(
            f"{inner} = {outer} & (k{depth} < (t + {k}) % 3)\n{masked}", "    "
        )
        return f"for _ in range((t + {k}) % 3):\n{body}", f"for k{depth} in range(2):\n{masked}"


KERNEL = """
def kernel(x):
    tile, block, t = cuda.shared.array({threads}, T), cuda.blockIdx.x, cuda.threadIdx.x
    a, b, c, d = x[0, block, t], x[1, block, t], x[2, block, t], x[3, block, t]
{body}
    x[0, block, t], x[1, block, t], x[2, block, t], x[3, block, t] = a, b, c, d
"""


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("seed", range(2))
def test_a_random_kernel_agrees_with_numpy(seed, dtype):
    for_a_thread, for_numpy = Program(f"{seed} {dtype.__name__}", dtype).statements(0, 8)
    x = (np.random.default_rng(seed).normal(size=(4, BLOCKS, THREADS)) * 4).astype(dtype)
    known = {"np": np, "T": dtype, "min": np.minimum, "max": np.maximum, "t": np.arange(THREADS)}
    known |= {"mask0": np.ones((BLOCKS, THREADS), bool), **dict(zip(NAMES, x.copy(), strict=True))}
    with np.errstate(all="ignore"):
        exec(for_numpy, known)
    defined = {"cuda": cuda, "T": dtype, "__name__": __name__}
    exec(KERNEL.format(threads=THREADS, body=textwrap.indent(for_a_thread, "    ")), defined)
    with wb.virtual_gpu():
        cuda.jit(defined["kernel"])[BLOCKS, THREADS](x)
    np.testing.assert_array_equal(x, [known[name] for name in NAMES], for_a_thread)
