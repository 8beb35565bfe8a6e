"""Every public name is still there, and takes every call that it took."""

import importlib
import inspect
from pkgutil import resolve_name

import pytest

import workbench as wb
from tests.released.releases import each_entry
from tests.released.samples import instance
from tests.released.signatures import breaks, from_text, literal


@each_entry("modules.json")
def test_a_module_has_its_names(name, pinned):
    module = importlib.import_module(name)
    assert [each for each in pinned["names"] if not hasattr(module, each)] == []
    if pinned["in __all__"]:
        assert set(pinned["names"]) - set(module.__all__) == set()


@each_entry("signatures.json")
def test_a_function_or_constructor_takes_the_same_calls(name, pinned):
    assert breaks(from_text(pinned), inspect.signature(resolve_name(name))) == []


@each_entry("class_calls.json")
def test_an_object_of_a_class_takes_the_same_calls(name, pinned):
    class_name, _, method = name.rpartition(".")
    bound = getattr(instance(resolve_name(class_name)), method)
    assert breaks(from_text(pinned), inspect.signature(bound)) == []


@each_entry("constants.json")
def test_a_constant_has_its_value(name, pinned):
    assert repr(literal(resolve_name(name))) == pinned


@each_entry("aliases.json")
def test_a_module_or_class_is_one_object_by_all_its_paths(name, pinned):
    assert [path for path in pinned if resolve_name(path) is not resolve_name(name)] == []


def test_the_layers_are_cells():
    assert isinstance(wb.nn.ReLU(), wb.nn.Cell)
    assert isinstance(wb.nn.LayerNorm((4,)), wb.nn.Cell)


@pytest.mark.parametrize(
    ("old", "new", "is_compatible"),
    [
        ("(x, a=1)", "(x, a=1, b=2, *, c=3)", True),
        ("(x, *, a=1)", "(x, b=2, a=1)", True),
        ("(x, /)", "(y)", True),
        ("(x, a)", "(x, a=1)", True),
        ("(*xs, **named)", "(*ys, a=1, **others)", True),
        ("(x)", "(y)", False),
        ("(x)", "(x, /)", False),
        ("(x)", "(x, y)", False),
        ("(x)", "(*args, **kwargs)", False),
        ("(x, a=1)", "(x)", False),
        ("(x, a=1)", "(x, a)", False),
        ("(x, a=1)", "(x, a=2)", False),
        ("(x, a=1)", "(x, *, a=1)", False),
        ("(x, a=1)", "(x, b=2, a=1)", False),
        ("(x, *xs)", "(x, a=1, *xs)", False),
        ("(x, **named)", "(x)", False),
    ],
)
def test_the_rule_for_signatures(old, new, is_compatible):
    assert (not breaks(from_text(old), from_text(new))) == is_compatible
