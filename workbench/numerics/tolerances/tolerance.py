"""`tolerance`: the rtol and atol that a correct kernel needs, and the bugs that they catch."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from workbench.introspection.report import Code, Part, Report, Table
from workbench.ir import formats
from workbench.ir.dtypes import FLOATS, Array, widened
from workbench.ir.formats import Format
from workbench.ir.graph import Leaf
from workbench.numerics.accuracy.closeness import gaps, passes
from workbench.numerics.formatting import name_of, rounded_up, share
from workbench.numerics.replay import emulation
from workbench.numerics.replay.intervals import rounded
from workbench.numerics.replay.noise import Noise
from workbench.numerics.replay.program import Program, record
from workbench.numerics.tolerances.mutants import mutants

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Two roundings of each operator's largest term, all adding up, and a quarter more. Measured
# kernels of NumPy, torch and jax stay within that; tests/numerics and tests/peers check it.
ROUNDINGS = 2.0
MARGIN = 1.25
STRETCHES = (1.4, 1 / 1.4, 1.0)  # fresh inputs reach further than these did
CORRECT = "correct kernel"


class Trial(NamedTuple):
    """One kernel, tested with the tolerance."""

    name: str
    description: str
    failures: int
    excess: float  # its worst error over what is allowed


@dataclass(repr=False, eq=False)
class Tolerance(Report):
    """Use `rtol` and `atol` against `wb.exact`. `caught` and `missed` name planted bugs."""

    rtol: float
    atol: float
    dtype: str
    rounding: str
    count: int
    caught: list[str]
    missed: list[str]
    trials: list[Trial]  # the correct kernel, then each bug that changes the result
    unstable: int  # elements at a jump, a pole or an overflow, which no tolerance covers
    pytest_line: str
    _exact: Array
    _outputs: dict[str, Array]

    @property
    def exact(self) -> Array:
        return self._exact

    @property
    def correct(self) -> Array:
        """The output of a correct kernel."""
        return self._outputs[CORRECT]

    @property
    def bugs(self) -> dict[str, Array]:
        """The output of each planted bug, to try other tolerances on."""
        return {name: output for name, output in self._outputs.items() if name != CORRECT}

    def __bool__(self) -> bool:
        """The pair is of use in a test: it passes a correct kernel, and not every planted bug."""
        return not self.trials[0].failures and bool(self.caught or not self.missed)

    def _parts(self) -> list[Part]:
        habit = emulation.DESCRIPTIONS[self.rounding]
        habit = habit.replace("float32", "float64") if self.dtype == "float64" else habit
        rows = [
            (t.name, "caught" if t.failures else "MISSED", f"{t.failures:,}", t.description)
            for t in self.trials[1:]
        ]
        parts: list[Part] = [
            f"rtol={self.rtol:g}, atol={self.atol:g} against wb.exact",
            f"For a {self.dtype} kernel that {habit}. On these {self.count:,} elements it catches "
            f"{len(self.caught)} of {len(rows)} planted bugs.",
        ]
        if rows:
            parts.append(Table(("bug", "", "failures", "planted as"), rows))
        if self.unstable:
            parts.append(
                f"{share(self.unstable, self.count)} elements are at a jump, a pole or an "
                "overflow, where one rounding can change the result entirely. The tolerance "
                f"leaves them out; a correct kernel fails {self.trials[0].failures:,} of them here."
            )
        elif failures := self.trials[0].failures:
            parts.append(
                f"workbench's own kernel with this habit fails {failures:,} elements: an "
                "intermediate overflows or underflows, which no tolerance should excuse."
            )
        return [*parts, "In a test:", Code(self.pytest_line)]

    def plot(self) -> "Figure":
        """Each kernel's worst error, as a multiple of what the tolerance allows."""
        from workbench.plotting.results import tolerance_figure

        excess = {trial.name: trial.excess for trial in self.trials}
        return tolerance_figure(excess, f"rtol={self.rtol:g}, atol={self.atol:g}, {self.dtype}")


