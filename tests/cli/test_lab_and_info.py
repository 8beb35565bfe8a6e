import sys
from pathlib import Path

import pytest

from tests.support import ROOT, python
from workbench import cli


def test_lab_copies_the_course_and_never_overwrites(tmp_path, capsys):
    folder = tmp_path / "my course"
    assert cli.main(["lab", str(folder), "--copy-only"]) == 0
    lessons = sorted(path.name for path in (ROOT / "notebooks").glob("*.ipynb"))
    assert sorted(path.name for path in folder.glob("*.ipynb")) == lessons
    (folder / lessons[0]).write_text("my edits")
    (folder / lessons[-1]).unlink()
    capsys.readouterr()
    assert cli.main(["lab", str(folder), "--copy-only"]) == 0
    assert (folder / lessons[0]).read_text() == "my edits"
    assert (folder / lessons[-1]).read_bytes() == (ROOT / "notebooks" / lessons[-1]).read_bytes()
    assert "1 file(s) copied" in capsys.readouterr().out


def test_lab_names_a_folder_that_cannot_be_made(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert cli.main(["lab", str(tmp_path / "file"), "--copy-only"]) == 2
    assert "cannot copy the course" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "folder", "passed_on"),
    [
        ("", "workbench-course", ""),
        ("--port 8890 --no-browser", "workbench-course", "--port 8890 --no-browser"),
        ("--port 8890 mine", "mine", "--port 8890"),
        ("--port=8890 mine", "mine", "--port=8890"),
        ("--no-browser mine -y", "mine", "--no-browser -y"),
        ("mine --config settings.py", "mine", "--config settings.py"),
        ("--ServerApp.port_retries 0 mine", "mine", "--ServerApp.port_retries 0"),
        ("--no-browser -- -odd", "-odd", "--no-browser"),
    ],
)
def test_lab_passes_jupyters_options_on(line, folder, passed_on, tmp_path, monkeypatch):
    started = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.lab.os, "execv", lambda _, command: started.append(command))
    monkeypatch.setattr(cli.lab.subprocess, "call", started.append)
    cli.main(["lab", *line.split()])
    lesson = tmp_path / folder / cli.lab.FIRST_LESSON
    assert started == [[sys.executable, "-m", "jupyterlab", str(lesson), *passed_on.split()]]
    assert list(tmp_path.iterdir()) == [lesson.parent]
    assert Path.cwd() == tmp_path  # or JupyterLab would not find settings.py


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("lab --copyonly mine", "unrecognized arguments: --copyonly"),
        ("lab mine yours", "unrecognized arguments: yours"),
        ("lab --copy --port 8890", "no JupyterLab to pass --port 8890 to"),
        ("info --port 8890", "unrecognized arguments: --port"),
    ],
)
def test_an_argument_that_nobody_takes_is_refused(line, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        cli.main(line.split())
    assert words in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_info(tmp_path):
    code = "from workbench.cli import main; main(['info'])"
    lines = python(code, WORKBENCH_CACHE_DIR=tmp_path, NUMBA_NUM_THREADS=3).splitlines()
    rows = dict(line.split(maxsplit=1) for line in lines)
    assert rows["python"] == sys.version.split()[0]
    assert rows["threads"] == "3"
    assert rows["cache"] == f"{tmp_path} (0 files, 0.0 MB)"
    assert {"numba", "SIMD", "GPU"} <= rows.keys()
