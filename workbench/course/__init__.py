"""What the lessons import: the exercises' checkers and solutions, the figures and saved data."""

from workbench.course import exercises as _exercises  # noqa: F401  (importing registers them)
from workbench.course import plots
from workbench.course.checking import Mistake, check, exercise, solution
from workbench.course.learner import progress
from workbench.course.planted import suspects
from workbench.course.tables import table
from workbench.ui.captured import distilgpt2

__all__ = [
    "Mistake",
    "check",
    "distilgpt2",
    "exercise",
    "plots",
    "progress",
    "solution",
    "suspects",
    "table",
]
