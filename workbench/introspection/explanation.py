"""What `wb.explain` returns: the graph at each stage, and the kernels."""

import textwrap
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from workbench.introspection.report import (
    Report,
    html_folded,
    html_paragraph,
    html_table,
    text_table,
)
from workbench.ir.shapes import Shape

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class GraphNode:
    """`name = op(*inputs, *attributes)`. An input of the graph has the op "input"."""

    name: str
    op: str
    inputs: tuple[str, ...]  # names of other nodes, and numbers
    attributes: tuple[str, ...]
    dtype: str
    shape: Shape | None  # None for a step inside an operator
    part_of: str | None = None  # for such a step, the name of the operator's node

    def columns(self) -> tuple[str, str]:
        call = f"{self.op}({', '.join(self.inputs + self.attributes)})"
        shape = "" if self.shape is None else f"[{', '.join(map(str, self.shape))}]"
        return f"{self.name} = {'input' if self.op == 'input' else call}", self.dtype + shape


@dataclass(frozen=True, repr=False)
class GraphListing(Report):
    """A graph's nodes, each after its inputs."""

    nodes: tuple[GraphNode, ...]

    def __str__(self) -> str:
        return text_table(node.columns() for node in self.nodes)

    def to_dict(self) -> dict[str, Any]:
        return {"nodes": [asdict(node) for node in self.nodes]}


@dataclass(frozen=True, repr=False)
class KernelInfo(Report):
    """One launch. An element that is broadcast counts once in the bytes."""

    target: str
    ops: list[str]
    nodes: list[str]  # the graph's names for those operators
    reads: list[str]
    writes: list[str]
    bytes_read: int
    bytes_written: int
    source: str

    @property
    def bytes_moved(self) -> int:
        return self.bytes_read + self.bytes_written

    def __str__(self) -> str:
        return f"# {', '.join(self.ops)}: moves {self.bytes_moved:,} bytes\n{self.source}"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"bytes_moved": self.bytes_moved}


@dataclass(frozen=True, repr=False)
class Explanation(Report):
    """`graph` is what was recorded; `expanded` and `kernels` are what the two passes make of it."""

    graph: GraphListing
    expanded: GraphListing
    kernels: list[KernelInfo]
    notes: list[str]

    @property
    def bytes_moved(self) -> int:
        return sum(kernel.bytes_moved for kernel in self.kernels)

    def plot(self) -> "Figure":
        """The graph as recorded, after expand, and with each kernel in a box."""
        from workbench.ui.graph_figures import expanded, graph_figure, in_kernels, recorded

        return graph_figure([recorded(self), expanded(self), in_kernels(self)])

    def _headline(self) -> str:
        operators = sum(len(kernel.ops) for kernel in self.kernels)
        counts = f"{_counted(operators, 'operator')} in {_counted(len(self.kernels), 'kernel')}"
        return " ".join([f"{counts}, moving {self.bytes_moved:,} bytes.", *self.notes])

    def _table(self) -> list[tuple[Any, ...]]:
        rows = [
            (k, *map(", ".join, (each.ops, each.reads, each.writes)), f"{each.bytes_moved:,}")
            for k, each in enumerate(self.kernels)
        ]
        return [("kernel", "operators", "reads", "writes", "bytes moved"), *rows]

    def _sources(self) -> dict[str, str]:
        """Each distinct text once, under the kernels that run it."""
        users: dict[str, list[str]] = {}
        for k, kernel in enumerate(self.kernels):
            users.setdefault(kernel.source, []).append(str(k))
        return {f"Source of kernel {', '.join(ks)}": source for source, ks in users.items()}

    def __str__(self) -> str:
        sections = {
            "Graph, as recorded": str(self.graph),
            "After expand": str(self.expanded),
            "After fuse": text_table(self._table()),
        } | self._sources()
        parts = (
            f"{title}:\n{textwrap.indent(text.rstrip(), '  ')}" for title, text in sections.items()
        )
        return "\n\n".join([textwrap.fill(self._headline(), 100), *parts])

    def _repr_html_(self) -> str:
        header, *rows = self._table()
        is_short = len(self.kernels) == 1
        return "".join(
            [
                html_paragraph(self._headline()),
                html_folded("Graph, as recorded", str(self.graph), is_open=True),
                html_folded("After expand", str(self.expanded)),
                html_paragraph("After fuse:"),
                html_table(header, rows),
                *(html_folded(title, text, is_short) for title, text in self._sources().items()),
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "graph": self.graph.to_dict(),
            "expanded": self.expanded.to_dict(),
            "kernels": [kernel.to_dict() for kernel in self.kernels],
            "bytes_moved": self.bytes_moved,
            "notes": list(self.notes),
        }


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
