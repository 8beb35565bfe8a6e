"""The docs describe the product as it is."""

import functools
import re

import pytest

import workbench as wb
from scripts import write_docs
from tests.support import ROOT
from workbench.ops.operations import _grad_ops

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

RUN_ELSEWHERE = {
    "numerics",  # tests/numerics/test_reports.py
    "teaching",  # tests/course/test_checking.py
    "torch",  # tests/peers/from_torch/test_docs.py
}
NOT_RUN_HERE = "|".join(
    [
        r"^(import|from) (torch|triton|transformers|cupy|mindspore)\b",
        r'device_target="Ascend"',  # needs MindSpore
        r"^@kernel  # compiled by",  # printed by wb.source
        r"^# workbench/catalog/",  # tests/catalog/test_one_definition.py
    ]
)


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


@pytest.mark.parametrize("page", PAGES[1:], ids=lambda page: page.name)
def test_a_page_opens_with_a_sentence_and_then_an_example(page):
    opening = page.read_text(encoding="utf-8").partition("\n## ")[0]
    assert re.match(r"# .+\n\n(?!```|[|])", opening)
    assert re.search(r"^```(python|sh|console)$", opening, re.MULTILINE)


def examples_of(page):
    """A block marked `py` is a signature or a fragment. One marked `python` must run."""
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [block for block in blocks if not re.search(NOT_RUN_HERE, block, re.MULTILINE)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.stem not in RUN_ELSEWHERE and examples_of(page)],
    ids=lambda page: page.name,
)
def test_the_examples_run(page):
    code = "\n".join(examples_of(page))
    assert "assert" in code
    exec(code, {"__name__": "example"})


@pytest.mark.slow
def test_the_pytest_file_that_opens_the_page_on_testing_passes(monkeypatch):
    """To keep this quick, the search stops after its first ten cases."""
    monkeypatch.setattr(wb, "assert_kernel", functools.partial(wb.assert_kernel, cases=10))
    names = {"__name__": "example"}
    exec(examples_of(ROOT / "docs" / "testing-kernels.md")[0], names)
    names["test_softmax"]()


def test_the_readme_leads_to_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in text_of("README.md")
    ] == []


def test_a_formula_of_the_table_holds_nothing_that_markdown_would_change():
    formulas = re.findall(r"\| \$(.*?)\$ \|", text_of("docs/operators.md"))
    assert len(formulas) == text_of("docs/operators.md").count("$") / 2 > 0
    assert [each for each in formulas if re.search(r"\\[^a-zA-Z ]|[<>|*`]|^ | $", each)] == []
