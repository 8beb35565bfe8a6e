"""`blame` on torch's Modules, against torch's own runs in low precision."""

import copy

import pytest
import torch
from torch import nn

import workbench as wb
from tests.peers.from_torch.models import TEXT, pretrained, tiny


def dumped(model, *inputs):
    """The hooks are left on the model, as they easily are."""
    dump = {}
    for name, module in model.named_modules():
        module.register_forward_hook(lambda _, __, y, name=name: dump.update({name: y}))
    model(*inputs)
    return dump


def relative(low, precise):
    return float((low.float() - precise).norm() / precise.norm())


def test_the_errors_are_those_of_torchs_own_run():
    torch.manual_seed(0)
    shared = nn.Linear(64, 64)
    model = nn.Sequential(shared, nn.GELU(), nn.Sequential(nn.Linear(64, 64), nn.Dropout()), shared)
    model, x = model.eval().requires_grad_(False), torch.randn(32, 64)
    report = wb.blame(model, x)
    assert [layer.name for layer in report.layers] == ["1", "2.0", "0"]
    low = copy.deepcopy(model).bfloat16()
    assert report.total == pytest.approx(relative(low(x.bfloat16()), model(x)), rel=0.05)
    alone = model[3](low[2](model[:2](x).bfloat16()).float())
    assert report.layers[1].alone == pytest.approx(relative(alone, model(x)), rel=0.05)
    assert wb.blame(lambda x: wb.from_torch(model)(x), x).layers == report.layers


def test_a_norm_that_computes_in_float32_does_not_overflow():
    model, ids, _ = tiny("llama", "sdpa")
    model.embed_tokens.weight[:, 0] = 25000
    report = wb.blame(model, ids, dtype="float16")
    assert "layers.0.input_layernorm" in [layer.name for layer in report.layers]
    assert not any(layer.overflow for layer in report.layers)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_a_dump_of_torchs_run(dtype):
    model, ids, _ = tiny("llama", "sdpa")
    other = copy.deepcopy(model).to(dtype)
    sound = dumped(other, ids)
    assert wb.blame(model, ids, dtype=dtype, dump=sound).verdict == "rounding"
    assert wb.blame(other, ids, dtype=dtype, dump=sound).verdict == "rounding"
    assert type(sound["norm"]) is torch.Tensor
    other.layers[0].post_attention_layernorm.variance_epsilon = 1e-4
    report = wb.blame(model, ids, dtype=dtype, dump=dumped(other, ids))
    assert report.worst.name == "layers.0.post_attention_layernorm"


def test_in_distilgpt2_the_head_is_the_layer_that_cannot_take_bfloat16():
    model, tokenizer = pretrained("distilbert/distilgpt2")
    report = wb.blame(model, tokenizer(TEXT, return_tensors="pt").input_ids, metric="kl")
    assert report.worst.name == "lm_head"
    assert report.worst.alone > 0.5 * report.total
