"""Tensors, operators, formats, reports and labs keep their fields, methods and keys."""

import inspect
import json

import ipywidgets
from matplotlib.figure import Figure

import workbench as wb
from tests.released.releases import each_entry
from tests.released.samples import LABS, follow, key_paths, sample
from tests.released.signatures import breaks, from_text


def has(thing, path):
    try:
        follow(thing, path)
    except AttributeError:
        return False
    return True


@each_entry("fields.json")
def test_an_object_has_its_fields(name, pinned):
    assert [path for path in pinned if not has(sample(name), path)] == []


@each_entry("methods.json")
def test_a_method_takes_the_same_calls(name, pinned):
    owner, _, method = name.partition(".")
    assert breaks(from_text(pinned), inspect.signature(getattr(sample(owner), method))) == []


@each_entry("dict_keys.json")
def test_to_dict_is_json_with_the_same_keys(name, pinned):
    as_json = json.dumps(sample(name).to_dict(), allow_nan=False)
    assert set(pinned) - key_paths(json.loads(as_json)) == set()


@each_entry("formats.json")
def test_a_format_is_found_by_name_and_has_its_numbers(name, pinned):
    found = getattr(wb.formats, name)
    assert found is wb.formats.FORMATS[name] is wb.formats.get(name)
    assert {field: getattr(found, field) for field in pinned} == pinned


@each_entry("labs.json")
def test_a_lab_has_its_controls_and_figure(name, pinned):
    lab = LABS[name]()
    try:
        assert isinstance(lab, ipywidgets.VBox)
        assert set(pinned) - set(lab.controls) == set()
        assert isinstance(lab.figure, Figure)
        assert lab.error == ""
    finally:
        lab.close()
