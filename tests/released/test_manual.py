"""A program that follows the last release's manual still works."""

import functools
import importlib.util
import inspect
import json
import re
from pathlib import Path

import pytest

import workbench as wb
from tests.released import samples
from tests.support import ROOT

MANUAL = Path(__file__).parent / "manual"


def read(name):
    return json.loads((MANUAL / name).read_text("utf-8"))


def test_each_name_is_there_and_takes_the_keywords_shown():
    lost = []
    for path, keywords in read("names.json").items():
        thing = functools.reduce(lambda x, name: getattr(x, name), path.split(".")[1:], wb)
        lost += [f"{path}({x}=)" for x in keywords if x not in inspect.signature(thing).parameters]
    assert lost == []


@pytest.mark.parametrize(("command", "flags"), read("flags.json").items())
def test_a_command_has_the_flags_shown(command, flags):
    assert set(flags) - samples.flags_of(command) == set()


def examples(page):
    """Those whose imports can be had here."""
    blocks = page.read_text("utf-8").split("# %%\n")[1:]
    imports = functools.partial(re.findall, r"(?m)^(?:import|from) (\w+)")
    if blocks and not all(map(importlib.util.find_spec, imports(blocks[0]))):
        return []  # the later ones go on from the first
    return [block for block in blocks if all(map(importlib.util.find_spec, imports(block)))]


def has_changed(page):
    """Examples that are still in today's page are run by that page's own test."""
    today = ROOT / "docs" / f"{page.stem}.md"
    text = today.read_text("utf-8") if today.exists() else ""
    return any(f"```python\n{block}```" not in text for block in examples(page))


CHANGED = [page for page in sorted(MANUAL.glob("*.txt")) if has_changed(page)]


@pytest.mark.slow
@pytest.mark.parametrize("page", CHANGED, ids=[page.stem for page in CHANGED])
def test_the_examples_that_have_left_the_manual_still_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples(page)), {"__name__": "example"})  # they hold their own assertions
