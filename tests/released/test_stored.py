"""What users stored with each version of the formats still opens, and means what it meant."""

import ast
import inspect
import json
import pickle
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from tests.released import samples
from tests.support import python
from workbench import course

STORED = Path(__file__).parent / "stored"
VERSIONS = sorted(path.name for path in STORED.iterdir())


def pickles(version):
    return pickle.loads((STORED / version / "pickles.pickle").read_bytes())


def keys(version):
    return json.loads((STORED / version / "keys.json").read_text("utf-8"))


def notebooks(version, folder=""):
    """The code cells of each, by its path."""
    with zipfile.ZipFile(STORED / version / "notebooks.zip") as archive:
        names = [name for name in archive.namelist() if name.startswith(folder)]
        cells = {name: json.loads(archive.read(name))["cells"] for name in names}
    return {
        name: ["".join(cell["source"]) for cell in each if cell["cell_type"] == "code"]
        for name, each in cells.items()
    }


def in_each_version(names_in):
    return [(version, name) for version in VERSIONS for name in names_in(version)]


@pytest.mark.parametrize("version", VERSIONS)
def test_tensors_open_with_the_same_bits(version):
    for pickled, kind, values in pickles(version)["tensors"]:
        tensor = pickle.loads(pickled)
        assert type(tensor) is getattr(wb, kind)
        assert (tensor.dtype, tensor.shape) == (values.dtype, values.shape)
        assert tensor.asnumpy().tobytes() == values.tobytes()
        assert kind == "Tensor" or (tensor.name, tensor.requires_grad) == ("w", False)


@pytest.mark.parametrize(("version", "name"), in_each_version(lambda v: pickles(v)["layers"]))
def test_a_layer_opens_and_gives_the_same_result(version, name):
    stored = pickles(version)
    pickled, then = stored["layers"][name]
    now = pickle.loads(pickled)(stored["x"]).asnumpy()
    np.testing.assert_allclose(now, then, rtol=8 * 2.0**-23, strict=True)  # last bits may improve


@pytest.mark.parametrize("version", VERSIONS)
def test_every_function_and_class_opens_with_its_attributes(version):
    for name, (pickled, attributes) in pickles(version)["others"].items():
        opened = pickle.loads(pickled)
        assert callable(opened), name
        assert {key: getattr(opened, key) for key in attributes} == attributes, name


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_users_operator_opens_with_its_gradient_and_reference(version):
    x, (pickled, made_by) = pickles(version)["x"], pickles(version)["operator"]
    if made_by != sys.version_info[:2]:
        pytest.skip("a pickled function holds the bytecode of one version of Python")
    shifted = pickle.loads(pickled)
    assert shifted(x, slope=3).tolist() == (np.maximum(x, 0) * 3 + 0.5).tolist()
    assert wb.exact(shifted, x).tolist() == (np.maximum(x, 0) * 2 + 100).tolist()
    assert wb.grad(shifted)(x).tolist() == np.full_like(x, 7).tolist()
    with pytest.raises(TypeError, match="float16"):
        shifted(x.astype(np.float16))


@pytest.mark.parametrize("name", keys(VERSIONS[-1]))
def test_json_keeps_its_keys(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = {path for version in VERSIONS for path in keys(version).get(name, ())}
    assert stored - samples.key_paths(samples.as_json(name)) == set()


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_saved_blame_report_opens(version):
    saved = json.loads((STORED / version / "blame.json").read_text("utf-8"))
    report = type(samples.blame()).from_dict(saved)
    assert [layer.alone for layer in report.layers] == [x["alone"] for x in saved["layers"]]
    assert report.worst.name == saved["worst"]["name"]


def imported(tree):
    """What a notebook's imports from the workbench bind, by name."""
    names = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom) and "workbench" in ast.unparse(node):
            exec(ast.unparse(node), {}, names)
    return names


def look_up(node, names):
    """What `wb.ui.roofline` means, or None if it is not reached through our modules."""
    if isinstance(node, ast.Attribute) and inspect.ismodule(owner := look_up(node.value, names)):
        return getattr(owner, node.attr)
    return names.get(node.id) if isinstance(node, ast.Name) else None


@pytest.mark.parametrize(("version", "name"), in_each_version(notebooks))
def test_a_notebooks_exercises_names_and_calls_are_still_known(version, name):
    code = "\n".join(notebooks(version)[name])
    exercises = re.findall(r'course\.check\("(.+?)"', code)
    assert exercises
    assert {course.check(exercise, ...).status for exercise in exercises} == {"blank"}
    tree = ast.parse(code)
    names = imported(tree)
    for node in ast.walk(tree):
        look_up(node, names)
        if isinstance(node, ast.Call) and callable(function := look_up(node.func, names)):
            by_position = [x for x in node.args if not isinstance(x, ast.Starred)]
            by_name = {x.arg: x for x in node.keywords if x.arg}
            inspect.signature(function).bind_partial(*by_position, **by_name)


# The changelog's upgrade step, for the one lesson that compares NaN with NaN.
UPGRADES = {
    "exact, **derived)": "exact, **derived, equal_nan=True)",
    "x), **tolerance)": "x), **tolerance, equal_nan=True)",
}
RUN_CELLS = """
    import json, pathlib, IPython
    shell = IPython.InteractiveShell.instance()
    for cell in json.loads(pathlib.Path({path!r}).read_text()):
        shell.run_cell(cell, store_history=True).raise_error()
    print("ran")
"""


def runs_to_its_end(cells, folder):
    (path := folder / "cells.json").write_text(json.dumps(cells))
    printed = python(RUN_CELLS.format(path=str(path)), IPYTHONDIR=folder, MPLBACKEND="agg")
    return printed.endswith("ran\n")


@pytest.mark.slow
@pytest.mark.parametrize("name", notebooks(VERSIONS[-1], "lessons"))
def test_a_lesson_of_the_last_release_runs(name, tmp_path):
    cells = notebooks(VERSIONS[-1])[name]
    for old, new in UPGRADES.items() if "06_" in name else ():
        cells = [cell.replace(old, new) for cell in cells]
    assert runs_to_its_end(cells, tmp_path)


@pytest.mark.slow
def test_a_lesson_of_the_first_version_is_marked(tmp_path):
    with zipfile.ZipFile(STORED / "1" / "notebooks.zip") as archive:
        lesson = archive.read("lessons/02_floats.ipynb").decode()
    notebook = json.loads(lesson)
    answer = """
import math
def spacing(x, precision, e_min):
    return 2.0 ** (max(math.frexp(x)[1] - 1 if x else e_min, e_min) - precision + 1)
course.check("spacing", spacing)"""
    notebook["cells"].append({"cell_type": "code", "source": answer, "metadata": {}, "outputs": []})
    (tmp_path / "ana").mkdir()
    (tmp_path / "ana/02_floats.ipynb").write_text(json.dumps(notebook), "utf-8")
    printed = samples.run("progress", tmp_path / "ana")
    assert re.search(r"^--- \.#\. ", printed, re.MULTILINE), printed
    assert "Notes" not in printed


@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS[1:])
def test_an_exported_assignment_passes_with_its_solutions(version, tmp_path):
    [cells] = notebooks(version, "export/source/01").values()
    assert sum("assert" in cell and "course.check" in cell for cell in cells) == 3
    assert runs_to_its_end(cells, tmp_path)
