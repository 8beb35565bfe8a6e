"""The folder that `workbench lab` makes, as a learner sees it in JupyterLab."""

import pytest
from playwright.sync_api import expect

from tests.browser.jupyterlab import command, jupyterlab
from tests.course.handins import BLANK_DOUBLE, IMPORT, MODULE, SHARE
from workbench import cli
from workbench.cli.manual import open_pages_rendered


@pytest.fixture(scope="module")
def folder(server):
    assert cli.main(["lab", str(server.folder / "course"), "--copy-only"]) == 0
    return server.folder / "course"


def test_a_link_opens_the_manual_at_its_heading_and_the_manual_leads_back(server, folder):
    page = server.open("course/06_tolerances.ipynb")
    page.locator('a[href*="manual/widgets.md"]').first.click()
    manual = page.locator(".jp-MarkdownViewer:visible")
    expect(manual.get_by_role("heading", name="Tolerance lab")).to_be_in_viewport()
    expect(manual.locator("h1")).not_to_be_in_viewport()

    command(page, "markdownviewer:open", path="course/manual/teaching.md")
    manual.get_by_role("link", name="2 Floats and ULPs").click()
    page.wait_for_function(
        "jupyterapp.shell.currentWidget.context.path === 'course/02_floats.ipynb'"
    )
    page.close()


def test_a_page_of_the_manual_opens_rendered_from_the_list_of_files(tmp_path, browser, monkeypatch):
    monkeypatch.setenv("JUPYTER_CONFIG_PATH", "")
    open_pages_rendered()
    with jupyterlab(tmp_path, browser) as server:
        cli.main(["lab", str(server.folder), "--copy-only"])
        page = server.open("01_tour.ipynb")
        command(page, "filebrowser:go-to-path", path="manual")
        page.locator(".jp-DirListing-item", has_text="00_contents.md").dblclick()
        manual = page.locator(".jp-MarkdownViewer:visible")
        manual.get_by_role("link", name="Glossary", exact=True).click()
        expect(manual.locator("h1")).to_contain_text("Glossary")
        manual.get_by_role("link", name="Contents", exact=True).click()
        expect(manual.locator("h1")).to_contain_text("Contents of the manual")
        page.close()


def test_progress_has_the_verdicts_saved_by_one_kernel_and_those_of_another(server, folder):
    answer = BLANK_DOUBLE.replace("raise NotImplementedError", "return x + x")
    first = server.run("course/first.ipynb", [MODULE, MODULE, answer])
    command(first, "docmanager:save")
    first.close()

    second = server.run("course/second.ipynb", [IMPORT, SHARE, "course.progress()"])
    shown = second.locator(".jp-CodeCell").nth(2).locator(".jp-OutputArea")
    for words in ("You have 2 of", "✓ double", "✓ share", "· blend"):
        expect(shown).to_contain_text(words)
    second.close()
