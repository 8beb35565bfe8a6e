"""Answers that learners give, a module for each lesson.

An answer is whole code, or a tuple (old, new, old, new, ...) that edits the worked solution.
RIGHT lists answers that must pass. WRONG lists (answer, words of the message, words of the hint).
"""

from tests.course.answers import (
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

_LESSONS = [
    tour,
    floats,
    kernels,
    cancellation,
    gradients,
    tolerances,
    sums,
    fusion,
    cuda,
    capstone,
]
RIGHT = {name: answers for lesson in _LESSONS for name, answers in lesson.RIGHT.items()}
WRONG = {name: answers for lesson in _LESSONS for name, answers in lesson.WRONG.items()}
