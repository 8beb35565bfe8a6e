"""Comparing two files, member by member. One that cannot be compared does not stop the rest."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from workbench.cli.files import settling, streaming
from workbench.cli.files.dumps import Dump, DumpError, Hints, Members, Odd, listing
from workbench.cli.files.finding import find_members
from workbench.cli.files.settling import Pair
from workbench.numerics.accuracy.closeness import Comparer
from workbench.numerics.accuracy.report import Comparison


@dataclass
class Outcome:
    """What became of each member, by name. The name is None if a file holds a lone array."""

    results: dict[str | None, Comparison] = field(default_factory=dict)
    skipped: dict[str | None, str] = field(default_factory=dict)  # why they need no comparison
    problems: dict[str | None, str] = field(default_factory=dict)  # these may differ, unseen

    @contextlib.contextmanager
    def trying(self, name: str | None) -> Iterator[None]:
        try:
            yield
        except DumpError as error:
            self.problems[name] = str(error)


def compare_files(
    paths: tuple[Path, Path],
    hints: tuple[Hints, Hints],
    keys: Sequence[str],
    rtol: float | None,
    atol: float | None,
    equal_nan: bool,
) -> Outcome:
    """An outcome with at least one result. Every header is checked before any data is read."""
    files = [find_members(path, hint, keys) for path, hint in zip(paths, hints, strict=True)]
    if keys and all(None in members for members in files):
        raise DumpError("--key needs an .npz, .safetensors or .pt file with named arrays")
    outcome = Outcome()
    stored = _paired(paths, *_without_odd_members(files, outcome))
    pairs = {}
    for name, pair in settling.with_bit_patterns(stored, files, hints).items():
        with outcome.trying(name):
            pairs[name] = settling.with_shapes(settling.with_text_dtypes(pair, hints), hints)
    if pairs and not outcome.problems:
        settling.check_hints(list(pairs.values()), hints)
    for name, pair in pairs.items():
        with outcome.trying(name):
            a, b = map(settling.with_own_format, pair, hints)
            held = a.own_format, b.own_format
            comparer = Comparer(a.shape, (a.dtype, b.dtype), rtol, atol, "compare", held)
            result = comparer.run(streaming.chunks(a, b), equal_nan)
            if len(stored) > 1 and not keys:
                _check_bit_patterns(name, result, stored, pairs)
            outcome.results[name] = result
    if not outcome.results:
        raise DumpError(next(iter([*outcome.problems.values(), *outcome.skipped.values()])))
    return outcome


def _without_odd_members(files: list[Members], outcome: Outcome) -> list[dict[str | None, Dump]]:
    """Note what becomes of the odd members and their partners, and give the rest."""
    odd = {name: m for members in files for name, m in members.items() if isinstance(m, Odd)}
    for name, member in odd.items():
        present = [members[name] for members in files if name in members]
        fingerprints = {each.fingerprint if isinstance(each, Odd) else None for each in present}
        if len(present) == 1 and member.is_note:
            outcome.skipped[name] = f"{member}; the other file has no such member"
        elif len(present) == 2 and len(fingerprints) == 1 and None not in fingerprints:
            outcome.skipped[name] = f"{member}; it is identical in both files"
        elif len(present) == 2 and None not in fingerprints:
            outcome.problems[name] = f"{member}; it is not identical in both files"
        else:
            outcome.problems[name] = str(member)
    return [
        {name: m for name, m in members.items() if isinstance(m, Dump) and name not in odd}
        for members in files
    ]


def _paired(
    paths: tuple[Path, Path], ours: dict[str | None, Dump], theirs: dict[str | None, Dump]
) -> dict[str | None, Pair]:
    """By name, unless each file has just one array."""
    names = {*ours, *theirs}
    if not ours or not theirs:
        return {}
    if len(ours) == len(theirs) == 1:
        [a], [b] = ours.values(), theirs.values()
        return {None if None in names else min(map(str, names)): (a, b)}
    if None in names:
        path = paths[0] if None in theirs else paths[1]
        raise DumpError(
            f"{path}: holds several arrays ({listing(names - {None})}); choose one with --key"
        )
    for path, arrays in zip(paths, (ours, theirs), strict=True):
        if missing := names - arrays.keys():
            raise DumpError(
                f"{path}: lacks {listing(missing)}, which the other file has; see --key"
            )
    return {name: (ours[name], theirs[name]) for name in ours}


def _check_bit_patterns(
    name: str | None,
    result: Comparison,
    stored: dict[str | None, Pair],
    pairs: dict[str | None, Pair],
) -> None:
    """Refuse to pass integers that differ, where there are signs that they are not bit patterns.

    The signs are that as floats they all vanish beside atol, as small integers do, or that the
    file has integers of two dtypes.
    """
    as_bits = {
        each: stored[each][0].dtype
        for each, pair in pairs.items()
        if all(a.dtype != b.dtype for a, b in zip(stored[each], pair, strict=True))
    }
    is_doubtful = result._is_below_atol or len(set(as_bits.values())) > 1
    if name in as_bits and result.ok and result.max_abs > 0 and is_doubtful:
        raise DumpError(
            f"{stored[name][0].label}: differs as integers, but is close as the bits of "
            f"{result.dtypes[0]}; if it holds bits, name it with --key"
        )
