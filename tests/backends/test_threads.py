import os

import numpy as np
import pytest

from tests.support import assert_same_bits, python
from workbench import ops

MANY_CALLERS = """
    import os, numba, numpy as np, workbench as wb
    from concurrent.futures import ThreadPoolExecutor
    from workbench import ops

    @numba.njit(parallel=True)
    def users_own(x):
        return x.sum()

    try:
        users_own(np.ones(10))  # starts numba's threading layer
    except ValueError:
        pass  # this machine lacks that layer, so no user of it can have it running

    def work(seed):
        x = np.random.default_rng(seed).normal(size=300_000 + seed).astype("f4")
        with wb.settings(mode=seed % 2):
            for _ in range(10):
                y = wb.jit(lambda x: ops.relu(x) * seed)(x)
                assert np.array_equal(y, np.maximum(x, 0) * seed)
        with wb.settings(device_target="GPU"):
            assert np.array_equal(ops.neg(x[:9]), -x[:9])
        return 1

    with ThreadPoolExecutor(8) as callers:
        print(sum(callers.map(work, range(24))))
"""


@pytest.mark.slow
@pytest.mark.parametrize("layer", ["workqueue", "omp"])
def test_many_callers_on_each_threading_layer(layer):
    assert python(MANY_CALLERS, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS=4) == "24\n"


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_after_a_fork_while_another_thread_is_busy():
    code = """
        import os, threading, numpy as np
        from workbench import ops
        x = np.linspace(-1, 1, 1 << 20, dtype="f4")
        ops.relu(x)
        done = threading.Event()

        def busy():
            while not done.is_set():
                ops.relu(x)

        threading.Thread(target=busy).start()
        for _ in range(3):
            if (child := os.fork()) == 0:
                right = np.array_equal(ops.neg(ops.relu(x)), -np.maximum(x, 0))
                os._exit(0 if right and threading.active_count() > 1 else 1)
            print(os.waitpid(child, 0)[1], flush=True)
        done.set()
    """
    assert python(code, NUMBA_NUM_THREADS=2) == "0\n0\n0\n"


@pytest.mark.slow
def test_the_number_of_threads_changes_no_bit():
    code = """
        import hashlib, numpy as np
        from workbench import ops
        x = np.random.default_rng(0).normal(size=(701, 1003)).astype("f4")
        results = ops.gelu(x), ops.gelu(x[:, 1:]), ops.softmax(x), ops.sum(x), ops.sum(x, 0)
        print([hashlib.sha256(y.asnumpy().tobytes()).hexdigest() for y in results])
    """
    assert python(code, NUMBA_NUM_THREADS=1) == python(code, NUMBA_NUM_THREADS=5)


@pytest.mark.parametrize("shape", [(7_000_003,), (3, 2_200_001), (2_200_001, 3)])
def test_chunks_and_streamed_stores_cover_every_element(shape):
    x = np.random.default_rng(0).random(shape, np.float32)
    assert_same_bits(ops.add(x, x[0]), x + x[0])


def test_no_thread_takes_over_the_callers_way_of_rounding():
    code = """
        import ctypes, ctypes.util, platform, numpy as np
        from workbench import ops
        libm = ctypes.CDLL(ctypes.util.find_library("m"))
        upward = 0x800 if platform.machine() == "x86_64" else 0x400000
        ones, tiny = np.ones(1 << 22, "f4"), np.full(1 << 22, 1e-30, "f4")
        ops.add(ones[:5], tiny[:5])
        libm.fesetround(upward)  # in the register that also flushes subnormals
        during = ops.add(ones, tiny).asnumpy()  # the helpers start here, and inherit it
        theirs = ones[:1] + tiny[:1]
        libm.fesetround(0)
        after = [ops.add(ones, tiny).asnumpy().max() for _ in range(10)]
        print(during.max(), max(after), theirs[0] > 1)
    """
    assert python(code, NUMBA_NUM_THREADS=3) == "1.0 1.0 True\n"
