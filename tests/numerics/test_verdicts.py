"""`diagnose` on products, attention and backward passes, against kernels written in NumPy."""

import json
import re
import tracemalloc

import numpy as np
import pytest

import workbench as wb
from tests.numerics.kernels import DTYPES
from workbench import ops

F32 = np.float32
every_dtype = pytest.mark.parametrize("dtype", DTYPES.values(), ids=DTYPES)
every_half = pytest.mark.parametrize(
    "dtype", [np.float16, wb.bfloat16], ids=["float16", "bfloat16"]
)


def draw(dtype, *shapes, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(size=shape).astype(F32).astype(dtype) for shape in shapes]


def said(result):
    return " ".join(str(result).split())


def through(dtype, x):
    return x.astype(dtype).astype(F32)


def flash(q, k, v, scale=0.125, ahead=0, block=32):
    """Causal, with an online softmax, and with its weights rounded for the second product."""
    dtype, (q, k, v) = q.dtype, (x.astype(F32) for x in (q, k, v))
    top, total, out = F32(-np.inf), 0, 0
    for first in range(0, len(k), block):
        keys = np.arange(len(k))[first : first + block]
        is_seen = keys <= np.arange(len(q))[:, None] + ahead
        scores = np.where(is_seen, q @ k[keys].T * F32(scale), F32(-np.inf))
        new_top = np.maximum(top, scores.max(-1, keepdims=True))
        weights, shrink = np.exp(scores - new_top), np.exp(top - new_top)
        total = total * shrink + weights.sum(-1, keepdims=True)
        top, out = new_top, out * shrink + through(dtype, weights) @ v[keys]
    return (out / total).astype(dtype)


def attention(q, k, v):
    return ops.scaled_dot_product_attention(q, k, v, is_causal=True)


def attention_in_float32(q, k, v):
    scores = q.float() @ k.float().T * 0.125
    hidden = ~np.tri(*scores.shape, dtype=bool)
    return (ops.softmax(ops.masked_fill(scores, hidden, -np.inf)) @ v.float()).astype(q.dtype)


def rms_norm(x, epsilon=1e-5, lost=0):
    wide = x.astype(F32)
    mean = np.square(wide).sum(-1, keepdims=True) / F32(x.shape[-1] - lost)
    return (wide / np.sqrt(mean + F32(epsilon))).astype(x.dtype)


def our_rms_norm(x):
    return ops.rms_norm(x, x.shape[-1], eps=1e-5)


@every_dtype
@pytest.mark.parametrize("reference", [attention, attention_in_float32])
def test_flash_attention_is_told_from_a_wrong_scale_and_a_wrong_mask(reference, dtype):
    inputs = draw(dtype, *[(96, 64)] * 3)
    assert wb.diagnose(reference, inputs, flash(*inputs)).verdict == "rounding"
    text = said(wb.diagnose(reference, inputs, flash(*inputs, 63**-0.5)))
    named = re.search(r"the scale of \w+ is ([\d.]+), and not 0.125", text)
    assert float(named[1]) == pytest.approx(63**-0.5, abs=1e-4)
    assert "is off by one" in said(wb.diagnose(reference, inputs, flash(*inputs, ahead=1)))


@every_half
def test_a_dominant_score_excuses_no_large_error(dtype):
    [x] = draw(dtype, (96, 128))
    y = flash(x, x, x, 128**-0.5)
    assert wb.diagnose(attention, [x] * 3, y).verdict == "rounding"
    y[40, np.abs(y[40]).argmax()] *= 1.25
    assert wb.diagnose(attention, [x] * 3, y).verdict == "bug"


@every_half
@pytest.mark.parametrize("spread", [1, 1e-3, 30])
def test_a_backward_pass_may_start_from_a_saved_output(dtype, spread):
    x, dy = draw(dtype, (48, 200), (48, 200))
    x, g = (x.astype(F32) * spread).astype(dtype), dy.astype(F32)
    p, s = (through(dtype, wb.exact(name, x)) for name in ("softmax", "sigmoid"))
    sound = {"softmax": p * (g - (p * g).sum(-1, keepdims=True)), "sigmoid": g * s * (1 - s)}
    for name, dx in sound.items():
        assert wb.diagnose(name, [x], dx.astype(dtype), grad_output=dy).verdict == "rounding"
    assert wb.diagnose("softmax", [x], (p * g).astype(dtype), grad_output=dy).verdict == "bug"


