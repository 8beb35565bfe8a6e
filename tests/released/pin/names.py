"""The public modules, and what their names stand for."""

import importlib
import inspect
from pkgutil import resolve_name

import numpy as np

import workbench as wb
from tests.released.samples import instance
from tests.released.signatures import as_text, literal

WITH_ALL = """
    workbench workbench.ops workbench.ops.functional workbench.ops.operations
    workbench.ops.composite workbench.nn workbench.context workbench.dtype workbench.common
    workbench.common.api workbench.common.dtype workbench.common.tensor workbench.primitives
    workbench.numerics workbench.numerics.formats workbench.ui workbench.course
    workbench.course.plots
""".split()

# Pickles, printed kernels and the installed command name these.
BY_PATH = {
    "workbench.tensor": ["Tensor"],
    "workbench.backends.cpu": ["kernel"],
    "workbench.backends.cuda": ["kernel"],
    "workbench.cli": ["main"],
}

# Only the names are pinned here. The printed kernels pin how they are called.
LANES = """
    Array Layout cast copysign erf erfc erfcx erfcx_short exp exp_short expm1 expm1_short first fma
    from_bfloat16 from_float16 gather lane_max lane_min lane_sum lanes load log log1p log1p_short
    maximum minimum power quotient round_to_odd rounding_error scratch splat sqrt store stream tanh
    tanh_short tile to_bfloat16 to_float16 top_half transpose where where_used
""".split()


def modules():
    listed = {name: sorted(importlib.import_module(name).__all__) for name in WITH_ALL}
    return {
        module: {"in __all__": module in listed, "names": names}
        for module, names in (listed | BY_PATH).items()
    }


def has_signature(thing):
    return inspect.isfunction(thing) or inspect.isclass(thing)


def class_calls():
    """A Cell passes its call on to `construct`."""
    classes = {f"workbench.ops.operations:{name}": "__call__" for name in wb.ops.operations.__all__}
    classes |= {f"workbench.nn:{name}": "construct" for name in wb.nn.__all__ if name != "Cell"}
    classes |= {"workbench.nn:Cell": "__call__", "workbench.ops:GradOperation": "__call__"}
    return {
        f"{path}.{method}": as_text(getattr(instance(resolve_name(path)), method))
        for path, method in classes.items()
    }


def aliases(public):
    """Modules and classes with several paths. `isinstance` and pickle need them to be one."""
    paths = {}
    for path, thing in public.items():
        if inspect.ismodule(thing) or inspect.isclass(thing):
            paths.setdefault(thing, []).append(path)
    return {first: others for first, *others in paths.values() if others}


def files():
    paths = [f"{module}:{name}" for module, each in modules().items() for name in each["names"]]
    public = {path: resolve_name(path) for path in paths}
    constants = {path: x for path, x in public.items() if isinstance(x, int | np.dtype)}
    lanes = {"workbench.backends.lanes": {"in __all__": False, "names": LANES}}
    return {
        "modules.json": modules() | lanes,
        "signatures.json": {path: as_text(x) for path, x in public.items() if has_signature(x)},
        "class_calls.json": class_calls(),
        "constants.json": {path: repr(literal(x)) for path, x in constants.items()},
        "aliases.json": aliases(public),
    }
