"""Our own kernels, and a textbook one. Each case gives a launch, its result, and NumPy's."""

import numpy as np
from numba import cuda, float32

import workbench as wb

TILE = 16


@cuda.jit
def _tiled_matmul(a, b, c):
    left = cuda.shared.array((TILE, TILE), float32)
    right = cuda.shared.array((TILE, TILE), float32)
    (j, i), x, y, total = cuda.grid(2), cuda.threadIdx.x, cuda.threadIdx.y, float32(0)
    for start in range(0, a.shape[1], TILE):
        left[y, x], right[y, x] = a[i, start + x], b[start + y, j]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    c[i, j] = total


def _normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def tiled_matmul(device, n):
    a, b = _normal(2, n, n)
    c = np.zeros_like(a)
    return lambda: _tiled_matmul[(n // TILE, n // TILE), (TILE, TILE)](a, b, c), c, a @ b


def ours(device, name, *shapes):
    function, inputs = getattr(wb.ops, name), [_normal(*shape) for shape in shapes]
    expected = function(*inputs).asnumpy()
    result = np.zeros_like(expected)

    def launch():
        with wb.settings(device_target="GPU"):
            result[...] = function(*inputs).asnumpy()

    return launch, result, expected


CASES = {
    "Shared-memory matmul, 16³": (tiled_matmul, 16),
    "Shared-memory matmul, 32³": (tiled_matmul, 32),
    "Our GELU, 1,024": (ours, "gelu", (1024,)),
    "Our GELU, 65,536": (ours, "gelu", (65536,)),
    "Our softmax, 4 × 256": (ours, "softmax", (4, 256)),
    "Our softmax, 64 × 1,000": (ours, "softmax", (64, 1000)),
    "Our matmul, 128³": (ours, "matmul", (128, 128), (128, 128)),
}
