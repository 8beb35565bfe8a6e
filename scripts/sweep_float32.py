"""Run every float32 input through each activation, and write the table in docs/accuracy.md.

`python -m scripts.sweep_float32` sweeps them all. Given names, it prints their rows only.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

import workbench as wb
from scripts.sections import ROOT, replace_section, table
from workbench.catalog import OPERATORS

BOUND = 1.0


def activations() -> Iterator[tuple[str, dict[str, Any]]]:
    for name, op in OPERATORS.items():
        if op.family == "activation" and len(op.inputs) == 1:
            options = [{a.name: choice} for a in op.attributes.values() for choice in a.choices]
            yield from ((name, attrs) for attrs in options or [{}])


def sweep(name: str, attrs: dict[str, Any]) -> tuple[list[str], bool]:
    """A row of the table, and whether it is within the bound."""
    function = getattr(wb.ops, name)
    audit = wb.audit(
        lambda x: function(x, **attrs),
        name,
        "float32",
        via="workbench",
        attrs=attrs,
        exhaustive=True,
        progress=sys.stderr.isatty(),
    )
    if audit.count != 2**32:
        raise SystemExit(f"{name}: interrupted after {audit.count:,} inputs")
    wrong = audit.wrong_nan + audit.wrong_inf + audit.wrong_zero
    worst = f"`{np.float32(audit.worst_input)!s}`" if audit.max_ulp else "all exact"
    label = " ".join([f"`{name}`", *(f'`{key}="{value}"`' for key, value in attrs.items())])
    return [label, f"{audit.max_ulp:.3f}", worst, str(wrong)], audit.max_ulp <= BOUND and not wrong


def main(names: list[str]) -> int:
    results = []
    for name, attrs in activations():
        if name in names or not names:
            results.append(sweep(name, attrs))
            print(*results[-1][0], sep="  ", flush=True)
    if not names:
        header = ["Activation", "Worst error, ULP", "At the input", "Wrong NaN, infinity or zero"]
        rows = [row for row, _ in results]
        replace_section(ROOT / "docs" / "accuracy.md", "float32 sweep", table(header, rows))
    return 0 if all(is_within for _, is_within in results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
