import subprocess
import sys

import mpmath
import numpy as np
import pytest

import workbench as wb
from workbench import nn, ops

X = np.array([-6, -2.3, -0.4, 1e-3, 0.9, 4.2], np.float16)
Y = np.array([0.3, -1.1, 2.5, 0.7, -0.2, 1.9], np.float16)


def composed(x, y):
    return ops.gelu(x * 0.1 + y) / ops.softplus(x)


def in_mpmath(x, y):
    h = x * mpmath.mpf(0.1) + y
    return h * mpmath.ncdf(h) / mpmath.log1p(mpmath.exp(x))


def test_a_composition_and_its_gradients_against_mpmath():
    with mpmath.workdps(40):
        points = [(mpmath.mpf(float(x)), mpmath.mpf(float(y))) for x, y in zip(X, Y, strict=True)]
        wanted = [
            [float(mpmath.diff(in_mpmath, p, n)) for p in points] for n in ((0, 0), (1, 0), (0, 1))
        ]
    value = wb.exact(composed, X, Y)
    assert value.dtype == np.float64
    gradients = wb.exact(wb.grad(composed, (0, 1)), X, Y)
    np.testing.assert_allclose([value, *gradients], wanted, rtol=1e-13)


@pytest.mark.parametrize("rounding", ["operator", "kernel", "primitive"])
def test_settings_and_jit_change_nothing(rounding):
    plain = wb.exact(composed, X, Y)
    with wb.settings(rounding=rounding, device_target="GPU", allow_simulator=False):
        assert np.array_equal(wb.exact(wb.jit(composed), wb.Tensor(X), Y), plain)


def test_names_cells_and_own_operators():
    @wb.operator
    def cube_plus(x, *, c=1.0):
        return x * x * x + c

    wide = X.astype(np.float64)
    assert np.array_equal(wb.exact("tanh", X), np.tanh(wide))
    assert np.array_equal(wb.exact(nn.Tanh(), X), np.tanh(wide))
    assert np.array_equal(wb.exact(cube_plus, X), wide**3 + 1)


def test_rows_views_broadcasting_and_lists():
    x = np.arange(6, dtype=np.float16).reshape(2, 3) / 7
    e = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(wb.exact(lambda x: ops.softmax(x, 0), x), e / e.sum(0), rtol=1e-14)
    by_bias = wb.exact(wb.grad(lambda x, b: ops.exp(x + b), 1), x, np.zeros(3, np.float16))
    np.testing.assert_allclose(by_bias, e.sum(0), rtol=1e-14)
    assert np.array_equal(wb.exact(ops.addn, [x, x, x]), 3 * x.astype(np.float64))


def test_nothing_is_rounded_or_overflows_in_between():
    x = np.array([60000, 1e-4], np.float16)
    assert np.array_equal(wb.exact(lambda x: ((x * x + 1) - 1).astype(wb.bfloat16) > 0, x), [1, 1])
    assert np.array_equal(wb.exact(lambda x: x * x / x, x), x.astype(np.float64))


def test_integers_wrap_as_they_do_in_a_kernel():
    assert wb.exact(lambda k: k + 100, np.array([100], np.int8)).tolist() == [-56]


def test_control_flow_follows_the_values():
    def by_sign(x):
        return x * 2 if ops.sum(x) > 0 else x * 3

    assert wb.exact(by_sign, np.array([-1.0])).tolist() == [-3]


def test_the_result_is_never_the_input_itself():
    x = np.ones(3)
    assert not np.shares_memory(wb.exact(lambda x: x, x), x)


def test_what_is_computed_outside_ops_is_not_passed_off_as_exact():
    for fn in (np.tanh, lambda x: wb.Tensor(np.tanh(x.asnumpy()))):
        with pytest.raises(TypeError, match="workbench's ops"):
            wb.exact(fn, X)
    with pytest.warns(UserWarning, match="out to NumPy"):
        wb.exact(lambda x: x + np.tanh(x.asnumpy()), X)
    with pytest.raises(ValueError, match="did you mean 'gelu'"):
        wb.exact("geluu", X)


def test_the_import_loads_no_plotting_cuda_or_peer():
    heavy = "matplotlib ipywidgets numba.cuda torch jax mindspore distributed".split()
    code = f"import sys, workbench.numerics; print([m for m in {heavy} if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
