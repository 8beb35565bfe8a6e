"""An operator owns all about itself: one file publishes it, and its name decides nothing."""

import dataclasses
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import workbench as wb
from scripts import write_stubs
from tests.support import ROOT, calls, name_of, rounded
from workbench.catalog import OPERATORS
from workbench.ir.kinds import MAP

USES = """
import inspect, pickle, pydoc
import numpy as np
import workbench as wb
from workbench import nn, ops

x = wb.Tensor(np.linspace(-4, 4, 9), wb.float32)
y = ops.squareplus(x, 2.0).asnumpy()
np.testing.assert_allclose(y, (x.asnumpy() + np.sqrt(x.asnumpy() ** 2 + 2)) / 2, rtol=1e-5)
for other in (ops.operations.SquarePlus(2.0), nn.SquarePlus(b=2.0), lambda x: x.squareplus(2.0)):
    np.testing.assert_array_equal(other(x).asnumpy(), y)
np.testing.assert_array_equal(pickle.loads(pickle.dumps(nn.SquarePlus(2.0)))(x).asnumpy(), y)
assert ops.square_plus is ops.squareplus
assert list(inspect.signature(ops.squareplus).parameters) == ["input", "b"]
assert inspect.signature(nn.SquarePlus).parameters["b"].default == 4.0
assert "smooth ReLU" in pydoc.render_doc(ops.squareplus)
assert "def squareplus_kernel" in wb.source("squareplus", "GPU")
for grad in (False, True):
    report = wb.audit(ops.squareplus, "squareplus", "bfloat16", grad=grad, via="workbench")
    assert report, report
"""


def test_the_worked_example_is_one_file_and_gets_every_name(tmp_path):
    manual = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    [example] = re.findall(r"```python\n(# workbench/catalog/squareplus.py.*?)```", manual, re.S)
    for folder in ("workbench", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "workbench" / "catalog" / "squareplus.py").write_text(example, encoding="utf-8")
    for arguments in (["-c", USES], ["-m", "scripts.write_stubs"]):
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True)
    stub = (tmp_path / "workbench" / "ops" / "functional.pyi").read_text(encoding="utf-8")
    assert "def squareplus(input: TensorLike, b: float=4.0) -> Tensor" in stub


def test_the_stubs_are_current():
    for path, text in write_stubs.stubs().items():
        assert path.read_text(encoding="utf-8") == text, "run make docs"


def judgements(op, attributes, inputs):
    def forward(*x):
        return op(*x, **attributes)

    functions, dtype = [forward], next(x.dtype for x in inputs if x.dtype != bool)
    if wb.exact(forward, *inputs).dtype.kind == "f":
        functions.append(wb.grad(forward, next(k for k, x in enumerate(inputs) if x.dtype != bool)))
    for fn in functions:
        exact = wb.exact(fn, *inputs)
        if exact.dtype.kind == "f":
            advice = wb.tolerance(fn, *inputs)
            yield advice.rtol, advice.atol
            for scale in (1, 1 + 3e-7, 1.02):
                yield wb.diagnose(fn, inputs, rounded(exact * scale, dtype)).verdict


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [wb.float32, wb.bfloat16], ids=str)
@pytest.mark.parametrize("call", list(calls(lambda op: wb.float32 in op.dtypes)), ids=name_of)
def test_a_copy_under_a_new_name_is_judged_the_same(call, dtype):
    op, random = call.op, np.random.default_rng(0)
    shape = (40,) if op.kind is MAP else (3, 40)
    inputs = [
        random.random(shape) < 0.5
        if name in op.masks
        else rounded(random.normal(size=shape), dtype)
        for name in op.inputs * (3 if op.variadic else 1)
    ]
    copy = dataclasses.replace(op, name="renamed")
    assert copy.name not in OPERATORS
    ours, theirs = (list(judgements(each, call.attributes, inputs)) for each in (op, copy))
    assert ours == theirs
