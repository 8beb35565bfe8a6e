"""Time two pretrained language models through `from_torch` and `jit`, beside torch eager.

Run `.venv-peers/bin/python -m benchmarks.models`. Both processes are spared their page faults. A
full run rewrites the table in docs/performance.md.
"""

import argparse
import re
import statistics
import tempfile
import time

import numpy as np

from benchmarks.cpu import Remote
from benchmarks.overheads import hardware
from benchmarks.write_up import PAGE
from scripts.sections import replace_section, table

MODELS = {
    "distilgpt2": "distilbert/distilgpt2",
    "SmolLM2-135M": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
LENGTHS = (128, 1)
TOLERANCE = 2e-5  # of the last token's logits, in relative norm

Times = dict[str, float]


def measure(model: str, length: int, remotes: dict[str, Remote], rounds: int) -> Times:
    ours, theirs = (each.ask("prepare", MODELS[model], length) for each in remotes.values())
    for answer in (ours, theirs):
        if isinstance(answer, str):
            raise RuntimeError(f"{model}: {answer}")
    error = np.linalg.norm(np.subtract(ours, theirs)) / np.linalg.norm(theirs)
    if not error < TOLERANCE:
        raise RuntimeError(f"{model}: our logits are {error:.1e} from torch's")
    times: dict[str, list[float]] = {name: [] for name in remotes}
    for _ in range(rounds):
        for name, remote in remotes.items():
            time.sleep(0.01)  # for the last library's threads to stop spinning
            times[name].append(remote.ask("round"))
    return {name: statistics.median(each) for name, each in times.items()}


def row(model: str, length: int, times: Times) -> list[str]:
    ratio = times["torch"] / times["workbench"]
    milliseconds = (f"{times[name] * 1e3:.1f}" for name in ("workbench", "torch"))
    return [model, str(length), *milliseconds, f"{ratio:.2f}" if ratio >= 1 else f"**{ratio:.2f}**"]


def write_page(rows: list[list[str]], version: str) -> None:
    header = [
        "Model, in float32",
        "Tokens",
        "Ours, ms",
        "torch eager, ms",
        "torch's time over ours",
    ]
    text = f"""
{hardware()}; {version}.

{table(header, rows)}

Each call is a whole forward pass with no cache of keys and values, on the weights as
`from_pretrained` leaves them. Our time includes checking that nothing has changed.
"""
    replace_section(PAGE, "models", text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", help="a regular expression, such as 'distilgpt2 128'")
    parser.add_argument("--rounds", type=int, default=21)
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        remotes = {x: Remote(x, folder, True, "models_worker") for x in ("workbench", "torch")}
        try:
            version = remotes["torch"].ask("version")
            for model, length in ((model, n) for model in MODELS for n in LENGTHS):
                if re.search(args.only or "", f"{model} {length}"):
                    rows.append(row(model, length, measure(model, length, remotes, args.rounds)))
                    print(*rows[-1], flush=True)
        finally:
            for remote in remotes.values():
                remote.close()
    if args.only is None:
        write_page(rows, version)


if __name__ == "__main__":
    main()
