"""The labels of the corpus in `benchmarks/verdicts` say what its kernels do."""

import pytest
import torch

from benchmarks.verdicts import CASES, rules
from benchmarks.verdicts.cases import ALL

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
