"""Every number that a verdict depends on, each with where it comes from.

u is a format's unit roundoff, half its spacing at 1. "Calibrated" means chosen so that no sound
kernel of `python -m benchmarks.verdicts` is rejected; docs/verdict-scores.md has the outcome.
"""

import math

# The noise of one float32 operation, as a standard deviation in units of u times its result.
# The limit below is LIMIT times these, so an IEEE operation may be off by 4u, which is 2 to 4 ULP.
IEEE = 0.35
DIVISION = 0.5  # and roots. PTX ISA: div.full.f32 is within 2 ULP
ELEMENTARY = 1.0  # CUDA's Programming Guide: expf, logf, tanhf and erfcf are within 4 ULP
FORMULA = 0.9  # the least for an operator of several steps, which another kernel orders otherwise
RESULT = 1.5  # the least for the result of a program with sums, which may be 2 ULP off throughout
EQUAL_ROWS = 3  # u of the result, where a root and a reciprocal are off alike in every row
# Where a gradient is small or 0, another algorithm may add up terms that cancel. Calibrated
RESIDUE = 16  # u of the gradient's usual size, at an exact 0, which covers a few hundred terms
REARRANGED = 1 / 3  # of the median deviation in its row, at least, for any element
FEW_ZEROS = 1 / 8  # of the elements. If no more are 0, they have the median deviation of all
TEXTBOOK = 0.6  # for the terms that cancel in a textbook formula: two roundings of them
# The 1 in exp(x) - 1 counts only up to this many times the largest result. Otherwise a kernel that
# lost every digit of every result would pass.
LARGEST_CANCELLATION = 32


def drift(count: int) -> float:
    """The deviation of a running sum of so many terms, in u times its size.

    It grows as √n (Higham and Mary, 2019). Each addition errs by 0.42u of a partial sum, and those
    are 1/√3 of the total in the mean, which gives 1/4. The 1.5 is for the steps around the sum.
    """
    return 1.5 + math.sqrt(count) / 4


# The same for 16-bit formats, in their own u
INSIDE = 0.8  # of an operator's inner values: about four roundings of 0.42u each
FUSED = 0.5  # of what even a fused kernel rounds once
# The error of a row's statistic scales or shifts the whole row. The squares add up to 1.
OWN_SHARE, ROW_SCALE_SHARE, ROW_SHIFT_SHARE = 0.7, 0.6, 0.4

# A tensor core truncates, so k terms lose k times these, in u: of the size of the terms, and of a
# result whose terms agree in sign. tests/numerics/test_error_model.py holds `tensor_core_matmul`,
# our bit-exact model, within them on every GPU.
TRUNCATION, TRUNCATION_OF_ONE_SIGN = 1 / 25, 0.6
PROMOTE_EVERY = 128  # float8 terms between float32 additions, as in the DeepSeek-V3 report
FAST_MATH = 2.0**-11  # PTX ISA: the largest relative error of tanh.approx.f32

# Monte Carlo arithmetic
REPLAYS, FEWEST_REPLAYS = 16, 3
STRESS = 6  # further pairs of replays have this much noise, either way, to find nearby jumps
MOST_STRESS_PAIRS = 4
SIGNED_STRESS = 4  # the same where there are no sums, and so no random draws
UNDERFLOW_DRAWS = 8  # of signs for subnormal values' errors. Two then always cancel once in 256
# Where there are jumps, a result that fails is held against further replays, of these strengths
CONTROLS, STRENGTHS = 24, (1, 2, 3)
STRAY_COUNT, STRAY_SIZE = 4, 2  # times the outliers of the worst of those, at most. Calibrated
# Further controls round these shares of the operators' results, and of the values inside them
CONTROL_RATES = ((1, 0), (1, 1), *[(0.5, 0.5)] * 6)
CONTROL_REACH = 3  # deviations. A result whose root mean square is above this meets no control
ROUNDING_LEAVES = 0.8  # of the squared error, at most, if a result plainly has that rounding
TIE_REPLAYS = 32  # a tie of three then looks like a tie of two once in 140,000 times

# The tests. Student's t with 16 degrees of freedom passes LIMIT twice in 10⁹ times.
LIMIT = 12  # deviations, for any one element
FAR_CHANCE = 1e-5  # under the mixed policy, few elements have a limit that noise passes so often
QUIET_LIMIT = 5  # for one element among others that show none of a policy's noise. Calibrated
RMS_LIMIT = 1.2  # deviations, for the root mean square. Calibrated
RMS_CAP = 5  # one element counts for no more, so that a rare jump is left to LIMIT
# A result that passes only narrowly is "inconclusive": if noise would go so far less often than
# this, or has so large a root mean square. Calibrated
NARROW_CHANCE, NARROW_RMS = 1e-3, 1.4
EDGE = 4  # times the deviation of float32 sums, whose like terms drift in orders that none replays
CHANCE = 1e-8  # that errors with no bias show one, in one test
SIGN_CHANCE = 1e-4  # the same for the signs of errors that are already suspiciously rare
LEAST_BIAS = 0.5  # of the kernel's own noise, which is never quite even. Calibrated
LEAST_CURVE = 0.75  # the same for a curve, which also fits part of a rounding's sawtooth
RIVAL_BIAS = 0.4  # of a bias. If one rounding has so much of it, a few could have it all
RIVAL_NOISE = 2  # times a result's errors, at most, for a control that rounds many values
FAULT_LEAVES = 0.1  # of the mean square error, at most, if a fault explains it. Calibrated
STEADY = 8  # float32 roundings that may go the same way everywhere, as a polynomial's error does
FEW_ROWS = 16  # with fewer, a bias is hard to tell from a rounding of each row's statistic,
FEW_ROWS_CHANCE = 0.02  # and is in doubt if the rows would agree so well less often than this
RUNNING_SUM_REACH = 200  # deviations. A result that is further off is not replayed term by term
LEAST_SHOWN = 0.03  # of a shortcut's noise, for a report to say that it would explain the result
NEARLY_ALL = 0.9  # of the elements, for a habit of rounding to be named
NOTABLE = 4  # times the error of one rounding, from which a report says where it comes from

# `tolerance`. k uniform errors add up to at most √(3k) deviations; long sums are nearer normal.
TOLERATED, TOLERATED_WITH_SUMS = 3.0, 4.0
EVERY_PRIMITIVE = 2  # times the noise, if each step inside an operator rounds. Calibrated
MARGIN = 1.25

# Budgets, in values of an elementwise operator. A report names each one that ran out.
REPLAY_BUDGET = 1 << 26  # for the replays of one envelope, or those of the bias test
RUNNING_SUM_BUDGET = 1 << 29  # for adding up term by term
CALL_COST = 4000  # of Python's own work in one call of a reference
SEARCH_BUDGET = 1 << 25  # for the replays that look for a partly fused habit
MOST_SEARCHED = 24  # operators, in that search
MOST_ROUNDINGS = 64  # controls that each round one value
MOST_KEPT_COST = 1 << 23  # of a program whose every value is kept, or each step replayed alone
MOST_KEPT_BYTES = 270 << 20  # of what is the same in every replay
