import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

import workbench as wb
from tests.support import python
from workbench import context


def test_defaults_and_a_light_import():
    printed = python("""
        import sys, workbench as wb
        print(*map(wb.get_context, ["mode", "device_target", "enable_graph_kernel", "rounding"]))
        for target in ("GPU", "Ascend", "CPU"):
            wb.set_context(device_target=target)
        heavy = "matplotlib ipywidgets numba.cuda numba_cuda torch jax mindspore".split()
        print([name for name in heavy if name in sys.modules])
    """)
    assert printed == "1 CPU False operator\n[]\n"


@pytest.mark.parametrize(
    "use",
    [
        "from workbench import bfloat16 as dtype",
        "from workbench.common.dtype import *; dtype = bfloat16",
        "dtype = wb.Tensor([1.0], 'bfloat16').dtype",
        "dtype = wb.ops.neg(np.ones(2).astype('bfloat16')).dtype",
        "import ml_dtypes; dtype = wb.ops.neg(np.ones(2, ml_dtypes.bfloat16)).dtype",
    ],
)
def test_every_way_to_name_bfloat16(use):
    printed = python(f"""
        import numpy as np, workbench as wb
        {use}
        print(dtype, dtype == wb.dtype.bfloat16, "bfloat16" in dir(wb.common.dtype))
    """)
    assert printed == "bfloat16 True True\n"


def test_set_context_reaches_every_thread_and_settings_only_its_own():
    def seen():
        return context.get_context("mode"), context.get_context("device_target")

    with ThreadPoolExecutor(1) as other, wb.settings(device_target="GPU"):
        wb.set_context(mode=wb.GRAPH_MODE)
        assert seen() == (0, "GPU")
        assert other.submit(seen).result() == (0, "CPU")
    assert seen() == (0, "CPU")


def test_settings_nest_and_are_undone_after_an_error():
    with wb.settings(rounding="kernel", device_target="GPU"):
        with pytest.raises(KeyError), wb.settings(rounding="primitive"):
            raise KeyError(wb.get_context("device_target"))
        assert wb.get_context("rounding") == "kernel"
    assert wb.get_context("rounding") == "operator"


def test_a_refused_change_changes_nothing():
    with pytest.raises(ValueError, match="rounding"):
        wb.set_context(mode=wb.GRAPH_MODE, rounding="up")
    assert wb.get_context("mode") == wb.PYNATIVE_MODE


def test_each_asyncio_task_has_its_own_settings():
    async def seen(rounding, turns):
        with wb.settings(rounding=rounding):
            for _ in range(turns):
                await asyncio.sleep(0)
            return wb.get_context("rounding")

    async def both():
        return await asyncio.gather(seen("kernel", 1), seen("primitive", 3))

    assert asyncio.run(both()) == ["kernel", "primitive"]
    assert wb.get_context("rounding") == "operator"
