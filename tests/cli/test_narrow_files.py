"""Files of float4, float6, block scales, and formats of the user's own."""

import json

import ml_dtypes
import numpy as np
import pytest

from tests.cli.saving import safetensors, write

SIZES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)
CODES = np.random.default_rng(0).integers(0, 16, (300, 1000), np.uint8)  # several chunks
VALUES = np.concatenate([SIZES, -SIZES])[CODES]
PACKED = CODES[:, ::2] + 16 * CODES[:, 1::2]
EXACTLY = "--rtol 0 --atol 0 --equal-nan"


def as_f4(packed):
    header = {"x": {"dtype": "F4", "shape": CODES.shape, "data_offsets": [0, packed.size]}}
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + packed.tobytes()


@pytest.mark.parametrize("order", "CF")
def test_packed_float4_in_each_kind_of_file(run, order):
    np.save("values.npy", np.asarray(VALUES, order=order))
    write("a.safetensors", as_f4(PACKED))
    np.save("a.npy", PACKED)
    PACKED.tofile("a.bin")
    assert run(f"compare a.safetensors values.npy {EXACTLY}")[0] == 0
    for name in ("a.npy", "a.bin"):
        assert run(f"compare {name} values.npy --dtype float4_e2m1fn_x2 {EXACTLY}")[0] == 0


def test_one_wrong_code_is_found_in_its_place(run):
    wrong = PACKED.copy()
    wrong[200, 7] ^= 0x10
    write("a.safetensors", as_f4(PACKED))
    write("b.safetensors", as_f4(wrong))
    report = json.loads(run("compare a.safetensors b.safetensors --json")[1])["arrays"]["x"]
    assert (report["mismatches"], report["worst"][0]["at"]) == (1, [200, 15])


def test_packed_and_unpacked_are_not_mixed_up(run):
    np.save("a.npy", PACKED)
    status, _, err = run("compare a.npy a.npy --dtype float4_e2m1")
    assert (status, "give --dtype float4_e2m1fn_x2" in err) == (2, True)
    write("a.safetensors", as_f4(CODES))
    assert "too long" in run("compare a.safetensors a.safetensors")[2]
    np.save("a.npy", np.asfortranarray(PACKED))
    assert "C order" in run("compare a.npy a.npy --dtype float4_e2m1fn_x2")[2]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("F8_E8M0", "float8_e8m0fnu"),
        ("F8_E4M3FNUZ", "float8_e4m3fnuz"),
        ("F8_E5M2FNUZ", "float8_e5m2fnuz"),
        (None, "float6_e2m3fn"),
        (None, "float6_e3m2fn"),
        (None, "float4_e2m1fn"),
    ],
)
def test_one_value_to_a_byte(run, code, name):
    dtype = getattr(ml_dtypes, name)
    x = np.arange(1 << ml_dtypes.finfo(dtype).bits).astype(np.uint8).view(dtype)
    np.save("values.npy", x.astype(np.float64))
    np.save("a.npy", x)
    np.savetxt("a.txt", x.astype(np.float64))
    for file in ("a.npy", "a.txt"):
        assert run(f"compare {file} values.npy --dtype {name} {EXACTLY}")[0] == 0
    if code:
        write("a.safetensors", safetensors(code, x=x))
        assert run(f"compare a.safetensors values.npy {EXACTLY}")[0] == 0


@pytest.mark.parametrize("cell", ["100.0", "nan"])
def test_text_is_not_saturated_unseen(run, cell):
    write("a.txt", f"1.5 {cell}\n".encode())
    assert "cannot hold" in run("compare a.txt a.txt --dtype float4_e2m1")[2]


def test_a_format_of_the_users_own(run):
    source = "import numpy, workbench\ne3m4 = workbench.formats.Format('e3m4', 3, 4)\n"
    write("my_kernels.py", source.encode())
    x = np.linspace(-9, 9, 50)
    codes = x.astype(ml_dtypes.float8_e3m4).view(np.uint8)
    np.save("x.npy", x)
    np.save("a.npy", codes)
    (codes + 3).tofile("wrong.bin")
    assert run("compare a.npy x.npy --dtype my_kernels:e3m4")[0] == 0
    status, out, _ = run("compare wrong.bin x.npy --dtype my_kernels:e3m4")
    assert (status, "ULP of e3m4" in out) == (1, True)
    np.savez("a.npz", y=codes, index=np.uint8([100]))
    np.savez("b.npz", y=x, index=np.uint8([101]))
    assert "[index]: differs as integers" in run("compare a.npz b.npz --dtype my_kernels:e3m4")[2]
    status, out, _ = run("audit numpy:tanh --like tanh --dtype my_kernels:e3m4 --inputs a.npy")
    assert (status, "e3m4: correctly rounded" in out) == (0, True)
    assert "must be a wb.formats.Format" in run("compare a.npy x.npy --dtype my_kernels:numpy")[2]
