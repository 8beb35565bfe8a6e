"""Files of several arrays: odd members, names, and integers beside bit patterns."""

import json
import time
import tracemalloc
import zipfile

import ml_dtypes
import numpy as np
import pytest

from tests.cli.saving import safetensors, write

X = np.linspace(1, 2, 8, dtype=np.float32)
ODD = {
    "text": (np.array("gpu"), np.array("cpu")),
    "complex": (X * 1j, X * 2j),
    "object": (np.array({"lr": 1}), np.array({"lr": 2})),
    "record": (np.zeros(2, "u1,u1"), np.ones(2, "u1,u1")),
    "bfloat16 with no --dtype": (X.astype(ml_dtypes.bfloat16), -X.astype(ml_dtypes.bfloat16)),
}


@pytest.mark.parametrize("kind", ODD)
def test_an_odd_member_neither_blocks_the_file_nor_passes_unseen(run, kind):
    odd, other = ODD[kind]
    np.savez("a.npz", odd=odd, y=X)
    np.savez_compressed("same.npz", y=X, odd=odd)
    np.savez("wrong.npz", odd=odd, y=X + 1)
    np.savez("other.npz", odd=other, y=X)
    status, out, err = run("compare a.npz same.npz")
    assert (status, "Skipped same.npz[odd]" in out, err) == (0, True, "")
    assert run("compare a.npz wrong.npz")[0] == 1
    status, out, err = run("compare a.npz other.npz")
    assert (status, "y: Close" in out, "[odd]" in err, err.count("\n")) == (2, True, True, 1)
    report = json.loads(run("compare a.npz other.npz --json")[1])
    assert (report["ok"], list(report["problems"]), report["count"]) == (False, ["odd"], 8)
    assert run("compare a.npz other.npz --key y")[0] == 0


@pytest.mark.parametrize(("kind", "status"), [("text", 0), ("complex", 2)])
def test_only_a_note_may_lack_a_partner(run, kind, status):
    np.savez("a.npz", odd=ODD[kind][0], y=X)
    np.savez("b.npz", y=X)
    np.save("b.npy", X)
    for other in ("b.npz", "b.npy"):
        assert run(f"compare a.npz {other}")[0] == run(f"compare {other} a.npz")[0] == status
        assert json.loads(run(f"compare a.npz {other} --json")[1])["ok"] == (status == 0)


def test_a_member_of_another_shape_or_kind_does_not_hide_the_rest(run):
    np.savez("a.npz", x=X, y=X, z=X)
    np.savez("b.npz", x=X[:3], y=X, z="failed")
    status, out, _ = run("compare a.npz b.npz")
    assert (status, out.splitlines()[-1]) == (2, "1 of 3 arrays are close.")
    assert "the shapes differ" in out


def test_an_odd_dtype_in_safetensors(run):
    for name, scale in (("a", X), ("b", 2 * X)):
        data = safetensors(y=X, scale=scale).replace(
            b'"scale": {"dtype": "F32', b'"scale": {"dtype": "C64'
        )
        write(f"{name}.safetensors", data)
    assert run("compare a.safetensors a.safetensors")[0] == 0
    status, out, err = run("compare a.safetensors b.safetensors")
    assert (status, "y: Close" in out, "C64" in err) == (2, True, True)


def test_another_file_in_the_archive_is_not_ignored(run):
    for name in "ab":
        np.savez(f"{name}.npz", y=X)
        with zipfile.ZipFile(f"{name}.npz", "a") as archive:
            archive.writestr("z.csv", name)
    assert (run("compare a.npz a.npz")[0], run("compare a.npz b.npz")[0]) == (0, 2)


def test_two_members_of_one_name_are_refused(run):
    np.savez("a.npz", y=X)
    with zipfile.ZipFile("a.npz", "a") as archive:
        archive.writestr("y.NPY", archive.read("y.npy"))
    write("a.safetensors", safetensors(y=X, z=X).replace(b'"z"', b'"y"'))
    for name in ("a.npz", "a.safetensors"):
        assert "two members named 'y'" in run(f"compare {name} {name}")[2]


def test_every_key_is_compared(run):
    np.savez("a.npz", x=X, y=X, z=X)
    np.savez("b.npz", x=X + 1, y=X, z=X)
    assert run("compare a.npz b.npz --key x --key y")[0] == 1
    assert run("compare a.npz b.npz --key z --key y")[0] == 0


def test_lone_arrays_are_paired_whatever_their_names(run):
    np.savez("a.npz", out=X)
    np.savez("b.npz", ref=X)
    np.savez("c.npz", ref=-X)
    for other, status in (("b.npz", 0), ("c.npz", 1)):
        for option in ("", "--json"):
            got, out, _ = run(f"compare a.npz {other} {option}")
            assert (got, f"a.npz[out] was paired with {other}[ref]" in out) == (status, True)


def test_the_time_for_each_array_does_not_grow_with_their_number(run):
    def seconds_each(count):
        np.savez("a.npz", *[bits(X)] * count)
        start = time.process_time()
        assert run("compare a.npz a.npz --dtype bfloat16")[0] == 0
        return (time.process_time() - start) / count

    assert seconds_each(1000) < 4 * seconds_each(50)


