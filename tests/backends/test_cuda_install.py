"""Whatever is wrong with a CUDA installation, the message names the cause and what to run."""

import contextlib
import sys
import tomllib
from types import SimpleNamespace

import pytest

from tests.backends.gpu_marks import needs_numba_cuda, on_stand_in
from tests.support import ROOT, python
from workbench.backends.cuda import toolkit
from workbench.runtime import foreign

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]

REPORT = """
import warnings, workbench as wb
from workbench.backends.cuda import driver
warnings.simplefilter("ignore")
wb.set_context(device_target="GPU")
print(driver.why_unusable())
for attempt in (lambda: wb.ops.relu([-1.0, 2.0]), lambda: driver.ptx(wb.source("neg", "GPU"))):
    try:
        print(str(attempt())[:7].split("\\n")[0])
    except RuntimeError as error:
        print(error)
"""
SIMULATED, PTX = "[0. 2.]", "//"
REFUSED = "This machine has a GPU, but it cannot be used, because "


def report(*damage, **environment):
    """In a process with that damage: why the GPU is unusable, and what running and compiling do."""
    return python("\n".join([*damage, REPORT]), **environment).splitlines()


def failing_import(module, error):
    return f"""
import sys
class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            raise {error}
sys.meta_path.insert(0, Finder())"""


@pytest.mark.parametrize(
    ("driver", "extra"), [(None, "cuda"), ((13, 1), "cuda"), ((12, 8), "cuda12")]
)
def test_a_missing_extra_gets_the_command_that_suits_the_driver(driver, extra, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(toolkit.importlib.util, "find_spec", lambda name: None)
        patch.setattr(toolkit, "_driver_version", lambda: driver)
        patch.setattr(sys, "platform", "linux")
        patch.setattr(sys, "version_info", (3, 13))
        message = toolkit.why_no_compiler.__wrapped__()
        patch.setattr(sys, "platform", "darwin")
        assert "pip" not in toolkit.why_no_compiler.__wrapped__()
    [requirement] = EXTRAS[extra]
    assert f'the extra `{extra}`. Run `pip install "{requirement}"`' in message
    assert "restart the kernel" in message


@needs_numba_cuda
@pytest.mark.parametrize("error", ["ImportError('no bindings')", "OSError('no bindings')"])
def test_an_import_that_fails_is_a_reason_and_no_crash(error):
    reason, running, compiling = report(failing_import("numba.cuda", error))
    assert f"did not import ({error.split('(')[0]}: no bindings)" in reason
    assert "pip uninstall numba-cuda" in reason
    assert running == f"The GPU target can neither run nor be simulated, because {reason}."
    assert compiling == f"Compiling for CUDA needs numba-cuda, but {reason}."


@needs_numba_cuda
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("from numba import cuda; cuda.cudadrv.nvvm.is_available = bool", "NVVM, was not found"),
        ("import sys; del sys.meta_path[0]", "installed after Python started. Restart"),
        ("import os; os.environ['NUMBA_ENABLE_CUDASIM'] = '1'", "NUMBA_ENABLE_CUDASIM is set"),
    ],
)
def test_without_a_gpu_the_simulator_outlives_a_compiler_that_is_unusable(damage, cause):
    first = "import sys; sys.meta_path.sort(key=lambda x: 'NumbaCuda' not in str(x))"
    reason, running, compiling = report(first, damage, CUDA_VISIBLE_DEVICES=-1)
    assert cause in reason
    assert running == SIMULATED
    assert reason in compiling


@needs_numba_cuda
def test_an_old_numba_cuda_is_named_even_if_it_does_not_import():
    old = "from importlib import metadata; metadata.version = lambda name: '0.28.2'"
    reason, running, _ = report(old, failing_import("numba.cuda", "ImportError()"))
    assert reason.startswith("numba-cuda 0.28.2 is older than 0.30")
    assert reason in running


@pytest.mark.parametrize(
    ("status", "simulate", "installed", "expected"),
    [
        (0, "0", True, True),
        (803, "", True, True),  # the driver's library and its kernel module do not match
        (100, "0", True, False),  # no device
        (0, "1", True, False),
        (0, "0", False, False),
    ],
)
def test_when_simulating_would_hide_a_fault(status, simulate, installed, expected, monkeypatch):
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", simulate)
    monkeypatch.setattr(
        toolkit, "_driver_library", lambda: SimpleNamespace(cuInit=lambda _: status)
    )
    monkeypatch.setattr(toolkit.importlib.util, "find_spec", lambda name: installed or None)
    assert toolkit.is_meant_for_gpu() == expected


@pytest.mark.parametrize(
    ("found", "message"), [("2.9.1+cu128", "needs torch 2.13, but 2.9.1"), ("2.13.0+cpu", None)]
)
def test_an_old_torch_is_named(found, message, monkeypatch):
    monkeypatch.setattr(foreign.metadata, "version", lambda name: found)
    with pytest.raises(ImportError, match=message) if message else contextlib.nullcontext():
        foreign.require_torch("from_torch")
    assert EXTRAS["torch"] == ["torch>={}.{},<2.14".format(*foreign.TORCH)]


@needs_numba_cuda
def test_kernels_compile_without_row_stack_and_numpy_is_left_as_it_was():
    code = """
        import numpy as np, workbench as wb
        from numba import cuda, njit
        from workbench.backends.cuda import driver
        njit(lambda: 0)()  # numba itself goes by NumPy's version, and would look for the name
        vars(np).pop("row_stack", None)
        print(".entry" in driver.ptx(wb.source("neg", "GPU")), hasattr(np, "row_stack"))
        print(".entry" in cuda.compile_ptx(lambda: None, "void()", cc=(9, 0))[0])
    """
    assert python(code) == "True False\nTrue\n"


@on_stand_in
@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({"CUDA_STANDIN_DRIVER": 12080}, "driver is for CUDA 12.8, which needs the extra `cuda12`"),
        ({"CUDA_STANDIN_CC": 70}, "compute capability 7.0, which needs the extra `cuda12`"),
    ],
)
def test_cuda_13_is_refused_where_only_12_runs(machine, cause):
    reason, running, compiling = report(**machine)
    assert compiling == PTX
    if toolkit.linker_version() < (13, 0):
        assert (reason, running) == ("None", "[0. 2.]")
    else:
        assert running.startswith(REFUSED + reason)
        assert cause in reason
        assert f'`pip install "{EXTRAS["cuda12"][0]}"`' in reason


@on_stand_in
def test_a_driver_too_old_for_either_extra_is_named():
    assert "CUDA 11.8. Update it" in report(CUDA_STANDIN_DRIVER=11080)[0]


@on_stand_in
@pytest.mark.parametrize(
    ("linker", "advice"),
    [
        ((12, 3), '`pip install "nvidia-cuda-nvcc-cu12==12.3.*"`'),
        ((99, 0), "CUDA did not start (OSError: no link)"),
    ],
)
def test_a_linker_that_refuses_the_compilers_code_is_named(linker, advice):
    damage = f"""
from cuda.bindings import nvjitlink
from numba.cuda.cudadrv import driver
def refuse(self):
    raise OSError("no link")
driver._Linker.complete, nvjitlink.version = refuse, lambda: {linker}"""
    reason, running, _ = report(damage)
    assert advice in reason
    assert running.startswith(REFUSED + reason)
