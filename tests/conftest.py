import warnings

import pytest

import workbench as wb
from workbench.runtime.settings import current_settings


@pytest.fixture(autouse=True)
def default_context():
    """The context is process-wide, so each test must leave it as it found it."""
    before = vars(current_settings())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The GPU is simulated")
        yield
    wb.set_context(**before)
