import pytest

import workbench as wb


@pytest.fixture
def gpu():
    with wb.virtual_gpu() as device:
        yield device
