"""The widgets in real JupyterLab, moved by keyboard and mouse."""

import io
import json
import re

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import workbench as wb
from scripts.run_notebooks import tidy
from tests.browser.jupyterlab import command, control, widget

# For each widget, a slider and the key to press on it, or a list and what to choose from it.
MOVES = {
    "explore": ("alpha", "ArrowRight"),
    "float_inspector": ("format", "bfloat16"),
    "tolerance_lab": ("rtol", "ArrowLeft"),
    "fusion_viewer": ("pass", "expand"),
    "summation_lab": ("count", "ArrowRight"),
    "roofline": ("dtype", "float16"),
}
# An operator whose compilation waits for the test, so that the notice cannot come and go unseen.
SLOW = """
import os, time

@wb.operator
def slow(x):
    '''<img src=x onerror="window.wasInjected = true">'''
    while os.path.exists("wait"):
        time.sleep(0.05)
    return x * x

wb.explore(slow)
"""
CELLS = ["import workbench as wb", *(f"wb.ui.{name}()" for name in MOVES), SLOW]


@pytest.fixture(scope="module")
def page(server):
    return server.run("widgets.ipynb", CELLS)


def named(page, name):
    return widget(page, 1 + list(MOVES).index(name))


def pixels(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("L")).astype(int)


def changes_the_picture(lab, action):
    picture = lab.locator("img").first
    before, address = pixels(picture), picture.get_attribute("src")
    action()
    expect(picture).not_to_have_attribute("src", address)
    picture.evaluate("image => image.decode()")
    expect(lab.get_by_text("Working…")).to_have_count(0)
    assert lab.get_by_role("alert").count() == 0
    after = pixels(picture)
    assert after.std() > 10, "the picture is blank"
    return before.shape != after.shape or np.sum(np.abs(before - after) > 60) > 100


def test_every_widget_is_covered():
    assert sorted(MOVES) == sorted(wb.ui.__all__)


@pytest.mark.parametrize("name", MOVES)
def test_a_control_changes_the_picture(page, name):
    lab, (description, how) = named(page, name), MOVES[name]
    moved = control(lab, description)
    move = moved.press if how.startswith("Arrow") else moved.select_option
    assert changes_the_picture(lab, lambda: move(how))


def test_typing_a_number_and_flipping_its_sign(page):
    lab = named(page, "float_inspector")
    number = control(lab, "number")
    number.fill("1.5")
    assert changes_the_picture(lab, lambda: number.press("Enter"))
    assert changes_the_picture(lab, lab.locator(".widget-toggle-button").first.click)
    expect(number).to_have_value("-1.5")


def test_an_error_appears_in_the_widget(page):
    lab = named(page, "explore")
    readout = lab.locator('.widget-slider:has(label:text-is("alpha")) .widget-readout')
    readout.fill("0")
    readout.press("Enter")
    expect(lab.get_by_role("alert")).to_contain_text("alpha must be finite and not 0")
    control(lab, "alpha").press("ArrowRight")
    expect(lab.get_by_role("alert")).to_have_count(0)
    expect(lab.locator("img")).to_be_visible()


def test_a_compile_shows_that_it_is_working(server, page):
    lab = widget(page, len(CELLS) - 1)
    (server.folder / "wait").touch()
    try:
        control(lab, "dtype").select_option("float32")
        expect(lab).to_contain_text("Working…")
    finally:
        (server.folder / "wait").unlink()
    expect(lab).not_to_contain_text("Working…")


def test_a_users_text_is_not_run(page):
    expect(widget(page, len(CELLS) - 1)).to_contain_text("<img src=x onerror=")
    assert page.evaluate("window.wasInjected") is None


@pytest.mark.parametrize("theme", ["Dark", "Light"])
def test_text_is_legible_in_each_theme(page, theme):
    command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
    expect(page.locator("body")).to_have_attribute("data-jp-theme-name", f"JupyterLab {theme}")
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    lab = named(page, "explore")
    control(lab, "source").select_option("CPU kernel")
    cell = named(page, "float_inspector").locator("td").first
    for part in (lab.get_by_text("The identity above zero"), lab.locator("pre"), cell):
        shades = pixels(part)
        assert (np.median(shades) < 128) == (theme == "Dark")
        assert np.abs(shades - np.median(shades)).max() > 120


@pytest.mark.parametrize("trusted", [False, True])
def test_a_saved_notebook_shows_pictures_without_running(server, page, trusted):
    executed = page.evaluate("JSON.stringify(jupyterapp.shell.currentWidget.model.toJSON())")
    notebook = nbformat.from_dict(json.loads(executed))
    tidy(notebook)  # as the lessons are saved
    name = f"saved_{trusted}.ipynb"
    for cell in notebook.cells:
        cell.metadata.pop("trusted", None)
    notebook.cells[0].source += f"  # {name}"  # trust goes by content
    nbformat.write(notebook, server.folder / name)
    if trusted:
        server.trust(name)
    saved = server.open(name)
    is_trusted = "jupyterapp.shell.currentWidget.model.cells.get(1).trusted"
    assert saved.evaluate(is_trusted) == trusted
    pictures = saved.locator(".jp-RenderedImage img")
    expect(pictures).to_have_count(len(CELLS) - 1)
    assert min(pictures.evaluate_all("all => all.map(each => each.naturalWidth)")) > 700
    assert saved.get_by_text(re.compile("model not found|Loading widget")).count() == 0
    saved.close()
