"""The documented fields and methods of each sample, and the keys of its dict or controls."""

import workbench as wb
from tests.released.samples import LABS, MAKERS, follow, key_paths, sample
from tests.released.signatures import as_text

SIDE = "habit is_bug unexplained closer_at max_ulp clues".split()
FIELDS = {
    "tensor": "shape dtype ndim size",
    "format": """name dtype bits exponent_bits fraction_bits bias eps max smallest_normal
        smallest_subnormal has_infinity""",
    "fields": "sign exponent fraction",
    "compare": """ok count mismatches nan_mismatches inf_mismatches max_abs max_rel max_ulp
        min_rtol min_atol region worst""",
    "diagnose": "verdict closer habits blame cancellation examples "
    + " ".join(f"{side}.{field}" for side in ("actual", "expected") for field in SIDE),
    "tolerance": "rtol atol caught missed pytest_line bugs correct exact unstable",
    "audit": """ok count partial max_ulp worst_input worst_actual worst_exact worst_abs max_abs
        wrong_nan wrong_inf wrong_zero inaccurate length_dependent length_effect problem reproducer
        findings[].kind findings[].low findings[].high findings[].wrong findings[].max_ulp
        findings[].max_abs""",
    "sweep": """frontier rows[].operator rows[].dtype rows[].rtol rows[].atol rows[].ok
        rows[].mismatches rows[].total""",
    "explain": "graph expanded kernels bytes_moved notes",
    "explained kernel": "source ops bytes_moved bytes_read bytes_written",
    "verdict": "ok status message hint",
}

REPORTS = "compare diagnose tolerance audit sweep explain".split()
METHODS = dict.fromkeys(REPORTS, "plot to_dict _repr_html_") | {
    "tensor": "from_numpy asnumpy item tolist astype reshape sum mean amax amin __array__",
    "cell": "set_inputs set_train set_grad",
    "operator": "__call__ gradient reference gradient_reference",
    "format": "round cast spacing neighbours fields encode decode values to_dict",
    "verdict": "to_dict",
}

# These say (*inputs, **attributes) but take less, so the calls that work are written out.
NO_ARGUMENTS = "abs square sqrt rsqrt exp log sigmoid tanh".split()
AS_THEY_WORK = {f"tensor.{name}": "()" for name in NO_ARGUMENTS} | {"tensor.pow": "(y, /)"}


def fields():
    listed = {name: paths.split() for name, paths in FIELDS.items()}
    for name, paths in listed.items():
        for path in paths:
            follow(sample(name), path)  # a slip in the lists above must not be pinned
    return listed


def methods():
    return AS_THEY_WORK | {
        f"{name}.{method}": as_text(getattr(sample(name), method))
        for name, names in METHODS.items()
        for method in names.split()
    }


def controls(make):
    lab = make()
    names = list(lab.controls)
    lab.close()
    return names


def files():
    with_dict = [name for name in MAKERS if hasattr(sample(name), "to_dict")]
    return {
        "fields.json": fields(),
        "methods.json": methods(),
        "dict_keys.json": {name: sorted(key_paths(sample(name).to_dict())) for name in with_dict},
        "formats.json": {name: each.to_dict() for name, each in wb.formats.FORMATS.items()},
        "labs.json": {name: controls(make) for name, make in LABS.items()},
    }
