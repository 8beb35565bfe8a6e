"""One library's side of `benchmarks.models`."""

import functools
from typing import Any

import numpy as np
import torch
import transformers

import workbench as wb
from benchmarks.worker import median_seconds, serve


@functools.lru_cache(maxsize=1)
def pretrained(name: str) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


class Worker:
    def __init__(self, name: str) -> None:
        self.is_ours = name == "workbench"

    def version(self) -> str:
        return f"torch {torch.__version__}, transformers {transformers.__version__}"

    def prepare(self, name: str, length: int) -> list[float] | str:
        """Compile and warm up. The answer is the last token's logits, or why there are none."""
        try:
            model = pretrained(name)
            run = wb.jit(wb.from_torch(model)) if self.is_ours else torch.inference_mode()(model)
            ids = np.random.default_rng(0).integers(model.config.vocab_size, size=(2, 1, length))
            run(torch.from_numpy(ids[0]), use_cache=False)  # on other tokens than are checked
            self.run = functools.partial(run, torch.from_numpy(ids[1]), use_cache=False)
            return [float(x) for x in np.asarray(self.run().logits)[0, -1]]
        except Exception as error:
            return f"{type(error).__name__}: {error}".splitlines()[0][:120]

    def round(self) -> float:
        return median_seconds(self.run)


if __name__ == "__main__":
    serve(Worker)
