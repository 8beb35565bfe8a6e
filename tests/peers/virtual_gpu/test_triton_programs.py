"""The kinds of kernel that Triton's tutorials teach, against torch. None may raise a fault."""

import pytest
import torch
import triton
import triton.language as tl
from torch.nn import functional as F
from triton.language.extra import libdevice

import workbench as wb
from tests.peers.virtual_gpu.agreement import BOUNDS, TF32, error, normal


@pytest.fixture(autouse=True)
def seeded(gpu):
    torch.manual_seed(0)


@triton.jit
def tile_product(a, b, m, n, M, N, K, first, step, ACC: tl.constexpr):
    total = tl.zeros((m.shape[0], n.shape[0]), ACC)
    for start in range(first * 32, K, step * 32):
        k = start + tl.arange(0, 32)
        left = tl.load(a + m[:, None] * K + k, (m[:, None] < M) & (k < K), 0.0)
        right = tl.load(b + k[:, None] * N + n, (k[:, None] < K) & (n < N), 0.0)
        total = tl.dot(left, right, total, out_dtype=ACC)
    return total


@triton.jit
def persistent_matmul(a, b, c, M, N, K, ACC: tl.constexpr):
    across = tl.cdiv(N, 32)
    for tile in tl.range(tl.program_id(0), tl.cdiv(M, 32) * across, tl.num_programs(0)):
        m, n = tile // across * 32 + tl.arange(0, 32), tile % across * 32 + tl.arange(0, 32)
        total = tile_product(a, b, m, n, M, N, K, 0, 1, ACC)
        tl.store(c + m[:, None] * N + n, total, (m[:, None] < M) & (n < N))


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        *((each, "A100") for each in (torch.float16, torch.bfloat16, torch.float32, torch.int8)),
        *((each, "L40S") for each in (torch.float8_e4m3fn, torch.float8_e5m2)),
    ],
    ids=str,
)
def test_a_persistent_matmul_of_small_integers_is_exact(dtype, name):
    with wb.virtual_gpu(name):
        a, b = (torch.randint(-4, 5, shape, device="cuda") for shape in ((70, 112), (112, 48)))
        is_integer = dtype == torch.int8
        c = torch.empty(70, 48, device="cuda", dtype=torch.int32 if is_integer else torch.float32)
        total = tl.int32 if is_integer else tl.float32
        persistent_matmul[(4,)](a.to(dtype), b.to(dtype), c, 70, 48, 112, total)
        assert torch.equal(c.long(), a @ b)


def test_split_k_takes_float32_as_tf32():
    @triton.jit
    def split(a, b, c, K):
        i = tl.arange(0, 32)
        part = tile_product(a, b, i, i, 32, 32, K, tl.program_id(0), tl.num_programs(0), tl.float32)
        tl.atomic_add(c + i[:, None] * 32 + i, part, sem="relaxed")

    a, b = normal(torch.float32, (32, 300), (300, 32))
    c = torch.zeros(32, 32, device="cuda")
    split[(3,)](a, b, c, 300)
    assert 1e-4 < error(c, a.double() @ b.double()) < TF32


def test_grouped_matmuls_from_a_table_of_pointers():
    @triton.jit
    def grouped(table):
        row = table + 4 * tl.program_id(0)
        kind: tl.constexpr = tl.pointer_type(tl.float16)
        a, b, c = tl.load(row).to(kind), tl.load(row + 1).to(kind), tl.load(row + 2).to(kind)
        size, i = tl.load(row + 3).to(tl.int32), tl.arange(0, 32)
        total = tile_product(a, b, i, i, size, size, size, 0, 1, tl.float32)
        tl.store(c + i[:, None] * size + i, total, (i[:, None] < size) & (i < size))

    groups = [normal(torch.float16, (size, size), (size, size)) for size in (32, 7, 20)]
    groups = [(a, b, torch.empty_like(a)) for a, b in groups]
    table = [[*(x.data_ptr() for x in group), len(group[0])] for group in groups]
    grouped[(3,)](torch.tensor(table, device="cuda"))
    for a, b, c in groups:
        assert error(c, a.double() @ b.double()) < BOUNDS[torch.float16]


