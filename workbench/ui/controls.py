"""Controls and pieces of HTML of one look, with checks of the values that they start at."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from numbers import Real
from typing import Any

import ipywidgets as widgets
from pygments import formatters, highlight, lexers  # type: ignore[import-untyped]

from workbench.introspection.report import html_table
from workbench.ir import dtypes
from workbench.ui.drawing import number


def _look(description: str, width: int = 250) -> dict[str, Any]:
    return {
        "description": description,
        "tooltip": description,
        "style": {"description_width": "84px"},
        "layout": {"width": f"{width}px"},
    }


def row(*controls: Any) -> Any:
    """Side by side, on more lines if the window is narrow."""
    return widgets.Box(controls, layout={"flex_flow": "row wrap"})


def choice(
    description: str, options: Iterable[Any] | Mapping[str, Any], value: Any, who: str
) -> Any:
    """A drop-down list. `options` may map the text shown to its value."""
    pairs = list(
        options.items() if isinstance(options, Mapping) else ((str(x), x) for x in options)
    )
    if not any(type(value) is type(each) and value == each for _, each in pairs):
        allowed = ", ".join(repr(each) for _, each in pairs)
        raise ValueError(f"{who}: {description} must be one of {allowed}; got {value!r}")
    return widgets.Dropdown(options=pairs, value=value, **_look(description))


def dtype_choice(description: str, value: Any, who: str) -> Any:
    names = [dtype.name for dtype in dtypes.FLOATS]
    return choice(description, names, dtypes.as_dtype(value, who).name, who)


def text_box(description: str, value: str) -> Any:
    return widgets.Text(value, continuous_update=False, **_look(description, 380))


def slider(description: str, value: float, low: float, high: float) -> Any:
    """It widens, so that `value` can move both ways."""
    reach = float(round(value)) * 2 if abs(value) < 1e300 else value
    limits = {"min": min(low, reach), "max": max(high, reach), "step": 0.05}
    return widgets.FloatSlider(value, **limits, **_look(description, 377))


def range_slider(description: str, span: tuple[float, float]) -> Any:
    step = 10.0 ** math.floor(math.log10((span[1] - span[0]) / 10)) / 2
    reach = max(map(abs, span)) * 2.5
    reach = math.ceil(reach / step) * step  # so that the steps land on round numbers
    limits = {"min": -reach, "max": reach, "step": step, "readout_format": ".4"}
    return widgets.FloatRangeSlider(value=span, **limits, **_look(description, 377))


def steps_slider(description: str, options: Mapping[str, Any], value: Any) -> Any:
    pairs = list(options.items())
    return widgets.SelectionSlider(options=pairs, value=value, **_look(description, 377))


def log_slider(description: str, value: Any, who: str) -> Any:
    """Steps of 1, 2, 5 from 1e-17 to 1. Unlike ipywidgets' own log slider, it reaches 0."""
    value = finite(value, description, who)
    if value < 0:
        raise ValueError(f"{who}: {description} must be 0 or more, got {value!r}")
    return steps_slider(description, log_steps(value), value)


def log_steps(also: float) -> dict[str, float]:
    steps = [0.0, *(float(f"{m}e{k}") for k in range(-17, 0) for m in (1, 2, 5)), 1.0]
    return {number(each, 12): each for each in sorted([*steps, also])} | {number(also, 12): also}


def finite(value: Any, name: str, who: str) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{who}: {name} must be a number, got {value!r}")
    if not math.isfinite(result := dtypes.as_float(value)):
        raise ValueError(f"{who}: {name} must be finite, got {value!r}")
    return result


def html() -> Any:
    """A place for the pieces below. They escape their text, and take the theme's colours."""
    return widgets.HTML(layout={"max_width": "100%"})


def paragraph(text: str) -> str:
    style = "line-height:1.45;margin:4px 0;max-width:760px;overflow-wrap:anywhere"
    return f'<div style="{style}">{escape(text)}</div>'


def alert(text: str) -> str:
    style = "color:var(--jp-error-color1,#D32F2F);line-height:1.4"
    return f'<div role="alert" style="{style}">{escape(text)}</div>'


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    # The class is that of JupyterLab's own tables.
    style = "line-height:1.3;overflow-x:auto;padding:0;width:fit-content;max-width:100%"
    return f'<div class="jp-RenderedHTMLCommon" style="{style}">{html_table(header, rows)}</div>'


@functools.lru_cache(maxsize=32)
def code(text: str, language: str = "text") -> str:
    """JupyterLab's themes colour the classes that Pygments writes."""
    style = (
        "line-height:1.3;font-size:12px;font-family:var(--jp-code-font-family,monospace);"
        "max-height:26em;overflow:auto;margin:0;padding:8px;white-space:pre"
    )
    formatter = formatters.HtmlFormatter(prestyles=style)
    return str(highlight(text, lexers.get_lexer_by_name(language), formatter))
