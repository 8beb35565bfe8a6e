"""What `blame` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from workbench.introspection.report import Code, Part, Report, Table, jsonable
from workbench.numerics.diagnosis.report import Diagnosis
from workbench.numerics.formatting import left_to_torch, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LISTED = 12
METRICS = {"rms": "relative RMS error", "kl": "KL divergence"}


class Layer(NamedTuple):
    """The operators that one Cell or Module calls itself. Its errors are relative RMS errors."""

    name: str  # the attribute path; "" for the model
    error: float  # its own, on precise inputs
    so_far: float  # at its output, when every layer is low
    alone: float  # the change in the model's output, by the metric, when only this layer is low
    overflow: bool
    underflow: bool
    largest: float  # of its precise results; if it overflows, of its inputs and weights too
    dtype: str  # of its output


class DumpedLayer(NamedTuple):
    name: str
    error: float  # its own, on the dump's inputs
    so_far: float  # against the precise run
    verdict: str
    covers: list[str]  # the layers whose operators lie between it and the entries before it


def _shown(name: str) -> str:
    return name or "(the model)"


def _in_a_sentence(name: str) -> str:
    """A layer of a SequentialCell may have only a number for a name."""
    return f"layer {name}" if name.isdigit() else _shown(name)


@dataclass(repr=False, eq=False)
class LayerBlame(Report):
    dtype: str
    metric: str
    total: float  # the change in the output when every layer is low
    layers: list[Layer]  # in the order in which they end
    in_torch: list[str] = field(default_factory=list, kw_only=True)  # operators that torch computed

    @property
    def ranked(self) -> list[Layer]:
        """The worst first. Of those that ruin the output, that is the first to overflow."""
        return sorted(self.layers, key=lambda layer: (-layer.alone, not layer.overflow))

    @property
    def worst(self) -> Layer:
        return self.ranked[0]

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "worst": jsonable(self.worst)}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "LayerBlame":
        """A report that `to_dict` saved, to print or plot without its model."""
        figures = ("error", "so_far", "alone", "largest")  # an infinity was saved as text
        layers = [Layer(**x | {k: float(x[k]) for k in figures}) for x in saved["layers"]]
        return cls(
            saved["dtype"],
            saved["metric"],
            float(saved["total"]),
            layers,
            in_torch=saved.get("in_torch", []),
        )

    def _headline(self) -> str:
        if not self.worst.alone:
            return f"No layer alone in {self.dtype} changes the output"
        return f"In {self.dtype}, {_in_a_sentence(self.worst.name)} changes the output most"

    def _notes(self, layer: Layer) -> str:
        notes = ["overflow"] * layer.overflow + ["underflow"] * layer.underflow
        is_wider = self.dtype in ("float16", "bfloat16") and layer.dtype != self.dtype
        return ", ".join(notes + [f"gives {layer.dtype}"] * is_wider)

    def _parts(self) -> list[Part]:
        ranked = self.ranked
        listed = [x for k, x in enumerate(ranked) if k < LISTED or x.overflow or x.underflow]
        rows = [
            (_shown(x.name), *map(number, (x.alone, x.error, x.so_far, x.largest)), self._notes(x))
            for x in listed[: 2 * LISTED]
        ]
        header = ("layer", "output, if alone", "own error", "error so far", "largest", "")
        parts: list[Part] = [
            self._headline(),
            f"The output's {METRICS[self.metric]} is {number(self.worst.alone)} with that layer "
            f"alone in {self.dtype}, and {number(self.total)} with every layer.",
            Table(header, rows),
        ]
        if left := len(ranked) - len(rows):
            parts.append(f"{left} more are in .layers and in .plot().")
        return [*parts, *left_to_torch(self.in_torch)]

    def plot(self) -> "Figure":
        """Each layer's errors in the order of the model, above its effect on the output."""
        from workbench.plotting.layers import blame_figure

        return blame_figure(self.layers, self.dtype, METRICS[self.metric], self._headline())


@dataclass(repr=False, eq=False)
class DumpBlame(Report):
    dtype: str
    verdict: str  # "rounding", "bug" or "inconclusive"
    layers: list[DumpedLayer]  # in the order in which they end, up to the first bug
    diagnosis: Diagnosis | None  # of that bug

    def __bool__(self) -> bool:
        return self.verdict == "rounding"

    @property
    def worst(self) -> DumpedLayer | None:
        """The first layer that rounding cannot explain."""
        return self.layers[-1] if self.verdict == "bug" else None

    def to_dict(self) -> dict[str, Any]:
        diagnosis = None if self.diagnosis is None else self.diagnosis.to_dict()
        return {**super().to_dict(), "diagnosis": diagnosis, "worst": jsonable(self.worst)}

    def _headline(self) -> str:
        if self.worst:
            return (
                f"{_in_a_sentence(self.worst.name)} is the first layer that rounding cannot explain"
            )
        if self.verdict == "rounding":
            return f"Rounding in {self.dtype} explains every layer of the dump"
        return "No layer shows a bug, but on these inputs some could hide one"

    def _parts(self) -> list[Part]:
        doubtful = [x for x in self.layers if x.verdict == "inconclusive"][:LISTED]
        listed = [x for x in self.layers if x in doubtful or x in self.layers[-LISTED:]]
        rows = [(_shown(x.name), number(x.error), number(x.so_far), x.verdict) for x in listed]
        parts: list[Part] = [self._headline()]
        if self.worst and set(self.worst.covers) - {self.worst.name}:
            suspects = ", ".join(map(_shown, self.worst.covers))
            parts.append(f"Since the dump's entries before it, these have computed: {suspects}.")
        if left := len(self.layers) - len(rows):
            parts.append(f"Rounding explains {left} earlier layers; see .layers.")
        parts.append(Table(("layer", "own error", "error so far", "verdict"), rows))
        return parts if self.diagnosis is None else [*parts, Code(str(self.diagnosis))]

    def plot(self) -> "Figure":
        """Each layer's errors, in the order of the model."""
        from workbench.plotting.layers import dump_figure

        return dump_figure(self.layers, self.dtype, self._headline())
