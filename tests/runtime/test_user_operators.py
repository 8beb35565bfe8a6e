import ast
import math
import pickle

import numpy as np
import pytest

import workbench as wb
from tests.support import FLOATS, as_float64, assert_within, name_of, python, rounded, run_in
from workbench import ops
from workbench import primitives as p

X = np.linspace(-6, 6, 41)


@wb.operator
def swish(x, *, beta=1.0):
    wide = p.wide(x).named("wide")
    return wide / (1 + p.exp(-beta * wide))


@pytest.mark.parametrize("target", ["CPU", "GPU"])
@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_a_formula_gives_kernels_and_a_gradient(dtype, target):
    x = rounded(X, dtype)
    gate = 1 / (1 + np.exp(-2 * as_float64(x)))
    y, slope = run_in(
        "fused", wb.value_and_grad(lambda x: swish(x, beta=2)), x, device_target=target
    )
    bound = 8 if dtype == wb.float64 else 0.501
    assert_within(y, as_float64(x) * gate, bound)
    assert_within(slope, gate * (1 + 2 * as_float64(x) * (1 - gate)), bound, floor=1)


def test_it_fuses_and_has_a_source():
    [kernel] = wb.explain(wb.jit(lambda x: ops.relu(swish(x + 1))), X).kernels
    assert kernel.ops == ["add", "swish", "relu"]
    assert "cuda.grid" in wb.source("swish", "GPU")
    assert "wide = " in wb.source(swish)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: p.tanh(x) * p.erf(x) + p.erfc(x / 2),
        lambda x: p.log(p.abs(x) + 1) - p.log1p(x * x) / p.sqrt(2 + x**2),
        lambda x: p.pow(1.5, x) + p.expm1(-x) + (x * x + 1) ** -1.5,
        lambda x: p.fma(x, x, p.copysign(x, -1)) + p.clip(x, -1, 2) * p.maximum(x, x * x),
        lambda x: p.narrow(p.minimum(p.wide(x), 1)) * (x > 0) + np.sqrt(2) * x,
        lambda x: p.where((x > 1) & ~(x > 4) | p.isnan(x), 1, 0) * ops.sigmoid(x) + swish(x),
    ],
)
def test_the_derived_gradient_of_each_primitive(formula):
    op, x = wb.operator(formula), X + 0.01
    differences = (op(x + 1e-6).asnumpy() - op(x - 1e-6).asnumpy()) / 2e-6
    np.testing.assert_allclose(wb.grad(op)(x), differences, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(op(x), op.bind().exact(x), rtol=1e-13, atol=1e-15)


def test_the_derived_gradient_ignores_the_unused_branch():
    guarded = wb.operator(lambda x: p.where(x > 0, p.sqrt(x), p.exp(x)) + p.sqrt(p.maximum(x, 0)))
    assert wb.grad(guarded)(np.float32([-1000, 1e6])).tolist() == [0, np.float32(0.001)]


@pytest.mark.parametrize(
    ("formula", "slope"),
    [
        (lambda x: p.maximum(x, 0) + p.log1p(p.exp(-abs(x))), 0.5),
        (lambda x: p.where(x > 0, 1, p.exp(-abs(x))) / (1 + p.exp(-abs(x))), 0.25),
        (lambda x: p.where(~(x < 0) & (x < 9), 1, p.exp(-abs(x))) / (1 + p.exp(-abs(x))), 0.25),
        (lambda x: p.copysign(p.tanh(abs(x)), x), 1),
        (lambda x: ops.gelu(x), 0.5),
        (lambda x: p.maximum(x, 0), 0),
    ],
)
def test_the_derived_gradient_at_a_kink_of_the_formula(formula, slope):
    np.testing.assert_allclose(wb.grad(wb.operator(formula))(np.float32([0.0, -0.0])), slope, 3e-7)


def test_a_given_gradient_and_reference_are_used():
    @wb.operator(dtypes=["float32", wb.int32])
    def sign_through(x, y):
        return ((x > 0) - (x < 0)) * y

    sign_through.gradient(lambda dy, x, y: (dy, 7 * dy))
    sign_through.reference(lambda x, y: np.sign(x) * y + 100)
    x = np.float32([-2, 3])
    assert sign_through(np.int32([-5, 0]), 2).tolist() == [-2, 0]
    assert [g.tolist() for g in wb.grad(sign_through, (0, 1))(x, x)] == [[1, 1], [7, 7]]
    assert sign_through.bind().exact(x, x).tolist() == [102, 103]


def test_defining_it_again_takes_effect():
    for factor in (2, 3):

        @wb.operator
        def scaled(x):
            return factor * x  # noqa: B023

        assert wb.jit(scaled)(np.float32([1])).item() == factor
        assert f"{factor}.0 * x0" in wb.source("scaled")


@pytest.mark.parametrize("formula", [lambda x: x, lambda x: 2.5, lambda x: p.exp(1.0) + 0 * x])
def test_formulas_that_hardly_use_their_input(formula):
    op = wb.operator(formula)
    np.testing.assert_allclose(op(X), op.bind().exact(X), rtol=1e-15, strict=True)


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        (lambda x: x if x > 0 else 0, r"wb\.primitives\.where"),
        (lambda x: max(x, 0), "maximum"),
        (lambda x: np.exp(x), r"np\.exp .* wb\.primitives\.exp"),
        (lambda x: np.where(x > 0, x, 0), r"wb\.primitives\.where"),
        (lambda x: np.maximum(0, x), r"wb\.primitives\.maximum"),
        (lambda x: np.tan(x), r"np\.tan .* wb\.primitives"),
        (lambda x: math.exp(x), r"wb\.primitives: exp"),
        (lambda x: x * np.ones(3), "Pass arrays"),
        (lambda x: x > 0 & x, "brackets"),
        (lambda x: x % 2, "no primitive for %"),
        (lambda x: p.where(x, 1, 0), "must be a comparison"),
        (lambda x: None, "must return one value"),
        (lambda x, beta=1.0: x, r"attributes come after a \*"),
    ],
)
def test_what_a_formula_cannot_do_is_named(formula, advice):
    with pytest.raises(TypeError, match=advice):
        wb.operator(formula)(X)


