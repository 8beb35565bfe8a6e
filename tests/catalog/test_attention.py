"""Attention against its textbook form, written out here, and that form's numerical derivative."""

import tracemalloc

import numpy as np
import pytest

import workbench as wb
from tests.support import as_float64, assert_same_bits, assert_within, rounded
from workbench import ops

attention = ops.scaled_dot_product_attention


def draw(*shapes, dtype=wb.float64):
    random = np.random.default_rng(0)
    return [rounded(random.normal(size=shape), dtype) for shape in shapes]


def textbook(q, k, v, mask=None, is_causal=False, scale=None, enable_gqa=False):
    q, k, v = map(as_float64, (q, k, v))
    if enable_gqa:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.swapaxes(-1, -2) * (scale or q.shape[-1] ** -0.5)
    weights = np.exp(scores)
    if mask is not None:
        weights = weights * (mask if mask.dtype == bool else np.exp(as_float64(mask)))
    if is_causal:
        weights = np.tril(weights)
    return weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def with_gradients(q, k, v, *mask, **options):
    """The result, a seed for it, and the gradient of each float input."""

    def forward(*inputs):
        return attention(*inputs, **options)

    y = forward(q, k, v, *mask).asnumpy()
    [dy] = draw(y.shape, dtype=y.dtype)
    gradients = ops.GradOperation(get_all=True, sens_param=True)(forward)(q, k, v, *mask, dy)
    return y, dy, [x.asnumpy() for x in gradients if x.dtype != bool]


def cases(queries, keys):
    pairs = np.random.default_rng(1).random((queries, keys))
    band = abs(np.arange(queries)[:, None] - np.arange(keys)) < 5  # whole blocks, and rows, are out
    shapes = (2, queries, 5), (2, keys, 5), (2, keys, 7)
    return {
        "causal": (draw(*shapes), {"is_causal": True, "scale": 0.3}),
        "band": ([*draw(*shapes), band & (pairs > 0.2)], {}),
        "additive": ([*draw(*shapes), np.where(band, pairs, -np.inf)], {"is_causal": True}),
        "groups": (draw((4, queries, 5), *shapes[1:]), {"is_causal": True, "enable_gqa": True}),
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "queries", "keys"), [("CPU", 150, 70), ("CPU", 67, 200), ("GPU", 9, 34)]
)
@pytest.mark.parametrize("name", cases(1, 1))
def test_values_and_gradients_in_float64(name, target, queries, keys):
    inputs, options = cases(queries, keys)[name]
    with wb.settings(device_target=target):
        y, dy, gradients = with_gradients(*inputs, **options)
    np.testing.assert_allclose(y, textbook(*inputs, **options), rtol=1e-12, atol=1e-14)
    for k, gradient in enumerate(gradients):
        [step] = draw(gradient.shape)
        ends = [
            [x + h * step if j == k else x for j, x in enumerate(inputs)] for h in (1e-6, -1e-6)
        ]
        slope = np.sum(dy * (textbook(*ends[0], **options) - textbook(*ends[1], **options))) / 2e-6
        assert np.sum(gradient * step) == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize(("dtype", "bound"), [(wb.float32, 12), (wb.bfloat16, 0.501)], ids=str)
def test_narrow_dtypes_round_once(dtype, bound):
    q, k, v = draw((2, 130, 64), (2, 130, 64), (2, 130, 64), dtype=dtype)
    y, dy, gradients = with_gradients(q, k, v, is_causal=True)
    assert_within(y, textbook(q, k, v, is_causal=True), bound, floor=1)
    backward = ops.GradOperation(get_all=True, sens_param=True)(
        lambda *x: attention(*x, is_causal=True)
    )
    for actual, exact in zip(gradients, wb.exact(backward, q, k, v, dy), strict=True):
        assert_within(actual, exact, 2 * bound if dtype == wb.float32 else bound, floor=1)


@pytest.mark.parametrize("target", ["CPU", "GPU"])
def test_masked_keys_may_hold_anything_and_a_row_with_none_gives_zeros(target):
    q, k, v = draw((3, 5), (6, 5), (6, 7))
    mask = np.arange(6) < [[4], [0], [4]]
    odd = [np.concatenate([x[:4], x[4:] * [[np.nan], [np.inf]]]) for x in (k, v)]
    with wb.settings(device_target=target):
        y, _, gradients = with_gradients(q, *odd, mask)
        clean, _, expected = with_gradients(q, k, v, mask)
    for actual, wanted in zip([y, *gradients], [clean, *expected], strict=True):
        np.testing.assert_array_equal(actual, wanted)
        assert np.isfinite(actual).all()
    assert not y[1].any()
    assert not gradients[0][1].any()
    np.testing.assert_allclose(wb.exact(attention, q, *odd, mask), y, rtol=1e-12)
    assert np.isnan(attention(q, k, odd[1]).asnumpy()).all()


def test_huge_scores_empty_sizes_and_broadcast_batches():
    q, k, v = draw((2, 3, 4, 5), (3, 70, 5), (70, 7))
    winners = np.argmax(q @ k.swapaxes(-1, -2), -1)
    np.testing.assert_array_equal(attention(q, k, v, scale=1e9).asnumpy(), v[winners])
    assert_same_bits(attention(q, k[:, :0], v[:0]), np.zeros((2, 3, 4, 7)))
    assert attention(q[..., :0, :], k, v).shape == (2, 3, 0, 7)
    assert not wb.grad(attention, 1)(q[..., :0, :], k, v).asnumpy().any()
    padding = np.arange(70) < 9
    np.testing.assert_allclose(
        attention(q, k, v, padding).asnumpy(), textbook(q, k, v, padding), 1e-10
    )


def test_memory_grows_with_the_length_and_not_its_square():
    q, k, v = draw(*[(4096, 64)] * 3, dtype=wb.float32)
    gradient = wb.grad(lambda q: attention(q, k, v, is_causal=True))
    gradient(q)  # compiled
    tracemalloc.start()
    gradient(np.concatenate([q, q[:64]]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    threads = wb.backends.cpu.threads.count()
    assert peak < (12 + 8 * threads) << 20  # the scores alone would take 64 MiB


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ([(4, 5), (6, 3), (6, 7)], {}, r"q \(4, 5\), k \(6, 3\)"),
        ([(4, 5), (6, 5), (2, 7)], {}, r"k \(6, 5\) and v \(2, 7\)"),
        ([(4, 1, 5), (2, 6, 5), (2, 6, 7)], {}, "enable_gqa=True"),
        ([(4, 1, 5), (3, 6, 5), (3, 6, 7)], {"enable_gqa": True}, "must divide"),
        ([(4, 5), (6, 5), (6, 7), (6, 4)], {}, r"attn_mask \(6, 4\).*\(4, 6\)"),
        ([(5,), (6, 5), (6, 7)], {}, "at least 2 axes"),
        ([(4, 5), (6, 5), (6, 7)], {"scale": np.nan}, "scale must be a finite number"),
    ],
)
def test_errors_name_the_shapes(shapes, options, message):
    with pytest.raises(ValueError, match=message):
        attention(*draw(*shapes), **options)


def test_a_mask_of_integers_is_refused():
    with pytest.raises(TypeError, match="must be bool or a float, got int64"):
        attention(*draw((4, 5), (6, 5), (6, 7)), np.ones((4, 6), np.int64))
