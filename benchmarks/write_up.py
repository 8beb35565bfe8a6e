"""The benchmark's results as the tables and the picture of docs/performance.md.

`python -m benchmarks.write_up` writes them again from benchmarks/results.json.
"""

import json
import statistics
from typing import Any

from benchmarks.cases import DTYPES, GROUPS, LAYOUTS, SIZES
from scripts.sections import ROOT, replace_section, table

RESULTS = ROOT / "benchmarks" / "results.json"
PAGE = ROOT / "docs" / "performance.md"

Cell = dict[str, Any]

INITIALS = {"NumPy": "n", "torch": "t", "torch.compile": "c", "jax.jit": "j", "MindSpore": "m"}
TITLES = {
    "basic": "ReLU, Softsign, CeLU, AddN, IsClose and a fused chain",
    "activations": "The other activations and their gradients",
    "rows": "Softmax, LayerNorm, bias and GELU",
    "layouts": "Other layouts, in float32",
}


def fastest_peer(cell: Cell) -> str:
    peers = [name for name in cell["seconds"] if name != "workbench"]
    return str(min(peers or ["workbench"], key=cell["seconds"].__getitem__))


def ratio(cell: Cell, peer: str | None = None) -> float:
    return float(cell["seconds"][peer or fastest_peer(cell)] / cell["seconds"]["workbench"])


def mean_ratio(cells: list[Cell], peer: str | None = None) -> float:
    return statistics.geometric_mean(ratio(cell, peer) for cell in cells)


def line(cell: Cell) -> str:
    times = "  ".join(f"{name} {1e6 * each:.1f}" for name, each in cell["seconds"].items())
    what = f"{cell['work']:17} {cell['dtype']:9}2^{cell['size']}"
    return f"{what}  {ratio(cell):5.2f}x  µs: {times}"


def _in_group(results: dict[str, Any], group: str) -> list[Cell]:
    return [cell for cell in results["cells"] if cell["group"] == group]


def _shares(bandwidth: dict[str, Any]) -> dict[str, float]:
    """Each kernel's, of the best that any code has reached, ours included."""
    best = max([*bandwidth["others"].values(), *bandwidth["kernels"].values()])
    return {name: rate / best for name, rate in bandwidth["kernels"].items()}


def _costs(results: dict[str, Any]) -> str:
    bandwidth, start = results["bandwidth"], results["start_up"]
    small = mean_ratio(_in_group(results, "small"), "torch")
    shares = _shares(bandwidth).values()
    compiles = start["compile_ours"] / start["compile_plain"]
    rows = {
        "One call on 1,024 elements": f"{small:.2f} times as fast as torch eager",
        "Memory-bound kernels": f"{min(shares):.0%} to {max(shares):.0%} of the best bandwidth",
        "Peak memory of the fused chain": (
            f"{max(results['peak_memory']):.3f} times its inputs and output"
        ),
        "Compiling a new kernel": (
            f"{start['compile_ours']:.2f} s, which is {compiles:.2f} times a plain numba loop"
        ),
        "A cached kernel in a new process": (
            f"{1e3 * start['load_cached']:.0f} ms, "
            f"with {start['passes_when_cached']:.0f} compiler passes"
        ),
    }
    return table(["", "Measured"], [list(row) for row in rows.items()])


def _entry(cell: Cell) -> str:
    text = f"{ratio(cell):.2f}" if ratio(cell) >= 1 else f"**{ratio(cell):.2f}**"
    return f"{text} {INITIALS[fastest_peer(cell)]} ({1e3 * cell['seconds']['workbench']:.2f})"


def _cells(results: dict[str, Any]) -> str:
    found = {(cell["work"], cell["size"], cell["dtype"]): cell for cell in results["cells"]}
    columns = [(size, dtype) for size in SIZES for dtype in DTYPES]
    header = ["", *(f"{dtype} 2<sup>{size}</sup>" for size, dtype in columns)]
    parts = []
    for group, works in GROUPS.items():
        rows = [[work, *(_entry(found[work, *column]) for column in columns)] for work in works]
        parts.append(f"### {TITLES[group]}\n\n{table(header, rows)}")
    by_name = {cell["work"]: cell for cell in _in_group(results, "layouts")}
    rows = [[name, _entry(by_name[name])] for name in LAYOUTS]
    parts.append(f"### {TITLES['layouts']}\n\n{table(['', 'Ratio'], rows)}")
    small = [
        [cell["work"], *(f"{1e6 * cell['seconds'][name]:.1f}" for name in ("workbench", "torch"))]
        for cell in _in_group(results, "small")
    ]
    parts.append(
        f"### One call on 1,024 elements\n\n{table(['', 'ours, µs', 'torch eager, µs'], small)}"
    )
    return "\n\n".join(parts)


def _means(cells: list[Cell]) -> str:
    rows = []
    for group, what in TITLES.items():
        ours = [cell for cell in cells if cell["group"] == group]
        worst = min(ours, key=ratio)
        where = worst["work"]
        if group in GROUPS:
            where += f" {worst['dtype']} 2<sup>{worst['size']}</sup>"
        lost = f"{sum(ratio(cell) < 1 for cell in ours)} of {len(ours)}"
        rows.append([what, f"{mean_ratio(ours):.2f}", lost, f"{ratio(worst):.2f}: {where}"])
    return table(["", "Geometric mean", "Cells lost", "Worst cell"], rows)


def _bandwidths(results: dict[str, Any]) -> str:
    rates = results["bandwidth"]["others"] | results["bandwidth"]["kernels"]
    best = max(rates.values())
    rows = [[name, f"{rate / 1e9:.1f}", f"{rate / best:.0%}"] for name, rate in rates.items()]
    return table(["", "GB/s", "Of the best"], rows)


def write(results: dict[str, Any]) -> None:
    versions = ", ".join(
        f"{name.removesuffix('.jit')} {v}"
        for name, v in results["versions"].items()
        if name != "torch.compile"
    )
    summary = [f"{results['hardware']}; {versions}.", _means(results["cells"]), _costs(results)]
    replace_section(PAGE, "summary", "\n\n".join(summary))
    replace_section(PAGE, "cells", _cells(results))
    replace_section(PAGE, "bandwidth", _bandwidths(results))


def draw_roofline() -> None:
    import workbench as wb

    figure = wb.ui.roofline(dtype="float32", size=1 << 24).figure
    assert figure is not None
    figure.savefig(ROOT / "docs" / "images" / "roofline.png", dpi=100)


def update(new: dict[str, Any]) -> None:
    """Save these measurements over the earlier ones of the same things."""
    old = json.loads(RESULTS.read_text(encoding="utf-8"))
    results = old | new
    both = old["cells"] + new.get("cells", [])
    results["cells"] = list({(c["work"], c["dtype"], c["size"]): c for c in both}.values())
    # One cell to a line, so that a diff can be read.
    text = json.dumps({key: value for key, value in results.items() if key != "cells"})[:-1]
    text += ',\n"cells": [\n' + ",\n".join(map(json.dumps, results["cells"])) + "\n]"
    RESULTS.write_text(text + "}\n", encoding="utf-8")
    write(results)


if __name__ == "__main__":
    write(json.loads(RESULTS.read_text(encoding="utf-8")))
