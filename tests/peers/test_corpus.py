"""The labels of the corpus in `benchmarks/verdicts` say what its kernels do."""

import functools

import pytest
import torch
import torch.nn.functional as F

import workbench as wb
from benchmarks.verdicts import CASES, rules
from benchmarks.verdicts.cases import ALL
from workbench import ops

PROBLEMS = {case.problem.name: case.problem for case in CASES}


@pytest.fixture(autouse=True)
def _one_thread():
    """The emulations are many small steps, at which torch's threads only wait for one another."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def named(case):
    return case.name


def assert_near(case, epsilons):
    trial = case.run(0)
    for actual, exact in zip(rules.outputs(trial.actual), rules.exact(case, trial), strict=True):
        assert (actual.shape, actual.dtype) == (exact.shape, getattr(torch, case.dtype))
        assert (actual - exact).norm() <= epsilons * torch.finfo(actual.dtype).eps * exact.norm()


def test_the_corpus_is_large_and_varied():
    assert len({case.name for case in CASES}) == len(CASES)
    assert sum(case.is_sound for case in CASES) >= 100
    assert sum(not case.is_sound for case in CASES) >= 80
    kinds = {(c.family, c.dtype, c.is_sound) for c in CASES}
    assert len(kinds) == len({case.family for case in CASES}) * len(ALL) * 2


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_two_references_are_one_function(name):
    assert_near(PROBLEMS[name].own(["float32"])[0], 30)


@pytest.mark.parametrize("case", [case for case in CASES if not case.is_sound], ids=named)
def test_a_fault_changes_the_output(case):
    faulty, mended = (rules.outputs(each.run(0).actual) for each in (case, case.mended()))
    assert all(each.isfinite().all() for each in mended)
    assert not all(map(torch.equal, faulty, mended))


@pytest.mark.parametrize("case", [case for case in CASES if case.is_sound][::3], ids=named)
def test_a_sound_kernel_is_rounding(case):
    assert rules.by_diagnose(case.problem.reference, case.run(0)) == "rounding"


@pytest.mark.parametrize(
    ("theirs", "ours", "dtype", "inputs"),
    [
        # Rows of ties, whose saved probabilities all round one way
        (lambda x: x.softmax(-1), "softmax", torch.bfloat16, lambda draw: [draw(63, 24) + 1000]),
        # Nearly all of it has levelled off, so that few elements can show a rounding
        (torch.sigmoid, "sigmoid", torch.bfloat16, lambda draw: [draw(2000) * 300]),
        (
            F.scaled_dot_product_attention,
            ops.scaled_dot_product_attention,
            torch.float32,
            lambda draw: [draw(5, 1, 40, 1) * 300, draw(5, 1, 40, 1), draw(5, 1, 40, 1)],
        ),
        (
            F.scaled_dot_product_attention,
            ops.scaled_dot_product_attention,
            torch.float32,
            lambda draw: [*draw(3, 1, 1, 60, 8), draw(60, 60) + 1000],
        ),
    ],
)
def test_torch_on_hard_inputs_is_no_bug(theirs, ours, dtype, inputs):
    for seed in range(3):
        draw = functools.partial(torch.randn, generator=torch.Generator().manual_seed(seed))
        first, *rest = (x.to(dtype) for x in inputs(draw))
        y = theirs(first.requires_grad_(), *rest)
        dy = draw(y.shape).to(dtype)
        [dx] = torch.autograd.grad(y, first, dy)
        assert wb.diagnose(ours, [first, *rest], y).verdict != "bug"
        assert wb.diagnose(ours, [first, *rest], dx, grad_output=dy).verdict != "bug"
