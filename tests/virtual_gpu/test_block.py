"""The block itself: how it nests, and when it patches a library."""

import contextlib
import sys
from types import SimpleNamespace

import pytest

import workbench as wb
from workbench.virtual_gpu import block
from workbench.virtual_gpu.sources.patching import functions_replaced


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A library that is not yet imported. Its `gpu()` names the GPU that it is patched for."""
    (tmp_path / "toy.py").write_text("def gpu(): return None")
    monkeypatch.syspath_prepend(tmp_path)

    def patched(gpu):
        return functions_replaced(sys.modules["toy"], gpu=lambda: gpu.spec.name)

    monkeypatch.setitem(sys.modules, "toy_front_end", SimpleNamespace(patched=patched))
    monkeypatch.setattr(block, "FRONT_ENDS", {"toy": "toy_front_end"})
    yield lambda: __import__("toy")
    sys.modules.pop("toy", None)


def test_a_library_is_patched_for_each_open_block_as_it_is_imported(library):
    finders = list(sys.meta_path)
    with wb.virtual_gpu() as outer:
        assert "toy" not in sys.modules
        with wb.virtual_gpu("L40S") as inner:
            taken = library().gpu
            assert (taken(), block.current()) == ("L40S", inner)
        assert (taken(), library().gpu(), block.current()) == ("A100", "A100", outer)
    assert (taken(), library().gpu(), block.current()) == (None, None, None)
    assert sys.meta_path == finders


def test_a_block_can_decorate_a_function_that_fails(library):
    @wb.virtual_gpu("l40s")
    def fail():
        raise KeyError(library().gpu())

    for _ in range(2):
        with pytest.raises(KeyError, match="L40S"):
            fail()
        assert library().gpu() is None


def test_blocks_may_end_out_of_order_as_two_threads_would_have_them(library):
    with contextlib.ExitStack() as first, contextlib.ExitStack() as second:
        first.enter_context(wb.virtual_gpu())
        second.enter_context(wb.virtual_gpu("L40S"))
        first.close()
        assert library().gpu() == "L40S"
    assert (library().gpu(), block.current()) == (None, None)


@pytest.mark.parametrize("name", ["H100", print])
def test_an_unknown_gpu_is_refused_at_once(name):
    with pytest.raises(ValueError, match="'A100' or 'L40S'"):
        wb.virtual_gpu(name)
