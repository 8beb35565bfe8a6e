"""What every result object has in common: it prints well as text and as HTML."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any


class Report:
    """A subclass gives `__str__` and `to_dict`, and `_repr_html_` if it has more than the text."""

    def to_dict(self) -> dict[str, Any]:
        """The result as plain numbers, strings, lists and dicts."""
        raise NotImplementedError

    def __str__(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return html_code(str(self))


def text_table(rows: Iterable[Sequence[Any]]) -> str:
    """Columns that line up."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


# Each of these escapes its text. They set no colours, so they suit any theme.


def html_code(text: str) -> str:
    return f"<pre>{escape(text)}</pre>"


def html_paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def html_folded(summary: str, text: str, is_open: bool = False) -> str:
    tag = "<details open>" if is_open else "<details>"
    return f"{tag}<summary>{escape(summary)}</summary>{html_code(text)}</details>"


def html_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        each = (f'<{tag} style="text-align:left">{escape(str(cell))}</{tag}>' for cell in cells)
        return f"<tr>{''.join(each)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return (
        f"<table><thead>{line('th', header) if header else ''}</thead><tbody>{body}</tbody></table>"
    )
