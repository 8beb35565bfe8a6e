"""Tables of numbers in text, as people save them."""

import json

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.cli.saving import write

TABLE = np.array([[1.5, -0.25, 3e-5], [1234.5, np.nan, -np.inf]])
CLEAN = "1.5,-0.25,3e-5\n1234.5,nan,-inf\n"
SAVED = {
    "clean": CLEAN,
    "no last newline": CLEAN.strip(),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    **{
        f"separated by {each!r}": CLEAN.replace(",", each)
        for each in [*";\t| ", ", ", ",\t", "   "]
    },
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": '"1,5","-0,25",3e-5\n"1234,5",nan,-inf\n',
    "quoted": '"1.5","-0.25","3e-5"\n"1234.5","NaN","-Infinity"\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n"),
    "empty rows around": ",,\n" + CLEAN + ",,\n",
    "header": "x1,x2,Δ (µs)\n" + CLEAN,
    "title and header": "Run 3 on 2 GPUs; final\n\na,b,c\n" + CLEAN,
    "comments": "# 2 3\n1.5,-0.25,3e-5 # first\n#more\n1234.5,nan,-inf\n",
    "pandas": ",0,1,2\n0,1.5,-0.25,3e-5\n1,1234.5,nan,-inf\n",
    "R": '"","V1","V2","V3"\n"1",1.5,-0.25,3e-05\n"2",1234.5,NaN,-Inf\n',
    "typeset minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_however_saved_gives_the_same_report(run, way):
    write("a.csv", SAVED[way].encode())
    np.save("b.npy", 2 * TABLE)
    status, out, err = run("compare a.csv b.npy --json")
    assert (status, json.loads(out), err) == (1, wb.compare(TABLE, 2 * TABLE).to_dict(), "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3\n4,5\n", "line 2 has 2 values, but the first has 3"),
        ("1,,3\n4,5,6\n", "line 1 has an empty cell"),
        (",2,3\n4,5,6\n", "line 1 has an empty cell"),
        ("1,2\n,\n5,6\n", "line 2 has only empty cells"),
        ("oops,2\n3,4\n", "line 1 has 'oops'"),
        ("loss 0.5\n1 2\n", "line 1 has 'loss'"),
        ("NA,NA\n3,4\n", "line 1 has 'NA'"),
        ("1.5f\n2\n", "line 1 has '1.5f'"),
        ("1,2\n#N/A,4\n", "line 2 has '#N/A'"),
        ("#DIV/0!\n2\n", "line 1 has '#DIV/0!'"),
        ("1.#INF\n", "line 1 has '1.#INF'"),
        ("1\n2\nkilled\n", "line 3 has 'killed'"),
        ("[[1. 2.]\n [3. 4.]]\n", "line 1 has '[[1.'"),
        ("1,234;2\n", "line 1 has '1,234', whose comma"),
        ("1.234,5;2\n", "line 1 has '1.234,5', whose comma"),
        ("2,5\n1,05\n", "line 2 has 1,05, which may be one number or two"),
        ("-0,5\n", "line 1 has -0,5"),
        (",a\n7,1.5\n3,2.5\n", "does not count the rows"),
        ("a,b\n# nothing\n", "holds no numbers"),
    ],
)
def test_a_doubtful_table_is_refused_even_against_itself(run, text, cause):
    write("a.csv", text.encode())
    status, out, err = run("compare a.csv a.csv")
    assert (status, out) == (2, "")
    assert cause in err


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings(run, encoding):
    write("a.txt", f"µ,é,z\n{CLEAN}".encode(encoding))
    np.save("b.npy", TABLE)
    assert run("compare a.txt b.npy --equal-nan --rtol 0 --atol 0")[0] == 0
    assert run("compare a.txt b.npy")[0] == 1
    write("a.txt", "1\n2µ\n".encode(encoding))
    assert "line 2" in run("compare a.txt a.txt")[2]


X = np.random.default_rng(0).normal(0, 40, (20, 10)).astype(np.float32)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1, 1e6])
@pytest.mark.parametrize("form", ["%g", "%.5e", "%f", "%.7g"])
def test_six_digits_are_close_and_hide_no_more_than_they_must(run, form, scale, dtype):
    x = X.astype(dtype) / 3 * scale
    np.savetxt("a.txt", x, form)
    np.save("b.npy", x)
    np.save("wrong.npy", x * (1 + 2e-5))
    assert run("compare a.txt b.npy")[0] == run("compare b.npy a.txt")[0] == 0
    assert run("compare a.txt wrong.npy")[0] == 1


def test_the_allowance_for_digits_is_stated_and_changes_no_given_tolerance(run):
    np.savetxt("a.txt", X, "%g")
    np.save("b.npy", X)
    report = json.loads(run("compare a.txt b.npy --json")[1])
    assert report["notes"] == ["rtol allows for the 6 digits of a.txt"]
    assert report["rtol"] == pytest.approx(1.3e-6 + 5e-6)
    status, out, _ = run("compare a.txt b.npy --rtol 1e-7")
    assert (status, "too few digits" in out) == (1, True)


@pytest.mark.parametrize("form", ["%.4g", "%.3f"])
def test_fewer_digits_are_blamed_only_if_they_explain_the_failures(run, form):
    np.savetxt("a.txt", X, form)
    for factor, is_blamed in ((1, True), (1.01, False)):
        np.save("b.npy", X * factor)
        status, out, _ = run("compare a.txt b.npy")
        assert (status, "digits" in out) == (1, is_blamed)


