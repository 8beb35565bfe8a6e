"""A tile of a matrix product, on the virtual GPU's model of a tensor core."""

import functools
from collections.abc import Callable

import numba
import numpy as np
from numba import types

from workbench.ir.dtypes import Array
from workbench.native import signals
from workbench.virtual_gpu.machine.host import inline
from workbench.virtual_gpu.machine.structs import F64, scratch, view
from workbench.virtual_gpu.machine.tensor_cores import block_sum, power_below

TILE = 128  # a thread takes this many rows and columns at a time
_MOST_PRODUCTS = 32  # in a block
_BLOCK_OF_B = _MOST_PRODUCTS * TILE


@inline
def _move(sums: Array, result: Array, adds: bool) -> None:
    """Empty the tensor core's sums into float32. That addition rounds to nearest, as usual."""
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            result[i, j] = result[i, j] + np.float32(sums[i, j]) if adds else sums[i, j]
            sums[i, j] = 0


@functools.cache
def compiled(block: int) -> Callable[..., None]:
    """Machine code that holds no GIL, and takes float32 matrices of any strides.

    It adds a @ b to `result`, `block` products at a time. LLVM vectorises it along the rows.
    """

    def tile(
        a: Array, b: Array, result: Array, eps: float, least: float, promote_every: int
    ) -> None:
        (rows, depth), columns = a.shape, b.shape[1]
        sums = np.zeros((rows, columns))
        if not promote_every:
            sums += result
        a_values, a_powers = scratch(F64, _MOST_PRODUCTS), scratch(F64, _MOST_PRODUCTS)
        b_values, b_powers = scratch(F64, _BLOCK_OF_B), scratch(F64, _BLOCK_OF_B)
        for start in range(0, depth, block):
            count = min(block, depth - start)  # a short block is filled up with zeros
            for k in range(block):
                for j in range(columns):
                    b_values[k * TILE + j] = b[start + k, j] if k < count else 0.0
                    b_powers[k * TILE + j] = power_below(b_values[k * TILE + j], least)
            for i in range(rows):
                for k in range(block):
                    a_values[k] = a[i, start + k] if k < count else 0.0
                    a_powers[k] = power_below(a_values[k], least)
                row = view(F64, sums.ctypes.data, 8 * i * columns)
                for j in range(columns):
                    column, powers = view(F64, b_values, 8 * j), view(F64, b_powers, 8 * j)
                    row[j] = block_sum(row[j], a_values, a_powers, column, powers, TILE, block, eps)
            if promote_every and ((start + count) % promote_every == 0 or start + count == depth):
                _move(sums, result, True)
        if not promote_every:
            _move(sums, result, False)

    operand = types.Array(types.float32, 2, "A", readonly=True)
    matrices = operand, operand, types.float32[:, :]
    signature = types.void(*matrices, types.float64, types.float64, types.int64)
    with signals.deferred():
        return numba.njit(signature, nogil=True, error_model="numpy")(tile)  # type: ignore[no-any-return]
