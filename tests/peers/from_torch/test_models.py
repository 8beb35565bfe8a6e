"""Hugging Face's models give torch's outputs."""

import numpy as np
import pytest
import torch
import transformers

import workbench as wb
from tests.peers.from_torch.models import TEXT, pretrained

TINY = {
    "vocab_size": 50,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
GROUPED = {"num_key_value_heads": 1, "head_dim": 8}
FAMILIES = {
    "bert": {},
    "distilbert": {"hidden_dim": 24},
    "roberta": {},
    "gpt2": {},
    "gpt_neox": {},
    "opt": {"ffn_dim": 24, "word_embed_proj_dim": 16},
    "llama": GROUPED,
    "qwen3": GROUPED,
    "mistral": GROUPED | {"sliding_window": 3},
    "gemma": GROUPED,
    "t5": {"d_ff": 24, "d_kv": 8, "num_decoder_layers": 1},
}


def relative_error(ours, theirs):
    return np.linalg.norm(np.asarray(ours) - theirs.numpy()) / np.linalg.norm(theirs.numpy())


def tiny(family, attention, **options):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **(TINY | options))
    model = transformers.AutoModel.from_config(config, attn_implementation=attention).eval()
    ids = torch.randint(3, 50, (2, 7))
    named = {"attention_mask": torch.tensor([[1] * 7, [1] * 4 + [0] * 3])}
    if config.is_encoder_decoder:
        named["decoder_input_ids"] = ids[:, :5]
    return model.requires_grad_(False), ids, named


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_tiny_model_of_each_family(family, attention):
    model, ids, named = tiny(family, attention, **FAMILIES[family])
    converted = wb.from_torch(model)
    ours = wb.exact(lambda ids: converted(ids, **named).last_hidden_state, ids)
    assert relative_error(ours, model(ids, **named).last_hidden_state) < 1e-6


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_a_pretrained_model_gives_torchs_logits_on_our_kernels(name):
    try:
        model, tokenizer = pretrained(name)
    except OSError:
        if "distilgpt2" in name:
            raise
        pytest.skip(f"{name} cannot be loaded here")
    inputs = tokenizer(TEXT, return_tensors="pt")
    ours = wb.jit(wb.from_torch(model))(**inputs)
    assert ours.logits.dtype == np.float32
    assert relative_error(ours.logits, model(**inputs).logits) < 2e-5
