"""Time the public interface beside NumPy, torch, torch.compile, jax.jit and MindSpore.

A full run saves benchmarks/results.json, and rewrites benchmarks/results.md and the summary in
docs/performance.md. With `--only`, some cells are timed and printed.
"""

import argparse
import json
import operator
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import workbench as wb
from benchmarks import overheads, write_up
from benchmarks.cases import CHECKED, GROUPS, LAYOUTS, Case, cases, make_input
from benchmarks.libraries import LIBRARIES, Workbench

ROOT = Path(__file__).parent.parent
ROUNDS = 9
HOPELESS = 3  # a peer this many times slower than the best in two rounds gets no more
# glibc then keeps what is freed, and leaves no small blocks in between to prevent its reuse.
KEEP_MEMORY = f"mmap_max=0 trim_threshold={1 << 40} arena_max=1 tcache_count=0 mxfast=0".split()


class Remote:
    """A worker process."""

    def __init__(self, name: str, folder: str, keep_memory: bool, worker: str = "worker") -> None:
        python = ROOT / ".venv-mindspore/bin/python" if name == "MindSpore" else sys.executable
        self.command = [str(python), "-m", f"benchmarks.{worker}", name]
        self.folder = folder
        self.environment = os.environ | {"PYTHONPATH": str(ROOT.resolve())}
        if keep_memory:
            self.environment["GLIBC_TUNABLES"] = ":".join(f"glibc.malloc.{x}" for x in KEEP_MEMORY)
        if name.startswith("torch"):
            # Or Linux may wake two of its spinning threads on one core, which costs milliseconds.
            self.environment["OMP_PROC_BIND"] = "true"
        self._start()

    def _start(self) -> None:
        self.process = subprocess.Popen(
            self.command,
            cwd=self.folder,  # MindSpore leaves files where it runs
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def ask(self, *request: Any) -> Any:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        print(json.dumps(request), file=self.process.stdin, flush=True)
        if answer := self.process.stdout.readline():
            return json.loads(answer)
        self._start()
        return "its process died"

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def expected_head(case: Case) -> Any:
    """The start of the result, from the float64 references."""
    enough = case if case.work in LAYOUTS else case._replace(size=min(case.size, 12))
    inputs = [make_input(*each) for each in enough.inputs()]
    return wb.exact(Workbench().function(case), *inputs).astype(float).reshape(-1)[:CHECKED]


def is_right(head: Any, expected: Any, dtype: str) -> bool:
    """Loose enough for a library that rounds at every step and differs at the kinks."""
    tolerance = {"float32": 2e-3, "float16": 2e-2, "bfloat16": 1e-1}[dtype]
    return bool(np.isclose(head, expected, tolerance, tolerance).mean() > 0.99)


def measure(case: Case, remotes: dict[str, Remote], rounds: int) -> dict[str, Any]:
    expected = expected_head(case)
    times: dict[str, list[float]] = {}
    absent = {}
    for name, remote in remotes.items():
        head = remote.ask("prepare", *case)
        if isinstance(head, str) or not is_right(head, expected, case.dtype):
            absent[name] = head if isinstance(head, str) else "wrong result"
        else:
            times[name] = []
    if "workbench" in absent:
        raise RuntimeError(f"{case}: {absent['workbench']}")
    running = list(times)
    for done in range(rounds):
        for name in running:
            times[name].append(remotes[name].ask("round"))
        best = min((min(times[name]) for name in running if name != "workbench"), default=0)
        hopeful = [x for x in running[1:] if not done or min(times[x]) < HOPELESS * best]
        running = ["workbench", *hopeful]
    # A peer is compared with our time in the same round, so that a drift cancels.
    ours = times["workbench"]
    seconds = {
        name: statistics.median(ours) * statistics.median(map(operator.truediv, each, ours))
        for name, each in times.items()
    }
    return case._asdict() | {"seconds": seconds, "absent": absent}


def measure_all(args: argparse.Namespace) -> dict[str, Any]:
    cells = []
    with tempfile.TemporaryDirectory() as folder:
        names = dict.fromkeys(["workbench", *args.libraries])
        remotes = {name: Remote(name, folder, keep_memory=True) for name in names}
        try:
            versions = {name: remote.ask("version") for name, remote in remotes.items()}
            for group in [*GROUPS, "layouts"]:
                for case in cases(group):
                    if re.search(args.only or "", " ".join(map(str, [group, *case]))):
                        cells.append(measure(case, remotes, args.rounds) | {"group": group})
                        print(write_up.line(cells[-1]), flush=True)
        finally:
            for remote in remotes.values():
                remote.close()
    return {"versions": versions, "cells": cells}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", help="a regular expression, such as 'celu float32 20'")
    parser.add_argument("--libraries", nargs="+", choices=list(LIBRARIES), default=list(LIBRARIES))
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    args = parser.parse_args()

    results = measure_all(args)
    is_complete = args.only is None and {"workbench", *args.libraries} == set(LIBRARIES)
    if is_complete:
        write_up.save(results | overheads.measure())
        write_up.draw_roofline()


if __name__ == "__main__":
    main()
