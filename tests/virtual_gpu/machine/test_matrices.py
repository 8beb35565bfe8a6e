"""mma and ldmatrix, with the fragments laid out by the PTX manual's formulas."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.support import ROOT
from tests.virtual_gpu.machine.ptx import on_gpu, run, zeros

pytestmark = pytest.mark.slow  # each shape and format is compiled

RECORDINGS = ROOT.parent / "shared" / "tensor-cores.npz"
GROUP, THREAD = (x[:, None] for x in np.divmod(np.arange(32), 4))
I2, I4, I8, I16 = map(np.arange, (2, 4, 8, 16))
# For each lane and each of its elements, the row and column in A, and the row in B
FRAGMENTS = {
    "m16n8k8 4": (GROUP + 8 * (I4 % 2), THREAD + 4 * (I4 >= 2), THREAD + 4 * I2),
    "m16n8k16 2": (
        GROUP + 8 * (I8 // 2 % 2),
        THREAD * 2 + I8 % 2 + 8 * (I8 >= 4),
        THREAD * 2 + I4 % 2 + 8 * (I4 >= 2),
    ),
    "m16n8k32 1": (
        GROUP + 8 * (I16 // 4 % 2),
        THREAD * 4 + I16 % 4 + 16 * (I16 >= 8),
        THREAD * 4 + I8 % 4 + 16 * (I8 >= 4),
    ),
}
IN_C = GROUP + 8 * (I4 >= 2), THREAD * 2 + I4 % 2
KINDS = {
    "f16": ("float16", np.float16),
    "bf16": ("bfloat16", ml_dtypes.bfloat16),
    "tf32": ("tf32", np.float32),
    "e4m3": ("float8_e4m3", ml_dtypes.float8_e4m3fn),
}


def mma(kind, a, b, c):
    """One warp's a @ b + c."""
    shape, total = f"m16n8k{a.shape[1]}", {"f": "f32", "i": "s32"}[c.dtype.kind]
    rows, columns, depths = FRAGMENTS[f"{shape} {a.itemsize}"]
    body = f"""
        mad.wide.u32 %a, %t, 16, %a; ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%a];
        mad.wide.u32 %w, %t, 8, %w; ld.global.v2.b32 {{%r4, %r5}}, [%w];
        mad.wide.u32 %c, %t, 16, %c; ld.global.v4.b32 {{%r6, %r7, %r8, %r9}}, [%c];
        mma.sync.aligned.{shape}.row.col.{total}.{kind}.{kind}.{total}
            {{%r6, %r7, %r8, %r9}}, {{%r0, %r1, %r2, %r3}}, {{%r4, %r5}}, {{%r6, %r7, %r8, %r9}};
        st.global.v4.b32 [%c], {{%r6, %r7, %r8, %r9}};"""
    sums, result = on_gpu(c[IN_C]), np.empty_like(c)
    run(body, a=on_gpu(a[rows, columns]), w=on_gpu(b[depths, GROUP]), c=sums)
    result[IN_C] = sums
    return result


@pytest.mark.parametrize("kind", KINDS)
def test_mma_has_the_bits_of_the_tensor_core_model(kind):
    (name, dtype), random = KINDS[kind], np.random.default_rng(0)
    depth, c = 32 // np.dtype(dtype).itemsize, np.float32(random.normal(size=(16, 8)))
    a, b = (
        random.normal(size=s) * 2.0 ** random.integers(-8, 5, s) for s in [(16, depth), (depth, 8)]
    )
    a, b = a.astype(dtype), b.astype(dtype)
    a[0], a[1, 0], c[2, 0], c[3, 1] = 0, np.nan, np.inf, 1e-42
    expected = wb.tensor_core_matmul(a, b, c, gpu="L40S", format=name)
    assert np.array_equal(mma(kind, a, b, c), expected, equal_nan=True)
    exact = a[4:].astype(float) @ b.astype(float) + c[4:]
    assert abs(expected[4:] - exact).max() < 2e-3 * abs(exact).max()


@pytest.mark.skipif(not RECORDINGS.exists(), reason="needs Khattak and Mikaitis's recordings")
@pytest.mark.parametrize(
    ("gpu", "kind"), [("A100", "f16"), ("A100", "bf16"), ("A100", "tf32"), ("L40S", "e4m3")]
)
def test_mma_has_the_bits_that_were_recorded_on_a_gpu(gpu, kind):
    name, dtype = KINDS[kind]
    with np.load(RECORDINGS) as file:
        a, b, c, d = (file[f"{gpu}.{name}.{part}"] for part in "abcd")
    padding = (0, 0), (0, 32 // np.dtype(dtype).itemsize - a.shape[1])
    a, b = np.pad(a, padding).astype(dtype), np.pad(b, padding).astype(dtype)
    for k in range(0, 288, 8):
        sums = np.float32(np.eye(16, 8) * c.ravel()[k : k + 8])
        assert (
            mma(kind, a[k : k + 16][np.arange(16) % 8], b[k : k + 8].T, sums).diagonal()
            == d.ravel()[k : k + 8]
        ).all()


def test_integers_are_exact():
    random = np.random.default_rng(0)
    a, b = (random.integers(-128, 128, shape, np.int8) for shape in [(16, 32), (32, 8)])
    c = random.integers(-(2**31), 2**31, (16, 8), np.int32)
    assert (mma("s8", a, b, c) == a.astype(np.int32) @ b + c).all()


@pytest.mark.parametrize("turned", ["", ".trans"])
def test_ldmatrix(turned):
    matrices, out = np.arange(256, dtype=np.uint16).reshape(4, 8, 8), zeros(256, np.uint16)
    body = f"""
        mad.wide.u32 %x, %t, 16, %x; mov.u32 %r9, s; mad.lo.u32 %r9, %t, 16, %r9;
        cp.async.cg.shared.global [%r9], [%x], 16; cp.async.wait_all; bar.sync 0;
        ldmatrix.sync.aligned.m8n8.x4{turned}.shared.b16 {{%r0, %r1, %r2, %r3}}, [%r9];
        mad.wide.u32 %out, %t, 16, %out; st.global.v4.b32 [%out], {{%r0, %r1, %r2, %r3}};"""
    launch = run(body, before=".shared .align 16 .b16 s[256];", x=on_gpu(matrices), out=out)
    expected = (matrices.swapaxes(1, 2) if turned else matrices)[:, GROUP, 2 * THREAD + I2]
    assert (out.reshape(32, 4, 2) == expected.swapaxes(0, 1)).all()
    assert launch.bank_conflicts == 0
