"""Results as plain arrays, and their comparison with those of a release."""

import numpy as np

# Last bits may improve, and differ between machines. A 16-bit result is rounded from float32.
ULPS = {2: 1, 4: 8, 8: 8}
EPS = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23, "float64": 2.0**-52}


def as_arrays(result):
    return [np.array(each) for each in (result if isinstance(result, tuple) else [result])]


def assert_same(actual, expected):
    """NumPy is the judge, so that a fault in `wb.compare` cannot hide one elsewhere."""
    assert [(a.dtype, a.shape) for a in actual] == [(e.dtype, e.shape) for e in expected]
    for now, then in zip(actual, expected, strict=True):
        if then.dtype.name in EPS:
            rtol = ULPS[then.itemsize] * EPS[then.dtype.name]
            np.testing.assert_allclose(now.astype(float), then.astype(float), rtol=rtol)
        else:
            np.testing.assert_array_equal(now, then)
