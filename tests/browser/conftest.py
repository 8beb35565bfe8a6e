import pytest
from playwright.sync_api import expect

from tests.browser.jupyterlab import PATIENCE, chromium, jupyterlab

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="session")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def server(tmp_path_factory, browser):
    with jupyterlab(tmp_path_factory.mktemp("jupyterlab"), browser) as running:
        yield running
