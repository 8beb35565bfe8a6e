"""A seeded slice of PyTorch's own samples. `make opinfo` runs them all."""

import random

import pytest

from scripts import opinfo

SLICE = random.Random(0).sample(sorted(opinfo.OPERATORS), 60)


@pytest.mark.slow
def test_no_operator_is_silently_wrong_and_few_are_refused():
    results = [opinfo.judge(name, 2) for name in SLICE]
    assert [each for each in results if each["outcome"] == opinfo.WRONG] == []
    right = [each for each in results if each["outcome"] in (opinfo.OWN, opinfo.FALLBACK)]
    assert len(right) >= 0.95 * len(SLICE)
