"""flash-linear-attention's own kernels, forward and backward, against recurrences in float64."""

import importlib

import pytest
import torch
from torch.nn import functional as F

from tests.peers.virtual_gpu.agreement import BOUNDS, DTYPES, TF32, assert_agree, normal

both_dtypes = pytest.mark.parametrize("dtype", DTYPES, ids=str)
HEADS = (1, 80, 2, 32)  # batch, time, heads, width: a whole chunk of 64 steps, and part of one


@pytest.fixture
def fla(gpu, monkeypatch):
    """It looks at the GPU as it is imported."""
    monkeypatch.setenv("WORKBENCH_AUTOTUNE_TRIALS", "1")  # as compiling takes nearly all the time
    torch.manual_seed(0)
    return lambda name: importlib.import_module(f"fla.{name}")


def linear_attention(q, k, v, log_decay, beta=None):
    """The state decays, and then gains k vᵀ; with `beta`, by the delta rule."""
    state, outputs = q.new_zeros(len(q), q.shape[2], k.shape[3], v.shape[3]), []
    log_decay = log_decay if log_decay.dim() == 4 else log_decay[..., None]
    for t in range(q.shape[1]):
        state, value = state * log_decay[:, t, :, :, None].exp(), v[:, t]
        if beta is not None:
            value = beta[:, t, :, None] * (value - torch.einsum("bhk,bhkv->bhv", k[:, t], state))
        state = state + k[:, t, :, :, None] * value[:, :, None]
        outputs.append(torch.einsum("bhk,bhkv->bhv", q[:, t], state))
    return torch.stack(outputs, 1) / q.shape[3] ** 0.5


def gate(*shape):
    return F.logsigmoid(torch.randn(shape, device="cuda") + 2)


@both_dtypes
def test_chunked_simple_gla(fla, dtype):
    assert_agree(
        lambda *inputs: fla("ops.simple_gla").chunk_simple_gla(*inputs)[0],
        linear_attention,
        [*normal(dtype, HEADS, HEADS, HEADS), gate(*HEADS[:3])],
        max(TF32, BOUNDS[dtype]),
    )


@both_dtypes
def test_recurrent_gla(fla, dtype):
    assert_agree(
        lambda *inputs: fla("ops.gla").fused_recurrent_gla(*inputs)[0],
        linear_attention,
        [*normal(dtype, HEADS, HEADS, HEADS), gate(*HEADS)],
    )


def test_chunked_gla(fla):
    assert_agree(
        lambda *inputs: fla("ops.gla").chunk_gla(*inputs)[0],
        linear_attention,
        [*normal(torch.bfloat16, HEADS, HEADS, HEADS), gate(*HEADS)],
    )


def test_chunked_gated_delta_rule(fla):
    q, k, v = normal(torch.bfloat16, HEADS, HEADS, HEADS)
    beta = torch.rand(HEADS[:3], device="cuda").bfloat16()
    assert_agree(
        lambda *inputs: fla("ops.gated_delta_rule").chunk_gated_delta_rule(*inputs)[0],
        linear_attention,
        [q, F.normalize(k, dim=-1), v, gate(*HEADS[:3]), beta],
    )


def test_softmax_attention(fla):
    def reference(*inputs):
        by_head = [x.transpose(1, 2) for x in inputs]
        return F.scaled_dot_product_attention(*by_head, is_causal=True).transpose(1, 2)

    inputs = normal(torch.bfloat16, HEADS, HEADS, HEADS)
    assert_agree(fla("ops.attn").parallel_attn, reference, inputs)


@both_dtypes
def test_l2_norm(fla, dtype):
    inputs = normal(dtype, (7, 60))
    assert_agree(fla("modules.norm.l2norm").l2norm, lambda x: F.normalize(x, dim=-1), inputs)


@both_dtypes
def test_gated_rms_norm(fla, dtype):
    assert_agree(
        lambda x, g, w: fla("modules.norm.fused_norm_gate").rms_norm_gated(x, g, w, None, eps=1e-6),
        lambda x, g, w: F.rms_norm(x, [60], w, 1e-6) * F.silu(g),
        normal(dtype, (7, 60), (7, 60), (60,)),
    )
