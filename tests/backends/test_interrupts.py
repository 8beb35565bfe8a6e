"""Ctrl-C waits for the compiler."""

import signal

import numpy as np
import pytest
from numba.core import event

import workbench as wb
from workbench.backends.cpu import native


class Interrupting(event.Listener):
    """Presses Ctrl-C at the start of each of numba's passes."""

    started = ended = 0

    def on_start(self, _):
        self.started += 1
        signal.raise_signal(signal.SIGINT)

    def on_end(self, _):
        self.ended += 1


@pytest.mark.parametrize("shown", [False, True], ids=["to run", "to show"])
def test_an_interrupt_arrives_after_the_compile_and_harms_nothing(shown, tmp_path, monkeypatch):
    x, scaled = np.ones(5, np.float32), wb.operator(lambda x: x * 1.234375)
    wb.ops.neg(x)
    monkeypatch.setenv("WORKBENCH_CACHE_DIR", str(tmp_path))
    use = (lambda: native.assembly(wb.source(scaled))) if shown else (lambda: scaled(x))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        keys = Interrupting()
        with event.install_listener("numba:run_pass", keys), pytest.raises(KeyboardInterrupt):
            use()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert keys.started == keys.ended > 10
    assert scaled(x).tolist() == [1.234375] * 5
