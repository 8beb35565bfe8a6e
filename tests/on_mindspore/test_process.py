"""What happens once in a process, and so needs a new one."""

import os
import subprocess
import sys

import mindspore
import pytest

from workbench.backends.ascend import STAND_IN

EVERY_MODE = """
import os, warnings
import numpy as np
import workbench as wb
from workbench import ops

warnings.filterwarnings("always", module="workbench")
folder = os.getcwd()
wb.set_context(device_target="Ascend")
x = np.float32([-1, 2])
for mode, fuse in [(1, False), (0, False), (0, True)]:
    wb.set_context(mode=mode, enable_graph_kernel=fuse)
    print(wb.grad(lambda x: ops.relu(x) * x + x)(x))
    try:
        ops.relu6(np.float64([1]))
    except TypeError:
        print("refused")
assert os.getcwd() == folder
"""

NO_NPU = """
import workbench as wb
wb.set_context(device_target="Ascend")
for attempt in range(2):
    try:
        wb.ops.relu([1.0])
    except RuntimeError as error:
        print(error)
wb.set_context(device_target="CPU")
print(wb.ops.relu([1.0]))
"""


def run(script, folder, **variables):
    ours = ("MS_", "AKG_", STAND_IN)  # which earlier tests have set in this process
    environment = {k: v for k, v in os.environ.items() if not k.startswith(ours)} | variables
    command = [sys.executable, "-c", script]
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    working, temporary = tmp_path_factory.mktemp("working"), tmp_path_factory.mktemp("temporary")
    return run(EVERY_MODE, working, TMPDIR=str(temporary), **{STAND_IN: "CPU"}), working, temporary


def test_it_prints_nothing_of_its_own(session):
    assert session[0].stdout.splitlines() == ["[1. 5.]", "refused"] * 3


def test_the_stand_in_says_so_once(session):
    assert session[0].stderr.count("MindSpore's CPU device stands in for the Ascend NPU") == 1


def test_no_files_are_left(session):
    _, working, temporary = session
    assert list(working.iterdir()) == []
    assert list(temporary.glob("workbench*")) == []


@pytest.mark.skipif(mindspore.get_context("device_target") == "Ascend", reason="there is an NPU")
def test_with_no_npu_each_run_is_an_error_and_the_cpu_is_not_substituted(tmp_path):
    first, second, on_cpu = run(NO_NPU, tmp_path).stdout.splitlines()
    for words in ("Ascend", "no NPU", STAND_IN, '"CPU" or "GPU"'):
        assert words in first
    assert (second, on_cpu) == (first, "[1.]")
    assert list(tmp_path.iterdir()) == []
