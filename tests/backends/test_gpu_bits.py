"""The virtual GPU gives a device's bits for our kernels.

The device is a real one, or the stand-in for the CUDA driver, which shares no code with it.
"""

import numpy as np
import pytest

import workbench as wb
from tests.backends.gpu_marks import real_gpu
from tests.support import FLOATS, assert_same_bits, calls, name_of, run_in, special_values
from workbench import ops
from workbench.runtime.tensor import apply

pytestmark = real_gpu


def assert_both_agree(function, *inputs):
    on_device = run_in("fused", function, *inputs, device_target="GPU", allow_simulator=False)
    with wb.virtual_gpu() as gpu:
        on_virtual = run_in("fused", function, *inputs, device_target="GPU")
    assert gpu.launches
    for actual, expected in zip(on_virtual, on_device, strict=True):
        assert_same_bits(actual, expected)


def draw(dtype, *shape, seed=0):
    return np.random.default_rng(seed).normal(0, 3, shape).astype(dtype)


@pytest.mark.parametrize("dtype", [*FLOATS, wb.int32], ids=name_of)
def test_every_operator_of_elements_and_rows(dtype):
    """Several to a kernel, as each compile takes a moment."""
    x, y = draw(dtype, 5, 70), draw(dtype, 5, 70, seed=1)
    if dtype in FLOATS:
        special = special_values(dtype)[:70]
        x[0, : len(special)] = y[1, : len(special)] = special
    accepted = [call for call in calls() if dtype in call.op.dtypes]

    def results(batch, x, y):
        def arguments(op):
            return [y > 0 if n in op.masks else (x, y)[k % 2] for k, n in enumerate(op.inputs)]

        return [apply(call, *arguments(call.op)) for call in batch]

    for start in range(0, len(accepted), 8):
        assert_both_agree(lambda x, y, k=start: results(accepted[k : k + 8], x, y), x, y)


def test_spread_rows_products_moves_and_attention_with_their_gradients():
    def loss(q, long):
        moved = ops.cumsum(ops.embedding([3, 3, 0], q[0]), 0)
        attended = ops.scaled_dot_product_attention(q, q, q, is_causal=True)
        return (attended @ moved.T).sum() + (ops.softmax(long) * long).sum()

    assert_both_agree(wb.grad(loss, (0, 1)), draw(wb.float32, 2, 40, 16), draw(wb.float32, 9000))
