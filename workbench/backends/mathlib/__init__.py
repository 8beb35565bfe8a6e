"""exp, log, the 16-bit conversions and the like, written as formulas that kernels inline."""
