"""The layers of a transformer: the same lines on MindSpore's CPU device, and the Ascend route."""

import mindspore
import numpy as np
import pytest

import workbench as wb
from tests.on_mindspore.test_route import check_against_cpu, normal, with_gradients
from tests.on_mindspore.test_surface import assert_same, outcome
from workbench import ops

# MindSpore runs rms_norm, swiglu and rotary_position_embedding on an NPU only.
SAME = """
ops.sin(x); P.Cos()(h); x.sin(); x.cos(); ms.grad(ops.sin)(x); ms.grad(ops.cos)(x)
ops.clamp(x, -1, 1); ops.clamp(i, max=3); ops.clamp(x, x[1], x[0]); x.clamp(min=0.25); ops.clamp(x)
ms.grad(lambda p: ops.clamp(p, -1.5, 1.0))(x)
ops.masked_fill(x, b, 7.0); P.MaskedFill()(h, b[0], Tensor(2.0, ms.float16)); i.masked_fill(b, 9)
ops.tril(x); ops.triu(i, 1); P.Tril(-1)(x); P.Triu(2)(b); x.tril(1); x.triu(); ms.grad(ops.triu)(x)
ops.logsumexp(x, 1); ops.logsumexp(x, (0, 1), True); x.logsumexp(0)
ops.argmax(x); ops.argmax(x, 1, True); P.Argmax()(x); P.Argmax(0, ms.int64)(i); x.argmax(axis=0)
x.argmax(dim=1, keepdim=True); ops.argmax(x, 2)
ops.var(x); ops.var(x, 1, 1, True); ops.var(x, 0, True); x.var(axis=1, ddof=1); x.var(); x.var(1)
ops.cross_entropy(x, i[0, :2] % 3); ops.cross_entropy(x, i[0, :2], ignore_index=-1)
ops.cross_entropy(x, i[1, :2] % 3, abs(x[0]), label_smoothing=0.2)
ops.cross_entropy(x, ops.softmax(-x), abs(x[0]), reduction="none", label_smoothing=0.2)
nn.CrossEntropyLoss(abs(x[0]), reduction="sum")(x, i[1, :2] % 3); nn.CrossEntropyLoss()(x, abs(x))
ms.grad(lambda p: ops.cross_entropy(p, i[1, :2] % 3))(x); nn.CrossEntropyLoss(label_smoothing=2.0)
"""


@pytest.mark.parametrize("line", SAME.strip().replace("\n", "; ").split("; "))
def test_the_same_result_or_type_of_error(line):
    assert_same(outcome(wb, line), outcome(mindspore, line))


FUNCTIONS = {
    "triangles": (with_gradients(lambda x: ops.tril(x, 1) * ops.triu(x), 1), normal(2, 3, 4)),
    "argmax": (lambda x: ops.argmax(x, 1), normal(3, 4)),
    "rms-norm": (with_gradients(ops.RmsNorm(), 2), normal(2, 3, 4), normal(4)),
    "probabilities": (with_gradients(ops.cross_entropy, 2), normal(3, 4), abs(normal(3, 4))),
    "swiglu": (with_gradients(ops.swiglu, 1), normal(3, 4)),
    "rotation": (
        with_gradients(ops.rotary_position_embedding, 3),
        normal(3, 4),
        normal(4),
        normal(4),
    ),
    "indices": (with_gradients(ops.cross_entropy, 1), normal(3, 4), np.array([3, -100, 0])),
    "argmax-class": (ops.Argmax(), normal(3, 4)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_ascend_route_agrees_with_our_cpu(each_mode, name):
    check_against_cpu(*FUNCTIONS[name])
