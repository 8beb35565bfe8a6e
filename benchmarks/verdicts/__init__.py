"""Sound and faulty kernels, to measure how often a rule tells one from the other.

Each is model-labelled by what its code does, and never by what a rule says of it.
"""

from benchmarks.verdicts import (
    attention,
    cross_entropy,
    gated,
    norms,
    products,
    quantized,
    rope,
    softmax,
)
from benchmarks.verdicts.cases import Case

FAMILIES = (products, attention, norms, softmax, rope, gated, cross_entropy, quantized)
CASES: list[Case] = [case for family in FAMILIES for case in family.CASES]
