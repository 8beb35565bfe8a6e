"""Marks for the tests that need more than the virtual GPU."""

import importlib.util
import os

import pytest

from workbench.backends.cuda import driver

# A stand-in for the CUDA driver runs kernels on the host, and takes its traits from variables.
HAS_STAND_IN = "CUDA_STANDIN_HOME" in os.environ

needs_numba_cuda = pytest.mark.skipif(
    importlib.util.find_spec("numba_cuda") is None, reason="numba-cuda is not installed"
)
# Never skipped on the stand-in, where a GPU that is found unusable is a failure.
real_gpu = pytest.mark.skipif(
    not HAS_STAND_IN and driver.why_unusable() is not None, reason="needs a real GPU"
)
on_stand_in = pytest.mark.skipif(not HAS_STAND_IN, reason="needs the stand-in for the CUDA driver")
