import pytest
from playwright.sync_api import expect

from tests.browser.jupyterlab import PATIENCE, jupyterlab

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with jupyterlab(tmp_path_factory.mktemp("jupyterlab")) as running:
        yield running
