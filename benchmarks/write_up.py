"""The benchmark's results as the tables and the picture of docs/performance.md.

`python -m benchmarks.write_up` writes them again from benchmarks/results.json.
"""

import json
import statistics
from typing import Any

from benchmarks.cases import DTYPES, GROUPS, SIZES
from scripts.sections import ROOT, replace_section, table

RESULTS = ROOT / "benchmarks" / "results.json"
PAGE = ROOT / "docs" / "performance.md"

CELL_LISTS = ("cells", "kept_cells")  # as the libraries come, and with `--keep-memory`

Cell = dict[str, Any]
Row = tuple[str, str, str, str]

INITIALS = {"NumPy": "n", "torch": "t", "torch.compile": "c", "jax.jit": "j", "MindSpore": "m"}
# group: (what it is, the least geometric mean, the least cell)
GOALS = {
    "first": ("The five first operators and the fused chain", 2.0, 0.95),
    "activations": ("The other activations and their gradients", 1.5, 0.6),
    "rows": ("Softmax, LayerNorm, bias and GELU", 1.2, 0.0),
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
    what = f"{cell['work']:17}{cell['dtype']:9}2^{cell['size']}"
    return f"{what}  {ratio(cell):5.2f}x  µs: {times}"


def _in_group(results: dict[str, Any], group: str) -> list[Cell]:
    return [cell for cell in results["cells"] if cell["group"] == group]


def _row(what: str, goal: str, measured: str, is_met: bool) -> Row:
    return what, goal, measured, "yes" if is_met else "**no**"


def _speed_goals(results: dict[str, Any]) -> list[Row]:
    rows = []
    for group, (what, least_mean, least_cell) in GOALS.items():
        cells = _in_group(results, group)
        mean, worst = mean_ratio(cells), min(map(ratio, cells))
        rows.append(
            _row(f"{what}: geometric mean", f"≥ {least_mean}", f"{mean:.2f}", mean >= least_mean)
        )
        if group == "first":
            mean = mean_ratio([cell for cell in cells if cell["dtype"] != "bfloat16"])
            rows.append(
                _row("… without bfloat16", f"≥ {least_mean}", f"{mean:.2f}", mean >= least_mean)
            )
        for size in SIZES:
            mean = mean_ratio([cell for cell in cells if cell["size"] == size])
            rows.append((f"… at 2<sup>{size}</sup> alone", "", f"{mean:.2f}", ""))
        if least_cell:
            rows.append(
                _row("… worst cell", f"≥ {least_cell}", f"{worst:.2f}", worst >= least_cell)
            )
    small = mean_ratio(_in_group(results, "small"), "torch")
    return [
        *rows,
        _row("One call on 1,024 elements, against torch eager", "≥ 1", f"{small:.2f}", small >= 1),
    ]


def _other_goals(results: dict[str, Any]) -> list[Row]:
    bandwidth, start = results["bandwidth"], results["start_up"]
    shares = [rate / bandwidth["copy"] for rate in bandwidth["kernels"].values()]
    peak = max(results["peak_memory"])
    imports = start["import_workbench"] / start["import_numba"]
    compiles = start["compile_ours"] / start["compile_plain"]
    passes = start["passes_when_cached"]
    return [
        _row(
            "Memory-bound kernels ÷ copy bandwidth",
            "≥ 80%",
            f"{min(shares):.0%} to {max(shares):.0%}",
            min(shares) >= 0.8,
        ),
        _row(
            "Peak memory of the fused chain ÷ inputs and output",
            "≤ 1.1",
            f"{peak:.3f}",
            peak <= 1.1,
        ),
        _row(
            "`import workbench` ÷ `import numba`",
            "≤ 1.3",
            f"{imports:.2f} ({start['import_workbench']:.2f} s)",
            imports <= 1.3,
        ),
        ("… and the first use of bfloat16", "", f"{start['import_ml_dtypes']:.2f} s more", ""),
        _row(
            "A new kernel ÷ numba's compile of a plain loop",
            "≤ 3",
            f"{compiles:.2f} ({start['compile_ours']:.2f} s)",
            compiles <= 3,
        ),
        _row(
            "A cached kernel in a new process",
            "no compile",
            f"{passes:.0f} compiler passes, {1e3 * start['load_cached']:.0f} ms",
            not passes,
        ),
    ]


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
        parts.append(f"### {GOALS[group][0]}\n\n{table(header, rows)}")
    small = [
        [cell["work"], *(f"{1e6 * cell['seconds'][name]:.1f}" for name in ("workbench", "torch"))]
        for cell in _in_group(results, "small")
    ]
    parts.append(
        f"### One call on 1,024 elements\n\n{table(['', 'ours, µs', 'torch eager, µs'], small)}"
    )
    return "\n\n".join(parts)


def _kept(cells: list[Cell]) -> str:
    rows = []
    for group, (what, _, _) in GOALS.items():
        ours = [cell for cell in cells if cell["group"] == group]
        parts = [ours, *([cell for cell in ours if cell["size"] == size] for size in SIZES)]
        worst = min(ours, key=ratio)
        where = f"{worst['work']} {worst['dtype']} 2<sup>{worst['size']}</sup>"
        means = [f"{mean_ratio(part):.2f}" for part in parts]
        rows.append([what, *means, f"{ratio(worst):.2f}, {where}"])
    sizes = [f"at 2<sup>{size}</sup>" for size in SIZES]
    return table(["", "Geometric mean", *sizes, "Worst cell"], rows)


def _bandwidths(results: dict[str, Any]) -> str:
    copy, kernels = results["bandwidth"]["copy"], results["bandwidth"]["kernels"]
    rates = {"copy": copy} | kernels
    rows = [[name, f"{rate / 1e9:.1f}", f"{rate / copy:.0%}"] for name, rate in rates.items()]
    return table(["", "GB/s", "of the copy"], rows)


def write(results: dict[str, Any]) -> None:
    versions = ", ".join(
        f"{name.removesuffix('.jit')} {v}"
        for name, v in results["versions"].items()
        if name != "torch.compile"
    )
    goals = table(["", "Goal", "Measured", "Met"], _speed_goals(results) + _other_goals(results))
    replace_section(PAGE, "goals", f"{results['hardware']}; {versions}.\n\n{goals}")
    if results["kept_cells"]:
        replace_section(PAGE, "kept", _kept(results["kept_cells"]))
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
    for key in CELL_LISTS:
        both = old.get(key, []) + new.get(key, [])
        results[key] = list({(c["work"], c["dtype"], c["size"]): c for c in both}.values())
    # One cell to a line, so that a diff can be read.
    text = json.dumps({key: value for key, value in results.items() if key not in CELL_LISTS})[:-1]
    for key in CELL_LISTS:
        text += f',\n"{key}": [\n' + ",\n".join(map(json.dumps, results[key])) + "\n]"
    RESULTS.write_text(text + "}\n", encoding="utf-8")
    write(results)


if __name__ == "__main__":
    write(json.loads(RESULTS.read_text(encoding="utf-8")))
