"""What the tests that go through the whole catalogue cannot see of these operators."""

import numpy as np
import pytest

import workbench as wb
from tests.catalog.bounds import ACTIVATION, DERIVATIVE, VALUE
from tests.support import (
    FLOATS,
    as_float64,
    assert_same_bits,
    assert_within,
    name_of,
    rounded,
    run_in,
)
from workbench import Tensor, ops
from workbench.ops import operations as P

every_float = pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
every_target = pytest.mark.parametrize("target", ["CPU", "GPU"])
# Each kernel takes a moment to compile, so the dtypes are shared out between the targets.
every_float_somewhere = pytest.mark.parametrize(
    ("dtype", "target"), list(zip(FLOATS, ["GPU", "CPU", "CPU", "GPU"], strict=True)), ids=str
)
PULL = ops.GradOperation(get_all=True, sens_param=True)
INF = np.inf


def draws(dtype, *shapes):
    random = np.random.default_rng(0)
    return [rounded(random.normal(0, 3, shape), dtype) for shape in shapes]


@every_float_somewhere
def test_swiglu_rounds_once(dtype, target):
    x, dy = draws(dtype, (5, 2 * 37), (5, 37))
    x[0, :37] = np.linspace(-80, 80, 37)
    gate, up, seed = (
        each.astype(np.longdouble) for each in map(as_float64, (x[:, :37], x[:, 37:], dy))
    )
    share = 1 / (1 + np.exp(-gate))
    with wb.settings(device_target=target):
        y, [dx] = ops.swiglu(x).asnumpy(), PULL(wb.jit(ops.swiglu))(x, dy)
    assert_within(y, gate * share * up, ACTIVATION[dtype])
    assert_within(dx.asnumpy()[:, 37:], gate * share * seed, DERIVATIVE[dtype])
    near_root = as_float64((abs(gate + 1.28) < 0.5) * abs(up * seed) / 8)  # as for silu
    by_gate = share * (1 + gate * (1 - share)) * up * seed
    assert_within(dx.asnumpy()[:, :37], by_gate, DERIVATIVE[dtype], floor=near_root)


@every_float_somewhere
@pytest.mark.parametrize("mode", [0, 1])
def test_a_rotation_and_its_gradient_round_once(mode, dtype, target):
    x, dy = draws(dtype, (2, 5, 38), (2, 5, 38))
    angles = np.arange(5)[:, None] * 0.7 ** np.arange(19)
    angles = np.repeat(angles, 2, -1) if mode else np.tile(angles, 2)
    cos, sin = rounded(np.cos(angles), dtype), rounded(np.sin(angles), dtype)
    a, b = (np.s_[..., ::2], np.s_[..., 1::2]) if mode else (np.s_[..., :19], np.s_[..., 19:])
    with wb.settings(device_target=target):
        y = ops.rotary_position_embedding(x, cos, sin, mode)
        [dx] = PULL(lambda x: ops.rotary_position_embedding(x, cos, sin, mode))(x, dy)
    for actual, given, way in ((y.asnumpy(), x, 1j), (dx.asnumpy(), dy, -1j)):
        pairs = as_float64(given[a]) + 1j * as_float64(given[b])
        exact = pairs * (as_float64(cos[a]) + way * as_float64(sin[a]))
        floor = abs(pairs) * (dtype == wb.float64)  # which has nothing wider for its products
        assert_within(actual[a], exact.real, VALUE[dtype], floor=floor)
        assert_within(actual[b], exact.imag, VALUE[dtype], floor=floor)


def test_swiglu_and_the_rotation_of_halves_copy_nothing():
    x, cos = draws(wb.float32, (2, 5, 38), (5, 38))
    assert len(wb.explain(ops.swiglu, x).kernels) == 1
    assert len(wb.explain(ops.rotary_position_embedding, x, cos, cos).kernels) == 1


@every_float
def test_rms_norm_of_huge_and_tiny_rows(dtype):
    edges = {"float16": (-24, 13), "float64": (-1074, 1021)}.get(dtype.name, (-133, 125))
    x = rounded(np.ldexp([[3.0, -4.0]], np.array(edges)[:, None]), dtype)
    exact = np.tile(np.array([3, -4]) / np.sqrt(12.5), (2, 1))
    assert_within(ops.rms_norm(x, 2, eps=0.0).asnumpy(), exact, VALUE[dtype])
    assert ops.rms_norm(np.zeros(2, dtype), 2).tolist() == [0, 0]


@every_target
def test_the_gradient_of_rms_norms_weight_rounds_no_term_to_16_bits(target):
    dtype, shape = wb.bfloat16, (3, 100, 290) if target == "CPU" else (3, 3, 5)
    x, weight, dy = draws(dtype, shape, shape[-1], shape)
    wide = as_float64(x)
    terms = as_float64(dy) * wide / np.sqrt(np.mean(wide**2, -1, keepdims=True) + 1e-6)
    with wb.settings(device_target=target):
        _, actual = PULL(lambda x, w: ops.rms_norm(x, shape[-1], w))(x, weight, dy)
    size = np.sqrt(np.sum(terms**2, (0, 1))) / 16  # for sums that cancel
    assert_within(actual.asnumpy(), terms.sum((0, 1)), DERIVATIVE[dtype], floor=size)


def test_rms_norm_has_the_same_bits_alone_in_any_layout_and_in_any_mode():
    x, weight = draws(wb.float32, (300, 290), 290)
    y = ops.rms_norm(x, 290, weight).asnumpy()
    assert_same_bits(ops.rms_norm(x[7], 290, weight), y[7])
    assert_same_bits(ops.rms_norm(np.asfortranarray(x), (290,), weight), y)
    assert_same_bits(run_in("fused", lambda x: ops.rms_norm(x * 1, 290, weight), x), y)