def test_attention_with_descriptors_made_in_the_kernel():
    @triton.jit
    def attend(Q, K, V, Y, length, D: tl.constexpr):
        queries = tl.make_tensor_descriptor(Q, [length, D], [D, 1], [32, D])
        keys = tl.make_tensor_descriptor(K, [length, D], [D, 1], [32, D])
        values = tl.make_tensor_descriptor(V, [length, D], [D, 1], [32, D])
        first = tl.program_id(0) * 32
        q, rows = queries.load([first, 0]), first + tl.arange(0, 32)
        most, total = tl.full((32,), -1e30, tl.float32), tl.zeros((32,), tl.float32)
        y = tl.zeros((32, D), tl.float32)
        for start in range(0, first + 32, 32):
            scores = tl.dot(q, keys.load([start, 0]).T) * (1.44269504 / D**0.5)
            scores = tl.where(rows[:, None] >= start + tl.arange(0, 32), scores, -float("inf"))
            new = tl.maximum(most, tl.max(scores, 1))
            p, shrink = tl.exp2(scores - new[:, None]), tl.exp2(most - new)
            y = tl.dot(p.to(q.dtype), values.load([start, 0]), y * shrink[:, None])
            most, total = new, total * shrink + tl.sum(p, 1)
        results = tl.make_tensor_descriptor(Y, [length, D], [D, 1], [32, D])
        results.store([first, 0], (y / total[:, None]).to(q.dtype))

    q, k, v = normal(torch.float16, (90, 32), (90, 32), (90, 32))
    y = torch.empty_like(q)
    attend[(3,)](q, k, v, y, 90, 32)
    expected = F.scaled_dot_product_attention(q.double(), k.double(), v.double(), is_causal=True)
    assert error(y, expected) < BOUNDS[torch.float16]


def test_partial_sums_under_locks_start_from_unwritten_memory():
    @triton.jit
    def add_row(x, partial, locks, GROUPS: tl.constexpr):
        group, i = tl.program_id(0) % GROUPS, tl.arange(0, 256)
        row = tl.load(x + tl.program_id(0) * 256 + i)
        while tl.atomic_cas(locks + group, 0, 1) == 1:
            pass
        if tl.load(locks + GROUPS + group) == 0:
            tl.atomic_xchg(locks + GROUPS + group, 1)
        else:
            row += tl.load(partial + group * 256 + i)
        tl.store(partial + group * 256 + i, row)
        tl.debug_barrier()
        tl.atomic_xchg(locks + group, 0)

    [x] = normal(torch.float32, (12, 256))
    partial = torch.empty(3, 256, device="cuda")
    add_row[(12,)](x, partial, torch.zeros(6, dtype=torch.int32, device="cuda"), 3)
    assert error(partial.sum(0), x.double().sum(0)) < 1e-6


def test_a_sum_of_products_is_no_race():
    """Every lane stores its warp's sum in one place, and their FMAs have rounded differently."""

    @triton.jit
    def dot(x, y, out):
        i = tl.program_id(0) * 128 + tl.arange(0, 128)
        tl.store(out + tl.program_id(0), tl.sum(tl.load(x + i) * tl.load(y + i)))

    x, y = normal(torch.float32, (16, 128), (16, 128))
    out = x.new_empty(16)
    dot[(16,)](x, y, out)
    assert error(out, (x.double() * y).sum(1)) < 1e-6


@triton.jit
def log1p(x, out, n):
    i = tl.arange(0, 32)
    tl.store(out + i, libdevice.log1p(tl.load(x + i)), i < n)


