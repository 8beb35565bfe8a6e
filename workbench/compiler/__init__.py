"""From a graph of operators to the source of the kernels that run it."""
