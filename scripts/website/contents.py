"""The site's sidebar. It is added to the README as Sphinx reads it, and so is in no page."""

from sphinx.application import Sphinx

from workbench.cli.manual import GROUPS


def grouped(documents: set[str]) -> dict[str, list[str]]:
    """Every lesson and page. One that no group names is under "More"."""
    groups = {"Lessons": sorted(name for name in documents if name.startswith("notebooks/"))}
    for caption, pages in GROUPS.items():
        groups[caption] = [f"docs/{page}" for page in pages.split() if f"docs/{page}" in documents]
    groups["More"] = sorted(documents.difference(*groups.values()))
    return {caption: names for caption, names in groups.items() if names}


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    if name == app.config.root_doc:
        for caption, names in grouped(app.env.found_docs - {name}).items():
            lines = ["```{toctree}", ":hidden:", f":caption: {caption}", "", *names, "```"]
            source[0] += "\n\n" + "\n".join(lines)


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
