"""Running the `workbench` command in this process, on a folder of small files."""

import contextlib
import io
import re
import shlex
import shutil
import sys
from unittest import mock

import numpy as np

from tests.released import own
from workbench.cli import main


def write_files(folder):
    x = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
    np.save(folder / "x.npy", x)
    np.save(folder / "off.npy", x + np.float32(0.01))
    np.savez(folder / "x.npz", same=x, other=x)
    np.savez_compressed(folder / "off.npz", same=x, other=x + 1)
    for suffix in ("bin", "raw", "dat"):
        x.tofile(folder / f"x.{suffix}")
    x.astype(np.float16).tofile(folder / "half.bin")
    x.astype(">f4").tofile(folder / "big.bin")
    x.T.tofile(folder / "columns.bin")
    (folder / "x.safetensors").write_bytes(_safetensors(x))
    shutil.copy(own.__file__, folder / "users_kernels.py")


def _safetensors(x):
    entry = '{"dtype": "F32", "shape": [2, 3], "data_offsets": [%d, %d]}'
    header = f'{{"same": {entry % (0, 24)}, "other": {entry % (24, 48)}}}'.encode()
    return len(header).to_bytes(8, "little") + header + 2 * x.tobytes()


def run(command, folder):
    """The exit status, and what was printed on standard output."""
    printed = io.StringIO()
    with (
        contextlib.chdir(folder),
        contextlib.redirect_stdout(printed),
        mock.patch.object(sys, "path", list(sys.path)),  # `audit` adds to it
    ):
        try:
            status = main(shlex.split(command)[1:])
        except SystemExit as stop:
            status = stop.code
    return status, printed.getvalue()


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))
