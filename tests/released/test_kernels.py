"""A kernel that a release printed can still be pasted into a file and run."""

import runpy

import numpy as np
import pytest
from numba.cuda import simulator

from tests.released.releases import each_file, read
from tests.released.results import assert_same


def define(path):
    [kernel] = [x for name, x in runpy.run_path(str(path)).items() if name.endswith("_kernel")]
    return kernel


def check(path, launch):
    """`launch` takes the kernel's arguments, of which the last is the output."""
    pinned = read(path.parent / "runs.pickle")[path.stem]
    expected = pinned["result"]
    output = np.zeros(expected.size, pinned["stored as"])
    with np.errstate(all="ignore"):  # lanes that are not in use hold anything
        launch(*pinned["arguments"], output)
    assert_same([output.view(expected.dtype)], [expected.ravel()])


def as_c_call(compiled):
    def launch(*arguments):
        pairs = zip(arguments, compiled.ctypes.argtypes, strict=True)
        compiled.ctypes(*(x.ctypes.data_as(kind) if np.ndim(x) else x for x, kind in pairs))

    return launch


def on_simulator(kernel):
    """The simulator would wrap arrays that were passed through it, and `lanes` needs NumPy's."""

    def launch(*arguments):
        # It swaps `cuda` in the globals of what it is given, so those must be the kernel's.
        kernel.__globals__["each_thread"] = lambda: kernel(*arguments)
        simulator.jit(eval("lambda: each_thread()", kernel.__globals__))[2, 2]()

    return launch


@each_file("cpu_kernels")
def test_a_cpu_kernel_compiles_and_gives_the_same_result(path):
    compiled = define(path)
    check(path, as_c_call(compiled))
    check(path, compiled)  # called itself, it runs as Python


@each_file("gpu_kernels")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # np.errstate does not reach other threads
def test_a_gpu_kernel_gives_the_same_result_on_the_simulator(path):
    check(path, on_simulator(define(path)))
