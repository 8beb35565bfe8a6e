"""Each kind of fault, planted in a numba kernel beside its sound twin.

The faulty line ends in a comment that names the kind. None of this needs an NVIDIA package.
"""

import inspect
import linecache

import numpy as np
import pytest
from numba import cuda, float32

import workbench as wb


@pytest.fixture(autouse=True)
def gpu():
    with wb.virtual_gpu() as gpu:
        yield gpu


def fault_of(kernel, launch, *arguments, marked_in=None):
    """Launch it, and check the fault's kind and line against the comments in its source."""
    with pytest.raises(wb.KernelFault) as caught:
        kernel[launch](*arguments)
    fault = caught.value
    lines, first = inspect.getsourcelines((marked_in or kernel).py_func)
    marked = [first + k for k, line in enumerate(lines) if line.endswith(f"# {fault.kind}\n")]
    assert fault.file == __file__
    assert fault.line in marked, fault
    assert lines[fault.line - first].strip() in str(fault)
    return fault


def numbers(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@cuda.jit
def double(source, target, count):
    i = cuda.grid(1)
    if i < count:
        value = source[i]  # out of bounds
        target[i] = 2 * value


def test_a_read_past_the_end():
    x, out = numbers(50), np.zeros(64, np.float32)
    assert "source" in str(fault_of(double, (2, 32), x, out, 64))
    assert not out.any()  # nothing is copied back
    double[2, 32](x, out, 50)
    assert (out[:50] == 2 * x).all()


def test_a_slice_ends_where_it_ends_though_its_array_goes_on():
    x, out = cuda.to_device(numbers(64)), cuda.device_array(64, np.float32)
    fault_of(double, (2, 32), x[:40], out, 41)
    double[2, 32](x[:40], out, 40)


@cuda.jit
def fill(table, rows, columns):
    j, i = cuda.grid(2)
    if i < rows and j < columns:
        table[i, j] = 1  # out of bounds


def test_a_write_between_the_rows_of_a_window():
    whole = cuda.to_device(np.zeros((8, 8), np.float32))
    assert "table" in str(fault_of(fill, (1, (8, 8)), whole[:, :4], 8, 5))
    whole[:] = 0
    fill[1, (8, 8)](whole[:, :4], 8, 4)
    assert (whole.copy_to_host() == (np.arange(8) < 4)).all()


@cuda.jit(device=True)
def next_of(values, t, size):
    return values[(t + 1) % size]  # out of bounds


@cuda.jit
def rotate(x, size):
    tile, t = cuda.shared.array(32, float32), cuda.threadIdx.x
    tile[t] = x[t]
    cuda.syncthreads()
    x[t] = next_of(tile, t, size)


def test_past_the_end_of_shared_memory_in_a_device_function():
    x = numbers(32)
    assert "shared array tile" in str(fault_of(rotate, (1, 32), x, 33, marked_in=next_of))
    rotate[1, 32](x, 32)
    assert (x == np.roll(numbers(32), -1)).all()


@cuda.jit
def through_dynamic_memory(x):
    tile, t = cuda.shared.array(0, float32), cuda.threadIdx.x
    tile[t] = x[t]  # out of bounds
    cuda.syncthreads()
    x[t] = tile[31 - t]


def test_too_little_dynamic_shared_memory():
    x = numbers(32)
    fault_of(through_dynamic_memory, (1, 32, 0, 32), x)  # elements, where it takes bytes
    through_dynamic_memory[1, 32, 0, 128](x)
    assert (x == numbers(32)[::-1]).all()


@cuda.jit
def read_floats(raw, start, out):
    floats = raw[start : start + 16].view(np.float32)
    out[cuda.threadIdx.x] = floats[cuda.threadIdx.x]  # misaligned


def test_floats_that_begin_at_an_odd_byte():
    raw, out = numbers(8).view(np.uint8), np.zeros(4, np.float32)
    fault_of(read_floats, (1, 4), raw, 2, out)
    read_floats[1, 4](raw, 4, out)
    assert out.tolist() == [1, 2, 3, 4]


@cuda.jit
def accumulate(x, total):
    i = cuda.grid(1)
    total[i] += x[i]  # uninitialised


def test_a_device_array_is_unwritten():
    x, total = numbers(32), cuda.device_array(32, np.float32)
    assert "total" in str(fault_of(accumulate, (1, 32), x, total))
    fault_of(accumulate, (1, 32), x, cuda.Out(np.zeros(32, np.float32)))
    total[:] = 1
    accumulate[1, 32](x, total)
    assert (total.copy_to_host() == x + 1).all()


@cuda.jit
def reverse(x, writers, waits):
    tile, t = cuda.shared.array(64, float32), cuda.threadIdx.x
    if t < writers:
        tile[t] = x[t]
    if t < waits:
        cuda.syncthreads()  # barrier
    x[t] = tile[63 - t]  # uninitialised


def test_shared_memory_is_unwritten():
    x = numbers(64)
    fault_of(reverse, (1, 64), x, 60, 64)
    reverse[1, 64](x, 64, 64)
    assert (x == numbers(64)[::-1]).all()


@cuda.jit
def wait_in_a_branch(x, waits):
    t = cuda.threadIdx.x
    if t < waits:
        cuda.syncthreads()  # barrier
    x[t] += 1


@pytest.mark.parametrize("waits", [5, 32])
def test_a_barrier_that_only_some_reach(waits):
    x = numbers(64)
    fault_of(wait_in_a_branch, (1, 64), x, waits)
    wait_in_a_branch[1, 64](x, 64)
    assert (x == numbers(64) + 1).all()


@cuda.jit
def swap_neighbours(x, lanes, mask):
    t = cuda.threadIdx.x
    value = x[t]
    if t < lanes:
        value = cuda.shfl_xor_sync(mask, value, 1)  # barrier
    x[t] = value


def test_a_shuffle_that_names_lanes_which_never_come():
    x = numbers(32)
    fault_of(swap_neighbours, (1, 32), x, 16, 0xFFFFFFFF)
    swap_neighbours[1, 32](x, 16, 0xFFFF)
    assert x[12:18].tolist() == [13, 12, 15, 14, 16, 17]


@cuda.jit
def tree_sum(x, out, waits):
    tile, t = cuda.shared.array(64, float32), cuda.threadIdx.x
    tile[t] = x[t]
    cuda.syncthreads()
    half = 32
    while half:
        if t < half:
            tile[t] += tile[t + half]  # race
        if half >= waits:
            cuda.syncthreads()
        half //= 2
    if t == 0:
        out[0] = tile[0]


@pytest.mark.parametrize("waits", [32, 64], ids=["in a warp", "between warps"])
def test_a_race_in_a_block(waits):
    x, out = numbers(64), np.zeros(1, np.float32)
    fault_of(tree_sum, (1, 64), x, out, waits)
    tree_sum[1, 64](x, out, 1)
    assert out[0] == x.sum()


@cuda.jit
def count_blocks(counter, atomically):
    if cuda.threadIdx.x == 0:
        if atomically:
            cuda.atomic.add(counter, 0, 1)
        else:
            counter[0] += 1  # race


def test_a_race_between_blocks():
    counter = np.zeros(1, np.int32)
    assert "counter" in str(fault_of(count_blocks, (4, 32), counter, False))
    count_blocks[4, 32](counter, True)
    assert counter[0] == 4


@cuda.jit
def add_under_a_lock(lock, total, releases):
    if cuda.threadIdx.x == 0:
        while cuda.atomic.cas(lock, 0, 0, 1) != 0:  # hang
            pass  # hang
        cuda.threadfence()
        total[0] += 1
        cuda.threadfence()
        if releases:
            cuda.atomic.exch(lock, 0, 0)


def test_a_lock_that_is_never_released():
    lock, total = np.zeros(1, np.int32), np.zeros(1, np.int32)
    fault_of(add_under_a_lock, (3, 32), lock, total, False)
    add_under_a_lock[3, 32](lock, total, True)
    assert total[0] == 3


@pytest.mark.parametrize("name", ["<ipython-input-3-9f>", "/tmp/kernel_7/é 12.py"])
def test_a_fault_in_a_notebooks_cell(name, monkeypatch):
    cell = "@cuda.jit\ndef kernel(pixels):\n    pixels[cuda.grid(1)] = 7\n"
    monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
    namespace = {"cuda": cuda, "__name__": "__main__"}
    exec(compile(cell, name, "exec"), namespace)
    with pytest.raises(wb.KernelFault, match=r"pixels\[cuda.grid\(1\)\] = 7") as caught:
        namespace["kernel"][1, 4](numbers(3))
    assert caught.value.line == 3
    assert caught.value.file.endswith(name.removeprefix("/tmp/kernel_7/"))
