"""These tests need real MindSpore. Its CPU device stands in for the NPU throughout."""

import warnings

import pytest

import workbench as wb
from workbench.backends.ascend import STAND_IN, StandInWarning

MODES = {
    "pynative": {"mode": wb.PYNATIVE_MODE, "enable_graph_kernel": False},
    "graph": {"mode": wb.GRAPH_MODE, "enable_graph_kernel": False},
    "graph-kernel": {"mode": wb.GRAPH_MODE, "enable_graph_kernel": True},
}


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setenv(STAND_IN, "CPU")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", StandInWarning)
        yield


@pytest.fixture
def ascend(stand_in):
    with wb.settings(device_target="Ascend"):
        yield


@pytest.fixture(params=MODES)
def each_mode(request, ascend):
    with wb.settings(**MODES[request.param]):
        yield request.param
