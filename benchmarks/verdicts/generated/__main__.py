"""Score `wb.diagnose` and two common rules on generated kernels. A run that is stopped goes on."""

import argparse
import functools

import torch

from benchmarks.verdicts import tables
from benchmarks.verdicts.generated import corpus, problems
from benchmarks.verdicts.journal import Journal
from benchmarks.verdicts.rules import Score

MAKERS = {"sound": corpus.sound, "mutants": corpus.mutant}


def scored(kind: str, seed: int) -> list[Score]:
    kernel = MAKERS[kind](seed)
    return [kernel.scored()] if kernel else []


def show(kind: str, seed: int, is_simplified: bool) -> None:
    if (kernel := MAKERS[kind](seed)) is None:
        print(f"{seed}: the kernel overflows, or no mutant of it errs enough")
        return
    kernel = corpus.simplified(kernel) if is_simplified and not kernel.fault else kernel
    print(kernel.name, *(f"  {k} = {v}" for k, v in kernel.machine.choices.items()), sep="\n")
    print(kernel.report(), end="\n\n", flush=True)


def notes(seeds: dict[str, range], ordinary: dict[int, Score]) -> str:
    unsure = [seed for seed, score in ordinary.items() if score.verdict == "inconclusive"]
    zeros = sum(bool(problems.drawn(seed).truth.abs().max() < 1e-12) for seed in unsure)
    return (
        f"Of the {len(ordinary):,} sound kernels with normal inputs of 16 rows or more, "
        f"{len(unsure):,} are inconclusive. For {zeros:,} of those the true result is all 0, "
        f"as with a softmax over one column. The sound kernels come from {len(seeds['sound']):,} "
        f"seeds and the mutants from {len(seeds['mutants']):,}, starting at {seeds['sound'].start}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sound", type=int, default=0, metavar="N", help="how many seeds")
    parser.add_argument("--mutants", type=int, default=0, metavar="N", help="how many seeds")
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--show", nargs="+", type=int, metavar="SEED", help="print these reports")
    parser.add_argument("--mutated", action="store_true", help="with --show: of their mutants")
    parser.add_argument("--simplify", action="store_true", help="with --show: drop idle choices")
    parser.add_argument("--write", action="store_true", help="rewrite the manual's table")
    args = parser.parse_args()
    torch.set_num_threads(1)
    if args.show:
        for seed in args.show:
            show("mutants" if args.mutated else "sound", seed, args.simplify)
        return
    if not args.sound and not args.mutants:
        parser.error("give --sound, --mutants or --show")
    seeds = {kind: range(args.start, args.start + getattr(args, kind)) for kind in MAKERS}
    journal, scores, ordinary = Journal("generated"), [], dict[int, Score]()
    for seed, kind in sorted((each, name) for name in seeds for each in seeds[name]):
        for score in journal.scores(f"{kind} {seed}", functools.partial(scored, kind, seed)):
            scores.append(score)
            is_ordinary = not score.fault and problems.drawn(seed).is_ordinary
            ordinary |= {seed: score} if is_ordinary else {}
            is_excused = score.verdict == "inconclusive" and not (score.fault or is_ordinary)
            if not (score.is_right or is_excused):
                print(f"{score.finding()}: {score.name}", flush=True)
    tables.publish("generated", scores, notes(seeds, ordinary), args.write)
    print(f"`diagnose` took {sum(score.seconds for score in scores):.0f} s of CPU.")


if __name__ == "__main__":
    main()
