import json
import os
import pickle
import subprocess
import sys
import tracemalloc
import zipfile

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.cli.saving import safetensors, save, write

GOOD = np.random.default_rng(0).normal(size=(5, 7, 3)).astype(np.float32)
BAD = GOOD.copy()
BAD[3, 1, 2] += 1


def version_3(file, x):
    np.lib.format.write_array(file, x, (3, 0))


def from_python_2(x):
    sizes = ", ".join(f"{n}L" for n in x.shape)
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({sizes}), }}\n".encode()
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + x.tobytes()


WAYS = {
    "a.npy": lambda n, x: save(n, x),
    "A.NPY": lambda n, x: save(n, np.asfortranarray(x.astype(">f4"))),
    "v3.npy": lambda n, x: save(n, x, version_3),
    "npy.bin": lambda n, x: save(n, x),
    "a.npz": lambda n, x: save(n, x, np.savez),
    "f.Npz": lambda n, x: save(n, np.asfortranarray(x), np.savez_compressed),
    "a.SafeTensors": lambda n, x: write(n, safetensors(y=x)),
    "python2.npy": lambda n, x: write(n, from_python_2(x)),
    "named.npz": lambda n, x: np.savez(n, out=x),
    "safetensors.bin": lambda n, x: write(n, safetensors(y=x)),
    "a.csv --dtype float32": lambda n, x: np.savetxt(n, x.reshape(35, 3), "%.9g", ","),
    "a.TXT --dtype float32": lambda n, x: np.savetxt(n, x.reshape(5, 21)),
    "a.tsv --dtype float32 --shape 5,7,3": lambda n, x: x.tofile(n, "\t"),
    "a.dat --dtype float32 --order F": lambda n, x: np.savetxt(n, x.ravel("F")),
    "a.bin --dtype float32": lambda n, x: write(n, x.tobytes()),
    "a.BIN --dtype fp32 --shape 5x7x3 --order F": lambda n, x: write(n, x.tobytes("F")),
    "a.bin --dtype >f4 --shape (5,-1,3)": lambda n, x: write(n, x.astype(">f4").tobytes()),
    "a.raw --dtype f4 --byte-order big": lambda n, x: write(n, x.astype(">f4").tobytes()),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("order", ["C", "F"])
def test_every_kind_of_file_gives_the_same_report(run, way, order):
    name, _, options = way.partition(" ")
    save("ref.npy", np.array(GOOD, order=order))
    WAYS[way](name, GOOD)
    assert run(f"compare {name} ref.npy {options}")[0] == 0
    WAYS[way](name, BAD)
    status, out, err = run(f"compare {name} ref.npy {options} --json")
    assert (status, json.loads(out), err) == (1, wb.compare(BAD, GOOD).to_dict(), "")
    assert run(f"compare {name} ref.npy {options} --atol 1.1")[0] == 0


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_a_dtype_that_np_save_lost_is_asked_for(run, dtype):
    narrow = GOOD.astype(getattr(ml_dtypes, dtype))
    save("a.npy", narrow)
    save("bits.npy", narrow.view(f"u{narrow.itemsize}"))
    save("ref.npy", GOOD)
    status, _, err = run("compare a.npy ref.npy")
    assert status == 2
    assert "--dtype" in err
    for name in ("a.npy", "bits.npy"):
        out = run(f"compare {name} ref.npy --dtype {dtype} --json")[1]
        assert json.loads(out) == wb.compare(narrow, GOOD).to_dict()


def test_two_raw_files_of_different_dtypes(run):
    write("a.bin", GOOD.astype(ml_dtypes.bfloat16).view("<u2").byteswap().tobytes())
    write("b.bin", GOOD.tobytes())
    assert run("compare a.bin b.bin --dtype bfloat16,float32 --byte-order big,little")[0] == 0
    assert run("compare a.bin b.bin --dtype bfloat16,float32")[0] == 1


def test_several_arrays_are_paired_by_name(run):
    np.savez("a.npz", x=GOOD, y=BAD)
    write("b.safetensors", safetensors(y=GOOD, x=GOOD))
    status, out, _ = run("compare a.npz b.safetensors")
    assert (status, out.splitlines()[-1]) == (1, "1 of 2 arrays are close.")
    report = json.loads(run("compare a.npz b.safetensors --json")[1])
    assert (report["ok"], report["mismatches"], report["arrays"]["x"]["ok"]) == (False, 1, True)
    assert run("compare a.npz b.safetensors --key x")[0] == 0


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.fixture
def bad_files(run):
    save("ref.npy", GOOD)
    save("other.npy", GOOD.T)
    save("complex.npy", GOOD.astype(complex))
    save("object.npy", np.array([Trap()]))
    np.savez("object.npz", x=np.array([Trap()]))
    np.savez("two.npz", x=GOOD, y=GOOD)
    np.savez("three.npz", x=GOOD, y=GOOD, z=GOOD)
    write("model.pt", pickle.dumps(Trap()))
    with zipfile.ZipFile("pytorch_model.bin", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps(Trap()))
    write("pickle.bin", pickle.dumps(GOOD, 4))
    write("raw.bin", GOOD.tobytes())
    write("odd.bin", GOOD.tobytes()[:-1])
    write("empty.npy", b"")
    write("table.xls", b"1,2,3\n")
    write("lfs.safetensors", b"version https://git-lfs.github.com/spec/v1\n")
    write("f6.safetensors", safetensors("F6_E2M3", x=GOOD))
    with open("twice.npy", "wb") as file:
        np.save(file, GOOD)
        np.save(file, GOOD)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("missing.npy ref.npy", "missing.npy: No such file"),
        ("other.npy ref.npy", "shapes differ"),
        ("complex.npy ref.npy", "real numbers"),
        ("object.npy ref.npy", "pickled"),
        ("object.npz ref.npy", "pickled"),
        ("model.pt ref.npy", "pickled"),
        ("pytorch_model.bin ref.npy --dtype float32", "pickled"),
        ("pickle.bin pickle.bin --dtype uint8", "pickled"),
        ("two.npz ref.npy", "--key"),
        ("two.npz three.npz", "two.npz: lacks z"),
        ("two.npz three.npz --key z", "no array 'z'"),
        ("ref.npy ref.npy --key z", "--key needs"),
        ("raw.bin ref.npy", "give --dtype"),
        ("raw.bin ref.npy --dtype float", "unknown dtype"),
        ("raw.bin ref.npy --dtype float16", "shapes differ"),
        ("raw.bin raw.bin --dtype float32 --shape 200", "truncated"),
        ("raw.bin raw.bin --dtype float32 --shape a,b", "--shape"),
        ("raw.bin raw.bin --dtype float32 --order Z", "--order"),
        ("odd.bin ref.npy --dtype float32", "truncated"),
        ("ref.npy ref.npy --dtype float16", "holds float32"),
        ("ref.npy ref.npy --shape 105", "has shape (5, 7, 3)"),
        ("ref.npy ref.npy --rtol=-1", "rtol"),
        ("empty.npy ref.npy", "empty"),
        ("table.xls ref.npy", "unknown kind"),
        ("lfs.safetensors ref.npy", "Git LFS"),
        ("f6.safetensors ref.npy", "F6_E2M3"),
        ("twice.npy ref.npy", "too long"),
    ],
)
def test_an_error_is_one_line_with_its_cause(run, bad_files, line, cause):
    status, out, err = run(f"compare {line}")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not os.path.exists("unpickled")


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "f.Npz", "a.SafeTensors"])
def test_a_file_cut_anywhere_is_called_truncated(run, name):
    save("ref.npy", GOOD)
    WAYS[name](name, GOOD)
    with open(name, "rb") as file:
        whole = file.read()
    for length in [*range(1, 14), *range(14, len(whole), 37), len(whole) - 1]:
        write(name, whole[:length])
        status, _, err = run(f"compare {name} ref.npy")
        assert (status, "truncated" in err) == (2, True), (length, err)


