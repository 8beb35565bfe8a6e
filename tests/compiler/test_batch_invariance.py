"""A term's place in a sum depends on its index alone, so a row has the same bits in any company."""

import numpy as np
import pytest

import workbench as wb
from tests.support import assert_same_bits, output_of, start_python
from tests.transformer import WORDS, Decoder
from workbench import ops

attention = ops.scaled_dot_product_attention


def draw(*shapes):
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, np.float32) for shape in shapes]


@pytest.mark.parametrize("shape", [(1, 1100, 1), (3, 70, 40), (20, 70, 40), (20, 1, 40)])
def test_a_product_that_underflows_is_plus_zero_in_any_shape(shape):
    a, b = np.full(shape[:2], 1e-30, np.float32), np.full(shape[1:], -1e-30, np.float32)
    assert_same_bits(ops.matmul(a, b), np.zeros(shape[::2], np.float32))


@pytest.mark.slow
def test_a_row_or_a_column_of_a_product():
    a, b = draw((130, 700), (700, 130))
    full = ops.matmul(a, b).asnumpy()
    for count in (1, 2, 4, 7, 17, 65):
        assert_same_bits(ops.matmul(a[-count:], b), full[-count:])
        assert_same_bits(ops.matmul(a, b[:, :count]), full[:, :count])
    assert_same_bits(ops.dense(a[5], b.T.copy()), full[5])
    assert_same_bits(ops.matmul(a[5], b[:, 3]), full[5, 3])
    assert_same_bits(ops.matmul(np.asfortranarray(a), np.asfortranarray(b)), full)
    assert_same_bits(ops.matmul(a.reshape(10, 13, 700), np.stack([b] * 10)).reshape(130, -1), full)
    padded = np.pad(a, [(0, 0), (0, 99)]), np.pad(b, [(0, 99), (0, 0)], constant_values=7)
    assert_same_bits(ops.matmul(*padded), full)


@pytest.mark.parametrize(
    ("shape", "order", "dtype"),
    [
        ((3, 1024 + 64 * 5 + 13), "C", wb.float32),
        ((3, 1024), "F", wb.float32),
        ((2, 19, 64 + 11), "C", wb.float16),
        ((35, 3), "C", wb.float64),
        ((21, 1100), "F", wb.float32),
    ],
)
def test_dots_have_the_bits_of_a_whole_product(shape, order, dtype):
    a, b = (np.asarray(x, dtype, order) for x in draw(shape, shape))
    expected = ops.matmul(a.copy(), b.swapaxes(-1, -2).copy()).asnumpy().diagonal(0, -2, -1)
    dots = wb.jit(lambda a, b: ops.matmul(a[..., None, :], b[..., None]) * 2)
    [kernel] = wb.explain(dots, a, b).kernels
    assert "run_sums" in kernel.source
    assert_same_bits(dots(a, b).reshape(shape[:-1]), expected * dtype.type(2))


@pytest.mark.slow
@pytest.mark.parametrize(("target", "length"), [("CPU", 200), ("GPU", 35)])
def test_a_token_in_a_causal_pass_and_decoded(target, length):
    q, k, v = draw(*[(1, length, 8)] * 3)
    with wb.settings(device_target=target):
        full = attention(q, k, v, is_causal=True).asnumpy()
        assert_same_bits(attention(q, k, v, np.tri(length, dtype=bool)), full)
        for t in {0, 31, 32, min(64, length - 1), length - 1}:
            seen = (x[:, : t + 1] for x in (k, v))
            assert_same_bits(attention(q[:, t : t + 1], *seen), full[:, t : t + 1])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [wb.bfloat16, wb.float32], ids=str)
def test_a_transformers_logits_alone_in_a_batch_and_step_by_step(dtype):
    model = wb.jit(Decoder(dtype))
    tokens = np.random.default_rng(0).integers(0, WORDS, (3, 68))
    logits = model(tokens)[0].asnumpy()
    assert len(np.unique(logits.argmax(-1))) > 10
    alone, cache = model(tokens[1:2, :62])
    assert_same_bits(alone, logits[1:2, :62])
    for t in range(62, 68):
        step, cache = model(tokens[1:2, t : t + 1], cache)
        assert_same_bits(step, logits[1:2, t : t + 1])


DIGEST = """
    import hashlib, numpy as np, workbench as wb
    from workbench.compiler.codegen.registers import registers
    random = np.random.default_rng(0)
    a, q = (random.standard_normal(shape, np.float32) for shape in [(300, 300), (3, 150, 40)])
    attend = lambda x: wb.ops.scaled_dot_product_attention(x, q, q, is_causal=True)
    results = wb.ops.matmul(a, a), attend(q)
    digest = hashlib.sha256(b"".join(y.asnumpy().tobytes() for y in results))
    print(registers().size, digest.hexdigest())
"""


@pytest.mark.slow
def test_any_number_of_threads_and_any_width_of_registers():
    from workbench.backends.cpu.instructions import has

    narrower = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c"}
    is_x86 = "x86" in wb.native.numba_internals.machine()[0] and has("fma")
    settings = [{"NUMBA_NUM_THREADS": 1}, {"NUMBA_NUM_THREADS": 5} | (narrower if is_x86 else {})]
    settings += [{"NUMBA_CPU_NAME": "generic"}]
    printed = [output_of(start_python(DIGEST, **each)).split() for each in settings]
    assert printed[-1][0] == "16"
    assert len({digest for _, digest in printed}) == 1
