"""Ordinary Triton kernels. Each case gives a launch, its result, and torch's."""

import torch
import triton
import triton.language as tl


@triton.jit
def _softmax(x, y, n, BLOCK: tl.constexpr):
    at, inside = tl.program_id(0) * n + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < n
    row = tl.load(x + at, inside, other=-float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, powers / tl.sum(powers, 0), inside)


@triton.jit
def _norm(x, w, y, n, CENTRES: tl.constexpr, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * n + columns, columns < n
    row = tl.load(x + at, inside, other=0).to(tl.float32)
    if CENTRES:
        row = tl.where(inside, row - tl.sum(row, 0) / n, 0)
    scale = tl.rsqrt(tl.sum(row * row, 0) / n + 1e-5)
    tl.store(y + at, row * scale * tl.load(w + columns, inside), inside)


@triton.jit
def _matmul(a, b, c, n, TILE: tl.constexpr, DEPTH: tl.constexpr):
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, n, DEPTH):
        k = start + tl.arange(0, DEPTH)
        left = tl.load(a + i * n + k[None, :], (i < n) & (k[None, :] < n), other=0)
        right = tl.load(b + k[:, None] * n + j, (k[:, None] < n) & (j < n), other=0)
        total = tl.dot(left, right, total)
    tl.store(c + i * n + j, total, (i < n) & (j < n))


@triton.jit
def _attention(q, k, v, out, n, D: tl.constexpr, TILE: tl.constexpr):
    tile = tl.program_id(1) * n * D + tl.arange(0, TILE)[:, None] * D + tl.arange(0, D)[None, :]
    own = tile + tl.program_id(0) * TILE * D
    queries, total = tl.load(q + own), tl.zeros((TILE, D), tl.float32)
    peak, weight = tl.full((TILE,), -float("inf"), tl.float32), tl.zeros((TILE,), tl.float32)
    for start in range(0, n * D, TILE * D):
        scores = tl.dot(queries, tl.trans(tl.load(k + tile + start))) * D**-0.5
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        powers, shrink = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        total = tl.dot(powers.to(tl.float16), tl.load(v + tile + start), total * shrink[:, None])
        peak, weight = new_peak, weight * shrink + tl.sum(powers, 1)
    tl.store(out + own, total / weight[:, None])


def _normal(*shape, dtype=torch.float16):
    return torch.randn(shape).to(dtype)


def softmax(device, rows, n):
    x = _normal(rows, n, dtype=torch.float32).to(device)
    y, block = torch.empty_like(x), triton.next_power_of_2(n)
    return lambda: _softmax[(rows,)](x, y, n, block), y, x.softmax(1)


def _a_norm(device, rows, n, centres, reference):
    x, w = _normal(rows, n).to(device), _normal(n).to(device)
    y, block = torch.empty_like(x), triton.next_power_of_2(n)
    return lambda: _norm[(rows,)](x, w, y, n, centres, block), y, reference(x, (n,), w, eps=1e-5)


def layer_norm(device, rows, n):
    return _a_norm(device, rows, n, True, torch.nn.functional.layer_norm)


def rms_norm(device, rows, n):
    return _a_norm(device, rows, n, False, torch.nn.functional.rms_norm)


def matmul(device, n):
    a, b = _normal(2, n, n).to(device)
    c, tiles = torch.empty_like(a), triton.cdiv(n, 64)
    return lambda: _matmul[(tiles, tiles)](a, b, c, n, 64, 32), c, a.float() @ b.float()


def attention(device, heads, n, size):
    q, k, v = _normal(3, heads, n, size).to(device)
    out = torch.empty_like(q)
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float())
    return lambda: _attention[(n // 64, heads)](q, k, v, out, n, size, 64), out, expected


CASES = {
    "Softmax, 16 × 1,000": (softmax, 16, 1000),
    "Softmax, 1,024 × 1,000": (softmax, 1024, 1000),
    "LayerNorm, 16 × 768": (layer_norm, 16, 768),
    "LayerNorm, 1,024 × 768": (layer_norm, 1024, 768),
    "RMSNorm, 16 × 4,096": (rms_norm, 16, 4096),
    "RMSNorm, 256 × 4,096": (rms_norm, 256, 4096),
    "Matmul, 128³": (matmul, 128),
    "Matmul, 512³": (matmul, 512),
    "Attention, 1 × 128 × 64": (attention, 1, 128, 64),
    "Attention, 4 × 512 × 64": (attention, 4, 512, 64),
}
