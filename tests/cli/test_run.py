"""`workbench run` treats a program as python does, apart from the GPU."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT

ON_GPU = "from workbench.virtual_gpu.block import current\n"
PROGRAMS = {
    "surroundings": "import sys, helper\n"
    "print(__name__, __file__, sys.argv, sys.path[0], sys.modules[__name__].__dict__ is globals())",
    "status": "import sys; print('so far'); sys.exit(7)",
    "message": "raise SystemExit('no good')",
    "traceback": "def f():\n    raise KeyError(1)\nf()",
    "syntax": "x = (1,\n",
    "encoding": "\ufeffprint(len('é'))\r\n",
}


def start(folder, *words):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, *words], cwd=folder, env=environment, capture_output=True, text=True
    )
    return done.returncode, done.stdout, done.stderr


def run(folder, *words):
    return start(folder, "-m", "workbench", "run", *words)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_script_runs_as_under_python(tmp_path, name):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/helper.py").touch()
    (tmp_path / "code/main.py").write_bytes(PROGRAMS[name].encode())
    words = "code/main.py", "--gpu", "x", "-h", "--", "-m"
    assert run(tmp_path, *words) == start(tmp_path, *words)


@pytest.mark.parametrize("words", [("-m", "package", "-q"), ("-m", "absent"), ("package", "a")])
def test_a_module_or_a_folder_runs_as_under_python(tmp_path, words):
    (tmp_path / "package").mkdir()
    (tmp_path / "package/__main__.py").write_text("import sys; print(sys.argv, sys.path[0])")
    assert run(tmp_path, *words) == start(tmp_path, *words)


def test_the_gpu_is_there_until_the_process_ends(tmp_path):
    code = "import atexit; atexit.register(lambda: print(current().spec.name))"
    (tmp_path / "main.py").write_text(ON_GPU + code)
    assert run(tmp_path, "--gpu", "l40s", "main.py") == (0, "L40S\n", "")


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["0", "1"])
def test_pytest_and_its_workers_have_the_gpu(tmp_path, workers):
    code = "NAME = current().spec.name\ndef test_a(): assert NAME == 'L40S'\ndef test_b(): assert 0"
    (tmp_path / "test_it.py").write_text(ON_GPU + code)
    status, output, _ = run(tmp_path, "--gpu", "L40S", "-m", "pytest", "-q", "-n", workers)
    assert status == 1
    assert "1 failed, 1 passed in" in output


@pytest.mark.parametrize(
    ("words", "cause"),
    [((), "name a script"), (("absent.py",), "No such file"), (("--gpu", "H100", "x"), "L40S")],
)
def test_a_wrong_command_names_its_cause(tmp_path, words, cause):
    status, _, error = run(tmp_path, *words)
    assert status == 2
    assert cause in error
