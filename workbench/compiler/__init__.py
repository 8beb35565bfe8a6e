"""From a graph of operators to the source of the kernels that run it.

`fuse` decides which operators share a kernel, and `expand` writes out their steps. `kernels` adds
the loops, `codegen` prints it all as Python, and `plan` runs the kernels in order.
"""
