import functools

import torch
import transformers

TEXT = "The sum of many small numbers depends on the order in which a computer adds them up."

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


def tiny(family, attention):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **(TINY | FAMILIES[family]))
    model = transformers.AutoModel.from_config(config, attn_implementation=attention).eval()
    ids = torch.randint(3, 50, (2, 7))
    named = {"attention_mask": torch.tensor([[1] * 7, [1] * 4 + [0] * 3])}
    if config.is_encoder_decoder:
        named["decoder_input_ids"] = ids[:, :5]
    return model.requires_grad_(False), ids, named


@functools.lru_cache(maxsize=1)
def pretrained(name):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return model.requires_grad_(False), transformers.AutoTokenizer.from_pretrained(name)
