import json
import tracemalloc

import numpy as np
import pytest

import workbench as wb
from tests.support import MODES, Net, assert_same_bits, run_in
from workbench import Tensor, ops
from workbench.backends.cpu import memory, native
from workbench.compiler import fuse
from workbench.ops import operations as P
from workbench.runtime import dispatch

RANDOM = np.random.default_rng(0)
A, B, C = RANDOM.normal(0, 2, (3, 6, 50)).astype(np.float32)


def chain(a, b, c):
    return ops.relu(ops.softsign(ops.celu(ops.addn([a, b, c]))) + a)


def explained(mode, fn, *inputs, **settings):
    with wb.settings(**MODES[mode], **settings):
        return wb.explain(fn, *inputs)


def test_a_chain_is_one_kernel_that_moves_only_inputs_and_output():
    [kernel] = explained("fused", chain, A, B, C).kernels
    assert kernel.ops == ["addn", "celu", "softsign", "add", "relu"]
    assert kernel.bytes_moved == 4 * A.nbytes
    for mode in ("eager", "graph"):
        assert [k.bytes_moved // A.nbytes for k in explained(mode, chain, A, B, C).kernels] == [
            4,
            2,
            2,
            3,
            2,
        ]


def test_a_fused_chain_allocates_nothing_but_its_result(monkeypatch):
    big = np.ones(1 << 21, np.float32)
    fused = wb.jit(chain)
    fused(big, big[::-1].copy(), big)
    monkeypatch.setattr(memory, "pool", memory.Pool(limit=0))
    other = big.copy()
    tracemalloc.start()
    fused(big, other, big)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert big.nbytes <= peak < 1.1 * big.nbytes


def test_in_pynative_mode_the_flag_fuses_nothing_and_explain_says_so():
    with wb.settings(mode=wb.PYNATIVE_MODE, enable_graph_kernel=True):
        explanation = wb.explain(Net(chain), A, B, C)
    assert len(explanation.kernels) == 5
    assert "fuses nothing across operators" in " ".join(str(explanation).split())


def test_explain_shows_each_stage_in_every_form():
    explanation = wb.explain(wb.jit(lambda x: ops.celu(x, 1.5) * 2), A.astype(np.float16))
    assert str(explanation.graph).split("\n") == [
        "x0 = input                float16[6, 50]",
        "v0 = celu(x0, alpha=1.5)  float16[6, 50]",
        "v1 = mul(v0, 2.0)         float16[6, 50]",
    ]
    assert "expm1" in [node.op for node in explanation.expanded.nodes]
    assert "def fused_kernel" in str(explanation)
    assert "t &gt; 80.0" in explanation._repr_html_()
    assert json.loads(json.dumps(explanation.to_dict()))["bytes_moved"] == A.nbytes


def test_the_source_shown_is_the_text_that_runs(monkeypatch):
    ran, kernel_code = [], native.kernel_code
    monkeypatch.setattr(native, "kernel_code", lambda text: ran.append(text) or kernel_code(text))
    monkeypatch.setattr(dispatch, "_eager_plans", dispatch.Lru(1))
    ops.softsign(A)
    assert ran == [wb.source("softsign")]
    assert wb.source("softsign") == wb.explain(ops.softsign, A).kernels[0].source


def test_gpu_kernels_can_be_explained_at_a_size_that_cannot_be_simulated():
    [kernel] = explained(
        "fused", ops.relu, np.zeros(1 << 22, np.float32), device_target="GPU"
    ).kernels
    assert kernel.source == wb.source("relu", "GPU")


def softmax_from_parts(x):
    e = ops.exp(x - ops.amax(x, -1, keepdims=True))
    return e / ops.sum(e, -1, keepdim=True)


@pytest.mark.parametrize(
    ("function", "kernels"),
    [
        (softmax_from_parts, 1),
        (lambda x: x * ops.rsqrt(ops.mean(x * x, -1, True) + 1e-6) * B[0], 1),
        (lambda x: ops.sqrt(ops.sum(x * x, -1)) + B[:, 0], 1),
        (lambda x: ops.gelu(x + ops.relu(B[0])), 1),
        (lambda x: ops.relu(ops.softmax(2 * x)), 1),
        (lambda x: P.LayerNorm()(x, B[0], C[0]), 1),
        (lambda x: ops.sum(x, 0), 1),
        (lambda x: ops.relu(x).reshape(-1), 1),
        (wb.grad(lambda x: ops.gelu(ops.tanh(x) * x)), 1),
        (wb.value_and_grad(softmax_from_parts), 1),
        (lambda x: x - ops.sum(x, 0), 2),
    ],
)
def test_what_shares_a_kernel(function, kernels):
    assert len(explained("fused", function, A).kernels) == kernels
    eager, fused = (run_in(mode, function, A) for mode in ("eager", "fused"))
    for actual, expected in zip(fused, eager, strict=True):
        assert_same_bits(actual, expected)


def test_sums_without_their_axis_broadcast_along_the_other_one():
    square = A[:, :6].copy()
    np.testing.assert_allclose(
        run_in("fused", lambda x: x + ops.amax(x, -1), square), square + square.max(-1)
    )


