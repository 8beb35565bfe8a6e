"""The docs describe the product as it is."""

import re

import pytest

import workbench as wb
from scripts import write_docs
from tests.support import ROOT
from workbench.ops.operations import _grad_ops

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_generated_pages_are_current():
    for path, text in write_docs.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"


@pytest.mark.parametrize(
    ("module", "page"),
    [
        (wb, "api"),
        (wb.ops, "api"),
        (_grad_ops, "api"),
        (wb.nn, "api"),
        (wb.context, "api"),
        (wb.primitives, "own-operators"),
    ],
)
def test_every_public_name_exists_and_is_listed(module, page):
    code = " ".join(re.findall(r"`([^`]+)`", text_of(f"docs/{page}.md").replace("```", "`")))
    assert all(hasattr(module, name) for name in module.__all__)
    assert set(module.__all__) - set(re.findall(r"\w+", code)) == set()


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/api.md",
        "docs/transformers.md",
        "docs/own-operators.md",
        "docs/low-precision.md",
        "docs/models.md",
        "docs/testing-kernels.md",
    ],
)
def test_the_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", text_of(page), re.DOTALL)
    assert any("assert" in block for block in blocks)
    exec("\n".join(blocks), {"__name__": "example"})


def test_links_lead_somewhere_and_the_readme_leads_to_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in text_of("README.md")
    ] == []
