"""A virtual GPU: it executes PTX on the CPU, checks every access, and counts what it does."""
