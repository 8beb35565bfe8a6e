"""The tables of docs/teaching.md agree with each other, and with the notebooks."""

import re

import pytest

from tests.course.lessons import PATHS, ROOT, TASKS

GUIDE = (ROOT / "docs" / "teaching.md").read_text("utf-8")


def table(first_heading):
    [text] = re.findall(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", GUIDE, re.MULTILINE)
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]


def numbers(text):
    return [int(number) for number in re.findall(r"\d+", text)]


LESSONS = table("Lesson")
NEEDS = {numbers(row[0])[0]: numbers(row[1]) for row in LESSONS}
ROUTES = {"everyone": list(NEEDS)} | {who: numbers(lessons) for who, lessons in table("For")}


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_a_route_takes_each_lesson_after_those_that_it_needs(route):
    assert len(route) > 1
    for place, lesson in enumerate(route):
        assert set(NEEDS[lesson]) <= set(route[:place]), f"lesson {lesson}"


def test_each_lesson_is_listed_with_its_exercises():
    for path, row in zip(PATHS, LESSONS, strict=True):
        assert path.name in row[0]
        names = [task.name for task in TASKS.values() if task.path == path]
        assert re.findall(r"`(.+?)`", row[-1]) == names
