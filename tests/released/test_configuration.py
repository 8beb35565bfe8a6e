"""Settings, environment variables, extras and the names of exercises."""

import re
import tomllib

import pytest

import workbench as wb
from tests.released.processes import python
from tests.released.releases import ROOT, each_entry
from workbench import course

ON_ASCEND = """
import workbench as wb
wb.set_device("Ascend")
try:
    wb.ops.relu(wb.Tensor([1.0]))
except (RuntimeError, ValueError) as error:
    print(repr(error))
"""


@each_entry("settings.json")
def test_a_setting_has_its_default_and_takes_its_values(name, pinned):
    assert wb.get_context(name) == pinned["default"]
    for value in pinned["values"]:
        with wb.settings(**{name: value}):
            assert wb.get_context(name) == value
    try:
        for value in pinned["values"]:
            wb.set_context(**{name: value})
            assert wb.get_context(name) == value
    finally:
        wb.set_context(**{name: pinned["default"]})


@each_entry("project.json")
def test_the_project_has_its_extras_and_commands(name, pinned):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert set(pinned) - set(project[name]) == set()


@each_entry("exercises.json")
def test_a_lessons_exercises_can_be_checked_and_have_solutions(name, pinned):
    for exercise in pinned:
        assert course.check(exercise, ...).status == "blank"
        assert "```python" in repr(course.solution(exercise))


def test_workbench_cache_dir_is_where_kernels_are_kept(tmp_path):
    code = "import workbench as wb; wb.ops.neg(wb.Tensor([1.0])).asnumpy()"
    python("-c", code, WORKBENCH_CACHE_DIR=str(tmp_path))
    assert any(path.is_file() for path in tmp_path.rglob("*"))


def test_numba_num_threads_is_the_number_of_threads():
    assert re.search(r"threads\s+3\b", python("-m", "workbench", "info", NUMBA_NUM_THREADS="3"))


@pytest.mark.parametrize(("value", "is_refused"), [("CPU", False), ("TPU", True)])
def test_workbench_ascend_standin_takes_cpu(value, is_refused):
    """This needs no MindSpore: the variable is read before that is looked for."""
    printed = python("-c", ON_ASCEND, WORKBENCH_ASCEND_STANDIN=value)
    assert ("ValueError" in printed and "WORKBENCH_ASCEND_STANDIN" in printed) == is_refused
