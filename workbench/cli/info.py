"""`workbench info`: what is installed, and what it runs on."""

import argparse
import platform
from importlib import metadata
from typing import Any

import workbench
from workbench.ir.tables import text_table


def add_to(subcommands: Any) -> None:
    info = subcommands.add_parser("info", help="print versions, SIMD, threads, GPU and cache")
    info.set_defaults(run=_info)


def _version_of(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "not installed"


def _info(args: argparse.Namespace) -> int:
    from workbench.backends.cpu import threads
    from workbench.backends.cuda import driver, toolkit
    from workbench.native import cache, numba_internals

    triple, cpu, features = numba_internals.machine()
    notable = ["sse2", "sse4.2", "avx", "avx2", "avx512f", "fma", "f16c", "neon", "sve"]
    simd = [name for name in notable if f"+{name}" in features.split(",")]
    baseline = "sse2" if triple.startswith("x86") else "neon"
    reason = driver.why_unusable()
    instead = "unusable" if toolkit.is_meant_for_gpu() else "simulated"
    files = [path for path in cache.directory().glob("*") if path.is_file()]
    megabytes = sum(path.stat().st_size for path in files) / 1e6
    packages = ["numpy", "numba", "llvmlite", "ml_dtypes", "jupyterlab", "numba-cuda", "mindspore"]
    rows = [
        ("workbench", workbench.__version__),
        ("python", platform.python_version()),
        *((name, _version_of(name)) for name in packages),
        ("CPU", f"{cpu} ({triple})"),
        ("SIMD", " ".join(simd) or baseline),
        ("threads", threads.count()),
        ("GPU", f"{instead}, because {reason}" if reason else driver.device_name()),
        ("cache", f"{cache.directory()} ({len(files)} files, {megabytes:.1f} MB)"),
    ]
    print(text_table(rows))
    return 0
