"""Kernels written after the method was fixed, by a model that had neither read nor run it.

Each is model-labelled by what its code does. Tuning the method to them would spoil them.
"""

from benchmarks.verdicts.cases import Case
from benchmarks.verdicts.held_out import attention, products, rows

CASES: list[Case] = [*products.CASES, *attention.CASES, *rows.CASES]