def test_the_class_of_rms_norm_also_gives_the_scale_in_float32():
    x, gamma = draws(wb.float16, (4, 2, 3), (2, 3))
    y, scale = P.RmsNorm(0.5)(x, gamma)
    assert_same_bits(y, ops.rms_norm(x, (2, 3), gamma, 0.5).asnumpy())
    exact = (np.mean(as_float64(x) ** 2, (1, 2), keepdims=True) + 0.5) ** -0.5
    assert scale.dtype == wb.float32
    assert_within(scale.asnumpy(), exact, 0.501)


def test_logsumexp_at_the_edges():
    x = np.float32([[-INF, -INF], [INF, 1], [np.nan, INF], [np.nan, -INF], [3e38, 3e38], [0, -60]])
    exact = [-INF, INF, np.nan, np.nan, float(x[4, 0]), np.exp(-60)]
    assert_within(ops.logsumexp(x, -1).asnumpy(), np.array(exact), 2)
    assert ops.logsumexp(x[:2, :0], 1).tolist() == [-INF, -INF]


def test_var_far_from_zero_and_with_too_few_values():
    x = Tensor(np.float32([1, 2, 3, 6]) + 2**23)
    assert [x.var(ddof=k).item() for k in (0, 2, 4, 5)] == [3.5, 7, INF, INF]
    assert x.var(0, True, True).shape == (1,)


@every_target
@pytest.mark.parametrize("dtype", [wb.bfloat16, wb.bool_], ids=name_of)
def test_argmax_and_the_triangles_are_numpys(dtype, target):
    x = np.random.default_rng(1).integers(0, 9, (2, 5, 37)).astype(dtype)
    if dtype in FLOATS:
        x[0, 1, [20, 35]] = np.nan

    def each(x):
        return x.argmax(-1), P.Argmax(1)(x), x.argmax(), x.tril(3), P.Triu(-2)(x)

    wide = as_float64(x)
    places = wide.argmax(-1), wide.argmax(1).astype(np.int32), wide.argmax()
    actual = run_in("fused", each, Tensor(x), device_target=target)
    for ours, theirs in zip(actual, [*places, np.tril(x, 3), np.triu(x, -2)], strict=True):
        assert_same_bits(ours, theirs)


def test_clamp_with_one_bound_and_masked_fill_choose_their_dtypes():
    small, mask = Tensor(np.int8([-128, 0, 127])), np.array([True, False, False])
    assert_same_bits(small.clamp(max=5), np.int8([-128, 0, 5]))
    assert_same_bits(small.clamp(0.5), np.float32([0.5, 0.5, 127]))
    assert_same_bits(small.clamp(np.int32([300])), np.int32([300] * 3))
    assert_same_bits(ops.clamp(np.float32([-INF, np.nan, 9]), max=1), np.float32([-INF, np.nan, 1]))
    assert_same_bits(small.masked_fill(mask, 2.0), np.int8([2, 0, 127]))
    halves = np.float16([1, 2, 3])
    assert_same_bits(P.MaskedFill()(halves, mask, Tensor(-1e9)), np.float16([-INF, 2, 3]))
    assert_same_bits(ops.masked_fill(mask, mask, 0), np.zeros(3, bool))


X = np.ones((2, 4), np.float32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops.clamp(X), ValueError, "clamp: give min or max"),
        (lambda: ops.clamp(X, X.T), ValueError, r"x \(2, 4\) and low \(4, 2\)"),
        (lambda: ops.masked_fill(X, X, 0), TypeError, "mask must be bool"),
        (lambda: ops.masked_fill(X, X.T > 0, 0), ValueError, r"x \(2, 4\) and mask \(4, 2\)"),
        (lambda: ops.masked_fill([1], [True], -INF), ValueError, "int64 cannot hold .* -inf"),
        (lambda: ops.tril(X[0]), ValueError, r"tril: .* two axes, got the shape \(4,\)"),
        (lambda: ops.triu(X, 0.5), TypeError, "triu: diagonal must be an int"),
        (lambda: ops.argmax(X[:0], 0), ValueError, "an empty axis has no largest value"),
        (lambda: ops.argmax(X, (0, 1)), TypeError, "argmax: axis must be an int"),
        (lambda: P.Argmax(0, wb.float32)(X), TypeError, "output_type must be int32 or int64"),
        (lambda: ops.var(X, ddof=-1), ValueError, "var: ddof must be 0 or more"),
        (lambda: ops.swiglu(X[:, :3]), ValueError, r"\(2, 3\) must have an even size"),
        (lambda: ops.rms_norm(X, 2), ValueError, r"x's shape \(2, 4\), got \(2,\)"),
        (lambda: ops.rms_norm(X, 4, X), ValueError, r"shape \(4,\), got \(2, 4\)"),
        (lambda: ops.rms_norm(X, Tensor(X[0])), TypeError, r"\(x, gamma\) is P.RmsNorm"),
        (lambda: ops.rms_norm([1, 2], 2), TypeError, "x must have a float dtype"),
        (lambda: ops.rotary_position_embedding(X, X, X, 2), ValueError, "mode must be 0"),
        (lambda: ops.rotary_position_embedding(X[:, :3], X, X), ValueError, "an even size"),
        (
            lambda: ops.rotary_position_embedding(X, X, X[:, :2]),
            ValueError,
            r"sin \(2, 2\) must have the last axis of x \(2, 4\)",
        ),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
