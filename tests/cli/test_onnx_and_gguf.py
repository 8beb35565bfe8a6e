"""Files that the onnx and gguf packages write."""

import json
import struct
import sys
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import workbench as wb
from tests.cli.saving import write

X = np.random.default_rng(0).normal(size=(3, 64)).astype(np.float32)
TYPES = gguf.GGMLQuantizationType


def assert_read_as(run, name, values):
    np.save("b.npy", X)
    out = run(f"compare {name} b.npy --rtol 0 --atol 0 --json")[1]
    assert json.loads(out) == wb.compare(values, X, 0, 0).to_dict()


@pytest.mark.parametrize(
    "dtype", [np.float32, np.float16, np.int64, bool, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
)
@pytest.mark.parametrize("name", [None, "y"])
def test_an_onnx_tensor(run, dtype, name):
    onnx.save_tensor(numpy_helper.from_array(X.astype(dtype), name), "a.pb")
    assert_read_as(run, "a.pb", X.astype(dtype))


def test_an_onnx_tensor_of_listed_values_or_of_four_bits(run):
    onnx.save_tensor(helper.make_tensor("y", onnx.TensorProto.FLOAT, X.shape, X.ravel()), "a.pb")
    assert_read_as(run, "a.pb", X)
    onnx.save_tensor(numpy_helper.from_array(X.astype(np.int8).astype(ml_dtypes.int4)), "a.pb")
    assert_read_as(run, "a.pb", X.astype(np.int8))


@pytest.mark.parametrize("is_external", [False, True])
def test_the_initializers_of_an_onnx_model(run, is_external):
    weights = [numpy_helper.from_array(X, "w"), numpy_helper.from_array(-X, "v")]
    model = helper.make_model(helper.make_graph([], "graph", [], [], weights))
    onnx.save(model, "a.onnx", save_as_external_data=is_external, size_threshold=0)
    np.savez("b.npz", w=X, v=X)
    arrays = json.loads(run("compare a.onnx b.npz --json")[1])["arrays"]
    assert (arrays["w"]["ok"], arrays["v"]["ok"]) == (True, False)
    write("model.pb", Path("a.onnx").read_bytes())
    assert run("compare model.pb model.pb")[0] == 2


def save_gguf(data, kind=None, **options):
    writer = gguf.GGUFWriter("a.gguf", "llama", **options)
    writer.add_array("sizes", [1, 2, 3])
    writer.add_tensor("y", data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.parametrize("order", list(gguf.GGUFEndian))
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
def test_a_plain_gguf_tensor(run, dtype, order):
    save_gguf(X.astype(dtype), endianess=order)
    assert_read_as(run, "a.gguf", X.astype(dtype))


def test_bfloat16_in_gguf_keeps_its_tolerance(run):
    save_gguf(gguf.quantize(X, TYPES.BF16), TYPES.BF16)
    assert_read_as(run, "a.gguf", X.astype(ml_dtypes.bfloat16))


def test_a_quantised_gguf_tensor_is_its_codes_times_their_scales(run):
    codes = np.random.default_rng(1).integers(-127, 128, (3, 2, 32), np.int8)
    scales = np.float16([0.5, 0.01, 3, 1, 2, 0.25]).reshape(3, 2, 1)
    blocks = np.concatenate([scales.view(np.uint8), codes.view(np.uint8)], axis=-1)
    save_gguf(blocks.reshape(3, -1), TYPES.Q8_0)
    assert_read_as(run, "a.gguf", (codes * scales.astype(np.float32)).reshape(X.shape))


@pytest.mark.parametrize("name", ["a.gguf", "a.pb"])
def test_a_file_that_is_cut_short_is_an_error_of_one_line(run, name):
    save_gguf(X)
    onnx.save_tensor(numpy_helper.from_array(X, "y"), "a.pb")
    whole = Path(name).read_bytes()
    for length in [*range(1, 12), *range(12, len(whole), 41), len(whole) - 1]:
        write(name, whole[:length])
        status, _, err = run(f"compare {name} {name}")
        assert (status, err.count("\n"), name in err) == (2, 1, True), length


def test_a_damaged_count_in_gguf_is_refused_at_once(run):
    save_gguf(X)
    count = b"sizes" + struct.pack("<II", 9, 5)  # an array of int32
    data = Path("a.gguf").read_bytes()
    write("a.gguf", data.replace(count + struct.pack("<Q", 3), count + struct.pack("<Q", 2**60)))
    assert "ends too early" in run("compare a.gguf a.gguf")[2]


@pytest.mark.parametrize(("name", "package"), [("a.gguf", "gguf"), ("a.pb", "onnx")])
def test_a_missing_package_is_named_with_its_extra(run, monkeypatch, name, package):
    write(name, b"GGUF" if package == "gguf" else b"\x08\x01")
    monkeypatch.setitem(sys.modules, package, None)
    assert f"operator-workbench[{package}]" in run(f"compare {name} {name}")[2]
