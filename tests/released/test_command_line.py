"""Scripts depend on the command's flags, exit statuses and JSON keys."""

import json

import pytest

import workbench as wb
from tests.released.command_line import flags_in, run, write_files
from tests.released.processes import python
from tests.released.releases import each_entry
from tests.released.samples import key_paths


@pytest.fixture
def folder(tmp_path):
    write_files(tmp_path)
    return tmp_path


@each_entry("flags.json")
def test_a_command_has_its_flags(name, pinned, tmp_path):
    status, printed = run(f"{name} --help", tmp_path)
    assert status == 0
    assert set(pinned) - flags_in(printed) == set()


@each_entry("commands.json")
def test_a_command_ends_as_it_did(name, pinned, folder):
    status, printed = run(name, folder)
    assert status == pinned["status"]
    if "keys" in pinned:
        assert set(pinned["keys"]) - key_paths(json.loads(printed)) == set()
    assert [file for file in pinned.get("writes", []) if not (folder / file).exists()] == []


def test_python_m_is_the_same_command():
    assert wb.__version__ in python("-m", "workbench", "--version")
