"""What `compare` returns for several outputs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from workbench.introspection.report import Part, Table
from workbench.numerics.accuracy.report import SHOWN, Comparison, worst_of
from workbench.numerics.formatting import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LISTED = 20
_SUMS = ("count", "mismatches", "nan_mismatches", "inf_mismatches")
_MAXIMA = ("max_abs", "max_rel", "max_ulp", "min_rtol", "min_atol")


@dataclass(repr=False, eq=False)
class Comparisons(Comparison):
    """The counts and maxima are over all the outputs; dtypes and tolerances are the worst one's."""

    _outputs: dict[Any, Comparison] = field(default_factory=dict)

    @property
    def outputs(self) -> dict[Any, Comparison]:
        """Each output's own comparison, by position or by name."""
        return self._outputs

    def _arrays(self, where: str = "") -> Iterator[tuple[str, Comparison]]:
        """The comparisons at any depth, each with the way to it."""
        for key, output in self._outputs.items():
            if isinstance(output, Comparisons):
                yield from output._arrays(f"{where}[{key!r}]")
            else:
                yield f"{where}[{key!r}]", output

    def _parts(self) -> list[Part]:
        arrays = sorted(self._arrays(), key=lambda pair: (pair[1].ok, not pair[1]._cautions()))
        failing = [(name, output) for name, output in arrays if not output.ok]
        headline = f"Close: all {len(arrays):,} outputs pass."
        if failing:
            headline = f"Not close: {len(failing):,} of {len(arrays):,} outputs fail."
        header = ("output", "dtypes", "rtol", "atol", "failures", "largest difference")
        parts: list[Part] = [headline, Table(header, [_row(*pair) for pair in arrays[:LISTED]])]
        if len(arrays) > LISTED:
            parts.append(f"{len(arrays) - LISTED:,} more are in .outputs.")
        for name, output in failing[:SHOWN]:
            first, *rest = output._parts()
            parts += [f"Output {name}. {first}", *rest]
        for name, output in arrays[len(failing) : LISTED]:
            parts += [f"Caution: in output {name}, {caution}." for caution in output._cautions()]
        return parts

    def to_dict(self) -> dict[str, Any]:
        outputs = {str(key): output.to_dict() for key, output in self._outputs.items()}
        return {**super().to_dict(), "outputs": outputs}

    def plot(self) -> "Figure":
        """The plot of the worst output."""
        if not (arrays := dict(self._arrays())):
            return super().plot()
        name = max(arrays, key=lambda name: _badness(arrays[name]))
        figure = arrays[name].plot()
        figure.suptitle(f"Output {name}", fontsize=10, parse_math=False)
        return figure


def _row(name: str, output: Comparison) -> list[str]:
    dtypes = " against ".join(dict.fromkeys(output.dtypes))
    failures = f"{output.mismatches:,} of {output.count:,}"
    return [name, dtypes, f"{output.rtol:g}", f"{output.atol:g}", failures, number(output.max_abs)]


def _badness(output: Comparison) -> tuple[float, float]:
    return output.mismatches / max(output.count, 1), output.max_ulp


def combined(outputs: dict[Any, Comparison]) -> Comparisons:
    """One report of at least one output."""
    each = list(outputs.values())
    worst = max(each, key=_badness)
    result = Comparisons((len(each),), worst.dtypes, worst.ulp_dtype, worst.rtol, worst.atol)
    result._format = worst._format
    result._outputs = outputs
    for name in _SUMS:
        setattr(result, name, sum(getattr(output, name) for output in each))
    for name in _MAXIMA:
        setattr(result, name, max(getattr(output, name) for output in each))
    for output in each:
        result._lengthen(output._lengths)
    result.worst = worst_of(
        miss._replace(at=(key, *miss.at)) for key in outputs for miss in outputs[key].worst
    )
    if list(outputs) == list(range(len(each))) and all(o.shape == worst.shape for o in each):
        result.shape += worst.shape
        result.region = _stacked_region(each)
    return result


def _stacked_region(outputs: list[Comparison]) -> list[tuple[int, int]]:
    """Where the failures lie, if the outputs are taken as the rows of one array."""
    boxes = [[(k, k), *output.region] for k, output in enumerate(outputs) if not output.ok]
    axes = zip(*boxes, strict=False)
    return [(min(first for first, _ in axis), max(last for _, last in axis)) for axis in axes]
