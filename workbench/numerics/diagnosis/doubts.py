"""The reasons that a report gives for the verdict "inconclusive"."""

from workbench.numerics.error_model import constants as c

_BETTER_INPUTS = (
    "Use inputs with a mean near 0 and a spread near 1, a random grad_output for a gradient, or a "
    "wider dtype."
)
ZEROS_PASS = (
    "On these inputs a kernel that wrote zeros would pass too: rounding alone can be as large as "
    f"the result, because large terms cancel or are magnified. {_BETTER_INPUTS}"
)
ALL_ZERO = (
    "The true result is 0 everywhere, in {}, so a kernel that wrote zeros would pass too. Use "
    "inputs whose results are near 1 in size and, for a gradient, a random grad_output."
)
WIPED_OUT = (
    "The error is {} the result. Rounding to 16 bits on the way could do that on these "
    "inputs, and so could a bug. Keep more in float32, or try inputs on which less cancels."
)
CANCELLED = (
    "The error is {} the result. On these inputs even float32 arithmetic could do that, and so "
    f"could a bug. {_BETTER_INPUTS}"
)
AT_THE_EDGE = (
    "The errors are at the very edge of what rounding to 16 bits on the way can give, and a small "
    "bug could give them too. Try a larger result, or the same kernel in float32."
)
JUMPS = (
    "Some elements are far off, but on these inputs so are those of sound kernels: a rounding can "
    f"make a jump, as when it ties the scores of a softmax. {_BETTER_INPUTS}"
)
LIKE_TERMS = (
    "The errors are a little beyond those of float32. Long sums of nearly equal terms can drift "
    "that far, and so could a very small bug. Try more varied inputs."
)
FEW_ROWS = (
    "The errors are biased: {}. In so few rows, a statistic of each row that was rounded to 16 "
    f"bits could do that, and so could a bug. Use at least {4 * c.FEW_ROWS} rows."
)
SHARED_ROUNDING = (
    "The errors are biased: {}. A value on the way is nearly the same everywhere, so rounding it "
    "to 16 bits could do that, and so could a bug. Try more varied inputs."
)
