"""What the lessons import: the exercises' checkers and solutions, and the figures."""

from workbench.course import exercises as _exercises  # noqa: F401  (importing registers them)
from workbench.course import plots
from workbench.course.checking import Mistake, check, exercise, solution
from workbench.course.tables import table

__all__ = ["Mistake", "check", "exercise", "plots", "solution", "table"]
