"""Write the pages that come from the catalogue: `make docs`. A test keeps them current."""

from pathlib import Path

import numpy as np

import workbench as wb
from scripts.sections import ROOT, table
from workbench.catalog import OPERATORS, PUBLIC
from workbench.ir import dtypes
from workbench.ir.kinds import Loop
from workbench.ir.operator import Operator
from workbench.ir.parameters import REQUIRED

EXAMPLES = ("relu", "softsign", "celu", "addn", "isclose")
HEADINGS = {"activation": "Activations", "elementwise": "Elementwise", "along axes": "Along axes"}

OPERATORS_INTRO = """\
# Operators

Written from the catalogue by `make docs`. Each name is a function in `wb.ops`; [api.md](api.md)
gives the signatures, the classes and the Cells. Inputs broadcast, and are promoted to one dtype.
"Floats" are float16, bfloat16, float32 and float64. The kinks are those at the default attributes.
"""

KERNELS_INTRO = """\
# Kernels

The text that runs for some operators in float32, as `wb.source(name, target)` gives it.
A large array gets the same arithmetic in [fitted loops](architecture.md#large-arrays), which
`wb.explain` shows. `make docs` writes this page.

## How to read one

A value in a kernel is a short vector. It behaves like a small NumPy array: operators work lane by
lane, one lane broadcasts to many, and a bare number takes the dtype beside it. On the CPU a vector
fills several SIMD registers. On CUDA it is what one thread moves in a 128-bit access.

| Call | Meaning |
|---|---|
| `n = lanes(left, width)` | A vector has `width` lanes; at an array's end fewer are in use. |
| `load(array, i, n)`, `gather(...)` | Read neighbouring elements, or ones that lie apart. |
| `store(array, i, n, y)`, `stream(...)` | Write the lanes in use; `stream` skips the cache. |
| `splat(number)`, `first(vector)` | From a number to a vector, and back. |
| `from_float16(bits)`, `to_float16(x)` | numba has no 16-bit floats, so they travel as `uint16`. |
| `where_used(n, a, b)`, `lane_sum(x)` | In a reduction: skip unused lanes; add the lanes up. |
| `top_half(x)` | `to_bfloat16` for a number that needs no rounding. |
| `if first(condition):` | A `where` that is the same for a whole row; only one side is computed. |
| `scratch(dtype)` | Room to keep a row for the next pass, or as many elements as asked for. |
| `tile(dtype)`, `transpose(...)` | Room for some rows of a transposed array; the copy into it. |
| `transpose_back(...)` | The copy out of such a tile. |
| `scatter(array, i, step, n, y)` | Write lanes that lie apart. |
| `positions(i, n)`, `lane(vector, k)` | Each lane's place in its row; one lane of a vector. |
| `stage`, `part0` | Which of a kernel's launches this is; the results of a row's pieces. |
| `room` | A thread's own workspace on the CPU, or a block's shared memory on CUDA. |
| `load_whole(...)`, `store_whole(...)` | `load` and `store` of a full vector, with no checks. |
| `load_turned(array, at, step, rows)` | Eight columns of a matrix, as vectors. |
| `in_strides(...)`, `divide(...)` | On CUDA, `range` and `divmod` with no division. |
| `warp_merge`, `block_merge`, `pairwise` | On CUDA, threads [merge results](gpu.md#reductions). |
| `prefetch(array, at)` | A hint that this element will soon be read. |
| `exp`, `expm1`, `log`, `erf`, ... | Inlined polynomials; see `backends/mathlib/`. |
| `exp_short`, `exp_rough`, ... | The same with fewer digits or less range, where that will do. |

`workbench/backends/lanes.py` defines each of these in NumPy, which is what the simulator runs.
"""


def _dtypes(op: Operator) -> str:
    kinds = {"floats": dtypes.FLOATS, "integers": dtypes.INTEGERS, "bool": (dtypes.bool_,)}
    text = ", ".join(name for name, kind in kinds.items() if next(iter(kind)) in op.dtypes)
    return text if op.integers_as is None else f"{text}; others give {op.integers_as}"


def _attributes(op: Operator) -> str:
    texts = []
    for a in op.attributes.values():
        default = "" if a.default is REQUIRED else f"={a.default!r}"
        allowed = a.rule.expected if a.rule else " or ".join(map(repr, a.choices))
        texts.append(
            f"`{a.name}{default}`" + (f" ({allowed})" if allowed and a.kind is not bool else "")
        )
    return ", ".join(texts)


def _kinks(op: Operator) -> str:
    def value(x: float) -> float:
        return float(op.bind().exact(np.array(float(x)))) + 0.0

    return "; ".join(f"f({x:g}) = {value(x):g}, f′ = {slope:.5g}" for x, slope in op.kinks.items())


def _row(op: Operator) -> list[str]:
    formula = op.latex.replace("|", r"\vert ")
    about = (op.__doc__ or "").replace("|", r"\|")
    return [f"`{op.name}`", f"$`{formula}`$", about, _attributes(op), _dtypes(op), _kinks(op)]


def _whole_tensor_rows() -> list[list[str]]:
    entries = [x for x in PUBLIC if x.function and x.op and not isinstance(x.op.kind, Loop)]
    summaries = {x.function[0]: " ".join(x.summary.split("\n\n")[0].split()) for x in entries}
    return [[f"`{name}`", summary] for name, summary in sorted(summaries.items())]


def operators_page() -> str:
    header = ["Name", "Formula", "What it is", "Attributes", "Dtypes", "Kinks"]
    parts = [OPERATORS_INTRO]
    for family, heading in HEADINGS.items():
        rows = [_row(op) for _, op in sorted(OPERATORS.items()) if op.family == family]
        columns = len(header) - (not any(row[-1] for row in rows))
        parts.append(
            f"## {heading}\n\n{table(header[:columns], [row[:columns] for row in rows])}\n"
        )
    parts.append(f"## On whole tensors\n\n{table(['Name', 'What it is'], _whole_tensor_rows())}\n")
    parts.append("`variance` is `var` without `ddof`, and has no function.\n")
    return "\n".join(parts)


def kernels_page() -> str:
    parts = [KERNELS_INTRO]
    for name in EXAMPLES:
        parts.append(f"## {name}\n")
        for target, label in (("CPU", "CPU"), ("GPU", "CUDA")):
            parts.append(f"{label}:\n\n```python\n{wb.source(name, target)}```\n")
    return "\n".join(parts)


def pages() -> dict[Path, str]:
    docs = ROOT / "docs"
    return {docs / "operators.md": operators_page(), docs / "kernels.md": kernels_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