def test_a_primitive_outside_a_formula():
    with pytest.raises(TypeError, match=r"use wb\.ops"):
        p.exp(X)


@pytest.mark.parametrize("target", ["CPU", "GPU"])
def test_a_users_words_stay_words_in_source_and_html(target):
    def formula(x, *, lanes=2.0, größe=1.0, style="a"):
        load = x * lanes
        i = load + größe
        x0 = i * i
        stop = x0 - load
        return stop * x0

    formula.__name__ = "a(): pass\nraise SystemExit #<b>"
    op, x = wb.operator(formula), np.float32([1, 2])
    with wb.settings(device_target=target):
        assert op(x, style="'\nraise SystemExit <b>").tolist() == [63, 525]
        explanation = wb.explain(lambda x: op(x, style="<b>"), x)
    tree = ast.parse(explanation.kernels[0].source)
    assert not any(isinstance(node, ast.Raise) for node in ast.walk(tree))
    assert "<b>" not in explanation._repr_html_()


def test_an_operator_goes_to_another_process_with_its_gradient_and_reference(tmp_path):
    @wb.operator(dtypes=["float32"])
    def scaled(x, *, by: p.NonZero = 3.0):
        return by * ops.relu(x)

    scaled.gradient(lambda dy, x, *, by: dy * scaled(x, by=by))  # not the derived one
    scaled.reference(lambda x, *, by: by * np.abs(x))
    (tmp_path / "op").write_bytes(pickle.dumps((scaled, wb.grad(scaled))))
    code = """
        import pickle, sys, numpy as np, workbench as wb
        op, slope = pickle.load(open(sys.argv[1], "rb"))
        x = np.float32([2, -1])
        print(op(x, by=2), slope(x), wb.exact(op, x), op.name)
    """
    assert python(code, tmp_path / "op") == "[4. 0.] [6. 0.] [6. 3.] scaled\n"
