"""One description of a result, from which both its text and its HTML are made."""

import dataclasses
import math
import textwrap
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from workbench.introspection.report import Report, html_code, html_paragraph, html_table, text_table


class Table(NamedTuple):
    header: Sequence[str]  # empty for rows of a label and a value
    rows: Sequence[Sequence[Any]]


class Code(NamedTuple):
    text: str


Part = str | Table | Code


class Summary(Report):
    """A subclass is a dataclass with `_parts`: a headline, then sentences, tables and code."""

    def _parts(self) -> list[Part]:
        raise NotImplementedError

    def __bool__(self) -> bool:
        """Each subclass says when it is true. By Python's default, `assert result` never fails."""
        raise NotImplementedError

    def __str__(self) -> str:
        headline, *parts = self._parts()
        return "\n".join([str(headline), *(textwrap.indent(_text(part), "  ") for part in parts)])

    def _repr_html_(self) -> str:
        headline, *parts = self._parts()
        return f"<div><p><b>{escape(str(headline))}</b></p>{''.join(map(_html, parts))}</div>"

    def to_dict(self) -> dict[str, Any]:
        names = [field.name for field in dataclasses.fields(self)]  # type: ignore[arg-type]
        if hasattr(self, "ok"):
            names.insert(0, "ok")
        return {name: jsonable(getattr(self, name)) for name in names if name[0] != "_"}


def _text(part: Part) -> str:
    if isinstance(part, Table):
        return text_table([part.header, *part.rows] if part.header else part.rows)
    if isinstance(part, Code):
        return textwrap.indent(part.text, "    ")
    return textwrap.fill(part, 96, break_on_hyphens=False, break_long_words=False)


def _html(part: Part) -> str:
    if isinstance(part, Table):
        return html_table(*part)
    return html_code(part.text) if isinstance(part, Code) else html_paragraph(part)


def jsonable(value: Any) -> Any:
    """JSON has no NaN or infinity, so those become the strings that `float` reads back."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if isinstance(value, int | str | None) else str(value)


def digits_for(dtype: str) -> int:
    """How many significant digits tell two values of this dtype apart."""
    return 17 if dtype == "float64" else 9 if dtype == "float32" else 5


def number(value: Any, digits: int = 3) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(number(each, digits) for each in value)})"
    return str(value) if isinstance(value, int) else f"{value:.{digits}g}"


def share(part: int, whole: int) -> str:
    """Such as "3 of 1,000 (0.3%)". Only all of them is 100%."""
    percent = 100 * part / max(whole, 1)
    shown = min(percent, 99.9) if part < whole else percent
    return f"{part:,} of {whole:,} ({shown:.3g}%)"


def rounded_up(value: float, digits: int = 2) -> float:
    """A short decimal that is no smaller, so that a printed tolerance still passes."""
    if not 0 < value < math.inf:
        return value
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    near = float(f"{mantissa}e{exponent}")
    above = f"{float(mantissa) + 10.0 ** (1 - digits):.{digits - 1}f}e{exponent}"
    return near if near >= value else float(above)


def index_text(index: Sequence[int]) -> str:
    return f"[{', '.join(map(str, index))}]"


def unravel(flat: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(int(k) for k in np.unravel_index(flat, shape)) if shape else ()