def test_flash_s_own_sum_may_err_where_a_query_sees_one_key():
    """Its gradient is 0 there, however small dy @ v is. Flash gets that from two different sums."""
    scores, v, dy = draw(F32, (32, 32), (32, 128), (32, 128))
    scores[~np.tri(32, dtype=bool)] = -np.inf
    dy[0] -= v[0] * (dy[0] @ v[0]) / (v[0] @ v[0])
    p = wb.exact("softmax", scores).astype(F32)
    pull = dy @ v.T
    mean = np.cumsum(dy * (p @ v), -1)[:, -1:]
    assert mean[0] != pull[0, 0]
    assert wb.diagnose("softmax", [scores], p * (pull - mean), grad_output=pull)


def test_several_gradients_are_judged_one_by_one():
    a, b, dy = draw(np.float16, (40, 64), (64, 24), (40, 24))
    da, db = ((x.astype(F32) @ y.astype(F32)).astype(a.dtype) for x, y in [(dy, b.T), (a.T, dy)])
    options = {"grad_output": dy, "grad_position": (0, 1)}
    assert wb.diagnose(ops.matmul, [a, b], (da, db), **options)
    assert wb.diagnose(ops.matmul, [a, b], db, grad_output=dy, grad_position=1)
    result = wb.diagnose(ops.matmul, [a, b], (da, -db), **options)
    assert [each.verdict for each in result.outputs.values()] == ["rounding", "bug"]
    assert (result.verdict, "A bug in the gradient of other" in said(result)) == ("bug", True)
    assert json.loads(json.dumps(result.to_dict()))["outputs"]["[0]"]["verdict"] == "rounding"
    assert wb.diagnose(ops.matmul, [a, b], (da, None), **options)
    with pytest.raises(TypeError, match=r"grad_position=\(0, 1\)"):
        wb.diagnose(ops.matmul, [a, b], (da, db), grad_output=dy)
    with pytest.raises(ValueError, match="grad_output must have the shapes"):
        wb.diagnose(ops.matmul, [a, b], da, grad_output=da)
    with pytest.raises(ValueError, match="needs grad_output"):
        wb.diagnose(ops.matmul, [a, b], db, grad_position=1)


def test_outputs_may_be_named_and_may_be_indices():
    def fn(x):
        return {"top": ops.amax(x, -1), "at": ops.argmax(x, -1)}

    [x] = draw(F32, (8, 50))
    assert wb.diagnose(fn, [x], {"at": x.argmax(-1), "top": x.max(-1)})
    assert not wb.diagnose(fn, [x], {"at": x.argmin(-1), "top": x.max(-1)})
    with pytest.raises(ValueError, match="fn has the outputs"):
        wb.diagnose(fn, [x], {"top": x.max(-1)})


@every_half
def test_a_cast_permits_a_rounding_and_does_not_require_one(dtype):
    def llama(x, w):
        return our_rms_norm(x.float()).astype(x.dtype) * w

    x, w = draw(dtype, (32, 256), (256,))
    normal = rms_norm(x.astype(F32))
    for y in (normal, through(dtype, normal)):
        assert wb.diagnose(llama, [x, w], (y * w.astype(F32)).astype(dtype)).verdict == "rounding"


@every_dtype
def test_what_is_far_below_one_ulp_but_leans_is_found(dtype):
    [x] = draw(dtype, (64, 2048))
    assert wb.diagnose(our_rms_norm, [x], rms_norm(x)).verdict == "rounding"
    result = wb.diagnose(our_rms_norm, [x], rms_norm(x, lost=1))
    assert (result.verdict, "divided by 2,047" in said(result)) == ("bug", True)


def test_a_wrong_epsilon_is_named():
    [x] = draw(F32, (32, 512))
    result = wb.diagnose(our_rms_norm, [x * F32(0.1)], rms_norm(x * F32(0.1), 1e-6))
    assert "the epsilon of rms_norm is 1e-06, and not 1e-05" in said(result)


@pytest.mark.parametrize("value", [0.1, 0.7, 1.3])
def test_equal_terms_added_one_at_a_time_are_rounding(value):
    x = np.full((4, 8192), value, F32)
    running = np.cumsum(x, -1)[:, -1]
    assert wb.diagnose(lambda x: ops.sum(x, -1), [x], running).verdict == "rounding"
    assert wb.diagnose(ops.matmul, [x, np.ones(8192, F32)], running).verdict == "rounding"


