"""A small decoder, for the tests of batch invariance. It has grouped heads and rotary positions."""

import numpy as np

import workbench as wb
from workbench import nn, ops

WORDS, WIDTH, HEADS, SHARED, HEAD = 97, 80, 4, 2, 20


class Layer(nn.Cell):
    def __init__(self, dtype):
        super().__init__()
        self.qkv = nn.Dense(WIDTH, (HEADS + 2 * SHARED) * HEAD, dtype=dtype)
        self.mix = nn.Dense(WIDTH, WIDTH, dtype=dtype)
        self.up = nn.Dense(WIDTH, 4 * WIDTH, dtype=dtype)
        self.down = nn.Dense(2 * WIDTH, WIDTH, dtype=dtype)

    def construct(self, x, cos, sin, past):
        """With `past`, the keys and values so far, x is one token that sees them all."""
        heads = self.qkv(ops.rms_norm(x, (WIDTH,))).reshape(*x.shape[:2], -1, HEAD).transpose(1, 2)
        q, k, v = ops.split(heads, [HEADS, SHARED, SHARED], 1)
        q, k = (ops.rotary_position_embedding(each, cos, sin) for each in (q, k))
        if past:
            k, v = ops.concat([past[0], k], 2), ops.concat([past[1], v], 2)
        y = ops.scaled_dot_product_attention(q, k, v, is_causal=not past, enable_gqa=True)
        x = self.mix(y.transpose(1, 2).reshape(x.shape)) + x
        return self.down(ops.swiglu(self.up(ops.rms_norm(x, (WIDTH,))))) + x, (k, v)


class Decoder(nn.Cell):
    def __init__(self, dtype):
        super().__init__()
        np.random.seed(0)
        self.embedding = nn.Embedding(WORDS, WIDTH, dtype=dtype)
        self.layers = [Layer(dtype), Layer(dtype)]
        angles = np.arange(256)[:, None] * np.tile(0.5 ** np.arange(HEAD // 2), 2)
        self.cos, self.sin = wb.Tensor(np.cos(angles), dtype), wb.Tensor(np.sin(angles), dtype)

    def construct(self, tokens, cache=(None, None)):
        start = cache[0][0].shape[2] if cache[0] else 0
        places = slice(start, start + tokens.shape[1])
        x, kept = self.embedding(tokens), []
        for layer, past in zip(self.layers, cache, strict=True):
            x, now = layer(x, self.cos[places], self.sin[places], past)
            kept.append(now)
        return ops.dense(ops.rms_norm(x, (WIDTH,)), self.embedding.embedding_table), kept
