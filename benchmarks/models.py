"""Time two pretrained language models through `from_torch` and `jit`, beside two peers.

Run `.venv-peers/bin/python -m benchmarks.models`. All processes are spared their page faults. A
full run rewrites the table in docs/performance.md.
"""

import argparse
import re
import tempfile
from importlib.metadata import version

import numpy as np

from benchmarks.cpu import Remote
from benchmarks.overheads import hardware
from benchmarks.write_up import PAGE
from scripts.sections import replace_section, table

MODELS = {
    "distilgpt2": "distilbert/distilgpt2",
    "SmolLM2-135M": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
LENGTHS = (96, 1)
PEERS = ("onnxruntime", "torch")
TOLERANCE = 2e-5  # of the last token's logits, in relative norm


def measure(model: str, length: int, remotes: dict[str, Remote], rounds: int) -> list[str]:
    """A row of the table."""
    logits = {name: each.ask("prepare", MODELS[model], length) for name, each in remotes.items()}
    for name, answer in logits.items():
        if isinstance(answer, str):
            raise RuntimeError(f"{model} in {name}: {answer}")
    for name, answer in logits.items():
        error = np.linalg.norm(np.subtract(answer, logits["torch"])) / np.linalg.norm(answer)
        if not error < TOLERANCE:
            raise RuntimeError(f"{model}: the logits of {name} are {error:.1e} from torch's")
    ours, *peers = np.transpose([[x.ask("round") for x in remotes.values()] for _ in range(rounds)])
    ratios = (np.median(theirs / ours) for theirs in peers)
    marked = (f"{x:.2f}" if x >= 1 else f"**{x:.2f}**" for x in ratios)
    return [model, str(length), f"{np.median(ours) * 1e3:.1f}", *marked]


def write_page(rows: list[list[str]]) -> None:
    header = ["Model, in float32", "Tokens", "Ours, ms", *(f"Ratio to {name}" for name in PEERS)]
    versions = ", ".join(f"{name} {version(name)}" for name in (*PEERS, "transformers"))
    replace_section(PAGE, "models", f"{hardware()}; {versions}.\n\n{table(header, rows)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", help="a regular expression, such as 'distilgpt2 96'")
    parser.add_argument("--rounds", type=int, default=21)
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        remotes = {x: Remote(x, folder, True, "models_worker") for x in ("workbench", *PEERS)}
        try:
            for model, length in ((model, n) for model in MODELS for n in LENGTHS):
                if re.search(args.only or "", f"{model} {length}"):
                    rows.append(measure(model, length, remotes, args.rounds))
                    print(*rows[-1], flush=True)
        finally:
            for remote in remotes.values():
                remote.close()
    if args.only is None:
        write_page(rows)


if __name__ == "__main__":
    main()
