import sys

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


def test_info(tmp_path):
    code = "from workbench.cli import main; main(['info'])"
    lines = python(code, WORKBENCH_CACHE_DIR=tmp_path, NUMBA_NUM_THREADS=3).splitlines()
    rows = dict(line.split(maxsplit=1) for line in lines)
    assert rows["python"] == sys.version.split()[0]
    assert rows["threads"] == "3"
    assert rows["cache"] == f"{tmp_path} (0 files, 0.0 MB)"
    assert {"numba", "SIMD", "GPU"} <= rows.keys()
