"""Time a seeded share of the cells beside torch, and print the worst first.

A cell is one call or its gradient, at one size, in one dtype and layout. `--write` saves every
cell in benchmarks/catalogue/results.md, and their summary in docs/performance.md.
"""

import argparse
import os
import re
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.catalogue.cells import SIDES, Cell, arguments, cells
from benchmarks.catalogue.worker import ONE_THREAD, TAPED
from benchmarks.cpu import Remote
from benchmarks.overheads import hardware
from scripts.sections import ROOT, replace_section, table

ROUNDS = 3
HEADER = ["torch's time over ours", "Ours, µs", "Cell", "The first input's shape and strides"]


class Timed(NamedTuple):
    cell: Cell
    ours: float  # seconds
    ratio: float  # torch's time over ours


def measure(cell: Cell, remotes: list[Remote]) -> Timed | str:
    """Or why the cell has no times. torch is asked first, as it compiles nothing."""
    samples = []
    for remote in reversed(remotes):
        samples.append(remote.ask("prepare", *cell))
        if isinstance(samples[-1], str):
            return f"{remote.command[-1]} refuses: {samples[-1]}"
    if not agree(*samples):
        return "the results differ"
    ours, theirs = np.transpose([[x.ask("round") for x in remotes] for _ in range(ROUNDS)])
    return Timed(cell, float(np.median(ours)), float(np.median(theirs / ours)))


def agree(theirs: list[float], ours: list[float]) -> bool:
    """Only that both did the same work: torch's 16-bit results may have few good digits."""
    if len(theirs) != len(ours):
        return False
    scale = np.median(np.abs(np.nan_to_num(theirs)))
    return bool(np.isclose(ours, theirs, 0.1, 0.1 * scale + 1e-3, equal_nan=True).mean() > 0.8)


def row(timed: Timed) -> list[str]:
    given = [x[0] if isinstance(x, list) else x for x in arguments(timed.cell)]
    x = next(x for x in given if isinstance(x, np.ndarray))
    strides = "" if x.flags.c_contiguous else f" {tuple(n // x.itemsize for n in x.strides)}"
    return [
        f"{timed.ratio:.2f}",
        f"{1e6 * timed.ours:.0f}",
        f"`{timed.cell}`",
        f"{x.shape}{strides}",
    ]


def summary(results: list[Timed]) -> str:
    rows = []
    for size in SIDES:
        for result in ("value", "gradient"):
            if ours := [x for x in results if (x.cell.size, x.cell.result) == (size, result)]:
                mean, worst = statistics.geometric_mean(x.ratio for x in ours), ours[0]
                slow = f"{sum(x.ratio < 0.5 for x in ours)} of {len(ours)}"
                where = f"{worst.ratio:.2f}: `{worst.cell.call}`, {worst.cell.dtype}"
                rows.append([f"{size.title()} {result}s", f"{mean:.2f}", slow, where])
    return table(["", "Geometric mean", "Cells under 0.5", "Worst cell"], rows)


def write(results: list[Timed], untimed: dict[Cell, str], seed: int) -> None:
    where = f"{hardware()}; {len(results)} cells from seed {seed}."
    replace_section(ROOT / "docs" / "performance.md", "catalogue", f"{where}\n\n{summary(results)}")
    others = table(["Not timed", "Why"], ([f"`{x}`", why] for x, why in untimed.items()))
    parts = ["# Every timed cell, the worst first", where, table(HEADER, map(row, results)), others]
    Path(__file__).with_name("results.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression, such as '^sum .*large'")
    parser.add_argument("--cells", type=int, default=600, help="how many to draw")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--worst", type=int, default=40, help="how many to print")
    parser.add_argument("--one-thread", action="store_true", help="compare CPU time on one core")
    parser.add_argument("--taped", action="store_true", help="gradients of impure functions")
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()
    if args.taped:
        os.environ[TAPED] = "1"
    if args.one_thread:
        os.environ.update(dict.fromkeys([ONE_THREAD, "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"], "1"))
    chosen = [x for x in cells(args.seed) if re.search(args.only, str(x))][: args.cells]
    if not chosen:
        sys.exit(f"No cell matches {args.only!r}; one is called {str(cells(args.seed)[0])!r}")
    with tempfile.TemporaryDirectory() as folder:
        remotes = [Remote(x, folder, True, "catalogue.worker") for x in ("workbench", "torch")]
        try:
            outcomes = {cell: measure(cell, remotes) for cell in chosen}
        finally:
            for remote in remotes:
                remote.close()
    results = sorted((x for x in outcomes.values() if isinstance(x, Timed)), key=lambda x: x.ratio)
    untimed = {cell: why for cell, why in outcomes.items() if isinstance(why, str)}
    print(table(HEADER, map(row, results[: args.worst])), summary(results), sep="\n\n")
    print(f"\n{len(untimed)} cells were not timed.")
    print(*(f"{x}: {why}" for x, why in untimed.items() if "refuses" not in why), sep="\n")
    if args.write:
        write(results, untimed, args.seed)


if __name__ == "__main__":
    main()
