"""Drawings of the graph at each stage of the compiler, and of what each way to run it costs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from workbench.explanation import Explanation, GraphNode
from workbench.ui.drawing import WIDTH, colour_of, fit, label, legend, number, panels, set_ticks
from workbench.ui.graph_layout import Item, Layout, Point, lay_out
from workbench.ui.style import INK, MUTED, new_figure, plain

if TYPE_CHECKING:
    from workbench.ui.fusion_costs import Cost

MOST_NODES = 48  # a taller picture could not be read
HALF_NODE, MARGIN = 0.105, 0.75  # inches; a box has its name in a margin at the left


@dataclass(frozen=True)
class Stage:
    """One drawing: nodes in order, and the name of the box that each is in."""

    title: str
    nodes: list[tuple[GraphNode, str | None]]


def recorded(explanation: Explanation) -> Stage:
    return Stage("As recorded", _inputs_first([(node, None) for node in explanation.graph.nodes]))


def expanded(explanation: Explanation) -> Stage:
    """Each operator's primitive steps, in a box of its name."""
    names = {node.name: f"{node.name}: {node.op}" for node in explanation.graph.nodes}
    nodes = [(node, names.get(node.part_of or "")) for node in explanation.expanded.nodes]
    return Stage("After expand", _inputs_first(nodes))


def in_kernels(explanation: Explanation, title: str = "After fuse") -> Stage:
    """Each kernel in a box. An edge that crosses a border is an array in memory."""
    by_name = {node.name: node for node in explanation.graph.nodes}
    in_a_kernel = {name for kernel in explanation.kernels for name in kernel.nodes}
    views = {k: node for k, node in by_name.items() if k not in in_a_kernel and node.inputs}
    nodes: list[tuple[GraphNode, str | None]] = [
        (x, None) for x in by_name.values() if not x.inputs
    ]

    def add_view(name: str) -> None:  # a view belongs to no kernel; it goes before its first reader
        if (view := views.pop(name, None)) is not None:
            add_view(view.inputs[0])
            nodes.append((view, None))

    for k, kernel in enumerate(explanation.kernels):
        for name in kernel.reads:
            add_view(name)
        nodes += [
            (by_name[x], f"kernel {k}: {byte_count(kernel.bytes_moved)}") for x in kernel.nodes
        ]
    for name in list(views):
        add_view(name)
    count = len(explanation.kernels)
    total = f"{count} kernel{'' if count == 1 else 's'}, {byte_count(explanation.bytes_moved)}"
    return Stage(f"{title}: {total}", nodes)


def _inputs_first(nodes: list[tuple[GraphNode, str | None]]) -> list[tuple[GraphNode, str | None]]:
    return sorted(nodes, key=lambda pair: pair[0].op != "input")


def byte_count(count: float) -> str:
    unit = next((k for k in (3, 2, 1) if count >= 1024**k), 0)
    return f"{count / 1024**unit:.4g} {['bytes', 'KiB', 'MiB', 'GiB'][unit]}"


def _text(node: GraphNode) -> str:
    call, kind = node.columns()
    text = f"{node.name}: {kind}" if node.op == "input" else call
    return text if len(text) <= 40 else f"{text[:38]}…)"


def graph_figure(stages: Sequence[Stage], note: str = "") -> Figure:
    """The stages side by side. A node has the colour of its dtype."""
    items = [
        [Item(node.name, _text(node), node.inputs, box) for node, box in stage.nodes[:MOST_NODES]]
        for stage in stages
    ]
    layouts = [lay_out(each) for each in items]
    widths = [max(layout.width + MARGIN * bool(layout.boxes) + 0.25, 2.7) for layout in layouts]
    top = 0.65 if note else 0.4  # inches above the first node
    size = max(sum(widths), WIDTH), max(layout.height for layout in layouts) + 0.55 + top
    figure, _ = new_figure(1, len(stages), size)
    spare, left = (size[0] - sum(widths)) / len(stages), 0.0
    for axes, stage, layout, width in zip(figure.axes, stages, layouts, widths, strict=True):
        axes.set_position((left / size[0], 0, (width + spare) / size[0], 1))
        middle, half = -MARGIN * bool(layout.boxes) / 2, (width + spare) / 2
        axes.set(xlim=(middle - half, middle + half), ylim=(size[1] - top, -top))
        axes.set_axis_off()
        left += width + spare
        _draw_stage(axes, stage, layout)
    figure.set_layout_engine("none")
    if note:
        fit(figure.suptitle(plain(note), y=1 - 0.14 / size[1], va="center", fontsize=9))
    names = dict.fromkeys(node.dtype for stage in stages for node, _ in stage.nodes[:MOST_NODES])
    keys = [figure.axes[0].plot([], [], "s", color=_edge_colour(name))[0] for name in names]
    if keys:
        legend(figure, keys, list(names))
    return figure


