"""What IPython shows after a slip in the call of a widget, or in the definition of an operator."""

import json
import pickle
import subprocess
import sys

import pytest

import workbench as wb

SETUP = """
import numpy as np, workbench as wb
from workbench.primitives import exp
x = np.ones(8, "float16")

def bare(x):
    return exp(x) + 1

@wb.operator
def misspelt(x):
    return x * alhpa

def misshapen(x):
    return x.reshape(3, 3)
"""
# Each slip, the most lines that it may show, and what they must say.
SLIPS = {
    'wb.explore("cellu")': (1, "did you mean 'celu'"),
    'wb.explore("celu", alhpa=1)': (1, "unknown attribute 'alhpa'"),
    'wb.explore("celu", alpha=0)': (1, "alpha must be finite and not 0"),
    "wb.explore(bare)": (1, "@wb.operator"),
    "wb.explore(misspelt)": (20, "return x * alhpa"),
    "wb.ui.tolerence_lab()": (1, "did you mean 'tolerance_lab'"),
    "wb.ui.tolerance_lab(bare)": (1, "@wb.operator"),
    "wb.ui.tolerance_lab(misshapen, x)": (20, "return x.reshape(3, 3)"),
    "wb.ui.fusion_viewer(bare, x)": (20, "return exp(x) + 1"),
    "wb.ui.fusion_viewer(3)": (1, "fn must be a function"),
    "wb.ui.roofline(size=3)": (1, "must be one of"),
    "wb.ui.summation_lab(cuont=3)": (1, "unexpected keyword argument 'cuont'"),
    'wb.ui.float_inspector("1 5")': (1, "cannot read '1 5'"),
    "@wb.operator\ndef f(x, alpha=1.0): return x * alpha": (1, "as in (x, *, alpha=1.0)"),
    "@wb.operator(latex='x')\ndef f(x, alpha=1.0): return x": (1, "as in (x, *, alpha=1.0)"),
    "@wb.operator\ndef f(x, alpha): return x\nf(x, alpha=2)": (1, "attributes come after a *"),
    "@wb.operator\ndef f(x, **rest): return x": (1, "cannot take **kwargs"),
    "@wb.operator(dtypes='flaot16')\ndef f(x): return x": (1, "flaot16"),
}
# In a process of its own, since a shell changes `sys` for good.
SHELL = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

shell, shown = InteractiveShell.instance(), {}
for cell in json.load(sys.stdin):
    with capture_output() as output:
        shell.run_cell(cell)
    shown[cell] = output.stdout + output.stderr
print(json.dumps(shown))
"""


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        cells = json.dumps([SETUP, *SLIPS])
        return json.loads(
            subprocess.check_output([sys.executable, "-c", SHELL], input=cells.encode())
        )


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.slow
def test_a_slip_is_told_in_a_few_lines(shown, slip):
    most, message = SLIPS[slip]
    assert message in shown[slip]
    assert len(shown[slip].splitlines()) <= most


def test_the_exception_itself_is_an_ordinary_one():
    with pytest.raises(ValueError, match="no operator") as caught:
        wb.explore("cellu")
    assert caught.type is ValueError
    assert caught.traceback[-1].name == "lookup"
    assert pickle.loads(pickle.dumps(caught.value)).args == caught.value.args
