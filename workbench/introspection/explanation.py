"""What `wb.explain` returns: the graph at each stage, and the kernels."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from workbench.introspection import stages
from workbench.introspection.listings import GraphListing, KernelInfo
from workbench.introspection.report import Report, html_folded, html_paragraph
from workbench.ir.tables import html_table, text_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
        from workbench.plotting.graphs import graph_figure

        drawings = stages.recorded(self.graph), stages.expanded(self.graph, self.expanded)
        return graph_figure([*drawings, stages.in_kernels(self.graph, self.kernels)])

    def _headline(self) -> str:
        operators = len({node for kernel in self.kernels for node in kernel.nodes})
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
