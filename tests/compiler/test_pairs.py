"""A bfloat16 matmul has the same bits whether or not the CPU multiplies pairs."""

import numpy as np
import pytest

import workbench as wb
from tests.support import assert_same_bits
from workbench import ops
from workbench.compiler.codegen import registers

ORDERS = {"C": np.ascontiguousarray, "F": np.asfortranarray}


def factors(rng, M, K, N):
    """Usual blocks, and then ones whose factors, products or sums are subnormal or not finite."""
    a, b = rng.normal(size=(M, K)), rng.normal(size=(K, N))
    yield a, b
    for a_scale, b_scale in ((2.0**-130, 2.0**100), (2.0**-64, 2.0**-66), (2.0**-55, 2.0**-55)):
        yield a * a_scale, b * b_scale
    yield -abs(a) * 2.0**-100, abs(b) * 2.0**-100  # each term underflows to -0
    lone = np.zeros_like(b)
    lone[-1, -1] = 2.0**-133
    yield a * 2.0**120, lone
    a[M // 2, 3], b[5, N // 2] = np.inf, np.nan
    yield a, b


@pytest.fixture
def _with_pairs(monkeypatch):
    """On a CPU without the instruction, two multiply-adds stand in for it."""
    here = registers.of_this_cpu()._replace(has_pairs=True)
    monkeypatch.setattr(registers, "of_this_cpu", lambda: here)


@pytest.mark.slow
@pytest.mark.usefixtures("_with_pairs")
@pytest.mark.parametrize("orders", ["CC", "CF", "FC"])
@pytest.mark.parametrize("depth", [1062, 513])
def test_pairs_change_no_bit(orders, depth):
    for pair in factors(np.random.default_rng(0), 61, depth, 83):
        a, b = (ORDERS[o](x.astype(wb.bfloat16)) for o, x in zip(orders, pair, strict=True))
        tensors = [wb.Tensor.from_numpy(x) for x in (a, b)]
        widened = ops.matmul(a.astype(np.float32), b.astype(np.float32))
        assert_same_bits(ops.matmul(*tensors), ops.cast(widened, wb.bfloat16))
    assert "fma_pairs" in wb.explain(ops.matmul, *tensors).kernels[0].source