def test_the_faults_of_a_product_are_named():
    a, b = draw(F32, (48, 200), (200, 64))
    tile, total = a @ b, np.zeros((48, 64), np.float16)
    tile[16:32, 32:48] = a[16:32, :192] @ b[:192, 32:48]
    for k in range(0, 200, 16):
        total = (total + a[:, k : k + 16] @ b[k : k + 16]).astype(np.float16)
    short = [wb.formats.tf32.cast(x) for x in (a, b)]
    for output, cause in [
        (short[0] @ short[1], "tf32 operands, rounded"),
        (wb.tensor_core_matmul(a, b, gpu="A100", format="tf32"), "with tf32 operands on A100"),
        (total, "float16, a 16-bit accumulator that takes 16 terms"),
        (a[:, :192] @ b[:192], "drops its tail, the last 8 of 200"),
        (tile, "in one tile, [16:32, 32:48]"),
    ]:
        result = wb.diagnose(ops.matmul, [a, b], output)
        assert (result.verdict, cause in said(result)) == ("bug", True), result
    outline = result.plot().axes[1].lines[0].get_xydata()
    assert (outline.min(0).tolist(), outline.max(0).tolist()) == ([32, 16], [48, 32])


def test_tf32_may_be_allowed_in_the_gradient_of_a_product_with_one_row():
    inputs = x, _, dy = draw(F32, (1, 64), (64, 48), (1, 48))
    gradients = ops.GradOperation(get_all=True, sens_param=True)(ops.matmul)
    dw = wb.tensor_core_matmul(x.T, dy, gpu="A100", format="tf32")
    for allow, verdict in [((), "bug"), ("tf32", "rounding")]:
        assert wb.diagnose(lambda *x: gradients(*x)[1], inputs, dw, allow=allow).verdict == verdict


@pytest.mark.parametrize("gpu", ["V100", "A100", "H100"])
@pytest.mark.parametrize("mean", [0, 1])
def test_a_tensor_core_on_16_bit_inputs_is_rounding_and_is_named(gpu, mean):
    a, b = (x + np.float16(mean) for x in draw(np.float16, (24, 4096), (4096, 24)))
    y = wb.tensor_core_matmul(a, b, gpu=gpu)
    assert wb.diagnose(ops.matmul, [a, b], y.astype(np.float16)).verdict == "rounding"
    result = wb.diagnose(lambda a, b: a.float() @ b.float(), [a, b], y)
    assert result.verdict == "rounding"
    assert result.actual.habit == "kernel" or "tensor core" in said(result)
    assert result.actual.habit == "mixed" or not mean


def test_an_approximate_tanh_is_named():
    [x] = draw(F32, (64, 256))
    y = np.tanh(x) * (1 + F32(2**-11) * np.sin(40 * x))
    assert "a function of the input of tanh" in said(wb.diagnose("tanh", [x], y))


def test_an_overflow_is_named_only_where_it_explains_the_fault():
    [x] = draw(np.float16, (8, 256))
    x[2, 5] = 3000
    zeroed, unwritten = rms_norm(x), rms_norm(x)
    zeroed[2] = unwritten[:, -1] = 0
    assert "inside rms_norm reaches 9e+06" in said(wb.diagnose(our_rms_norm, [x], zeroed))
    assert "overflow" not in said(wb.diagnose(our_rms_norm, [x], unwritten))


def test_where_zeros_would_pass_the_verdict_is_inconclusive():
    [x] = draw(F32, (4, 24))
    cancelling = 1e4 + F32(1e-3) * x
    for fn, inputs, advice in [
        (lambda x: ops.layer_norm(x, 24), cancelling, "a mean near 0"),
        (ops.relu, -np.abs(x), "is 0 everywhere"),
    ]:
        result = wb.diagnose(fn, [inputs], fn(wb.Tensor(inputs)))
        assert (result.verdict, bool(result), advice in said(result)) == (
            "inconclusive",
            False,
            True,
        )
    assert wb.diagnose(ops.relu, [-np.abs(x)], np.abs(x)).verdict == "bug"