def test_a_small_block_in_place_is_no_race():
    """All four warps load the 32 numbers and take log1p's branches, but only one warp stores."""
    x = torch.ones(32, device="cuda")
    log1p[(1,)](x, x, 32)
    assert error(x, torch.full_like(x, 2).double().log()) < 1e-6


def test_unwritten_padding_may_pass_through_libdevice():
    x, out = torch.empty(32, device="cuda"), torch.zeros(20, device="cuda")
    x[:20] = 1
    log1p[(1,)](x, out, 20)
    assert error(out, torch.full_like(out, 2).double().log()) < 1e-6


def test_a_block_waits_for_a_later_one():
    @triton.jit
    def relay(ready, values):
        me = tl.program_id(0)
        if me < tl.num_programs(0) - 1:
            while tl.atomic_add(ready + me + 1, 0, sem="acquire") == 0:
                pass
        tl.store(values + me, tl.load(values + me + 1) + 1)
        tl.debug_barrier()
        tl.atomic_xchg(ready + me, 1, sem="release")

    ready, values = torch.zeros(2, 5, dtype=torch.int32, device="cuda")
    relay[(4,)](ready, values)
    assert values.tolist() == [4, 3, 2, 1, 0]


def test_philox_gives_its_published_answer():
    """For a counter and a key of zeros, from the tests of Random123 (Salmon et al., 2011)."""

    @triton.jit
    def draw(out, seed):
        words = tl.randint4x(seed, tl.program_id(0))
        for k in tl.static_range(4):
            tl.store(out + k, words[k].to(tl.uint32))

    out = torch.empty(4, dtype=torch.int64, device="cuda")
    draw[(1,)](out, 0)
    assert out.tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


def test_sorts_scans_and_histograms():
    @triton.jit
    def rearrange(x, out, counts):
        i = tl.arange(0, 256)
        v = tl.load(x + i)
        tl.store(out + i, tl.sort(v, descending=True))
        tl.store(out + 256 + i, tl.cumsum(v, 0))
        tl.store(out + 512 + i, tl.cumsum(v, 0, reverse=True))
        tl.store(out + 768 + i, tl.gather(v, v, 0) + tl.flip(v, 0) + tl.argmax(v, 0))
        tl.store(counts + tl.arange(0, 64), tl.histogram(v, 64))

    x = torch.randint(64, (256,), dtype=torch.int32, device="cuda")
    out, counts = x.new_empty(4, 256), x.new_empty(64)
    rearrange[(1,)](x, out, counts)
    expected = [x.sort(descending=True).values, x.cumsum(0), x.flip(0).cumsum(0).flip(0)]
    assert out.tolist() == [each.tolist() for each in (*expected, x[x] + x.flip(0) + x.argmax())]
    assert counts.tolist() == x.bincount(minlength=64).tolist()


@pytest.mark.parametrize(
    ("dtype", "bound"), [(torch.float32, 1e-6), (torch.float64, 1e-14)], ids=str
)
def test_libdevice(dtype, bound):
    @triton.jit
    def functions(x, out):
        i = tl.arange(0, 128)
        v = tl.load(x + i)
        results = (
            libdevice.asin(v),
            libdevice.tanh(v),
            libdevice.erfinv(v),
            libdevice.lgamma(v),
            libdevice.pow(v, 3 * v),
            libdevice.log1p(v),
            libdevice.sin(v * 1048576),
            tl.exp(v) / tl.sqrt(v),
        )
        for k in tl.static_range(8):
            tl.store(out + k * 128 + i, results[k])

    x = torch.linspace(0.01, 0.99, 128, dtype=dtype, device="cuda")
    out, v = x.new_empty(8, 128), x.double()
    functions[(1,)](x, out)
    expected = [v.asin(), v.tanh(), v.erfinv(), v.lgamma(), v ** (3 * v), v.log1p()]
    expected += [(v * 2**20).sin(), v.exp() / v.sqrt()]
    assert all(error(*pair) < bound for pair in zip(out, expected, strict=True))
