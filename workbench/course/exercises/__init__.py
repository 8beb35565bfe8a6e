"""The checkers, a module for each lesson. The worked solutions are in ../solutions."""

from workbench.course.exercises import (
    cancellation,
    capstone,
    cuda,
    floats,
    fusion,
    gradients,
    kernels,
    sums,
    tolerances,
    tour,
)

__all__ = [
    "cancellation",
    "capstone",
    "cuda",
    "floats",
    "fusion",
    "gradients",
    "kernels",
    "sums",
    "tolerances",
    "tour",
]
