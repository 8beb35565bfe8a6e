"""One object of each public kind, made as a user would make it."""

import functools

import numpy as np

import workbench as wb
from tests.released import own
from workbench import course


def operands():
    """x * y is near x, so that `own.block` cancels and every list in a report has entries."""
    x = np.linspace(0.5, 4, 256)
    return x.astype(np.float16), (1 + x / 64).astype(np.float16)


def diagnosis():
    faulty = wb.exact(own.block, *operands()).astype(np.float16)
    faulty[-7:] = 0
    return wb.diagnose(own.block, list(operands()), faulty)


def length_dependent_relu(x):
    return own.relu(x) * (2 if x.size < 100 else 1)


def user_operator():
    @wb.operator
    def pinned_scale(x, *, factor=2.0):
        return factor * x

    return pinned_scale


MAKERS = {
    "tensor": lambda: wb.Tensor([[1.0, 2.0]]),
    "cell": own.Network,
    "operator": user_operator,
    "format": lambda: wb.formats.float16,
    "fields": lambda: wb.formats.float16.fields(1.5),
    "compare": lambda: wb.compare(*operands()),
    "diagnose": diagnosis,
    "tolerance": lambda: wb.tolerance(own.block, *operands()),
    "audit": lambda: wb.audit(own.textbook_celu, "celu", "float16"),
    "audit of lengths": lambda: wb.audit(length_dependent_relu, "relu", "float16"),
    "sweep": lambda: wb.sweep("relu", ["float32"]),
    "explain": lambda: wb.explain(wb.jit(own.block), *operands()),
    "explained kernel": lambda: sample("explain").kernels[0],
    "verdict": lambda: course.check("blend", ...),
    "table": lambda: course.table(["x"], [[1.0]]),
}

LABS = {
    "explore": lambda: wb.explore(),
    "explore two inputs": lambda: wb.explore("add"),
    "float_inspector": lambda: wb.ui.float_inspector(),
    "tolerance_lab": lambda: wb.ui.tolerance_lab(),
    "fusion_viewer": lambda: wb.ui.fusion_viewer(),
    "summation_lab": lambda: wb.ui.summation_lab(),
    "roofline": lambda: wb.ui.roofline("neg", size=2**14),
}


@functools.cache
def sample(name):
    return MAKERS[name]()


def instance(cls):
    """An object of a `P` or `nn` class. Only one of them has a required argument."""
    return cls((4,)) if cls is wb.nn.LayerNorm else cls()


def key_paths(value, prefix=""):
    """Every key of nested dicts and lists, spelled as in "findings[].kind"."""
    if isinstance(value, list | tuple):
        return {path for item in value for path in key_paths(item, f"{prefix}[]")}
    if not isinstance(value, dict):
        return set()
    paths = {f"{prefix}.{key}".removeprefix("."): item for key, item in value.items()}
    return set(paths).union(*(key_paths(item, path) for path, item in paths.items()))


def follow(thing, path):
    """The attribute at a path such as "findings[].kind", where [] takes the first item."""
    for step in path.split("."):
        thing = getattr(thing, step.removesuffix("[]"))
        if step.endswith("[]"):
            thing = thing[0]
    return thing
