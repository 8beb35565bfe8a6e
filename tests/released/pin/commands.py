"""Command lines that between them use every flag and end with every status."""

import json
import tempfile
from pathlib import Path

from tests.released.command_line import flags_in, run, write_files
from tests.released.samples import key_paths

COMMANDS = """
    workbench
    workbench --version
    workbench info
    workbench lab --copy-only
    workbench lab mine --copy-only
    workbench lab x.npy --copy-only
    workbench compare x.npy x.npy
    workbench compare x.npy off.npy
    workbench compare x.npy absent.npy
    workbench compare x.npy
    workbench compare x.npy off.npy --rtol 0.02
    workbench compare x.npy off.npy --atol 0.02
    workbench compare x.npy off.npy --json
    workbench compare x.npz off.npz --json
    workbench compare x.npz off.npz --key same
    workbench compare x.npz off.npz --key absent
    workbench compare x.safetensors x.npz
    workbench compare x.bin x.npy --dtype float32
    workbench compare x.raw x.dat --dtype float32 --shape 2,3
    workbench compare x.bin x.npy --dtype float32 --shape 2x-1
    workbench compare half.bin x.bin --dtype float16,float32
    workbench compare big.bin x.npy --dtype '>f4'
    workbench compare big.bin x.npy --dtype float32 --byte-order big
    workbench compare big.bin x.bin --dtype float32 --byte-order big,little
    workbench compare columns.bin x.npy --dtype float32
    workbench compare columns.bin x.npy --dtype float32 --order F
    workbench compare columns.bin x.bin --dtype float32 --shape 2,3 --order F,C
    workbench audit users_kernels:relu --like relu
    workbench audit users_kernels.py:relu --like relu --dtype bfloat16
    workbench audit users_kernels:relu --like users_kernels:relu_of_tensor --via numpy
    workbench audit users_kernels:relu_of_tensor --like relu --via workbench --grad
    workbench audit users_kernels:relu --like relu --grad
    workbench audit users_kernels:relu --like relu --exhaustive
    workbench audit users_kernels:textbook_celu --like celu --json
    workbench audit users_kernels:textbook_celu --like celu --inputs x.npy
    workbench audit users_kernels:half_leaky_relu --like leaky_relu --attr alpha=0.5
    workbench audit users_kernels:relu --like softplus --inputs x.npy
    workbench audit users_kernels:relu --like softplus --inputs x.npy --limit 1000
    workbench audit users_kernels:absent --like relu
    workbench audit users_kernels:relu
"""


def outcome(command):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder)
        status, printed = run(command, folder)
        written = sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/01_*"))
    keys = {"keys": sorted(key_paths(json.loads(printed)))} if "--json" in command else {}
    return {"status": status} | keys | ({"writes": written} if written else {})


def flags(command):
    usage = run(f"{command} --help", Path.cwd())[1].partition("\n\n")[0]
    return sorted(flags_in(usage))


def files():
    parsers = ["workbench", *(f"workbench {x}" for x in ("lab", "info", "compare", "audit"))]
    lines = [line.strip() for line in COMMANDS.strip().splitlines()]
    return {
        "flags.json": {command: flags(command) for command in parsers},
        "commands.json": {line: outcome(line) for line in lines},
    }
