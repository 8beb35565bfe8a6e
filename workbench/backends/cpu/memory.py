"""Memory for results. Fresh pages cost as much as a simple kernel, so large blocks are reused.

A block is lent through a `_Lease`, which NumPy keeps as the base of the result and of every view
of it. The block comes back only when the lease dies, so memory in use is never handed out.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from workbench.backends.pool import Pool
from workbench.dtypes import Array, DType
from workbench.ir.graph import Shape

SMALLEST = 1 << 18  # bytes; malloc reuses smaller blocks well enough
ALIGNMENT = 64  # a cache line


class _Block:
    def __init__(self, size: int) -> None:
        self.size = size
        self.memory = np.empty(size + ALIGNMENT, np.uint8)
        address = -(-self.memory.ctypes.data // ALIGNMENT) * ALIGNMENT
        self.interface = {
            "data": (address, False),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }


pool: Pool[_Block] = Pool(limit=1 << 28)


class _Lease:
    def __init__(self, block: _Block) -> None:
        self._block = block
        self._pool = pool  # the module's name for it may be gone when Python exits
        self.__array_interface__ = block.interface

    def __del__(self) -> None:
        self._pool.give_back(self._block.size, self._block.size, self._block)


def allocator(shape: Shape, dtype: DType) -> Callable[[], Array]:
    size = math.prod(shape) * dtype.itemsize
    if size < SMALLEST:
        return functools.partial(np.empty, shape, dtype)
    make = functools.partial(_Block, size)
    return lambda: np.ndarray(shape, dtype, np.asarray(_Lease(pool.take(size, size, make))))
