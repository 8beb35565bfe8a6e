"""Random graphs, shapes, layouts and dtypes: all modes agree bit for bit, and with NumPy."""

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import workbench as wb
from tests.support import FLOATS, as_float64, assert_same_bits, run_in
from workbench import ops
from workbench.ir.special import fma


def quick(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],  # shrinking would compile hundreds of kernels
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def promoted(*inputs):
    """The rules of promotion, for the dtypes used here."""
    floats = [x.dtype for x in inputs if x.dtype in FLOATS]
    return max(floats or [x.dtype for x in inputs], key=lambda dtype: dtype.itemsize)


def widened(function):
    """Widen, compute, round once."""

    def replay(*inputs):
        dtype = promoted(*inputs)
        compute = np.float32 if dtype in FLOATS[:2] else dtype
        return np.asarray(function(*(x.astype(compute) for x in inputs))).astype(dtype)

    return replay


def last(function, **keywords):
    return lambda x: function(x, -1, **keywords) if x.ndim and x.shape[-1] else x


def softsign(x):
    if x.dtype != wb.float32:
        return widened(plain_softsign)(x)
    x = np.asarray(np.clip(x, np.float32(-1e30), np.float32(1e30)))
    share = np.float32(1) / (np.float32(1) + np.abs(x))
    guess = x * share
    return fma(-(fma(np.abs(x), guess, -x) + guess), share, guess)


def plain_softsign(x):
    return np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x))) if x.dtype.kind == "f" else x


# name: (ours, NumPy's). These are correctly rounded step by step, so NumPy gives the same bits.
EXACT = {
    "add": (lambda x, y: x + y, widened(np.add)),
    "sub": (lambda x, y: x - y, widened(np.subtract)),
    "mul": (lambda x, y: x * y, widened(np.multiply)),
    "triple": (lambda x: 3 * x, widened(lambda x: x * x.dtype.type(3))),
    "neg": (lambda x: -x, widened(np.negative)),
    "abs": (lambda x: abs(x), widened(np.abs)),
    "relu": (lambda x: ops.relu(x), widened(lambda x: np.where(x <= 0, 0 * np.ones_like(x), x))),
    "softsign": (lambda x: ops.softsign(x) if x.dtype in FLOATS else x, softsign),
    "addn": (
        lambda x: ops.addn([x, -x * x, x]),
        lambda x: widened(lambda a, b: a + b + a)(x, widened(lambda a: -a * a)(x)),
    ),
    "where": (lambda x, y: ops.where(x < y, y, x), widened(lambda x, y: np.where(x < y, y, x))),
    "to_float32": (lambda x: x.astype(wb.float32), lambda x: x.astype(np.float32)),
    "flatten": (lambda x: x.reshape(-1), lambda x: x.reshape(-1)),
    "max": (last(ops.amax), last(np.max)),
    "min_kept": (last(ops.amin, keepdims=True), last(np.min, keepdims=True)),
}
INEXACT = {
    "celu": lambda x: ops.celu(x, 0.7),
    "gelu": lambda x: ops.gelu(x),
    "div": lambda x, y: x / y,
    "sum": last(ops.sum),
    "sum_first": lambda x: ops.sum(x, 0),
    "mean_kept": last(ops.mean, keep_dims=True),
    "softmax": lambda x: ops.softmax(x),
}
OURS = {name: pair[0] for name, pair in EXACT.items()} | INEXACT

LAYOUTS = {
    "plain": lambda x: x,
    "transposed": lambda x: np.array(x.T, order="C").T,
    "reversed": lambda x: np.flip(np.flip(x).copy()) if x.ndim else x,
    "gaps": lambda x: np.repeat(x, 2, -1)[..., ::2] if x.ndim else x,
    "broadcast": lambda x: np.broadcast_to(x[..., :1], x.shape) if x.ndim else x,
}


@st.composite
def programs(draw, names, dtypes):
    """Some inputs, and steps that each name their operands among all that came before."""
    base = draw(st.sampled_from([(), (37,), (3, 3), (2, 41), (2, 3, 5), (0, 3), (4, 1)]))
    shapes = [
        base,
        *draw(
            st.lists(arrays.broadcastable_shapes(base, max_dims=len(base), max_side=1), max_size=2)
        ),
    ]
    shapes += [base[1:]] * draw(st.booleans())
    family = draw(st.sampled_from(dtypes))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    inputs = [
        LAYOUTS[draw(st.sampled_from(sorted(LAYOUTS)))](
            np.asarray(random.normal(0, 3, shape)).astype(draw(st.sampled_from(family)))
        )
        for shape in shapes
    ]
    back = st.integers(1, 3)
    steps = draw(
        st.lists(st.tuples(st.sampled_from(sorted(names)), back, back), min_size=3, max_size=9)
    )
    return inputs, steps, draw(st.integers(2, 4))


def interpret(table, program, inputs):
    _, steps, also = program
    values = list(inputs)
    for name, first, second in steps:
        x, y = values[-first % len(values)], values[-second % len(values)]
        try:
            np.broadcast_shapes(x.shape, y.shape)
        except ValueError:
            y = x
        values.append(table[name](*(x, y)[: OURS[name].__code__.co_argcount]))
    return [values[-1], values[-also % len(values)]]


MIXES = [
    [wb.float16, wb.float32],
    [wb.bfloat16],
    [wb.float32, wb.int16],
    [wb.float64],
    [wb.int8, wb.int32],
]


@pytest.mark.slow
@quick(40)
@given(programs(EXACT, MIXES))
def test_every_mode_gives_what_numpy_does(program):
    with np.errstate(all="ignore"):
        expected = interpret({name: pair[1] for name, pair in EXACT.items()}, program, program[0])
    for mode in ("eager", "graph", "fused"):
        results = run_in(mode, lambda *inputs: interpret(OURS, program, inputs), *program[0])
        for actual, wanted in zip(results, expected, strict=True):
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
            np.testing.assert_array_equal(as_float64(actual), as_float64(wanted))


def check_modes_agree(program, target):
    def function(*inputs):
        positions = tuple(range(len(inputs)))
        values, gradients = wb.value_and_grad(lambda *xs: interpret(OURS, program, xs), positions)(
            *inputs
        )
        return [*values, *gradients]

    eager, *others = (
        run_in(mode, function, *program[0], device_target=target)
        for mode in ("eager", "graph", "fused")
    )
    for results in others:
        for actual, expected in zip(results, eager, strict=True):
            assert_same_bits(actual, expected)


@pytest.mark.slow
@quick(25)
@given(programs(OURS, [[wb.float16], [wb.float32]]))
def test_modes_agree_on_values_and_gradients_on_the_cpu(program):
    check_modes_agree(program, "CPU")


@pytest.mark.slow
@quick(20)
@given(programs(OURS, [[dtype] for dtype in FLOATS]))
def test_modes_agree_on_values_and_gradients_on_the_gpu_or_its_simulator(program):
    check_modes_agree(program, "GPU")