def test_damage_inside_an_npz_is_an_error_not_a_mismatch(run):
    np.savez("a.npz", x=np.zeros(100_000, np.float32))
    with open("a.npz", "r+b") as file:
        file.seek(200_000)
        file.write(b"\x7f")
    status, _, err = run("compare a.npz a.npz")
    assert (status, "a.npz[x]: cannot be read" in err) == (2, True)


@pytest.mark.parametrize("is_fortran", [False, True])
def test_large_files_are_not_held_in_memory(run, is_fortran):
    shape = (3000, 4000)
    for name, fortran in (("a.npy", is_fortran), ("b.npy", False)):
        mapped = np.lib.format.open_memmap(name, "w+", np.float64, shape, fortran)
        mapped[2999, 17] = name == "a.npy"
        mapped[1234, 3999] = 5
        del mapped
    tracemalloc.start()
    report = json.loads(run("compare a.npy b.npy --json")[1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (report["count"], [each["at"] for each in report["worst"]]) == (12_000_000, [[2999, 17]])
    assert peak < os.path.getsize("a.npy") / 2


MODULE = b"""
import numpy as np
from workbench import ops
print("imported")
def elu(x): return np.where(x <= 0, 2 * np.expm1(x.astype(float)), x)
def naive(x): return np.where(x <= 0, np.exp(x) - 1, x)
def broken(x): raise RuntimeError("no device")
def formula(x): return ops.elu(x, 2.0)
"""


@pytest.mark.parametrize(
    ("line", "status", "text"),
    [
        ("my_kernels:elu --like elu --attr alpha=2", 0, "correctly rounded"),
        ("my_kernels.py:elu --like my_kernels:formula --dtype bfloat16", 0, "correctly rounded"),
        ("workbench:ops.gelu --like gelu --via workbench --grad", 0, "derivative of gelu"),
        ("my_kernels:naive --like elu", 1, "cancellation"),
        ("my_kernels:naive --like elu --limit 5000", 0, "within 5000 ULP"),
        ("my_kernels:naive --like elu --inputs x.npy", 0, "correctly rounded"),
        ("my_kernels:broken --like elu", 2, "no device"),
        ("my_kernels:absent --like elu", 2, "has no 'absent'"),
        ("absent:f --like elu", 2, "cannot import absent"),
        ("my_kernels --like elu", 2, "MODULE:FUNCTION"),
        ("my_kernels:elu --like eluu", 2, "did you mean"),
        ("my_kernels:elu --like elu --attr alpha", 2, "NAME=VALUE"),
    ],
)
def test_audit(run, line, status, text):
    write("my_kernels.py", MODULE)
    save("x.npy", np.abs(GOOD))
    got, out, err = run(f"audit {line}")
    assert (got, text in out + err) == (status, True), out + err


def test_audit_as_a_process_prints_only_json(run):
    write("my_kernels.py", MODULE)
    line = "-m workbench audit my_kernels:naive --like celu --json".split()
    done = subprocess.run([sys.executable, *line], capture_output=True, text=True, check=False)
    assert (done.returncode, json.loads(done.stdout)["wrong_zero"] > 0) == (1, True)
