"""The graph at each stage of the compiler, made ready to be drawn."""

import itertools

from workbench.introspection.listings import GraphListing, GraphNode, KernelInfo
from workbench.plotting.graph_layout import Item, Stage


def recorded(graph: GraphListing) -> Stage:
    return _stage("As recorded", _inputs_first([(node, None) for node in graph.nodes]))


def expanded(graph: GraphListing, steps: GraphListing) -> Stage:
    """Each operator's primitive steps, in a box of its name."""
    names = {node.name: f"{node.name}: {node.op}" for node in graph.nodes}
    nodes = [(node, names.get(node.part_of or "")) for node in steps.nodes]
    return _stage("After expand", _inputs_first(nodes))


def in_kernels(graph: GraphListing, kernels: list[KernelInfo], title: str = "After fuse") -> Stage:
    """Each kernel in a box. An edge that crosses a border is an array in memory."""
    by_name = {node.name: node for node in graph.nodes}
    in_a_kernel = {name for kernel in kernels for name in kernel.nodes}
    views = {k: node for k, node in by_name.items() if k not in in_a_kernel and node.inputs}
    nodes: list[tuple[GraphNode, str | None]] = [
        (x, None) for x in by_name.values() if not x.inputs
    ]

    def add_view(name: str) -> None:  # a view belongs to no kernel; it goes before its first reader
        if (view := views.pop(name, None)) is not None:
            add_view(view.inputs[0])
            nodes.append((view, None))

    # An operator of several kernels, such as concat, gets one box.
    for names, group in itertools.groupby(enumerate(kernels), lambda pair: pair[1].nodes):
        numbers, same = zip(*group, strict=True)
        for name in (name for kernel in same for name in kernel.reads):
            add_view(name)
        which = f"kernel {numbers[0]}" if len(same) == 1 else f"kernels {numbers[0]}-{numbers[-1]}"
        box = f"{which}: {byte_count(sum(kernel.bytes_moved for kernel in same))}"
        nodes += [(by_name[x], box) for x in names]
    for name in list(views):
        add_view(name)
    count = len(kernels)
    moved = sum(kernel.bytes_moved for kernel in kernels)
    total = f"{count} kernel{'' if count == 1 else 's'}, {byte_count(moved)}"
    return _stage(f"{title}: {total}", nodes)


def _inputs_first(nodes: list[tuple[GraphNode, str | None]]) -> list[tuple[GraphNode, str | None]]:
    return sorted(nodes, key=lambda pair: pair[0].op != "input")


def _stage(title: str, nodes: list[tuple[GraphNode, str | None]]) -> Stage:
    return Stage(title, [Item(x.name, _text(x), x.inputs, box, x.dtype) for x, box in nodes])


def _text(node: GraphNode) -> str:
    call, kind = node.columns()
    text = f"{node.name}: {kind}" if node.op == "input" else call
    return text if len(text) <= 40 else f"{text[:38]}…)"


def byte_count(count: float) -> str:
    unit = next((k for k in (3, 2, 1) if count >= 1024**k), 0)
    return f"{count / 1024**unit:.4g} {['bytes', 'KiB', 'MiB', 'GiB'][unit]}"
