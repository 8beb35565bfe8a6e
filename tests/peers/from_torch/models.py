import functools

import torch
import transformers

TEXT = "The sum of many small numbers depends on the order in which a computer adds them up."


@functools.lru_cache(maxsize=1)
def pretrained(name):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return model.requires_grad_(False), transformers.AutoTokenizer.from_pretrained(name)
