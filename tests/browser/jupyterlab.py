"""A real JupyterLab on loopback, in the Chromium on PATH. The redraw benchmark uses it too."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

PATIENCE = 120  # seconds. Every wait is for a condition, so only a failure takes this long.

_SETTINGS = {
    # Otherwise cells that are out of sight are not in the page at all.
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
_IS_IDLE = """() => {
    const panel = window.jupyterapp?.shell.currentWidget;
    return panel?.sessionContext?.session?.kernel?.status === "idle";
}"""
_HAS_RUN = """() => {
    const cells = [...window.jupyterapp.shell.currentWidget.model.cells];
    return cells.every(cell => !cell.sharedModel.source || cell.executionCount)
        || cells.some(cell => cell.outputs.toJSON().some(each => each.output_type === "error"));
}"""


@dataclass
class JupyterLab:
    folder: Path
    url: str
    token: str
    browser: Browser

    def open(self, name: str) -> Page:
        page = self.browser.new_page(viewport={"width": 1100, "height": 1000})
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(f"{self.url}lab/workspaces/{Path(name).stem}/tree/{name}?token={self.token}")
        page.wait_for_function(_IS_IDLE)
        return page

    def run(self, name: str, cells: Sequence[str]) -> Page:
        """Write a notebook, open it, and run all of it."""
        blank: dict[str, Any] = {
            "cell_type": "code",
            "metadata": {},
            "outputs": [],
            "execution_count": None,
        }
        notebook = {
            "cells": [blank | {"id": f"c{k}", "source": text} for k, text in enumerate(cells)],
            "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
            "nbformat": 4,
            "nbformat_minor": 5,
        }
        (self.folder / name).write_text(json.dumps(notebook))
        page = self.open(name)
        command(page, "notebook:run-all-cells")
        page.wait_for_function(_HAS_RUN)
        errors = page.locator('[data-mime-type="application/vnd.jupyter.stderr"]').all_inner_texts()
        if errors:
            raise RuntimeError(f"{name} wrote errors: {errors}")
        return page


def command(page: Page, name: str, **arguments: Any) -> None:
    page.evaluate(
        "async ([n, a]) => { await jupyterapp.commands.execute(n, a) }", [name, arguments]
    )


def widget(page: Page, cell: int) -> Locator:
    """The widget under a cell, once it shows its picture."""
    found = page.locator(".jp-CodeCell").nth(cell).locator(".workbench-lab")
    expect(found.locator("img").first).to_be_visible(timeout=PATIENCE * 1000)
    return found


def control(lab: Locator, description: str) -> Locator:
    """What takes the keyboard in the control with this label."""
    labelled = f'.widget-inline-hbox:has(> label:text-is("{description}"))'
    return lab.locator(labelled).locator(".noUi-handle, select, input").first


def type_in(lab: Locator, description: str, text: str, box: int = 0) -> None:
    """Into a box beside the slider with this label."""
    field = boxes(lab, description).nth(box)
    field.fill(text)
    field.press("Enter")


def boxes(lab: Locator, description: str) -> Locator:
    return lab.locator(f'.workbench-slider:has(label:text-is("{description}")) input')


@contextmanager
def chromium() -> Iterator[Browser]:
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        raise RuntimeError("No chromium on PATH; on Debian: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def jupyterlab(folder: Path, browser: Browser) -> Iterator[JupyterLab]:
    """All of its state is under `folder`, so the user's own Jupyter is left alone.

    To restart it, start another in the same folder.
    """
    environment, token = _environment(folder), secrets.token_hex()
    notebooks = folder / "notebooks"
    notebooks.mkdir(exist_ok=True)
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={_free_port()}",
        f"--IdentityProvider.token={token}",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    with open(folder / "server.log", "w") as log:
        arguments = [sys.executable, "-m", "jupyterlab", *options]
        server = subprocess.Popen(arguments, cwd=notebooks, env=environment, stdout=log, stderr=log)
    try:
        yield JupyterLab(notebooks, _wait_for(server, folder), token, browser)
    finally:
        server.terminate()  # it shuts its kernels down first
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()


def _environment(folder: Path) -> dict[str, str]:
    names = "JUPYTER_CONFIG_DIR JUPYTER_DATA_DIR JUPYTER_RUNTIME_DIR IPYTHONDIR"
    names += " JUPYTERLAB_SETTINGS_DIR JUPYTERLAB_WORKSPACES_DIR"
    for plugin, settings in _SETTINGS.items():
        path = folder / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    return os.environ | {name: str(folder / name) for name in names.split()}


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _wait_for(server: "subprocess.Popen[bytes]", folder: Path) -> str:
    """The server's address, which it writes down once it listens."""
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        if "is running at" in (folder / "server.log").read_text():
            [path] = (folder / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json")
            return str(json.loads(path.read_text())["url"])
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{(folder / 'server.log').read_text()}")
