"""Running a function over `ops` again in NumPy: exactly, or rounded as some kernel would."""
