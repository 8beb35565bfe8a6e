"""One library's side of `benchmarks.models`."""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import workbench as wb
from benchmarks.worker import median_seconds, serve
from workbench.backends.cpu import threads

Logits = Callable[[Any], Any]  # from torch's tensor of tokens


@functools.lru_cache(maxsize=1)
def pretrained(name: str) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def logits_of(model: Any) -> Logits:
    return lambda ids: model(ids, use_cache=False).logits


def export(model: Any, ids: Any, path: Path) -> None:
    """For this one length, so that onnxruntime can fold all that does not depend on the tokens."""
    module = torch.nn.Module().eval()
    # Without a mask, transformers calls an operator that the exporter lacks.
    masked = functools.partial(model, attention_mask=torch.ones_like(ids))
    module.model, module.forward = model, logits_of(masked)
    torch.onnx.export(module, (ids,), path, input_names=["ids"], opset_version=17, dynamo=False)


def in_onnxruntime(model: Any, ids: Any) -> Logits:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads.count()
    with tempfile.TemporaryDirectory(dir=".") as folder:
        export(model, ids, path := Path(folder, "model.onnx"))
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda ids: session.run(None, {"ids": ids.numpy()})[0]


LIBRARIES: dict[str, Callable[[Any, Any], Logits]] = {
    "workbench": lambda model, _: logits_of(wb.jit(wb.from_torch(model))),
    "torch": lambda model, _: logits_of(torch.inference_mode()(model)),
    "onnxruntime": in_onnxruntime,
}


class Worker:
    def __init__(self, name: str) -> None:
        self.convert = LIBRARIES[name]

    def prepare(self, name: str, length: int) -> list[float] | str:
        """Compile and warm up. The answer is the last token's logits, or why there are none."""
        try:
            model = pretrained(name)
            ids = np.random.default_rng(0).integers(model.config.vocab_size, size=(2, 1, length))
            first, second = torch.from_numpy(ids)
            run = self.convert(model, first)
            run(first)  # on other tokens than are checked
            self.run = functools.partial(run, second)
            return [float(x) for x in np.asarray(self.run())[0, -1]]
        except Exception as error:
            return f"{type(error).__name__}: {error}".splitlines()[0][:120]

    def round(self) -> float:
        return median_seconds(self.run)


if __name__ == "__main__":
    serve(Worker)
