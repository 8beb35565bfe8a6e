"""Result buffers are reused, but never while anything can still see them."""

import gc

import numpy as np
import pytest

from workbench import ops
from workbench.backends.cpu import memory
from workbench.backends.pool import Pool

X = np.ones(1 << 18, np.float32)


def address(tensor):
    return tensor.asnumpy().ctypes.data


def test_a_dead_result_is_reused():
    first = address(ops.neg(X))
    second = address(ops.neg(X))
    assert first == second


@pytest.mark.parametrize(
    "hold",
    [
        lambda tensor: tensor,
        lambda tensor: tensor.asnumpy(),
        lambda tensor: tensor.asnumpy()[::-2][3:].view(np.int32).view(np.float32),
        lambda tensor: memoryview(tensor.asnumpy()),
        lambda tensor: np.from_dlpack(tensor.asnumpy()),
        lambda tensor: np.broadcast_to(np.asarray(tensor)[:1], (5,)),
    ],
)
def test_memory_that_is_held_in_any_way_is_not_handed_out(hold):
    held = hold(ops.neg(X))
    gc.collect()
    for _ in range(3):
        others = [ops.relu(X) for _ in range(20)]
        assert not any(np.shares_memory(np.asarray(held), y.asnumpy()) for y in others)
    assert (np.asarray(held) == -1).all()


def test_the_pool_is_bounded(monkeypatch):
    monkeypatch.setattr(memory, "pool", memory.Pool(limit=5 * X.nbytes))
    results = [ops.neg(X[k:]) for k in range(40)]
    del results
    assert 4 * X.nbytes < memory.pool.idle_bytes <= 5 * X.nbytes


def test_idle_blocks_are_freed_when_memory_runs_out():
    pool = Pool(limit=100)
    pool.give_back("small", 10, "an idle block")

    def make():
        if pool.idle_bytes:
            raise MemoryError
        return "a new block"

    assert pool.take("large", 20, make) == "a new block"
    with pytest.raises(MemoryError):
        pool.take("huge", 1 << 60, lambda: np.empty(1 << 60, np.uint8))
