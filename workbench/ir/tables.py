"""Rows of cells as text and as HTML, for a format or a report to print itself with."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any


def text_table(rows: Iterable[Sequence[Any]]) -> str:
    """Columns that line up."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def html_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """The cells are escaped. No colours are set, so it suits any theme."""

    def line(tag: str, cells: Sequence[Any]) -> str:
        each = (f'<{tag} style="text-align:left">{escape(str(cell))}</{tag}>' for cell in cells)
        return f"<tr>{''.join(each)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return (
        f"<table><thead>{line('th', header) if header else ''}</thead><tbody>{body}</tbody></table>"
    )
