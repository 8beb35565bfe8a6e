"""`check_kernel` on MindSpore's own kernels and gradients."""

import mindspore
import pytest

import workbench as wb

OPTIONS = {"via": "mindspore", "dtypes": ["float32", "float16"], "cases": 6}


def test_a_product_and_its_gradients_pass():
    wb.assert_kernel(lambda a, b: a * b, "mul", ["m n"] * 2, grad=True, **OPTIONS)


def test_a_lost_gradient_is_found_and_reproduced():
    def kernel(a, b):
        return a * mindspore.ops.stop_gradient(b)

    report = wb.check_kernel(kernel, "mul", ["m n"] * 2, grad=1, **OPTIONS)
    assert report.failure.kind == "wrong gradient"
    with pytest.raises(AssertionError, match="bug"):
        exec(report.reproducer, {"__name__": "script"})
