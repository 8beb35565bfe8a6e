"""A fresh Python on this checkout."""

import os
import subprocess
import sys

from tests.released.releases import ROOT


def python(*arguments, **environment):
    """What it printed. It must exit with 0."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | {"PYTHONUTF8": "1"} | environment,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