def test_common_subexpressions_merge_and_dead_ones_drop_out():
    def function(x):
        ops.gelu(x)
        return ops.celu(x, 2.0) + ops.celu(x, 2.0) + ops.celu(x, 3.0)

    assert explained("fused", function, A).kernels[0].ops == ["celu", "add", "celu", "add"]
    plus, minus = run_in("fused", lambda x: [x * 0.0, x * -0.0], np.float32([1]))
    assert list(np.signbit([plus[0], minus[0]])) == [False, True]


@pytest.mark.parametrize("mode", MODES)
def test_values_are_available_inside_construct(mode):
    def function(x):
        y = ops.relu(x) + 1
        if ops.sum(y) > 5:
            y = y * float(y.asnumpy()[0])
        return y - x

    assert run_in(mode, function, np.float32([1, 4])).tolist() == [3, 6]
    assert run_in(mode, function, np.float32([1, -4])).tolist() == [1, 5]


@pytest.mark.parametrize("mode", MODES)
def test_writing_to_an_input_inside_construct_changes_no_earlier_result(mode):
    def function(x):
        before = -x
        x.asnumpy()[0] = 5
        return before + x

    assert run_in(mode, function, Tensor([1.0])).item() == 4


def test_a_tensor_that_escapes_or_outlives_an_error_has_its_value():
    kept = []

    def function(x):
        kept.append(ops.relu(x))
        raise KeyError

    with pytest.raises(KeyError):
        wb.jit(function)(np.float32([-1, 2]))
    assert (kept[0] + 1).tolist() == [1, 3]


def test_a_changed_attribute_or_size_takes_effect_with_no_new_kernel():
    celu = P.CeLU(1.0)
    net = wb.jit(lambda x: celu(x) + 1.0)
    net(Tensor([-50.0, 0]))
    compiled = native.kernel_code.cache_info().misses
    for size, celu.alpha in enumerate([0.5, 1.0, 2.0], start=1):
        assert net(np.full(size, -50, np.float32)).tolist() == [1 - celu.alpha] * size
    assert native.kernel_code.cache_info().misses == compiled


def test_settings_can_change_inside_a_graph():
    def function(x):
        y = ops.relu(x)
        with wb.settings(device_target="GPU"):
            y = y * 2
        return y + 1

    assert run_in("fused", function, np.float32([-1, 2])).tolist() == [1, 5]
    assert [k.target for k in explained("fused", function, A).kernels] == ["CPU", "GPU", "CPU"]


def test_the_three_rounding_habits():
    a, b, c = (x.astype(np.float16) for x in (A, B, C))
    a32, b32, c32 = (x.astype(np.float32) for x in (a, b, c))
    expected = {
        "operator": (a32 + b32 + c32).astype(np.float16) * a,
        "kernel": ((a32 + b32 + c32) * a32).astype(np.float16),
        "primitive": (a + b + c) * a,
    }
    assert len({x.tobytes() for x in expected.values()}) == 3
    for rounding, wanted in expected.items():
        for target in ("CPU", "GPU"):
            actual = run_in(
                "fused",
                lambda *x: ops.addn(x) * x[0],
                a,
                b,
                c,
                rounding=rounding,
                device_target=target,
            )
            assert_same_bits(actual, wanted)


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_a_chain_of_10_000_operators(mode):
    def function(x):
        for _ in range(5000):
            x = ops.relu(x + 0.5)
        return x

    assert run_in(mode, function, np.float32([-3, 1])).tolist() == [2499.5, 2501]


def test_a_long_chain_is_cut_into_kernels_of_bounded_size_that_repeat():
    def function(x):
        for _ in range(3000):
            x = -x
        return x

    kernels = explained("fused", function, A).kernels
    assert max(len(kernel.ops) for kernel in kernels) <= fuse.MAX_STEPS
    assert len({kernel.source for kernel in kernels}) <= 2


def test_a_chain_of_reductions_is_cut_sooner():
    def function(x):
        for _ in range(30):
            x = ops.softmax(x)
        return x

    assert max(len(kernel.ops) for kernel in explained("fused", function, A).kernels) <= 8


def test_more_arrays_than_a_kernel_takes():
    terms = list(RANDOM.integers(-9, 9, (80, 7)).astype(np.float32))
    total, *parts = run_in(
        "fused", lambda xs: [ops.addn([x * x for x in xs]), *(-x for x in xs)], terms
    )
    assert_same_bits(total, np.sum(np.square(terms), 0))
    assert_same_bits(np.array(parts), -np.array(terms))


def test_the_gradients_of_a_norm_share_a_kernel_and_their_column_sums_another():
    x, dy = np.random.default_rng(0).standard_normal((2, 48, 48), np.float32)
    gradients = ops.GradOperation(get_all=True, sens_param=True)(
        lambda x, w, b: ops.layer_norm(x, 48, w, b)
    )
    inputs = x, x[0], x[1], dy
    assert len(wb.explain(wb.jit(gradients), *inputs).kernels) == 2
    for fused, eager in zip(wb.jit(gradients)(*inputs), gradients(*inputs), strict=True):
        assert_same_bits(fused, eager)


def test_an_outer_product_is_a_map_with_the_bits_of_a_longer_product():
    a, b = np.float32([[3], [-0.0], [1e-30], [0.1]]), np.float32([[-1e-30, 7, 0.3]])
    longer = np.hstack([a, np.zeros_like(a)]), np.vstack([b, np.zeros_like(b)])
    assert_same_bits(ops.matmul(a, b), ops.matmul(*longer))
    assert "workspace" not in wb.explain(ops.matmul, a, b).kernels[0].source
