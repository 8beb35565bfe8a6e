"""The layers that `benchmarks.convolution` times, and one library's side of that."""

import functools
import io
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.worker import median_seconds, serve
from workbench.ir.dtypes import Array

Run = Callable[[], Any]
RESNET = "ResNet-50"
THREADS = int(os.environ.get("NUMBA_NUM_THREADS") or os.cpu_count() or 1)


class Layer(NamedTuple):
    image: tuple[int, ...]
    weight: tuple[int, ...]
    stride: int = 1
    padding: int = 0  # at both ends; along a sequence, only in front
    groups: int = 1
    transposed: bool = False

    @property
    def rank(self) -> int:
        return len(self.image) - 1

    @property
    def ends(self) -> tuple[int, int]:
        return self.padding, self.padding * (self.rank > 1)

    def inputs(self, batch: int, dtype: str) -> list[Array]:
        random = np.random.default_rng(0)
        shapes = (batch, *self.image), self.weight, self.weight[int(self.transposed)]
        return [(random.standard_normal(shape) / 8).astype(dtype) for shape in shapes]


LAYERS = {
    "3 × 3, 64 on 56²": Layer((64, 56, 56), (64, 64, 3, 3), padding=1),
    "3 × 3, 256 on 14²": Layer((256, 14, 14), (256, 256, 3, 3), padding=1),
    "1 × 1, 512 to 128 on 28²": Layer((512, 28, 28), (128, 512, 1, 1)),
    "7 × 7 stem on 224²": Layer((3, 224, 224), (64, 3, 7, 7), stride=2, padding=3),
    "depthwise 3 × 3, 144 on 56²": Layer((144, 56, 56), (144, 1, 3, 3), padding=1, groups=144),
    "causal depthwise 4, 768 on 1,024": Layer((768, 1024), (768, 1, 4), padding=3, groups=768),
    "transposed 4 × 4, 128 to 64 on 28²": Layer((128, 28, 28), (128, 64, 4, 4), 2, 1, 1, True),
}


def _ours(layer: Layer, arrays: list[Array], is_backward: bool) -> Run:
    import workbench as wb

    def function(x: Any, w: Any, b: Any) -> Any:
        if layer.transposed:
            return wb.ops.conv_transpose2d(x, w, b, layer.stride, layer.padding)
        convolve = getattr(wb.ops, f"conv{layer.rank}d")
        return convolve(x, w, b, layer.stride, "pad", layer.ends * layer.rank, 1, layer.groups)

    inputs = list(map(wb.Tensor, arrays))
    if not is_backward:
        return functools.partial(function, *inputs)
    gradients = wb.ops.GradOperation(get_all=True, sens_param=True)(function)
    return functools.partial(wb.jit(gradients), *inputs, function(*inputs) * 0 + 1)


def _torch(
    layer: Layer, arrays: list[Array], is_backward: bool, last: bool = False, compiles: bool = False
) -> Run:
    import torch
    from torch.nn import functional as F

    def function(x: Any, w: Any, b: Any) -> Any:
        if layer.transposed:
            return F.conv_transpose2d(x, w, b, layer.stride, layer.padding)
        if layer.rank == 2:
            return F.conv2d(x, w, b, layer.stride, layer.padding, 1, layer.groups)
        y = F.conv2d(x, w, b, layer.stride, (0, layer.padding), 1, layer.groups)
        return y[..., : x.shape[-1]]

    order = torch.channels_last if last else torch.contiguous_format
    x, w, b = map(torch.tensor, arrays)
    images = (each if layer.rank == 2 else each.unsqueeze(2) for each in (x, w))
    inputs = [*(each.contiguous(memory_format=order) for each in images), b]
    run: Any = function
    if compiles:
        from torch._functorch import config

        torch.compiler.reset()
        config.donated_buffer = False  # or the backward pass could run only once
        run = torch.compile(function, dynamic=False, fullgraph=True)
    if not is_backward:
        return functools.partial(run, *inputs)
    y = run(*(each.requires_grad_() for each in inputs))
    return functools.partial(torch.autograd.grad, y, inputs, torch.ones_like(y), retain_graph=True)


