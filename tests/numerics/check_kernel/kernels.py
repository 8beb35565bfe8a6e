"""Kernels in NumPy, sound and with planted bugs."""

import functools
import itertools

import numpy as np
from numpy.lib.stride_tricks import as_strided


def in_float32(formula):
    """Widen, compute and round once."""

    @functools.wraps(formula)
    def kernel(*inputs):
        wide = [x.astype(np.float32) if _is_float(x) else x for x in inputs]
        return np.asarray(formula(*wide)).astype(inputs[0].dtype)

    return kernel


def _is_float(x):
    return isinstance(x, np.ndarray) and x.dtype.kind not in "biu"


def _softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


softmax = in_float32(_softmax)


@in_float32
def matmul(a, b):
    return a @ b


@in_float32
def masked_attention(q, k, v, mask):
    return _softmax(np.where(mask, q @ k.T * q.shape[-1] ** -0.5, -np.inf)) @ v


@in_float32
def cross_entropy(x, target):
    x = x - x.max(-1, keepdims=True)
    return np.log(np.exp(x).sum(-1)) - np.take_along_axis(x, target[:, None], 1)[:, 0]


def product_backward(a, b, dy):
    return matmul(dy, b.T), matmul(a.T, dy)


def forgets_a_row(a, b, dy):
    return matmul(dy, b.T), matmul(a[:32].T, dy[:32])


def drops_the_tail(a, b):
    k = a.shape[1] // 64 * 64 or None
    return matmul(a[:, :k], b[:k])


@in_float32
def takes_no_maximum(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


@in_float32
def nan_after_a_masked_block(x):
    return _softmax(x) + 0 * x[:, :16].max(-1, keepdims=True)


@in_float32
def one_pass_variance(x):
    mean = x.mean(-1, keepdims=True)
    return (x - mean) / np.sqrt((x * x).mean(-1, keepdims=True) - mean * mean + 1e-5)


@in_float32
def wrong_epsilon(x):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-8)


def squares_in_its_dtype(x):
    mean = (x * x).astype(np.float32).mean(-1, keepdims=True)
    return (x.astype(np.float32) / np.sqrt(mean + 1e-6)).astype(x.dtype)


def squeezes(x):
    return softmax(x).squeeze()


def ignores_the_last_stride(x):
    return -as_strided(x, x.shape, (*x.strides[:-1], x.itemsize))


def ignores_the_offset(x):
    return -(x if x.base is None else x.base.ravel()[: x.size].reshape(x.shape))


def negates_in_place(x):
    return np.negative(x, out=x)


def clears_the_gaps(x):
    if x.base is not None:
        x.base[np.isnan(x.base.astype(np.float32))] = 0
    return -x


def takes_short_rows(x):
    if x.shape[-1] > 1024:
        raise ValueError("a row must fit one block")
    return -x


_calls = itertools.count()
_buffers = {}


def races(x):
    """It also uses one buffer for all its results, so a result that was not copied would agree."""
    y = _buffers.setdefault((x.shape, x.dtype), np.empty(x.shape, x.dtype))
    y[...] = -x
    y.flat[-1] += next(_calls) % 2 * (x.size > 30)
    return y
