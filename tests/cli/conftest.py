import sys

import pytest

from workbench.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "my_kernels", raising=False)

    def call(line):
        status = main(line.split())
        return status, *capsys.readouterr()

    return call
