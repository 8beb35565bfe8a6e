"""Learners keep their copies of the lessons. This is the slow part of tests/released."""

from tests.released.processes import python
from tests.released.releases import each_file


@each_file("lessons")
def test_a_lesson_runs_to_its_end(path):
    printed = python("-m", "tests.released.run_lesson", path)
    assert printed.endswith("The lesson ran to its end.\n")
