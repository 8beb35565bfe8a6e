"""`quantize` and `tensor_core_matmul`: low precision as GPUs use it. See docs/low-precision.md."""
