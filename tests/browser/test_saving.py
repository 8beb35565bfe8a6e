"""Run a notebook, move its controls, save it, restart JupyterLab, and open it again."""

import base64
import re

import nbformat
import pytest
from playwright.sync_api import expect

from scripts.run_notebooks import tidy
from tests.browser.jupyterlab import boxes, command, control, jupyterlab, type_in, widget

CELLS = ["import workbench as wb", 'wb.explore("leaky_relu")', "wb.ui.float_inspector()"]
SHOWN = "async image => [...new Uint8Array(await (await fetch(image.src)).arrayBuffer())]"


def last_picture(page, cell, change):
    """The PNG that the widget shows after a change, once the notebook holds it too."""
    lab = widget(page, cell)
    picture = lab.locator("img")
    before = picture.get_attribute("src")
    change(lab)
    expect(picture).not_to_have_attribute("src", before)
    address = "data:image/png;base64," + base64.b64encode(bytes(picture.evaluate(SHOWN))).decode()
    held = page.locator(".jp-CodeCell").nth(cell).locator(".jp-RenderedImage img")
    expect(held).to_have_attribute("src", address)
    return address


def copy(folder, name, change=lambda notebook: None):
    """Trust goes by content, so a copy with one more comment is as someone else's notebook."""
    notebook = nbformat.read(folder / "trusted.ipynb", as_version=4)
    notebook.cells[0].source += f"  # {name}"
    change(notebook)
    nbformat.write(notebook, folder / f"{name}.ipynb")


@pytest.fixture(scope="module")
def restarted(tmp_path_factory, browser):
    folder = tmp_path_factory.mktemp("saving")
    with jupyterlab(folder, browser) as server:
        page = server.run("trusted.ipynb", CELLS)
        pictures = [
            last_picture(page, 1, lambda lab: type_in(lab, "alpha", "0.37")),
            last_picture(page, 2, lambda lab: control(lab, "format").select_option("bfloat16")),
        ]
        save(page)
        page.close()
    copy(server.folder, "untrusted")
    copy(server.folder, "tidied", tidy)  # as the lessons are saved
    with jupyterlab(folder, browser) as server:
        yield server, pictures


def saved_picture(server, name, cell):
    outputs = nbformat.read(server.folder / name, as_version=4).cells[cell].outputs
    [png] = [each.data["image/png"] for each in outputs if "image/png" in each.data]
    return f"data:image/png;base64,{png}"


def save(page):
    command(page, "docmanager:save")
    page.wait_for_function("!jupyterapp.shell.currentWidget.model.dirty")


def test_a_reload_and_then_a_restart_of_the_kernel(server):
    page = server.run("reloaded.ipynb", [CELLS[0], "wb.ui.attention_lab()", CELLS[2]])
    widget(page, 2)
    save(page)
    unsaved = last_picture(page, 2, lambda lab: control(lab, "format").select_option("bfloat16"))
    page.on("dialog", lambda dialog: dialog.accept())  # "Leave without saving?"
    page.reload()
    held = page.locator(".jp-RenderedImage img")
    expect(held.nth(1)).to_have_attribute("src", unsaved)
    changed = last_picture(page, 1, lambda lab: type_in(lab, "step", "3"))
    assert page.evaluate("jupyterapp.shell.currentWidget.model.dirty")
    save(page)
    assert [saved_picture(server, "reloaded.ipynb", k) for k in (1, 2)] == [changed, unsaved]
    expect(held.locator("visible=true")).to_have_count(0)

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(held.locator("visible=true")).to_have_count(2)
    expect(page.locator(".jupyter-widgets-disconnected").locator("visible=true")).to_have_count(0)
    note = page.locator(".jp-OutputArea-output:has(> .workbench-saved)").first
    expect(note).to_be_visible()
    assert "Run the cell" in note.evaluate("part => getComputedStyle(part, '::before').content")
    page.close()


@pytest.mark.parametrize("name", ["trusted", "untrusted", "tidied"])
def test_the_last_pictures_are_shown_without_running(restarted, name):
    server, pictures = restarted
    page = server.open(f"{name}.ipynb")
    is_trusted = page.evaluate("jupyterapp.shell.currentWidget.model.cells.get(1).trusted")
    assert is_trusted == (name == "trusted")
    shown = page.locator(".jp-RenderedImage img").locator("visible=true")
    expect(shown).to_have_count(2)
    assert [each.get_attribute("src") for each in shown.all()] == pictures
    complaints = page.get_by_text(re.compile("model not found|Loading widget|workbench-saved"))
    expect(complaints).to_have_count(2 * is_trusted)  # there, but out of sight
    assert complaints.locator("visible=true").count() == 0

    if name != "tidied":
        command(page, "notebook:run-all-cells")
        expect(boxes(widget(page, 1), "alpha")).to_have_value("0.2")
        expect(shown).to_have_count(0)
    page.close()
