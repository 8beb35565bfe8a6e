"""Teaching numba our vectors, and turning their operations into LLVM instructions."""
