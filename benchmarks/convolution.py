"""Time convolutions and ResNet-50 beside torch, torch.compile, jax.jit and onnxruntime.

The peers are spared their page faults. A full run rewrites the table in docs/convolution.md.
"""

import argparse
import itertools
import math
import re
import statistics
import subprocess
import sys
import tempfile
from importlib.metadata import version

from benchmarks.convolution_cases import LAYERS, PREPARERS, RESNET
from benchmarks.cpu import HOPELESS, Remote
from benchmarks.overheads import hardware
from scripts.sections import ROOT, replace_section, table

Cell = tuple[str, int, str, bool]  # a layer, a batch, a dtype, and whether it is the gradients
Times = dict[str, float]
LETTERS = dict(zip(list(PREPARERS)[1:], "tljoc", strict=True))
COLUMNS = [(batch, dtype) for dtype in ("float32", "float16") for batch in (1, 8)]
MEMORY = """
import tracemalloc, numpy as np, workbench as wb
from workbench.backends.cpu import memory
memory.pool.limit = 0  # so that no block is reused unseen
x, w = np.ones((64, 64, 56, 56), np.float32), np.ones((64, 64, 3, 3), np.float32)
x, w = wb.Tensor(x), wb.Tensor(w)
layer = lambda x, w: wb.ops.conv2d(x, w, pad_mode="same")
gradients = wb.jit(wb.ops.GradOperation(get_all=True, sens_param=True)(layer))
for function, inputs in (layer, (x, w)), (gradients, (x, w, x)):
    function(*inputs)  # to compile it
    tracemalloc.start()
    results = function(*inputs)
    kept, peak = tracemalloc.get_traced_memory()
    print((peak - kept) / 1e6)
    tracemalloc.stop()
"""


def measure(cell: Cell, remotes: dict[str, Remote], rounds: int, clock: str) -> Times:
    """A peer that refuses the cell, or whose result has another norm than ours, is left out."""
    if isinstance(ours := remotes["workbench"].ask("prepare", *cell), str):
        raise RuntimeError(f"{cell}: {ours}")
    times = {"workbench": [remotes["workbench"].ask(clock)]}
    for name in list(remotes)[1:]:
        if not _is_worth_timing(name, cell, times):
            continue
        norm = remotes[name].ask("prepare", *cell)
        if not isinstance(norm, str) and math.isclose(norm, ours, rel_tol=0.01):
            times[name] = [remotes[name].ask(clock)]
        else:
            print(f"  {name} is left out: {norm} beside our {ours}")
    best = min(each[0] for name, each in times.items() if name != "workbench")
    running = [name for name in times if name == "workbench" or times[name][0] < HOPELESS * best]
    for _, name in itertools.product(range(rounds), running):
        times[name].append(remotes[name].ask(clock))
    return {name: statistics.median(each) for name, each in times.items()}


def _is_worth_timing(name: str, cell: Cell, times: dict[str, list[float]]) -> bool:
    """torch.compile calls torch's own convolution, so it is tried only where that might win."""
    label, _, _, is_backward = cell
    if label == RESNET:
        return name not in ("jax.jit", "torch.compile")
    if name == "torch.compile" and len(times) > 1:
        peers = {peer: each[0] for peer, each in times.items() if peer != "workbench"}
        return min(peers, key=lambda peer: peers[peer]).startswith("torch")
    return not (is_backward and name == "onnxruntime")


def _with_a_chance(remotes: dict[str, Remote], on_one_image: Times) -> dict[str, Remote]:
    """In float16, torch can take many seconds for a batch."""
    slowest = 2 * HOPELESS * on_one_image[fastest_peer(on_one_image)] if on_one_image else 0
    is_slow = {name for name, x in on_one_image.items() if x > slowest} - {"workbench"}
    return {name: remote for name, remote in remotes.items() if name not in is_slow}


def fastest_peer(times: Times) -> str:
    return min(times.keys() - {"workbench"}, key=lambda name: times[name])


def ratio(times: Times) -> float:
    return times[fastest_peer(times)] / times["workbench"]


def spelled(times: Times) -> str:
    number = f"{ratio(times):.2f}" if ratio(times) >= 1 else f"**{ratio(times):.2f}**"
    return f"{number} {LETTERS[fastest_peer(times)]} ({times['workbench'] * 1e3:.2f})"


def cells() -> list[Cell]:
    forward = [(label, *column, False) for label in LAYERS for column in COLUMNS]
    backward = [(label, *column, True) for label in LAYERS for column in COLUMNS[:2]]
    return [*forward, *backward, (RESNET, 1, "float32", False)]


def write_page(results: dict[Cell, Times]) -> None:
    columns = [(*each, False) for each in COLUMNS] + [(*each, True) for each in COLUMNS[:2]]
    rows = [[label, *(spelled(results[label, *each]) for each in columns)] for label in LAYERS]
    ratios = [[ratio(results[label, *each]) for label in LAYERS] for each in columns]
    rows.append(["Geometric mean", *(f"{statistics.geometric_mean(x):.2f}" for x in ratios)])
    heads = [f"{'gradients' if back else dtype}, {batch}" for batch, dtype, back in columns]
    resnet = results[cells()[-1]].items()
    forward, backward = subprocess.check_output([sys.executable, "-c", MEMORY]).split()
    text = f"""
{hardware()}; {", ".join(f"{name} {version(name)}" for name in ("torch", "jax", "onnxruntime"))}.

{table(["", *heads], rows)}

ResNet-50 on one image takes {"; ".join(f"{x * 1e3:.0f} ms in {name}" for name, x in resnet)}.

For 64 filters of 3 × 3 on 64 × 64 × 56 × 56, the convolution allocates {float(forward):.1f} MB
beyond its inputs and result, and its gradients {float(backward):.1f} MB, by `tracemalloc`.
The unfolded input would take 462 MB.
"""
    replace_section(ROOT / "docs" / "convolution.md", "speed", text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", help="a regular expression, such as 'stem.* 1 float32 False'")
    parser.add_argument("--libraries", nargs="+", choices=list(LETTERS), default=list(LETTERS))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    args = parser.parse_args()
    results: dict[Cell, Times] = {}
    clock = "cpu_round" if args.cpu_time else "round"
    with tempfile.TemporaryDirectory() as folder:
        names = ["workbench", *args.libraries]
        remotes = {name: Remote(name, folder, True, "convolution_cases") for name in names}
        try:
            for cell in cells():
                if re.search(args.only or "", " ".join(map(str, cell))):
                    running = _with_a_chance(remotes, results.get((cell[0], 1, *cell[2:]), {}))
                    results[cell] = measure(cell, running, args.rounds, clock)
                    print(*cell, spelled(results[cell]), flush=True)
        finally:
            for remote in remotes.values():
                remote.close()
    if args.only is None and set(names) == set(PREPARERS) and not args.cpu_time:
        write_page(results)


if __name__ == "__main__":
    main()
