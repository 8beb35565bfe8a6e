"""The virtual GPU beside Triton's interpreter and numba's simulator."""
