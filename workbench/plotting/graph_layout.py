"""Where to draw a graph's nodes: in rows from the top, with a free lane for each long edge."""

from collections.abc import Sequence
from dataclasses import dataclass, field

ROW_HEIGHT, BOX_ROOM = 0.4, 0.16  # inches
CHARACTER, GAP, LANE = 0.071, 0.14, 0.04
ROW_WIDTH = 3.4  # nodes that would make a row wider go on the next

Point = tuple[float, float]


@dataclass(frozen=True)
class Item:
    """A node to draw. Those of one `box` are framed together under its name."""

    name: str
    text: str
    inputs: tuple[str, ...]
    box: str | None = None
    dtype: str = ""

    @property
    def width(self) -> float:
        return len(self.text) * CHARACTER + 0.12


@dataclass(frozen=True)
class Stage:
    """One drawing, with its nodes in order."""

    title: str
    items: list[Item]


@dataclass
class Layout:
    """In inches; x is 0 in the middle, and y grows downward."""

    places: dict[str, Point] = field(default_factory=dict)
    edges: list[tuple[str, str, list[Point]]] = field(default_factory=list)
    boxes: dict[str, tuple[float, float]] = field(default_factory=dict)  # top and bottom
    width: float = 0.0
    height: float = 0.0


def _rows(items: Sequence[Item]) -> list[list[Item]]:
    """Each box gets rows of its own, so that boxes never overlap."""
    rows: list[list[Item]] = []
    row_of: dict[str, int] = {}
    first = 0
    for k, item in enumerate(items):
        if k and item.box != items[k - 1].box:
            first = len(rows)
        row = max([first, *(row_of[x] + 1 for x in item.inputs if x in row_of)])
        while row < len(rows) and sum(each.width for each in [*rows[row], item]) > ROW_WIDTH:
            row += 1
        if row == len(rows):
            rows.append([])
        rows[row].append(item)
        row_of[item.name] = row
    return rows


def lay_out(items: Sequence[Item]) -> Layout:
    """`items` come after their inputs, and those of one box come together."""
    layout, rows = Layout(), _rows(items)
    last_use = {x: k for k, row in enumerate(rows) for item in row for x in item.inputs}
    trails: dict[str, list[Point]] = {}  # each value's way down, from its node
    for k, row in enumerate(rows):
        y = _next_row(layout, row[0].box, rows[k - 1][0].box if k else None)
        # A value that a later row needs passes through this one in a lane.
        slots = [(x, LANE, trail[-1][0]) for x, trail in trails.items() if last_use.get(x, 0) > k]
        for item in row:
            above = [trails[x][-1][0] for x in item.inputs if x in trails]
            slots.append((item.name, item.width, sum(above) / len(above) if above else 0.0))
        across = _side_by_side(layout, slots)
        for item in row:
            layout.places[item.name] = place = across[item.name], y
            sources = [x for x in dict.fromkeys(item.inputs) if x in trails]
            layout.edges += [(x, item.name, [*trails[x], place]) for x in sources]
        for name, x in across.items():
            trails.setdefault(name, []).append((x, y))
    return layout


def _next_row(layout: Layout, box: str | None, box_above: str | None) -> float:
    top = layout.height
    if box != box_above:
        layout.height += BOX_ROOM if box else 0.1
    layout.height += ROW_HEIGHT
    if box is not None:
        layout.boxes[box] = layout.boxes.get(box, (top + 0.12, 0))[0], layout.height + 0.04
    return layout.height - ROW_HEIGHT / 2


def _side_by_side(layout: Layout, slots: list[tuple[str, float, float]]) -> dict[str, float]:
    """Slots (name, width, the x it would like) in the order that crosses few edges."""
    total = sum(width + GAP for _, width, _ in slots)
    layout.width = max(layout.width, total)
    left, across = -total / 2, {}
    for name, width, _ in sorted(slots, key=lambda slot: slot[2]):
        across[name] = left + (width + GAP) / 2
        left += width + GAP
    return across
