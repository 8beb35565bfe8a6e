"""Records what this checkout offers, for the tests in the folder above."""
