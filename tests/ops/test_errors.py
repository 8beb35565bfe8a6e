"""An error names the operator, the argument and what was expected."""

import numpy as np
import pytest

import workbench as wb
from tests.support import MODES, run_in
from workbench import Tensor, nn, ops
from workbench.ops import operations as P

F, I = np.ones((2, 3), np.float32), np.ones((2, 3), np.int32)  # noqa: E741

TYPE_ERRORS = [
    (lambda: ops.softsign(I), "softsign: the dtype of x must be one of float16.*got int32"),
    (lambda: ops.celu(I), "celu: the dtype of x"),
    (lambda: ops.relu(F > 0), "relu: the dtype of x.*got bool"),
    (lambda: ops.relu(F.astype(complex)), "relu: x must have a dtype among.*complex128"),
    (lambda: ops.relu("1"), "relu: x must be a Tensor.*got str"),
    (lambda: ops.relu(None), "relu: x must be a Tensor.*NoneType"),
    (lambda: ops.relu(["a"]), "relu: x must have a dtype"),
    (lambda: ops.relu(np.ma.masked_array(F)), "relu: x is a masked array"),
    (lambda: ops.celu(F, "1"), "celu: alpha must be a float"),
    (lambda: ops.celu(F, [1.0]), "celu: alpha must be a float"),
    (lambda: P.CeLU(True), "celu: alpha must be a float"),
    (lambda: P.IsClose(equal_nan=1), "isclose: equal_nan must be a bool"),
    (lambda: ops.addn(Tensor(F)), "addn: x must be a list or tuple"),
    (lambda: ops.addn([F, I]), r"addn: x\[1\] must have the dtype of x\[0\], float32"),
    (lambda: ops.addn([F, None]), r"addn: x\[1\] must be a Tensor"),
    (lambda: Tensor(F, wb.float16) + Tensor(F, wb.bfloat16), "add: float16 and bfloat16"),
    (lambda: Tensor(I, wb.uint16) * I, "mul: uint16 and int32"),
    (lambda: ops.where(F, F, F), "where: condition must be bool"),
    (lambda: ops.cast(F, "float"), "cast: dtype must be one of"),
    (lambda: ops.cast(F, np.floating), "cast: dtype must be one of"),
    (lambda: ops.sum(F, 1.0), "sum: axis must be an int"),
    (lambda: ops.softmax(I), "softmax: the dtype of x"),
    (lambda: ops.reshape(F, (2.0, 3)), "reshape: shape must be a tuple of ints"),
    (lambda: Tensor({}), "Tensor: input_data must be"),
    (lambda: Tensor.from_numpy([1]), "from_numpy: expected an array"),
    (lambda: wb.jit(3), "jit: fn must be a function"),
    (lambda: wb.source("celu", beta=1), "celu: unknown attribute 'beta'; it has alpha"),
    (lambda: wb.set_context(mode="GRAPH"), "set_context: mode must be GRAPH_MODE"),
    (lambda: wb.set_context(enable_graph_kernel=1), "enable_graph_kernel must be False or True"),
]
VALUE_ERRORS = [
    (lambda: P.CeLU(0.0), "celu: alpha must be finite and not 0"),
    (lambda: nn.CELU(float("nan")), "celu: alpha must be finite"),
    (lambda: ops.celu(F, 1e-60), "celu: alpha.*rounds to 0.0 in float32"),
    (lambda: ops.elu(F, 10**400), "elu: alpha must be a finite number"),
    (lambda: ops.isclose(F, F, rtol=-1.0), "isclose: rtol must be 0 or more"),
    (lambda: ops.gelu(F, "fast"), "gelu: approximate must be one of"),
    (lambda: ops.addn([]), "addn: x must hold at least one"),
    (lambda: ops.addn([F, F[0]]), r"addn: x\[1\] must have the shape of x\[0\], \(2, 3\)"),
    (lambda: ops.isclose(F, F.T), r"isclose: the shapes of x \(2, 3\) and y \(3, 2\)"),
    (lambda: Tensor(I, wb.int8) + 300, "add: y: 300 does not fit int8"),
    (lambda: Tensor([-1], wb.uint8), "-1 does not fit uint8"),
    (lambda: Tensor([2**70]), "does not fit int64"),
    (lambda: Tensor([[1], [1, 2]]), "ragged"),
    (lambda: bool(Tensor(F) > 0), "Only a Tensor of one element"),
    (lambda: ops.relu(Tensor(shape=[None, 2], dtype=wb.float32)), "no values"),
    (lambda: ops.sum(Tensor(shape=[None, 2], dtype=wb.float32)), "no values"),
    (lambda: ops.mean(F, 2), "mean: axis must be from -2 to 1"),
    (lambda: ops.sum(F, (1, -1)), "sum: axis names an axis twice"),
    (lambda: ops.amax(F[:0]), "amax: .*empty axis"),
    (lambda: ops.reshape(F, (4, -1)), r"reshape: shape \(4, -1\) does not fit"),
    (lambda: ops.prelu(F, F[:, 0]), r"prelu: weight must have shape \(1,\) or \(3,\)"),
    (lambda: ops.layer_norm(F, (2,)), "layer_norm: normalized_shape must be the end"),
    (lambda: P.LayerNorm()(F, F[:, 0], F[0]), r"layer_norm: gamma must have shape \(3,\)"),
    (lambda: wb.source("CeLU"), "did you mean 'celu'"),
    (lambda: wb.source("celu", "TPU"), "source: target must be"),
    (lambda: wb.set_context(device_target="TPU"), "device_target must be 'CPU' or"),
    (lambda: wb.set_context(speed=11), "unknown key 'speed'"),
    (lambda: wb.get_context("speed"), "unknown key 'speed'"),
]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("call", "message", "error"),
    [
        *((*case, TypeError) for case in TYPE_ERRORS),
        *((*case, ValueError) for case in VALUE_ERRORS),
    ],
)
def test_bad_input(call, message, error, mode):
    with pytest.raises(error, match=message):
        run_in(mode, call)
