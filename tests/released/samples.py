"""Reports and command lines, made as a user would make them. They run on any version."""

import contextlib
import io
import json
import re
import shutil
import sys
from unittest import mock

import numpy as np

import workbench as wb
from tests.released import own
from workbench import course, nn
from workbench.cli import main


def operands():
    """x * y is near x, so that `own.block` cancels and every list in a report has entries."""
    x = np.linspace(0.5, 4, 256)
    return x.astype(np.float16), (1 + x / 64).astype(np.float16)


def diagnosis():
    faulty = wb.exact(own.block, *operands()).astype(np.float16)
    faulty[-7:] = 0
    return wb.diagnose(own.block, list(operands()), faulty)


def blame():
    model = nn.SequentialCell(nn.Dense(4, 4, 0.3, 0.1), nn.ReLU())
    return wb.blame(model, np.float32([[0.1, 0.2, 0.3, 0.4]]), dtype="float16")


def kernel_check():
    return wb.check_kernel(own.half_leaky_relu, "relu", ["n"], dtypes="float32", cases=3)


REPORTS = {
    "format": lambda: wb.formats.float16,
    "compare": lambda: wb.compare(*operands()),
    "diagnose": diagnosis,
    "tolerance": lambda: wb.tolerance(own.block, *operands()),
    "audit": lambda: wb.audit(own.textbook_celu, "celu", "float16"),
    "audit of lengths": lambda: wb.audit(own.length_dependent_relu, "relu", "float16"),
    "sweep": lambda: wb.sweep("relu", ["float32"]),
    "explain": lambda: wb.explain(wb.jit(own.block), *operands()),
    "verdict": lambda: course.check("blend", ...),
    "table": lambda: course.table(["x"], [[1.0]]),
}
SINCE_2 = {
    "blame": blame,
    "check_kernel": kernel_check,
    "quantize": lambda: wb.quantize(np.linspace(-1, 1, 64, dtype=np.float32), "mxfp8_e4m3"),
    "progress": lambda: course.progress(),
}
COMMANDS = [
    "compare x.npy off.npy --json",
    "compare x.npz off.npz --json",
    "audit users_kernels:textbook_celu --like celu --json",
]


def run(*arguments):
    """What the `workbench` command prints, when run in this process."""
    printed = io.StringIO()
    with (
        contextlib.redirect_stdout(printed),
        contextlib.suppress(SystemExit),
        mock.patch.object(sys, "path", list(sys.path)),  # `audit` adds to it
    ):
        main([str(each) for each in arguments])
    return printed.getvalue()


def flags_of(command):
    return set(re.findall(r"--[a-z-]+", run(command, "--help")))


def as_json(name):
    """A report's dict, or a command's output. The command's files go into the current folder."""
    if name not in COMMANDS:
        return json.loads(json.dumps((REPORTS | SINCE_2)[name]().to_dict(), allow_nan=False))
    x = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
    np.save("x.npy", x)
    np.save("off.npy", x + np.float32(0.01))
    np.savez("x.npz", same=x, other=x)
    np.savez("off.npz", same=x, other=x + 1)
    shutil.copy(own.__file__, "users_kernels.py")
    return json.loads(run(*name.split()))


def key_paths(value, prefix=""):
    """Every key of nested dicts and lists, spelled as in "findings[].kind"."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, f"{prefix}[]")}
    if not isinstance(value, dict):
        return set()
    paths = {f"{prefix}.{key}".removeprefix("."): item for key, item in value.items()}
    return set(paths).union(*(key_paths(item, path) for path, item in paths.items()))
