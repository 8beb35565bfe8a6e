"""Why does my allclose fail, and what tolerance should I use? See docs/numerics.md."""

from workbench.numerics import formats
from workbench.numerics.auditing import audit
from workbench.numerics.comparing import assert_close, compare
from workbench.numerics.diagnosing import diagnose
from workbench.numerics.program import exact
from workbench.numerics.sweeping import sweep
from workbench.numerics.tolerances import tolerance
from workbench.numerics.ulp import ulp_error

__all__ = [
    "assert_close",
    "audit",
    "compare",
    "diagnose",
    "exact",
    "formats",
    "sweep",
    "tolerance",
    "ulp_error",
]