@pytest.mark.parametrize("form", ["%d", "%g"])
def test_indices_get_no_allowance_for_digits(run, form):
    np.savetxt("a.txt", [1_234_560, 7], form)
    np.save("b.npy", [1_234_561, 7])
    assert run("compare a.txt b.npy")[0] == 1


LABELLED = {
    "colon": [f"{k}: {x}" for k, x in enumerate(X.flat)],
    "from one": [f"{k + 1:4}:{x}" for k, x in enumerate(X.flat)],
    "C": [f"out[{k}] = {x}" for k, x in enumerate(X.flat)],
    "two axes": [f"y[{i}][{j}]={x}" for (i, j), x in np.ndenumerate(X)],
    "NumPy's two axes": [f"[{i}, {j}] {x}" for (i, j), x in np.ndenumerate(X)],
    "rows": [f"{k}: {', '.join(map(str, row))}" for k, row in enumerate(X)],
    "offsets": [f"{10 * k}: {' '.join(map(str, row))}" for k, row in enumerate(X)],
}


@pytest.mark.parametrize("way", LABELLED)
def test_lines_that_start_with_their_index_come_in_any_order_but_once(run, way):
    lines = list(np.random.default_rng(0).permutation(LABELLED[way]))
    np.save("b.npy", X)
    for given, status in ((lines, 0), ([*lines[:-1], lines[0]], 2), ([*lines[1:], "1.5"], 2)):
        write("a.txt", "\n".join(["output:", *given]).encode())
        assert run("compare a.txt b.npy")[0] == status


@pytest.mark.parametrize(("n", "form"), [(30_000_000, "%.18e"), (-(2**60), "%d"), (2**63, "%d")])
def test_whole_numbers_are_compared_exactly(run, n, form):
    write("a.txt", f"7\n{form % n}\n".encode())
    write("b.txt", f"7\n{form % (n + 1)}\n".encode())
    assert json.loads(run("compare a.txt b.txt --json")[1])["max_abs"] == 1
    assert (run("compare a.txt b.txt")[0], run("compare a.txt a.txt")[0]) == (1, 0)


def test_columns_with_the_same_names_are_paired_by_name(run):
    write("a.csv", b"mean,var\n1,2\n3,4\n")
    write("moved.csv", b"Var,Mean\nms,ms\n2,1\n4,3\n")
    write("swapped.csv", b"var,mean\n1,2\n3,4\n")
    write("renamed.csv", b"m,v\n1,2\n3,4\n")
    others = "moved", "swapped", "renamed"
    assert [run(f"compare a.csv {other}.csv")[0] for other in others] == [0, 1, 0]


def test_a_table_is_not_taken_for_its_transpose(run):
    np.savetxt("a.txt", np.ones((2, 3)))
    np.save("b.npy", np.ones((3, 2)))
    assert "shapes differ" in run("compare a.txt b.npy")[2]


@pytest.mark.parametrize(
    ("text", "dtype"),
    [("1e5,0.5", "float16"), ("1.5", "int32"), ("300", "uint8"), ("16257", "bf16")],
)
def test_a_dtype_never_hides_what_the_text_says(run, text, dtype):
    write("a.txt", text.encode())
    assert "cannot hold" in run(f"compare a.txt a.txt --dtype {dtype}")[2]


@pytest.mark.parametrize("exact", [np.linspace(1, 2, 7), np.arange(7)])
def test_the_dtype_of_the_other_file_does_not_round_the_text(run, exact):
    narrow = exact.astype(ml_dtypes.bfloat16)
    write("a.bin", narrow.tobytes())
    np.save("bits.npy", narrow.view(np.uint16))
    np.savetxt("b.txt", exact)
    for name in ("a.bin", "bits.npy"):
        out = run(f"compare {name} b.txt --dtype bfloat16 --json")[1]
        assert json.loads(out) == wb.compare(narrow, exact).to_dict()


@pytest.mark.parametrize("suffix", [".dat", ".bin", ".raw"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("form", ["0.{}\n", "0.{},1.5,", "[[0.{} 1.5]]\n", "out[0] = 0x3f8{}\n"])
def test_text_is_not_read_as_raw_values(run, suffix, encoding, form):
    for name, digit in (("a", 1), ("b", 2)):
        write(name + suffix, (form.format(digit) * 2).encode(encoding))
    status, out, _ = run(f"compare a{suffix} b{suffix} --dtype bfloat16")
    assert status == 2 or "0.1" in out
    assert status != 0


@pytest.mark.parametrize(
    "data", [b"33" * 50, b"\n?" * 50, b"\nq7<" * 50, b"0 " * 50, b"\n4" * 50, b"7 %+"]
)
def test_raw_values_that_happen_to_be_printable_are_read(run, data):
    write("a.dat", data)
    np.save("b.npy", np.frombuffer(data, "<f2"))
    assert run("compare a.dat b.npy --dtype float16")[0] == 0


def test_bytes_that_spell_text_are_still_bytes(run):
    write("a.bin", CLEAN.encode())
    np.save("b.npy", np.frombuffer(CLEAN.encode(), np.uint8))
    assert run("compare a.bin b.npy --dtype uint8")[0] == 0


def test_audit_takes_its_inputs_from_text(run):
    write("x.csv", b"x\n-1\n0.1\n2\n")
    out = run("audit workbench:ops.relu --like relu --via workbench --inputs x.csv --json")[1]
    assert (json.loads(out)["ok"], json.loads(out)["count"]) == (True, 3)
