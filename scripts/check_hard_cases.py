"""Check a JSON file of hard cases: `python -m scripts.check_hard_cases FILE`.

Each case has `op` (a function in `ops`), `dtype`, `inputs` and `expected` as decimal strings,
`attrs`, `grad` for the derivative, and optionally `repeat` to tile the input.
"""

import functools
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

import workbench as wb
from workbench.ir import dtypes
from workbench.ir.dtypes import Array


def _array(numbers: list[str], case: dict[str, Any]) -> Array:
    dtype = dtypes.as_dtype(case["dtype"])
    parse = float if dtype in dtypes.FLOATS else int
    return np.tile(np.array([parse(number) for number in numbers], dtype), case.get("repeat", 1))


def _is_right(actual: Array, case: dict[str, Any]) -> bool:
    if actual.dtype == bool:
        return bool(actual.tolist() == case["expected"])
    expected = np.array([float(number) for number in case["expected"]])
    # The expected values are rounded already, so a 16-bit result has to equal them.
    bound = 0 if actual.dtype.itemsize == 2 else 4 if case["grad"] else 2
    signs_agree = (np.signbit(actual.astype(float)) == np.signbit(expected)).all()
    is_close = np.max(wb.ulp_error(actual.reshape(-1), expected)) <= bound
    return bool(is_close and (signs_agree or "signed-zero" not in case["id"]))


def failures(case: dict[str, Any]) -> list[str]:
    function = functools.partial(getattr(wb.ops, case["op"]), **case["attrs"])
    function = wb.grad(function) if case["grad"] else function  # type: ignore[assignment]
    plain = [_array(numbers, case) for numbers in case["inputs"]]
    strided = [np.repeat(x, 3)[::3] for x in plain]
    failed = []
    for way, run, inputs in (
        ("eager", function, plain),
        ("strided", function, strided),
        ("fused", wb.jit(function), plain),
    ):
        actual = (run(inputs) if case["op"] == "addn" else run(*inputs)).asnumpy()
        if not _is_right(actual, case):
            failed.append(f"{case['id']}, {way}: got {actual}")
    return failed


def main(path: str) -> int:
    results = [failures(case) for case in json.loads(Path(path).read_text(encoding="utf-8"))]
    for line in (line for lines in results for line in lines):
        print(line)
    failed = sum(map(bool, results))
    print(f"{len(results) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
