"""Count the false alarms and the misses of `wb.diagnose`, and of two rules that people use."""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

import jax
import torch

import workbench as wb
from benchmarks.overheads import hardware
from benchmarks.verdicts import CASES, rules
from benchmarks.verdicts.cases import Case
from scripts.sections import ROOT, replace_section, table

RULES = ("`wb.diagnose`", "`torch.testing.assert_close`, defaults", "FlashAttention's rule")


class Judged(NamedTuple):
    case: Case
    verdicts: tuple[str, ...]  # one for each of RULES


def judge(case: Case, seed: int, reference: str) -> Judged:
    trial, problem = case.run(seed), case.problem
    truth = rules.exact(case, trial)
    fn = problem.reference if reference == "ops" else wb.from_torch(problem.in_torch)
    verdicts = (
        rules.by_diagnose(fn, trial),
        rules.by_assert_close(trial, truth),
        rules.by_twice_the_baseline(trial, case.baseline().run(seed), truth),
    )
    return Judged(case, verdicts)


def counts(results: Sequence[Judged], rule: int) -> tuple[int, int, int]:
    """False alarms, misses and inconclusive verdicts."""
    pairs = [(each.case.is_sound, each.verdicts[rule]) for each in results]
    unsure = sum(verdict == "inconclusive" for _, verdict in pairs)
    return pairs.count((True, "bug")), pairs.count((False, "rounding")), unsure


def sizes(results: Sequence[Judged]) -> tuple[int, int]:
    sound = sum(each.case.is_sound for each in results)
    return sound, len(results) - sound


def tables(results: Sequence[Judged]) -> str:
    sound, faulty = sizes(results)
    header = ["Rule", f"False alarms, of {sound}", f"Misses, of {faulty}", "Inconclusive"]
    overall = table(header, ([name, *counts(results, k)] for k, name in enumerate(RULES)))
    rows = []
    for family in dict.fromkeys(each.case.family for each in results):
        own = [each for each in results if each.case.family == family]
        wrong = ("{}; {}".format(*counts(own, rule)) for rule in range(len(RULES)))
        rows.append([family, *sizes(own), *wrong])
    by_family = table(["False alarms; misses", "Sound", "Faulty", *RULES], rows)
    return f"{overall}\n\n{by_family}"


def write_page(results: Sequence[Judged], seeds: Sequence[int]) -> None:
    sound, faulty = (count // len(seeds) for count in sizes(results))
    text = f"""
{sound} sound and {faulty} faulty kernels, model-labelled. Seeds: {", ".join(map(str, seeds))}.
{hardware()}; torch {torch.__version__}, jax {jax.__version__}.

{tables(results)}
"""
    replace_section(ROOT / "docs" / "verdicts.md", "verdicts", text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", action="extend", help="by default 0")
    parser.add_argument("--only", default="", help="a part of the names, such as 'backward'")
    parser.add_argument("--reference", choices=["ops", "torch"], default="ops")
    parser.add_argument("--write", action="store_true", help="rewrite docs/verdicts.md's tables")
    args = parser.parse_args()
    cases, seeds = [case for case in CASES if args.only in case.name], args.seed or [0]
    if not cases:
        parser.error(f"no case has {args.only!r} in its name")
    if args.write and args.only:
        parser.error("--write needs every case, so leave out --only")
    results = []
    for seed in seeds:
        for case in cases:
            results.append(judge(case, seed, args.reference))
            verdict = results[-1].verdicts[0]
            if verdict != ("rounding" if case.is_sound else "bug"):
                label = "sound" if case.is_sound else "faulty"
                print(f"seed {seed}: {verdict}, but {label}: {case.name}", flush=True)
    print(tables(results))
    if args.write:
        write_page(results, seeds)


if __name__ == "__main__":
    main()