def test_the_gradient_of_one_query_against_many_keys_is_checked_in_full():
    q, k, v, dy = draw(F32, (1, 4), (20_000, 4), (20_000, 4), (1, 4))
    exact = wb.exact(wb.grad(lambda v: (ops.scaled_dot_product_attention(q, k, v) * dy).sum()), v)
    how = {"grad_output": dy, "grad_position": 2}
    result = wb.diagnose(ops.scaled_dot_product_attention, [q, k, v], exact.astype(F32), **how)
    assert (result.verdict, result.skipped) == ("rounding", [])


def test_a_long_running_sum_of_equal_terms_may_drift():
    x = np.full((1, 30_000), 0.1, F32)
    assert wb.diagnose(lambda x: ops.cumsum(x, 1), [x], np.cumsum(x, 1)).verdict == "rounding"


def test_the_same_inputs_give_the_same_report():
    inputs = draw(np.float16, *[(64, 64)] * 3)
    first, second = (wb.diagnose(attention, inputs, flash(*inputs, 0.126)) for _ in range(2))
    assert first.to_dict() == second.to_dict()


def test_one_wrong_element_among_millions_is_found_in_little_memory():
    [x] = draw(wb.bfloat16, (2, 1024, 1024))
    y = rms_norm(x)
    y[1, 777, 333] *= 1.03
    tracemalloc.start()
    result = wb.diagnose(our_rms_norm, [x], y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.actual.unexplained, result.examples[0].at) == (1, (1, 777, 333))
    assert result.examined < result.count / 4
    assert peak < 100 * x.size


def test_a_tolerance_for_a_large_result_holds_on_all_of_it():
    [x] = draw(np.float16, (1024, 1024))
    found = wb.tolerance(our_rms_norm, x)
    assert found.examined < found.count
    assert found.missed == ["epsilon outside the root"]  # which moves these results by 0.01 ULP
    wb.assert_close(rms_norm(x), found.exact, found.rtol, found.atol)
    assert found.bugs["truncating store"].shape == x.shape


def test_past_the_limit_both_tools_refuse():
    column = np.ones((10_000, 1), F32)
    with pytest.raises(ValueError, match="100,000,000 elements, and the limit is 67,108,864"):
        wb.diagnose(ops.mul, [column, column.T], column)
    with pytest.raises(ValueError, match="limit"):
        wb.tolerance(ops.mul, column, column.T)


@every_dtype
def test_a_product_s_tolerance_takes_any_order_and_no_fault(dtype):
    shapes = (64, 1024), (1024, 64)
    found = wb.tolerance(ops.matmul, *draw(dtype, *shapes))
    assert {"dropped term", "16-bit accumulator"} <= set(found.caught)
    assert ("tf32 operands" in found.caught) == (dtype is F32)
    for seed in range(1, 4):
        a, b = (x.astype(F32) for x in draw(dtype, *shapes, seed=seed))
        for y in (a @ b, np.cumsum(a[:, None] * b.T, -1)[..., -1]):
            wb.assert_close(y.astype(dtype), wb.exact(ops.matmul, a, b), found.rtol, found.atol)


@every_half
def test_attention_s_tolerance_takes_a_flash_kernel(dtype):
    found = wb.tolerance(attention, *draw(dtype, *[(96, 64)] * 3))
    inputs = draw(dtype, *[(96, 64)] * 3, seed=1)
    exact = wb.exact(attention, *inputs)
    wb.assert_close(flash(*inputs), exact, found.rtol, found.atol)
    assert not wb.compare(flash(*inputs, 0.13), exact, found.rtol, found.atol)


@every_half
def test_the_looser_pair_takes_a_kernel_that_rounds_on_the_way(dtype):
    a, b = draw(dtype, (64, 200), (64, 200))
    p, g = through(dtype, wb.exact("softmax", a)), b.astype(F32)
    for fn, y in [
        (lambda a, b: ops.silu(a) * b, through(dtype, wb.exact("silu", a)) * g),
        (wb.grad(lambda a, b: ops.softmax(a) * b), p * (g - (p * g).sum(-1, keepdims=True))),
    ]:
        found = wb.tolerance(fn, a, b)
        assert not wb.compare(y.astype(dtype), found.exact, found.rtol, found.atol)
        assert wb.compare(y.astype(dtype), found.exact, *found.looser)
        assert f"needs rtol={found.looser[0]:g}, atol={found.looser[1]:g}" in said(found)