def _edge_colour(dtype: str) -> str:
    return MUTED if dtype == "bool" else colour_of(dtype)


def _draw_stage(axes: Axes, stage: Stage, layout: Layout) -> None:
    centred: dict[str, Any] = {"ha": "center", "va": "center", "color": INK}
    axes.text(
        sum(axes.get_xlim()) / 2, -0.22, plain(stage.title), fontsize=10, gid="title", **centred
    )
    for name, (top, bottom) in layout.boxes.items():
        corner, shape = (-layout.width / 2 - MARGIN, top), "round,pad=0,rounding_size=0.07"
        look: dict[str, Any] = {"facecolor": "#F4F4F4", "edgecolor": MUTED, "gid": name}
        axes.add_patch(FancyBboxPatch(corner, layout.width + MARGIN, bottom - top, shape, **look))
        lines = [plain(x[:12]) for x in name.split(": ", 1)]
        axes.text(corner[0] + 0.06, top + 0.08, "\n".join(lines), fontsize=8, va="top")
    for source, reader, points in layout.edges:
        look = {"arrowstyle": "-|>", "mutation_scale": 8, "color": "#555555", "linewidth": 0.8}
        axes.add_patch(FancyArrowPatch(path=_curve(points), gid=f"{source}>{reader}", **look))
    for node, _ in stage.nodes[:MOST_NODES]:
        frame = {"boxstyle": "round,pad=0.35", "facecolor": "white", "linewidth": 1.4}
        frame["edgecolor"] = _edge_colour(node.dtype)
        font: dict[str, Any] = {"fontsize": 8, "family": "monospace", "gid": node.name}
        x, y = layout.places[node.name]
        axes.text(x, y, plain(_text(node)), bbox=frame, **font, **centred)
    if len(stage.nodes) > MOST_NODES:
        more = f"… and {len(stage.nodes) - MOST_NODES:,} more nodes"
        axes.text(0, layout.height + 0.15, more, fontsize=9, **centred)


def _curve(points: list[Point]) -> Path:
    """Straight down through each row, and bending between rows."""
    (start_x, start_y), (end_x, end_y) = points[0], points[-1]
    # Edges that come from the side end a little to that side, so their heads stay apart.
    points = [*points[:-1], (end_x + max(-0.3, min(0.3, (points[-2][0] - end_x) / 2)), end_y)]
    vertices, codes = [(start_x, start_y)], [Path.MOVETO]
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        middle = (y0 + y1) / 2
        vertices += [(x0, y0 + HALF_NODE), (x0, middle), (x1, middle - 0.03), (x1, y1 - HALF_NODE)]
        codes += [Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4]
    return Path(vertices, codes)


def cost_figure(costs: "Sequence[Cost]", into: Figure | None = None) -> Figure:
    """Bars of bytes, time and error for each way of running."""
    boxes = [(left, 0.21, 0.17, 0.74) for left in (0.235, 0.43, 0.625, 0.82)]
    figure, axes = panels(into, 2.3, boxes)
    most = max(cost.bytes_moved for cost in costs)
    unit = byte_count(most).split()[1]
    per_unit = 1024 ** ["bytes", "KiB", "MiB", "GiB"].index(unit)
    columns = {
        f"moved ({unit})": [cost.bytes_moved / per_unit for cost in costs],
        "time here (ms)": [cost.seconds * 1e3 for cost in costs],
        "mean error (ULPs)": [cost.mean_error for cost in costs],
        "worst error (ULPs)": [cost.worst_error for cost in costs],
    }
    names = [f"{'fused' if cost.fused else 'separate'}, by {cost.rounding}" for cost in costs]
    for each, (title, values) in zip(axes, columns.items(), strict=True):
        longest = max([x for x in values if 0 < x < float("inf")], default=1.0)
        lengths = [min(x, longest) for x in values]
        bars = each.barh(range(len(costs)), lengths, color=_edge_colour(costs[0].dtype))
        for row, (bar, cost, value) in enumerate(zip(bars, costs, values, strict=True)):
            bar.set_alpha(1.0 if cost.fused else 0.45)
            each.text(lengths[row], row, f" {number(value)}", va="center", fontsize=8.5)
        each.containers.clear()
        each.set(xlim=(0, 1.6 * longest), ylim=(len(costs) - 0.5, -0.5), xticks=[])
        set_ticks(each.yaxis, range(len(costs)), names if each is axes[0] else [""] * len(costs))
        each.grid(visible=False)
        label(each, x=title)
        each.xaxis.set_label_coords(0.4, -0.06)
    return figure
