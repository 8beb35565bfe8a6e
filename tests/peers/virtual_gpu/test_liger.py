"""liger-kernel's own kernels, forward and backward, against plain torch in float64."""

import pytest
import torch
from torch.nn import functional as F

from tests.peers.virtual_gpu.agreement import DTYPES, assert_agree, normal

pytestmark = pytest.mark.parametrize("dtype", DTYPES, ids=str)
ROWS, WIDTH = 6, 200  # not a power of two, so that the masks matter


@pytest.fixture
def liger(gpu):
    from liger_kernel.transformers import functional

    torch.manual_seed(0)
    return functional


def test_rms_norm(liger, dtype):
    assert_agree(
        lambda x, w: liger.liger_rms_norm(x, w, 1e-6),
        lambda x, w: F.rms_norm(x, [WIDTH], w, 1e-6),
        normal(dtype, (ROWS, WIDTH), (WIDTH,)),
    )


def test_fused_add_rms_norm(liger, dtype):
    assert_agree(
        lambda x, r, w: liger.liger_fused_add_rms_norm(x, r, w, 1e-6),
        lambda x, r, w: (F.rms_norm(x + r, [WIDTH], w, 1e-6), x + r),
        normal(dtype, (ROWS, WIDTH), (ROWS, WIDTH), (WIDTH,)),
    )


def test_layer_norm(liger, dtype):
    assert_agree(
        lambda x, w, b: liger.liger_layer_norm(x, w, b, 1e-5),
        lambda x, w, b: F.layer_norm(x, [WIDTH], w, b),
        normal(dtype, (ROWS, WIDTH), (WIDTH,), (WIDTH,)),
    )


def test_group_norm(liger, dtype):
    assert_agree(
        lambda x, w, b: liger.liger_group_norm(x, w, b, 4, 2, 1e-5),
        lambda x, w, b: F.group_norm(x, 2, w, b),
        normal(dtype, (2, 4, 50), (4,), (4,)),
    )


def test_dynamic_tanh(liger, dtype):
    assert_agree(
        liger.liger_dyt,
        lambda x, alpha, gamma, beta: gamma * torch.tanh(alpha * x) + beta,
        normal(dtype, (ROWS, WIDTH), (1,), (WIDTH,), (WIDTH,)),
    )


def test_swiglu(liger, dtype):
    inputs = normal(dtype, (ROWS, WIDTH), (ROWS, WIDTH))
    assert_agree(liger.liger_swiglu, lambda a, b: F.silu(a) * b, inputs)


def test_geglu(liger, dtype):
    inputs = normal(dtype, (ROWS, WIDTH), (ROWS, WIDTH))
    assert_agree(liger.liger_geglu, lambda a, b: F.gelu(a, approximate="tanh") * b, inputs)


def test_softmax(liger, dtype):
    assert_agree(liger.liger_softmax, lambda x: x.softmax(-1), normal(dtype, (ROWS, WIDTH)))


def test_rope(liger, dtype):
    angles = torch.randn(1, 5, 16, device="cuda").repeat(1, 1, 2)
    cos, sin = angles.cos().to(dtype), angles.sin().to(dtype)

    def rotated(x):
        return x * cos + torch.cat([-x[..., 16:], x[..., :16]], -1) * sin

    assert_agree(
        lambda q, k: liger.liger_rope(q, k, cos, sin),
        lambda q, k: (rotated(q), rotated(k)),
        normal(dtype, (2, 3, 5, 32), (2, 1, 5, 32)),
    )


def test_cross_entropy(liger, dtype):
    target = torch.tensor([0, 199, -100, 7, 7, 50], device="cuda")
    assert_agree(
        lambda x: liger.liger_cross_entropy(x, target, label_smoothing=0.1),
        lambda x: F.cross_entropy(x, target, label_smoothing=0.1),
        normal(dtype, (ROWS, WIDTH)),
    )


def test_fused_linear_cross_entropy(liger, dtype):
    target = torch.randint(WIDTH, (ROWS,), device="cuda")
    assert_agree(
        lambda x, w: liger.liger_fused_linear_cross_entropy(x / 4, w, target),
        lambda x, w: F.cross_entropy(x / 4 @ w.T, target),
        normal(dtype, (ROWS, 16), (WIDTH, 16)),
    )


def test_kl_divergence(liger, dtype):
    target = torch.randn(ROWS, WIDTH, device="cuda").softmax(-1).to(dtype)
    assert_agree(
        lambda x: liger.liger_kl_div(x, target, reduction="batchmean"),
        lambda x: F.kl_div(x, target.double(), reduction="batchmean"),
        normal(dtype, (ROWS, WIDTH)),
    )
