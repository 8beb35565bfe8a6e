"""Compiling with numba, and keeping what was compiled. The back ends and the virtual GPU use it."""