def tolerance(fn: Any, *inputs: Any, rounding: str = "kernel") -> Tolerance:
    """An rtol and atol against `wb.exact(fn, *inputs)`, for these inputs and others like them.

    By default it is for a kernel that computes in float32 and rounds once. `rounding="operator"`
    or `"primitive"` gives the looser one that eager code, or 16-bit arithmetic, needs.
    """
    if rounding not in emulation.NAMES:
        raise ValueError(f"tolerance: rounding must be one of {emulation.NAMES}, got {rounding!r}")
    program = record(fn, inputs, "tolerance")
    if program.output.dtype not in FLOATS:
        raise TypeError(f"tolerance: fn gives {program.output.dtype}, which should match exactly")
    format_ = formats.get(program.output.dtype)
    with np.errstate(all="ignore"):
        [exact] = program.exact()
        if not np.isfinite(format_.round(exact)).any():
            raise ValueError("tolerance: these inputs give no finite result to go by")
        samples = [_sample(program, rounding, read, format_) for read in _readers(program)]
        sizes, radii = (np.concatenate([each[k] for each in samples]) for k in (0, 1))
        rtol, atol = _fit(sizes, radii * MARGIN, format_)
        correct, bugs = mutants(program, emulation.habit(rounding, program))
        kernels = [(CORRECT, emulation.DESCRIPTIONS[rounding], correct), *bugs]
        trials = [Trial(name, text, *_test(y, exact, rtol, atol)) for name, text, y in kernels]
    call = f'"{fn}"' if isinstance(fn, str) and fn.isidentifier() else name_of(fn)
    reference = f"wb.exact({call}, *inputs)"
    return Tolerance(
        rtol=rtol,
        atol=atol,
        dtype=format_.name,
        rounding=rounding,
        count=exact.size,
        caught=[trial.name for trial in trials[1:] if trial.failures],
        missed=[trial.name for trial in trials[1:] if not trial.failures],
        trials=trials,
        unstable=samples[0][2],
        pytest_line=f"wb.assert_close(actual, {reference}, rtol={rtol:g}, atol={atol:g})",
        _exact=np.array(exact),
        _outputs={name: output for name, _, output in kernels},
    )


def _test(output: Array, exact: Array, rtol: float, atol: float) -> tuple[int, float]:
    exact = exact.ravel()
    gap = gaps(widened(output).ravel(), exact, formats.of(output.dtype))
    excess = np.where(
        gap == 0, 0, np.nan_to_num(gap / (atol + rtol * np.abs(exact)), nan=np.inf, posinf=np.inf)
    )
    return int((~passes(gap, exact, rtol, atol)).sum()), float(excess.max())


def _readers(program: Program) -> Iterator[Callable[[Leaf], Array]]:
    """The inputs as given, then shuffled and stretched: stand-ins for fresh ones."""
    yield Leaf.exact
    random = np.random.default_rng(0)
    size = max(math.prod(program.output.shape), *(leaf.value.size for leaf in program.leaves))
    for k in range(min(max((1 << 16) // size, 2), 24)):

        def read(leaf: Leaf, stretch: float = STRETCHES[k % len(STRETCHES)]) -> Array:
            if not (leaf.is_input and leaf.dtype in FLOATS and leaf.shape):
                return leaf.exact()
            # Only within rows, which may each have a scale of their own.
            return rounded(random.permuted(leaf.exact(), axis=-1) * stretch, leaf.dtype)

        yield read


def _sample(
    program: Program, rounding: str, read: Callable[[Leaf], Array], format_: Format
) -> tuple[Array, Array, int]:
    """|exact| and the most that the kernel is off before its store; and how many are left out."""
    noise = Noise(ROUNDINGS, is_narrow=rounding == "primitive")
    mid, low, high = (np.ravel(x) for x in emulation.reach(program, rounding, noise, read))
    in_range = np.isfinite(format_.round(mid))
    size, radius = np.abs(mid)[in_range], np.fmax(high - mid, mid - low)[in_range]
    is_wild = ~(radius <= (size + _typical(size)) / 4)
    # Many such elements are the expression's nature, and a tolerance has to own up to it.
    left_out = (
        is_wild if is_wild.sum() <= max(size.size / 100, 1) < size.size else ~np.isfinite(radius)
    )
    return size[~left_out], radius[~left_out], int(left_out.sum())


def _typical(size: Array) -> float:
    return float(np.median(size[size > 0])) if size.any() else 0.0


def _fit(size: Array, radius: Array, format_: Format) -> tuple[float, float]:
    """The line atol + rtol * size above every error that is, on average, the lowest."""
    store, underflow = format_.eps / 2, format_.smallest_subnormal / 2 or 5e-324
    radius = radius * (1 + store)
    if not size.any():
        return rounded_up(store), rounded_up(2 * float(radius.max(initial=0)) + underflow)
    is_nonzero = size > 0
    relative = np.where(is_nonzero, radius / size, np.inf)
    # Fresh inputs give larger results, which rtol alone must cover, and deeper cancellation,
    # which atol alone must.
    least = relative[size >= np.quantile(size[is_nonzero], 0.99)].max()
    cancels = (size <= _typical(size)) & (relative > 2 * np.median(relative[is_nonzero]))
    least_atol = radius[cancels].max(initial=0)
    typical = np.quantile(size[is_nonzero], np.linspace(0.02, 0.98, 49))
    digits = 3 if format_.bits == 16 else 2  # there, nearly all of rtol goes to the store
    lines = []
    for rtol in {rounded_up(store + float(least) * factor, digits) for factor in (1, 1.5, 2, 4, 8)}:
        atol = max(least_atol, (radius - (rtol - store) * size).max())
        lines.append((rtol, rounded_up(float(atol) + underflow)))
    return min(sorted(lines), key=lambda line: float(np.log(line[1] + line[0] * typical).sum()))
