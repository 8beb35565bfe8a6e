"""The generated kernels are what they claim to be, and a slice of them gets the right verdicts."""

import numpy as np
import pytest
import torch

import workbench as wb
from benchmarks.verdicts import causes, journal
from benchmarks.verdicts.generated import corpus, machine, problems, steps
from benchmarks.verdicts.generated.mutations import MUTATIONS
from benchmarks.verdicts.rules import Score
from workbench.numerics.check_kernel import shapes, values

STEPS = [*steps.ELEMENTWISE, *steps.ROWS, *steps.PRODUCTS, *steps.REDUCTIONS]
# The mutants that `diagnose` is known not to catch. Take a seed out once it does.
MISSED, UNSURE = {23, 42, 46}, {5, 40}


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.name)
def test_every_form_of_a_kernel_and_both_references_are_one_function(step):
    random, sizes = np.random.default_rng(0), {"m": 19, "n": 70, "s": 37}
    inputs = [
        random.integers(70, size=19)
        if axes == "target"
        else random.standard_normal([sizes[axis] for axis in axes], np.float32)
        for axes in ("mn", *step.inputs)
    ]
    for position in [None, *(k for k, x in enumerate(inputs) if x.dtype == np.float32)]:
        problem = problems.Problem([step], "float32", [], inputs, position, False, 0)
        truth = problem.truth.numpy()
        for seed in range(10):
            y = problem.kernel(machine.Machine("float32", machine.Style(seed, 0)))
            assert np.linalg.norm(y - truth) < 1e-6 * np.linalg.norm(truth)
        if position is None:
            exact = wb.exact(problem.reference, *inputs)  # whose constants are float32
            assert np.linalg.norm(exact - truth) < 1e-7 * np.linalg.norm(truth)


def test_the_problems_take_all_of_check_kernels_sizes_and_values():
    drawn = [problems.drawn(seed) for seed in range(600)]
    assert {n for each in drawn for x in each.inputs for n in x.shape} == set(shapes.SIZES)
    assert {kind for each in drawn for kind in each.kinds} == {*values.KINDS, "target"}
    assert {step for each in drawn for step in each.chain} == set(STEPS)


def test_an_approximate_instruction_is_within_one_and_a_half_ulp():
    x = np.linspace(-20, 20, 4001, dtype=np.float32)
    exact, y = np.exp2(x.astype(np.float64)), machine.approximately(np.exp2, x)
    assert 1 < (abs(y - exact) / np.spacing(np.float32(exact))).max() <= 1.5
    assert (y[::100] == exact[::100]).all()


def test_a_kernel_that_overflows_is_left_out():
    rounding = machine.Machine("float16", machine.Style(0, 1))
    with np.errstate(over="ignore"):
        rounding.within("inner").keep("x", np.float32([7e4]))
    assert rounding.overflows
    assert 0 < sum(corpus.sound(seed) is None for seed in range(100)) < 10


def test_a_mutant_differs_from_its_twin_by_its_fault_alone():
    assert {each.fault.partition(":")[0] for each in MUTATIONS} <= set(causes.TRUE_OF)
    for mutant in filter(None, map(corpus.mutant, range(10))):
        twin, (site, _) = corpus.sound(mutant.problem.seed), mutant.machine.mutation
        unchanged = site, lambda _, step, *args: step(*args)
        mended = machine.Machine(twin.problem.dtype, mutant.machine.style, unchanged)
        assert twin.problem.kernel(mended).tobytes() == twin.result.tobytes()
        assert torch.any(mutant.error() > 3 * twin.error())


@pytest.mark.parametrize("start", range(0, 200, 50))
def test_no_sound_kernel_is_called_a_bug(start):
    kernels = filter(None, map(corpus.sound, range(start, start + 50)))
    scores = [kernel.scored() for kernel in kernels]
    assert [score.name for score in scores if score.verdict == "bug"] == []
    assert sum(score.verdict == "rounding" for score in scores) >= 40


@pytest.mark.parametrize(
    "seed",
    [
        *(201505, 206799, 209968),  # a running sum of two terms, whose result is rounded
        201102,  # a rounding wipes out what a norm would magnify
        *(204207, 207647),  # a product with a few results, which many elements share
        *(307917, 311116, 318414),  # a rounding that is as large as the result
        207790,  # one rounded constant, in the forward pass and in the backward pass
        *(203754, 303400, 309370),  # float16 subnormals inside the gradient of a norm
        *(300684, 400734, 401829, 409242, 410431),  # a rounding of a value that varies little
        *(206536, 400045),  # attention with nearly equal weights
        *(207811, 316096, 311443, 415531, 417169),  # the sums inside attention
        316772,  # each of two rows has a rounded sum, which looks like truncation
        600236,  # epsilon outweighs each row's variance, so all meet the same inexact root
        708292,  # float32's own rounding of huge scores lets another key win
        708171,  # a bias whose size would overflow if it were squared
        404370,  # a product that is exact until its constant is rounded
        *(403066, 504958, 505012, 603823, 800395, 961119),  # a rounding ties a softmax's scores
        *(801789, 312209),  # attention's rounded scores make its weights more even
        *(812682, 302351, 863635),  # a saved log-sum that is rounded alike in every row
        *(845128, 872716, 947832),  # a value in an activation's textbook form
        *(851911, 844556, 854284),  # one rounding that changes only a few elements
        *(812106, 944447, 946204, 915174),  # several roundings together
        973275,  # a shared rounding that looks like truncation
        *(508574, 200157, 708050),  # float32 sums of like terms
        834115,  # one query and many keys, which is little work
    ],
)
def test_sound_kernels_that_resemble_a_fault_are_not_called_bugs(seed):
    assert corpus.sound(seed).scored().verdict != "bug"


@pytest.mark.parametrize(
    "seed",
    [
        *(400244, 400951, 401444, 402643),  # attention with large scores, where one key wins
        400597,  # the squares overflow, just as they would if every step were rounded
        400790,  # a loss is one number, and its store's rounding is no drift of its sum
        *(400093, 402976),  # one number, ten deviations off
        *(800855, 801153),  # no worse than an overflow, which excuses nothing
    ],
)
def test_mutants_that_resemble_rounding_are_called_bugs(seed):
    assert corpus.mutant(seed).scored().verdict == "bug"


@pytest.mark.parametrize("seed", [800693, 801142, 801231, 802573])
def test_a_bias_that_a_shared_rounding_could_cause_is_not_cleared(seed):
    report = corpus.mutant(seed).report()
    assert report.verdict == "bug" or "nearly the same everywhere" in report.advice


def test_no_more_mutants_escape_and_none_is_blamed_on_another_fault():
    scores = {k.problem.seed: k.scored() for k in filter(None, map(corpus.mutant, range(60)))}
    assert len(scores) > 50
    assert {seed for seed, score in scores.items() if score.verdict == "rounding"} <= MISSED
    assert {seed for seed, score in scores.items() if score.verdict != "bug"} <= MISSED | UNSURE
    assert [score.name for score in scores.values() if score.has_wrong_cause] == []


def test_a_run_goes_on_where_it_stopped_unless_the_code_has_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "ROOT", tmp_path)
    scores = [Score("a", "n - 1", "bug", "number", 0.5, "bug", "rounding")]
    journal.Journal("test").scores("first", lambda: scores)
    assert journal.Journal("test").scores("first", list) == scores
    monkeypatch.setattr(journal, "_fingerprint", lambda: "changed")
    assert journal.Journal("test").scores("first", list) == []