def _jax(layer: Layer, arrays: list[Array], is_backward: bool) -> Run:
    """With the channels last, as jax's users keep them."""
    import jax

    names = ("NHWC", "HWIO", "NHWC") if layer.rank == 2 else ("NWC", "WIO", "NWC")
    strides, (x, w, b) = (layer.stride,) * layer.rank, arrays

    def function(x: Any, w: Any, b: Any) -> Any:
        if layer.transposed:
            ends = [(w.shape[0] - 1 - layer.padding,) * 2] * layer.rank
            return jax.lax.conv_transpose(x, w, strides, ends, None, names, True) + b
        ends = [layer.ends] * layer.rank
        return (
            jax.lax.conv_general_dilated(x, w, strides, ends, None, None, names, layer.groups) + b
        )

    last = np.moveaxis(x, 1, -1), np.moveaxis(w, (0, 1), (-1, -2)), b
    run, arguments = jax.jit(function), [jax.numpy.array(np.ascontiguousarray(x)) for x in last]
    if is_backward:
        y, back = jax.vjp(run, *arguments)
        run, arguments = jax.jit(lambda back, dy: back(dy)), [back, jax.numpy.ones_like(y)]
    return lambda: jax.block_until_ready(run(*arguments))


def _session(model: bytes, x: Array) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda: session.run(None, {"x": x})[0]


def _onnxruntime(layer: Layer, arrays: list[Array], is_backward: bool) -> Run:
    """The weights are constants of the graph, so it packs them ahead of time."""
    from onnx import helper, numpy_helper

    if is_backward:
        raise NotImplementedError("no gradients")
    x, w, b = arrays
    node = helper.make_node(
        "ConvTranspose" if layer.transposed else "Conv",
        ["x", "w", "b"],
        ["y"],
        strides=[layer.stride] * layer.rank,
        pads=[n for n in layer.ends for _ in range(layer.rank)],
        group=layer.groups,
    )
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    ends = [
        [helper.make_tensor_value_info(*each)] for each in (("x", kind, x.shape), ("y", kind, None))
    ]
    constants = [numpy_helper.from_array(w, "w"), numpy_helper.from_array(b, "b")]
    graph = helper.make_graph([node], "layer", *ends, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return _session(model.SerializeToString(), x)


PREPARERS: dict[str, Callable[[Layer, list[Array], bool], Run]] = {
    "workbench": _ours,
    "torch": _torch,
    "torch, channels last": functools.partial(_torch, last=True),
    "jax.jit": _jax,
    "onnxruntime": _onnxruntime,
    "torch.compile": functools.partial(_torch, last=True, compiles=True),
}


def _resnet(name: str) -> Run:
    import torch
    import transformers

    model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    x = torch.from_numpy(np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32))
    if name == "onnxruntime":
        file: Any = io.BytesIO()
        torch.onnx.export(model, (x,), file, input_names=["x"], dynamo=False)
        return _session(file.getvalue(), x.numpy())
    if name == "workbench":
        import workbench as wb

        run = wb.jit(wb.from_torch(model, fallback=False))
    else:
        order = torch.contiguous_format if name == "torch" else torch.channels_last
        run, x = torch.inference_mode()(model.to(memory_format=order)), x.to(memory_format=order)
    return lambda: run(x).logits


class Worker:
    def __init__(self, name: str) -> None:
        self.name = name

    def prepare(self, label: str, batch: int, dtype: str, is_backward: bool) -> float | str:
        """Compile and warm up. The answer is the first result's norm, or why there is none."""
        try:
            if label == RESNET:
                self.run = _resnet(self.name)
            else:
                layer = LAYERS[label]
                self.run = PREPARERS[self.name](layer, layer.inputs(batch, dtype), is_backward)
            result = self.run()
            first = result[0] if isinstance(result, tuple) else result
            return float(np.linalg.norm(np.asarray(first).astype(np.float64)))
        except Exception as error:  # each library refuses in its own way
            return f"{type(error).__name__}: {error}".splitlines()[0][:120]

    def round(self) -> float:
        return median_seconds(self.run)

    def cpu_round(self) -> float:
        """The least CPU time of a few calls, which other work on the machine disturbs less."""
        times = [time.process_time()]
        while len(times) < 3 or times[-1] - times[0] < 0.02:
            self.run()
            times.append(time.process_time())
        return float(np.diff(times).min())


if __name__ == "__main__":
    serve(Worker)
