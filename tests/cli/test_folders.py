"""Two folders of dumps."""

import json
import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.cli.saving import safetensors, write
from tests.support import ROOT

X = np.linspace(1, 2, 8, dtype=np.float32)


@pytest.fixture(autouse=True)
def folders(run):
    for name in "ab":
        os.makedirs(f"{name}/step")
        np.save(f"{name}/x.npy", X)


def report(run, options=""):
    status, out, _ = run(f"compare a b --json {options}")
    return status, json.loads(out)


def test_files_are_paired_by_path_whatever_their_kind(run):
    for name in ("layer.10.out", "layer.2.out"):
        np.save(f"a/step/{name}.npy", X)
    np.savetxt("b/step/layer.10.out.TXT", X + 1)
    np.savez("b/step/layer.2.out.npz", X)
    np.savez("a/weights.npz", w=X, b=-X)
    write("b/weights.safetensors", safetensors(b=-X, w=X))
    status, found = report(run)
    assert status == 1
    assert [(name, each["ok"]) for name, each in found["arrays"].items()] == [
        ("step/layer.2.out", True),
        ("step/layer.10.out", False),
        ("weights.w", True),
        ("weights.b", True),
        ("x", True),
    ]
    assert report(run, "--key weights.w --key x")[0] == 0


def test_a_folder_against_a_file_of_named_arrays(run):
    np.save("a/y.npy", -X)
    np.savez("right.npz", x=X, y=-X)
    np.savez("wrong.npz", x=X, y=X)
    assert (run("compare a right.npz")[0], run("compare wrong.npz a")[0]) == (0, 1)


def test_files_that_differ_only_in_their_extension_are_all_compared(run):
    np.savetxt("a/x.txt", X)
    np.savetxt("b/x.txt", -X)
    arrays = report(run)[1]["arrays"]
    assert {name: each["ok"] for name, each in arrays.items()} == {"x.npy": True, "x.txt": False}


NPY = b"\x93NUMPY\x01\x00"


@pytest.mark.parametrize(
    ("name", "ours", "theirs", "status"),
    [
        ("y.txt", b"1.5", None, 2),
        ("y.txt", None, b"1.5", 2),
        ("y.npy", NPY, NPY, 2),
        ("y.npy", b"", b"", 2),
        ("y.out", b"1", b"2", 2),
        ("y.out", b"1", None, 2),
        ("y.bin", b"\x01\x02", b"\x01\x02", 2),
        ("config.json", b"{}", b"{}", 0),
        ("README.txt", b"Dumps", b"Dumps", 0),
        ("run.log", b"1", b"2", 0),
        ("run.log", b"", None, 0),
        (".DS_Store", b"1", b"2", 0),
    ],
)
def test_no_other_file_stops_the_rest_or_passes_unseen(run, name, ours, theirs, status):
    for folder, data in (("a", ours), ("b", theirs)):
        if data is not None:
            write(f"{folder}/{name}", data)
    got, found = report(run)
    assert (got, found["ok"], found["arrays"]["x"]["ok"]) == (status, status == 0, True)
    assert len(found.get("problems", found.get("skipped", []))) == (name != ".DS_Store")


def test_folders_with_nothing_in_common_do_not_pass(run):
    os.rename("b/x.npy", "b/y.npy")
    assert run("compare a b")[::2] == (2, "workbench compare: a: lacks y\n")
    assert "holds no files" in run("compare a/step b/step")[2]


def test_a_link_to_a_folder_is_reported(run):
    Path("a/loop").symlink_to(".")
    assert list(report(run)[1]["problems"]) == ["loop"]


def test_indices_stay_integers_beside_another_file_of_the_dtype(run):
    for name, index in (("a", 20_000), ("b", 20_001)):
        np.save(f"{name}/y.npy", X.astype(ml_dtypes.bfloat16))
        np.save(f"{name}/index.npy", np.uint16([index]))
    assert report(run, "--dtype bfloat16")[0] == 1


def test_raw_indices_do_not_pass_as_tiny_floats(run):
    for name, index in (("a", 5), ("b", 6)):
        np.int32([index, 300]).tofile(f"{name}/index.bin")
    assert list(report(run, "--dtype float32")[1]["problems"]) == ["index"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit to lower")
@pytest.mark.slow
def test_more_files_than_can_be_open_at_once():
    for k in range(60):
        np.savez(f"a/{k}.npz", X)
        np.save(f"b/{k}.npy", X)
    code = (
        "import resource, sys, workbench.cli as cli;"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40));"
        "sys.exit(cli.main(['compare', 'a', 'b']))"
    )
    options = {"env": os.environ | {"PYTHONPATH": str(ROOT)}, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", code], check=False, **options)
    assert done.stdout.endswith("61 of 61 arrays are close.\n"), done.stderr
