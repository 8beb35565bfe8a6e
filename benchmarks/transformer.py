"""Time matmul, attention and the rest of a transformer beside torch, torch.compile and jax.jit.

The peers are spared their page faults. A full run rewrites the table in docs/transformers.md.
"""

import argparse
import math
import re
import statistics
import subprocess
import sys
import tempfile

from benchmarks.cases import DTYPES
from benchmarks.cpu import HOPELESS, Remote
from benchmarks.overheads import hardware
from benchmarks.transformer_cases import CELLS, PREPARERS
from scripts.sections import ROOT, replace_section, table

Times = dict[str, float]
LETTERS = {"torch": "t", "torch.compile": "c", "jax.jit": "j"}
LONG_ATTENTION = """
import tracemalloc, numpy as np, workbench as wb
from workbench.backends.cpu import memory
from workbench.ops import scaled_dot_product_attention as attention
memory.pool.limit = 0  # so that no block is reused unseen
x = np.random.default_rng(0).standard_normal((3, 16384, 64), np.float32)
for function, results in (attention, 1), (wb.grad(attention, (0, 1, 2)), 3):
    function(*x[:, :1024], is_causal=True)  # to compile it
    tracemalloc.start()
    function(*x, is_causal=True)
    print((tracemalloc.get_traced_memory()[1] - results * x[0].nbytes) / 1e6)
    tracemalloc.stop()
"""


def measure(label: str, dtype: str, remotes: dict[str, Remote], rounds: int) -> Times:
    """A peer that refuses the cell, or whose result has another norm than ours, is left out."""
    norms = {name: remote.ask("prepare", label, dtype) for name, remote in remotes.items()}
    if isinstance(ours := norms["workbench"], str):
        raise RuntimeError(f"{label}, {dtype}: {ours}")
    times: dict[str, list[float]] = {}
    for name, norm in norms.items():
        if not isinstance(norm, str) and math.isclose(norm, ours, rel_tol=0.03):
            times[name] = []
        else:
            print(f"  {name} is left out: {norm} beside our {ours}")
    running = list(times)
    for done in range(rounds):
        for name in running:
            times[name].append(remotes[name].ask("round"))
        best = min(min(times[name]) for name in running[1:])
        running = [
            n for n in running if n == "workbench" or not done or min(times[n]) < HOPELESS * best
        ]
    return {name: statistics.median(each) for name, each in times.items()}


def fastest_peer(times: Times) -> str:
    return min(times.keys() - {"workbench"}, key=lambda name: times[name])


def ratio(times: Times) -> float:
    return times[fastest_peer(times)] / times["workbench"]


def spelled(times: Times) -> str:
    number = f"{ratio(times):.2f}" if ratio(times) >= 1 else f"**{ratio(times):.2f}**"
    return f"{number} {LETTERS[fastest_peer(times)]} ({times['workbench'] * 1e3:.2f})"


def write_page(results: dict[tuple[str, str], Times], versions: dict[str, str]) -> None:
    rows = [[label, *(spelled(results[label, x]) for x in DTYPES)] for label in CELLS]
    means = (statistics.geometric_mean(ratio(results[x, dtype]) for x in CELLS) for dtype in DTYPES)
    rows.append(["Geometric mean", *(f"{mean:.2f}" for mean in means)])
    forward, backward = subprocess.check_output([sys.executable, "-c", LONG_ATTENTION]).split()
    text = f"""
{hardware()}; torch {versions["torch"]}, jax {versions["jax.jit"]}.

{table(["", *DTYPES], rows)}

With one head of 64 at T = 16,384 in float32, attention allocates {float(forward):.1f} MB beyond its
inputs and result, and its gradient {float(backward):.0f} MB, by `tracemalloc`.
The scores alone would take 1,074 MB.
"""
    replace_section(ROOT / "docs" / "transformers.md", "speed", text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", help="a regular expression, such as 'matmul.* float32'")
    parser.add_argument("--libraries", nargs="+", choices=list(LETTERS), default=list(LETTERS))
    parser.add_argument("--rounds", type=int, default=21)
    args = parser.parse_args()
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        names = ["workbench", *args.libraries]
        remotes = {name: Remote(name, folder, True, "transformer_cases") for name in names}
        try:
            versions = {name: remote.ask("version") for name, remote in remotes.items()}
            for cell in ((label, dtype) for label in CELLS for dtype in DTYPES):
                if re.search(args.only or "", " ".join(cell)):
                    results[cell] = measure(*cell, remotes, args.rounds)
                    print(*cell, spelled(results[cell]), flush=True)
        finally:
            for remote in remotes.values():
                remote.close()
    if args.only is None and set(names) == set(PREPARERS):
        write_page(results, versions)


if __name__ == "__main__":
    main()