def test_a_large_member_is_not_held_in_memory(run):
    np.savez_compressed("a.npz", y=np.zeros(8_000_000))
    tracemalloc.start()
    status = run("compare a.npz a.npz")[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (status, peak < 32_000_000) == (0, True)


def test_a_name_brings_no_escape_codes_to_the_terminal(run):
    np.savez("a.npz", **{"y\x1b[2J": X, "odd\x1b[2J": X * 1j})
    np.savez("b.npz", **{"y\x1b[2J": X, "odd\x1b[2J": X * 2j})
    assert "\x1b" not in "".join(run("compare a.npz b.npz")[1:])


def bits(x, dtype=np.uint16):
    return x.astype(ml_dtypes.bfloat16).view(dtype)


@pytest.mark.parametrize(
    ("dtype", "ours", "theirs", "integer"),
    [
        ("bfloat16", X.astype(ml_dtypes.bfloat16), X.astype(ml_dtypes.bfloat16), np.int16),
        ("bfloat16", X.astype(ml_dtypes.bfloat16), X, np.uint16),
        ("bfloat16,float32", bits(X), X, np.int16),
        ("float16", X.astype(np.float16), X, np.int16),
        ("float8_e4m3", X.astype(ml_dtypes.float8_e4m3fn), X, np.uint8),
    ],
)
def test_indices_beside_narrow_floats_stay_integers(run, dtype, ours, theirs, integer):
    np.savez("a.npz", y=ours, index=integer([1, 2, 100]))
    np.savez("b.npz", y=theirs, index=integer([1, 2, 101]))
    arrays = json.loads(run(f"compare a.npz b.npz --dtype {dtype} --json")[1])["arrays"]
    assert (arrays["y"]["ok"], arrays["index"]["ok"]) == (True, False)
    assert arrays["index"]["dtypes"] == [np.dtype(integer).name] * 2


def test_indices_opposite_floats_stay_integers(run):
    np.savez("a.npz", y=X.astype(ml_dtypes.bfloat16), index=np.int16([900, 5000]))
    np.savez("b.npz", y=X, index=np.zeros(2))
    assert run("compare a.npz b.npz --dtype bfloat16")[0] == 1


@pytest.mark.parametrize("index", [np.uint16([3, 900]), np.uint16([20_000]), np.int16([30_000])])
@pytest.mark.parametrize(("ours", "theirs"), [(bits(X), bits(X)), (bits(X), X), (X, X)])
def test_integers_that_may_not_be_bit_patterns_do_not_pass_as_them(run, index, ours, theirs):
    np.savez("a.npz", y=ours, index=index)
    np.savez("b.npz", y=theirs, index=index + 1)
    status, _, err = run("compare a.npz b.npz --dtype bfloat16")
    assert (status, "a.npz[index]: differs as integers" in err) == (2, True)
    assert run("compare a.npz a.npz --dtype bfloat16")[0] == 0


def test_several_arrays_of_bit_patterns(run):
    np.savez("a.npz", q=bits(X), k=bits(-X))
    np.savez("b.npz", q=bits(X) + 1, k=bits(-X) + 1)
    options = "", "--bits *", "--bits q --bits k", "--key q", "--bits q", "--bits v"
    statuses = [run(f"compare a.npz b.npz --dtype bfloat16 {each}")[0] for each in options]
    assert statuses == [2, 0, 0, 0, 1, 2]


def test_bit_patterns_of_nan_do_not_pass_as_equal_integers(run):
    np.savez("a.npz", q=bits(X), k=bits(X * np.nan))
    status, _, err = run("compare a.npz a.npz --dtype bfloat16")
    assert (status, "is close as integers, but is not as the bits" in err) == (2, True)


@pytest.mark.parametrize(("theirs", "status"), [([3, 900], 0), ([3, 901], 1), ([0, 0], 2)])
def test_floats_on_the_other_side_tell_bit_patterns_from_indices(run, theirs, status):
    np.savez("a.npz", y=bits(X), index=np.uint16([3, 900]))
    np.savez("b.npz", y=X, index=np.float32(theirs))
    assert run("compare a.npz b.npz --dtype bfloat16")[0] == status


def test_choosing_the_indices_by_key_does_not_make_floats_of_them(run):
    for name, index in (("a", 20_000), ("b", 20_001)):
        np.savez(name, y=X.astype(ml_dtypes.bfloat16), index=np.uint16([index]))
    assert run("compare a.npz b.npz --dtype bfloat16 --key index")[0] == 1


def test_the_two_kinds_of_float8_in_one_file(run):
    np.savez("a.npz", y=X.astype(ml_dtypes.float8_e4m3fn), dy=X.astype(ml_dtypes.float8_e5m2))
    np.savez("b.npz", y=X, dy=X)
    arrays = json.loads(run("compare a.npz b.npz --dtype float8_e4m3 --json")[1])["arrays"]
    found = [(each["ok"], each["ulp_dtype"]) for each in arrays.values()]
    assert found == [(True, "float8_e4m3"), (True, "float8_e5m2")]
