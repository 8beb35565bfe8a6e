"""Which rtol and atol a test should use: `tolerance` and `sweep`."""
