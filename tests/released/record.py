"""Record what the `workbench` that is imported stores and shows: `record.py VERSION FOLDER`."""

import contextlib
import importlib
import inspect
import json
import pickle
import re
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import workbench as wb
from tests.released import own, samples
from workbench import Tensor, nn, ops
from workbench.ops import operations as P

# No sum or row of these cancels much, so a few ULP is a fair tolerance.
X = np.float32([[-2.5, -0.625, 0.375, 7.0], [1.25, -4.0, 0.875, 6.5]])
ROW = np.float32([0.5, 1.5, 2.0, 0.25])
MODULES = "", ".ops", ".nn", ".context", ".primitives", ".ui", ".course", ".formats"
COMMANDS = "compare audit lab progress export".split()
# Printed kernels, excerpts from our source, and what needs hardware.
NO_PROGRAM = r'^@kernel  # compiled by|^# workbench/catalog/|device_target="Ascend"'


def tensors(version):
    arrays = [np.abs(X).astype(getattr(wb.dtype, name)) for name in wb.dtype.__all__]
    arrays += [np.array(1.5), np.zeros((0, 3), np.float16), X.T, np.float32([np.nan, -0.0, 1e-45])]
    made = [Tensor.from_numpy(array) for array in arrays]
    return made + ([wb.Parameter(X, "w", requires_grad=False)] if version > 1 else [])


def layers(version):
    """Each is called on X."""
    weighted = nn.LayerNorm((4,), epsilon=0.125)
    weighted.gamma, weighted.beta = Tensor(ROW), Tensor(ROW / 64)
    made = {
        "P.CeLU": P.CeLU(1.5),
        "P.ReduceSum": P.ReduceSum(keep_dims=True),
        "P.Softmax": P.Softmax(0),
        "nn.GELU": nn.GELU(False),
        "nn.PReLU": nn.PReLU(4, ROW.tolist()),
        "nn.LayerNorm without weights": nn.LayerNorm((4,)),
        "nn.LayerNorm with Tensors": weighted,
        "a user's Cell": own.Network(),
    }
    if version > 1:
        dense = nn.Dense(4, 3, 0.5, 0.25, activation="relu")
        made["nn.Dense"] = dense
        made["nn.SequentialCell"] = nn.SequentialCell({"a": dense, "b": nn.Dense(3, 2, 1.5, 1.0)})
        made["nn.LayerNorm with Parameters"] = nn.LayerNorm((4,), gamma_init=2, beta_init=0.125)
    return made


def others(version):
    """The functions, and an object of each class that needs no argument. They need only open."""
    made = {f"ops.{x}": getattr(ops, x) for x in ops.functional.__all__ if not x.endswith("grad")}
    for prefix, module in [("P", P), ("nn", nn)]:
        for name in module.__all__:
            with contextlib.suppress(TypeError):
                made[f"{prefix}.{name}"] = getattr(module, name)()
    made["GradOperation"] = ops.GradOperation(True, sens_param=True)
    return made | ({"nn.Embedding": nn.Embedding(3, 2)} if version > 1 else {})


def users_operator():
    offset = 0.5

    @wb.operator(dtypes=["float32", "float64"])
    def shifted(x, *, slope=2.0):
        return wb.primitives.maximum(x, 0) * slope + offset

    shifted.gradient(lambda dy, x, *, slope: dy * 7)  # wrong, so that its loss would show
    shifted.reference(lambda x, *, slope: np.maximum(x, 0) * slope + 100)
    return shifted


def plain_attributes(thing):
    return {k: v for k, v in vars(thing).items() if isinstance(v, int | float | str)}


def pickles(version):
    """Each is pickled by itself among plain values, so that one that breaks fails one test."""
    return {
        "x": X,
        "tensors": [(pickle.dumps(x), type(x).__name__, x.asnumpy()) for x in tensors(version)],
        "layers": {k: (pickle.dumps(f), f(X).asnumpy()) for k, f in layers(version).items()},
        "others": {k: (pickle.dumps(x), plain_attributes(x)) for k, x in others(version).items()},
        "operator": (pickle.dumps(users_operator()), sys.version_info[:2]) if version > 1 else None,
    }


def notebooks(version, archive):
    """As `workbench lab` and `workbench export` write them. Outputs are cleared, to save room."""
    samples.run("lab", "lessons", "--copy-only")
    if version > 1:
        samples.run("export", "export", "01", "02")
    for path in sorted([*Path("lessons").glob("*.ipynb"), *Path("export").rglob("*.ipynb")]):
        notebook = json.loads(path.read_text("utf-8"))
        for cell in notebook["cells"]:
            cell |= {"outputs": []} if "outputs" in cell else {}
        archive.writestr(path.as_posix(), json.dumps(notebook, indent=1))


def manual(root):
    """The examples of each page, and the names, keywords and flags that the pages show."""
    pages = {path.stem: path.read_text("utf-8") for path in sorted(root.glob("docs/*.md"))}
    text, names = "\n".join(pages.values()), {}
    for path in MODULES:
        module = wb.formats if path == ".formats" else importlib.import_module(f"workbench{path}")
        for name in getattr(module, "__all__", ()):
            if re.search(rf"[`. ]{name}[`(.]", text):
                names[f"workbench{path}.{name}"] = keywords(getattr(module, name), name, text)
    flags = {x: samples.flags_of(x) for x in COMMANDS}
    shown = {x: sorted({flag for flag in each if flag in text}) for x, each in flags.items()}
    blocks = {k: re.findall(r"```python\n(.*?)```", page, re.DOTALL) for k, page in pages.items()}
    return {"names": names, "flags": shown}, blocks


def keywords(thing, name, text):
    try:
        parameters = inspect.signature(thing).parameters
    except (TypeError, ValueError):
        return []
    calls = " ".join(re.findall(rf"\b{name}\(([^`\n]*)", text))
    return [each for each in parameters if re.search(rf"\b{each}=", calls)]


def write_json(path, entries):
    """One entry to a line."""
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def main(version, folder):
    stored, root = folder / "stored" / str(version), Path(wb.__file__).parents[1]
    stored.mkdir(parents=True, exist_ok=True)
    (stored / "pickles.pickle").write_bytes(pickle.dumps(pickles(version)))
    names = [*samples.REPORTS, *(samples.SINCE_2 if version > 1 else ()), *samples.COMMANDS]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        found = {name: samples.as_json(name) for name in names}
        with zipfile.ZipFile(stored / "notebooks.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            notebooks(version, archive)
    write_json(stored / "keys.json", {k: sorted(samples.key_paths(x)) for k, x in found.items()})
    if version > 1:
        write_json(stored / "blame.json", found["blame"])
        shown, examples = manual(root)
        (folder / "manual").mkdir(exist_ok=True)
        for name, entries in shown.items():
            write_json(folder / "manual" / f"{name}.json", entries)
        for page, blocks in examples.items():
            if programs := [f"# %%\n{x}" for x in blocks if not re.search(NO_PROGRAM, x, re.M)]:
                (folder / "manual" / f"{page}.txt").write_text("".join(programs), "utf-8")


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]).resolve())
