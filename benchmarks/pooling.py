"""Time pooling, padding, interpolation and the norms of images beside the fastest other library.

Those are torch in both memory orders, torch.compile, jax.jit and onnxruntime. A full run rewrites
the table in docs/pooling.md. Run it in the peers' environment.
"""

import argparse
import math
import re
import statistics
import tempfile
from importlib.metadata import version

from benchmarks.cpu import HOPELESS, Remote
from benchmarks.overheads import hardware
from benchmarks.pooling_cases import CELLS, PREPARERS
from scripts.sections import ROOT, replace_section, table

Times = dict[str, float]
CHANNELS_LAST = ("torch, channels last", "jax.jit")


def measure(label: str, remotes: dict[str, Remote], rounds: int) -> Times:
    """A peer that refuses the cell, or whose result has another norm than ours, is left out."""
    norms = {name: remote.ask("prepare", label) for name, remote in remotes.items()}
    if isinstance(ours := norms["workbench"], str):
        raise RuntimeError(f"{label}: {ours}")
    times: dict[str, list[float]] = {}
    for name, norm in norms.items():
        if not isinstance(norm, str) and math.isclose(norm, ours, rel_tol=0.01):
            times[name] = []
        else:
            print(f"  {name} is left out: {norm}")
    for done in range(rounds):
        best = min(min(each, default=math.inf) for each in times.values())
        for name, each in times.items():
            if name == "workbench" or not done or min(each) < HOPELESS * best:
                each.append(remotes[name].ask("round"))
    return {name: statistics.median(each) for name, each in times.items()}


def compared(times: Times) -> tuple[str, float]:
    """The fastest peer, and how many times as fast we are."""
    peer = min(times.keys() - {"workbench"}, key=lambda name: times[name])
    return peer, times[peer] / times["workbench"]


def report(results: dict[str, Times]) -> str:
    rows, ratios = [], []
    for label, times in results.items():
        peer, ratio = compared(times)
        alike = compared({name: t for name, t in times.items() if name not in CHANNELS_LAST})[1]
        rows.append(
            [label, f"{times['workbench'] * 1e3:.2f}", peer, f"{ratio:.2f}", f"{alike:.2f}"]
        )
        ratios.append((ratio, alike))
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    rows.append(["Geometric mean", "", "", *(f"{mean:.2f}" for mean in means)])
    versions = ", ".join(f"{name} {version(name)}" for name in ("torch", "jax", "onnxruntime"))
    header = ["", "Ours, ms", "Fastest other", "Its time / ours", "The same, channels first"]
    return f"{hardware()}; {versions}.\n\n{table(header, rows)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", help="a regular expression, such as 'max.*gradient'")
    parser.add_argument("--without", nargs="+", choices=list(PREPARERS)[1:], default=[])
    parser.add_argument("--one-core", action="store_true", help="compare CPU time on one thread")
    parser.add_argument("--rounds", type=int, default=7)
    args, results = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder:
        names = [name for name in PREPARERS if name not in args.without]
        remotes = {name: Remote(name, folder, True, "pooling_cases") for name in names}
        try:
            for remote in remotes.values() if args.one_core else ():
                remote.ask("keep_to_one_core")
            for label in (x for x in CELLS if re.search(args.only or "", x)):
                times = results[label] = measure(label, remotes, args.rounds)
                each = ", ".join(f"{name} {seconds * 1e3:.2f}" for name, seconds in times.items())
                print(f"{label}: {compared(times)[1]:.2f} ({each})", flush=True)
        finally:
            for remote in remotes.values():
                remote.close()
    print(report(results))
    if not (args.only or args.without or args.one_core):
        replace_section(ROOT / "docs" / "pooling.md", "speed", report(results))


if __name__ == "__main__":
    main()
