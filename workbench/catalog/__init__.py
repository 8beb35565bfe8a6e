"""Every operator, defined once. Kernels, sliders, docs and tests all derive from these."""

from workbench.catalog import (
    arithmetic,
    elementary,
    exponential,
    gated,
    logic,
    normalisation,
    piecewise,
    reductions,
    shaping,
)
from workbench.catalog.registry import OPERATORS, USER_OPERATORS, lookup

__all__ = [
    "OPERATORS",
    "USER_OPERATORS",
    "arithmetic",
    "elementary",
    "exponential",
    "gated",
    "logic",
    "lookup",
    "normalisation",
    "piecewise",
    "reductions",
    "shaping",
]
