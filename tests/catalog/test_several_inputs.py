"""Every elementwise operator of several inputs, and every operator on integers and bool."""

import numpy as np
import pytest

import workbench as wb
from tests.catalog.bounds import DERIVATIVE, VALUE
from tests.support import (
    FLOATS,
    INTEGERS,
    SWEPT_TARGETS,
    as_float64,
    assert_same_bits,
    assert_within,
    backward,
    calls,
    every_float_on_each_target,
    inputs_for,
    is_unary,
    name_of,
    rounded,
    run,
    run_in,
    special_values,
)
from workbench import ops
from workbench.ir.kinds import MAP
from workbench.runtime.tensor import apply

# Their products leave the range of the dtype on the way for pairs as extreme as those here.
# test_transformer_layers.py holds them to the same bounds, in the range that the docs promise.
WITH_OWN_RANGE = ("swiglu", "rotary_position_embedding")
SEVERAL = list(
    calls(lambda op: op.kind is MAP and not is_unary(op) and op.name not in WITH_OWN_RANGE)
)
every_target = pytest.mark.parametrize("target", ["CPU", "GPU"])


def pairs(edges, others, count):
    """Each edge with each edge, and then the others in a random order."""
    random = np.random.default_rng(0)
    x, y = (grid.ravel() for grid in np.meshgrid(edges, edges))
    return [np.concatenate([z, random.permutation(others)[:count]]) for z in (x, y)]


def arguments(call, x, y):
    mask, numbers = np.arange(x.size) % 3 == 0, iter([x, y, np.roll(y, 5)])
    return [mask if name in call.op.masks else next(numbers) for name in call.op.inputs]


@every_float_on_each_target
@pytest.mark.parametrize("call", SEVERAL, ids=name_of)
def test_floats(call, dtype, target):
    x, y = pairs(special_values(dtype), inputs_for(dtype), 65_536 if target == "CPU" else 60)
    inputs = [x, y] if call.op.variadic else arguments(call, x, y)
    with wb.settings(device_target=target):
        actual, exact = run(call, *inputs), call.exact(*inputs, dtype=dtype)
        if exact.dtype == bool:
            np.testing.assert_array_equal(actual, exact)
            return
        assert_within(actual, exact, VALUE[dtype], x, y)
        ones = np.ones_like(x)
        for k in range(len(inputs)) if not call.op.rules.vjp else ():
            if inputs[k].dtype != bool:
                gradient = backward(call, k)
                exact = gradient.exact(ones, *inputs, dtype=dtype)
                assert_within(run(gradient, ones, *inputs), exact, DERIVATIVE[dtype], x, y)


def integer_pairs(dtype):
    if dtype == wb.bool_:
        return pairs(np.array([False, True]), np.array([True, False] * 20), 40)
    info = np.iinfo(dtype)
    edges = [n for n in (info.min, info.min + 1, -3, -1, 0, 1, 2, 5, info.max) if n >= info.min]
    spread = np.random.default_rng(1).integers(info.min, info.max, 50, dtype)
    return pairs(np.array(edges, dtype), spread, 50)


@pytest.mark.parametrize("target", SWEPT_TARGETS)
@pytest.mark.parametrize("dtype", [*INTEGERS, wb.bool_], ids=name_of)
def test_integers_and_bool(dtype, target):
    x, y = integer_pairs(dtype)
    accepted = list(calls(lambda op: op.kind is MAP and dtype in op.dtypes))
    inputs = {call: [x, y, x] if call.op.variadic else arguments(call, x, y) for call in accepted}
    # As one graph, because each kernel takes a moment to compile.
    results = run_in(
        "fused", lambda: [apply(c, *inputs[c]) for c in accepted], device_target=target
    )
    for call, actual in zip(accepted, results, strict=True):
        np.testing.assert_array_equal(actual, call.exact(*inputs[call]), call.op.name, strict=True)


def test_integer_division_and_powers_by_hand():
    x = np.array([7, -7, 7, -7, 5, -128], np.int8)
    y = np.array([2, 2, -2, -2, 0, -1], np.int8)
    assert ops.real_div(x, y).asnumpy().tolist() == [3, -3, -3, 3, 0, -128]
    assert_same_bits(ops.div(x, y), np.float32([3.5, -3.5, -3.5, 3.5, np.inf, 128]))
    powers = ops.pow(np.int32([3, -2, 2, -1, 1, 0]), np.int32([4, 5, -1, -3, -9, 0]))
    assert powers.asnumpy().tolist() == [81, -32, 0, -1, 1, 1]


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_the_four_operations_are_correctly_rounded(dtype):
    x, y = pairs(special_values(dtype), inputs_for(dtype), 65_536)
    for ours, theirs in [
        (ops.add, np.add),
        (ops.sub, np.subtract),
        (ops.mul, np.multiply),
        (ops.div, np.divide),
    ]:
        with np.errstate(all="ignore"):
            assert_same_bits(ours(x, y), theirs(x, y))


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_powers_of_moderate_size(dtype):
    random = np.random.default_rng(4)
    x = rounded(random.uniform(-30, 30, 4000), dtype)
    y = rounded(np.concatenate([random.uniform(-9, 9, 2000), random.integers(-9, 9, 2000)]), dtype)
    with np.errstate(invalid="ignore"):
        exact = as_float64(x) ** as_float64(y)
    assert_within(ops.pow(x, y).asnumpy(), exact, 1 if dtype == wb.float64 else 0.501, x, y)
