"""Codes of fewer than 8 bits, packed into bytes along the last axis.

The first code takes the lowest bits, as in torch's float4_e2m1fn_x2.
"""

import math

import numpy as np

from workbench.ir.dtypes import Array


def pack(codes: Array, bits: int) -> Array:
    """Two 4-bit codes to a byte, or four 6-bit ones to three bytes. Zeros fill the last byte."""
    group, length = 8 // math.gcd(bits, 8), codes.shape[-1]
    groups = -(-length // group)
    words = np.zeros((*codes.shape[:-1], groups), "<u4")
    for k in range(group):
        part = codes[..., k::group] & np.uint8((1 << bits) - 1)
        words[..., : part.shape[-1]] |= part.astype(np.uint32) << np.uint32(k * bits)
    used = words[..., None].view(np.uint8)[..., : group * bits // 8]
    rows = used.reshape(*codes.shape[:-1], groups * used.shape[-1])
    return np.ascontiguousarray(rows[..., : -(-length * bits // 8)])


def unpack_nibbles(packed: Array) -> Array:
    """Bytes as their two 4-bit codes, so that the last axis is twice as long."""
    packed = np.atleast_1d(packed)
    pairs = np.stack([packed & np.uint8(15), packed >> np.uint8(4)], axis=-1)
    return pairs.reshape(*packed.shape[:-1], 2 * packed.shape[-1])
