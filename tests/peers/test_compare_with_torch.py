"""`assert_close` beside torch's own, and the files that `torch.save` writes."""

import json
import math
import os

import numpy as np
import pytest
import torch

import workbench as wb
from tests.cli import conftest

FLOATS = [torch.float64, torch.float32, torch.float16, torch.bfloat16]
X = torch.linspace(-3, 3, 12).reshape(3, 4)
NAN, ONES = torch.tensor([math.nan]), torch.ones(3)
run = conftest.run  # the fixture


def passes(check, *args, **options):
    try:
        check(*args, **options)
    except (AssertionError, TypeError, ValueError):
        return False
    return True


def verdicts(*args, **options):
    return tuple(passes(f, *args, **options) for f in (wb.assert_close, torch.testing.assert_close))


@pytest.mark.parametrize("ours", FLOATS)
@pytest.mark.parametrize("theirs", FLOATS)
def test_the_default_tolerances_are_torchs(ours, theirs):
    rule = wb.compare(ONES.to(ours), ONES.to(theirs))
    for size in (0, 1, 64):
        allowed = rule.atol + rule.rtol * size
        expected = torch.tensor([size], dtype=theirs)
        for share, ok in ((0.5, True), (2, False)):
            actual = torch.tensor([size + share * allowed], dtype=ours)
            assert verdicts(actual, expected, check_dtype=False) == (ok, ok)


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [(NAN, NAN, {"equal_nan": True}), (ONES.half(), ONES, {"check_dtype": False})],
)
def test_nan_and_another_dtype_need_torchs_options(actual, expected, options):
    assert verdicts(actual, expected) == (False, False)
    assert verdicts(actual, expected, **options) == (True, True)


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        (ONES, torch.tensor(1.0), {}),
        (ONES, ONES, {"atol": 0.1}),
        (torch.tensor([math.inf]).half(), torch.tensor([7e4]), {"check_dtype": False}),
        (ONES.to(torch.float8_e4m3fn), (ONES * 1.125).to(torch.float8_e4m3fn), {}),
        (ONES, ONES.numpy(), {}),
        (ONES.half(), ONES.double(), {}),
        (ONES.half(), ONES, {"rtol": 0, "atol": 0}),
    ],
    ids=["one number", "one tolerance", "overflow", "float8", "two libraries", "exact", "told"],
)
def test_the_other_stated_differences(actual, expected, options):
    assert verdicts(actual, expected, **options) == (True, False)


def test_complex_numbers_are_torchs_alone():
    assert verdicts(ONES * 1j, ONES * 1j) == (False, True)


def test_several_outputs_get_torchs_verdicts():
    def outputs(y=0.0, lse=0.0, index=0):
        y = (X + y).bfloat16().requires_grad_()
        return {"y": y, "rest": (X[0] + lse, None, [torch.tensor([30_000_000 + index])])}

    assert verdicts(outputs(y=0.004), outputs()) == (True, True)
    for wrong in (outputs(y=0.5), outputs(lse=1e-3), outputs(index=1), {"y": outputs()["y"]}):
        assert verdicts(wrong, outputs()) == (False, False)
    assert verdicts(outputs(index=1), outputs(), rtol=0, atol=1) == (True, True)


@pytest.mark.parametrize("name", ["a.pt", "a.pth", "pytorch_model.bin"])
@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int16])
def test_a_saved_tensor_gives_the_report_of_the_tensor(run, name, is_zip, dtype):
    view = X.to(dtype).T[1:]
    torch.save(view, name, _use_new_zipfile_serialization=is_zip)
    for order in "CF":
        expected = np.array(X.T[1:].numpy() * 1.5, order=order)
        np.save("b.npy", expected)
        status, out, err = run(f"compare {name} b.npy --json")
        assert (status, json.loads(out), err) == (1, wb.compare(view, expected).to_dict(), "")


def test_a_checkpoint_is_paired_by_dotted_names(run):
    model = torch.nn.Linear(2, 2)
    saved = {"model": dict(model.named_parameters()), "step": 7, "note": "gpu", "rope": X * 1j}
    torch.save(saved, "a.pt")
    torch.save({**saved, "step": 8}, "b.pt")
    torch.save({**saved, "rope": X * 2j}, "c.pt")
    assert [run(f"compare a.pt {other}.pt")[0] for other in "abc"] == [0, 1, 2]
    np.save("bias.npy", model.bias.detach().numpy())
    assert run("compare a.pt bias.npy --key model.bias")[0] == 0


def test_a_tuple_is_paired_with_what_savez_makes_of_it(run):
    torch.save((X, ONES), "a.pt")
    np.savez("b.npz", X.numpy(), ONES.numpy())
    assert run("compare a.pt b.npz")[:2] == (
        0,
        "arr_0: Close: all 12 elements pass.\narr_1: Close: all 3 elements pass.\n"
        "2 of 2 arrays are close.\n",
    )


@pytest.mark.parametrize("is_zip", [True, False])
def test_numpys_values_in_a_checkpoint_are_compared_too(run, is_zip):
    values = {"loss": np.float32(0.5), "y": np.asfortranarray(X.numpy(), ">f8"), "x": X}
    torch.save(values, "a.pt", _use_new_zipfile_serialization=is_zip)
    np.savez("same.npz", **values)
    np.savez("other.npz", **values | {"loss": np.float32(0.6)})
    assert (run("compare a.pt same.npz")[0], run("compare a.pt other.npz")[0]) == (0, 1)


@pytest.mark.parametrize(("version", "status"), [("2.6.0", 2), ("2.9.1+cpu", 2), ("2.10.0", 0)])
def test_an_old_torch_is_not_given_the_file(run, monkeypatch, version, status):
    torch.save(X, "a.pt")
    monkeypatch.setattr(torch, "__version__", version)
    got, _, err = run("compare a.pt a.pt")
    assert (got, "torch 2.10 or later" in err) == (status, bool(status))


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ({"x": X, "trap": Trap()}, "never loaded"),
        (np.array([Trap()]), "never loaded"),
        (np.array([None]), "not of real numbers"),
        (torch.nn.ReLU(), "state_dict"),
        (X.to_sparse(), "dense"),
        ({"a.b": X, "a": {"b": -X}}, "two members named 'a.b'"),
        ({}, "no arrays"),
    ],
)
def test_what_cannot_be_read_is_named(run, monkeypatch, saved, cause):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    torch.save(saved, "a.pt")
    status, out, err = run("compare a.pt a.pt")
    assert (status, out, err.count("\n"), cause in err) == (2, "", 1, True), err
    assert not os.path.exists("unpickled")
