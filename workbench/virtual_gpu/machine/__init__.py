"""The machine: numba code that executes decoded PTX, a warp at a time."""
