"""Figures as plotly's JSON.

Linear axes start at zero. A silence with no value is drawn in a strip of its own above the axis, so that
it can be taken neither for a short one nor for a gap in the data.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Literal

from agentsim.reports.wording import NO_REPLY, format_ms, printable
from agentsim.results.model import Bounds

Json = dict[str, Any]
Mode = Literal["lines", "markers", "lines+markers"]

# After Okabe and Ito's colours, which colour-blind readers tell apart, in tones for light and dark paper.
BLUE, ORANGE, GREEN, PINK, SKY, OLIVE, GREY = COLOURS = (
    "#2f8fd0", "#e69f00", "#009e73", "#cc79a7", "#7cc6f0", "#a39a2c", "#8d99a8",
)  # fmt: skip
_LIMIT = {"color": "#788493", "width": 2, "dash": "dash"}  # unlike any series
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon")
_DASHES = ("solid", "dash", "dot", "dashdot")
WASH = "rgba(213,94,0,0.15)"  # behind whatever had no reply
_CLEAR = "rgba(0,0,0,0)"
_WIDEST_LINEAR = 12  # times the lowest limit or value; beyond that, the axis is logarithmic


@dataclass(frozen=True)
class Mark:
    x: float | str
    where: str  # x in words
    value: float | None
    bounds: Bounds | None = None
    missing: str = NO_REPLY  # what it means to have no value


@dataclass(frozen=True)
class Series:
    name: str
    marks: Sequence[Mark]
    mode: Mode = "lines+markers"
    style: int = 0  # series with the same one look alike
    faint: bool = False


def label(text: str) -> str:
    """Escapes text, since plotly obeys tags in whatever it draws."""
    return escape(text if text.isprintable() else printable(text), quote=False)


def axis(title: str, **settings: Any) -> Json:
    return {
        "title": {"text": label(title), "standoff": 10},
        "automargin": True,
        "fixedrange": True,  # so that a finger on the chart scrolls the page
        "zeroline": False,
        "rangemode": "tozero",
    } | settings


def ticks(names: Mapping[float, str]) -> Json:
    return {"tickvals": list(names), "ticktext": [label(name) for name in names.values()]}


def figure(data: Sequence[Json], x: Json, y: Json, height: int = 360, **layout: Any) -> Json:
    common = {
        "height": height,
        "margin": {"l": 8, "r": 16, "t": 16, "b": 8},
        "paper_bgcolor": _CLEAR,
        "plot_bgcolor": _CLEAR,
        "showlegend": True,
        "legend": {"orientation": "h", "traceorder": "normal", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "hoverlabel": {"namelength": -1},
        "xaxis": {"showgrid": False, "linecolor": GREY, "ticks": "outside", "tickcolor": GREY} | x,
        "yaxis": {"ticklabelstandoff": 6} | y,
    }
    return {"data": data, "layout": common | layout}


def line_style(index: int) -> Json:
    return {"color": COLOURS[index % len(COLOURS)], "dash": _DASHES[index % len(_DASHES)], "width": 2}


def limit_line(name: str, value: float) -> Json:
    """Draws a line across the plot, which is named in the legend."""
    across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": value, "y1": value}
    return across | {"line": _LIMIT, "name": label(name), "showlegend": True}


def silence_figure(series: Sequence[Series], x: Json, limits: Mapping[str, float], title: str) -> Json:
    """Plots silences in ms, with a line for each of the `limits`, which are by percentile."""
    marks = [mark for line in series for mark in line.marks]
    values = [*(mark.value for mark in marks if mark.value is not None), *limits.values()]
    highs = [mark.bounds.high or 0.0 for mark in marks if mark.bounds]
    least, most = min(values, default=0), max([*values, *highs], default=0)
    if least >= 1 and most > _WIDEST_LINEAR * least:
        floor, ceiling = least / 1.5, most * 1.25
        steps = (1, 2, 5) if ceiling < 500 * floor else (1,)
        marked = duration_ticks([step * 10.0**power for power in range(9) for step in steps])
        y = axis(f"{title} (log scale)", type="log", range=[math.log10(floor), math.log10(ceiling)], **marked)
    else:
        floor, ceiling = 0, max(1.0, most * 1.08)
        y = axis(title, range=[0, ceiling], **duration_ticks(round_steps(ceiling)))
    lines = [limit_line(f"SLO: {name} within {format_ms(ms)}", ms) for name, ms in limits.items()]
    last = {line.name: line for line in series}  # series with one name share a place in the legend
    data = [_trace(line, floor, ceiling) | {"showlegend": line is last[line.name]} for line in series]
    if lost := [line for line in series if any(mark.value is None for mark in line.marks)]:
        return _with_strip(data, lost, x, y, lines)
    return figure(data, x, y, shapes=lines)


def _with_strip(data: list[Json], lost: Sequence[Series], x: Json, y: Json, shapes: list[Json]) -> Json:
    rows = list(dict.fromkeys(line.name for line in lost))
    data += [_missing_trace(line, rows.index(line.name)) for line in lost]
    why = dict.fromkeys(mark.missing for line in lost for mark in line.marks if mark.value is None)
    bottom = max(0.7, 0.95 - 0.04 * len(rows))
    strip = axis("", domain=[bottom, 1], range=[-0.8, len(rows) - 0.2], showgrid=False, ticklabelstandoff=6)
    strip |= {"tickvals": [(len(rows) - 1) / 2], "ticktext": [" or<br>".join(why)]}
    wash = {"type": "rect", "xref": "paper", "yref": "paper", "x0": 0, "x1": 1, "y0": bottom, "y1": 1}
    wash |= {"fillcolor": WASH, "line": {"width": 0}, "layer": "below"}
    return figure(data, x, y | {"domain": [0, bottom - 0.03]}, 400, shapes=[*shapes, wash], yaxis2=strip)


def round_steps(most: float) -> list[float]:
    """Chooses up to six round steps from zero."""
    sizes = (size * 10.0**power for power in range(16) for size in (1, 2, 5))
    step = next(size for size in sizes if most <= 6 * size)
    return [step * count for count in range(int(most / step) + 1)]


def duration_ticks(marked: Sequence[float]) -> Json:
    return ticks({ms: f"{ms / 1000:g} s" if ms >= 1000 else f"{ms:g} ms" for ms in marked})


def _trace(series: Series, floor: float, ceiling: float) -> Json:
    marks, line = series.marks, line_style(series.style)
    symbol = _SYMBOLS[series.style % len(_SYMBOLS)]
    unbounded = [mark.bounds is not None and mark.bounds.high is None for mark in marks]
    marker = {"color": line["color"], "size": 8, "symbol": [symbol + "-open" * flag for flag in unbounded]}
    trace = _points(series, marks) | {
        "y": [mark.value for mark in marks],
        "mode": series.mode,
        "line": line if series.mode == "lines" else line | {"dash": "solid"},
        "cliponaxis": False,
        "marker": {"color": GREY, "size": 5, "opacity": 0.55} if series.faint else marker,
    }
    if any(mark.bounds for mark in marks):
        below, above = zip(*(_reach(mark, floor, ceiling) for mark in marks), strict=True)
        bars = {"color": line["color"], "thickness": 1.5, "width": 0}
        trace["error_y"] = bars | {"array": above, "arrayminus": below, "symmetric": False}
    return trace


def _reach(mark: Mark, floor: float, ceiling: float) -> tuple[float, float]:
    """Measures an error bar below and above its mark. An interval with no bound runs to the edge."""
    if mark.value is None or mark.bounds is None:
        return 0, 0
    low, high = mark.bounds.low, mark.bounds.high
    return mark.value - max(low or 0, floor), (ceiling if high is None else high) - mark.value


def _missing_trace(series: Series, row: int) -> Json:
    marks = [mark for mark in series.marks if mark.value is None]
    colour = GREY if series.faint else line_style(series.style)["color"]
    return _points(series, marks) | {
        "y": [row] * len(marks),
        "yaxis": "y2",
        "mode": "markers",
        "marker": {"symbol": "x", "size": 9, "color": colour},
        "showlegend": False,
    }


def _points(series: Series, marks: Sequence[Mark]) -> Json:
    said = [mark.missing if mark.value is None else format_ms(mark.value) for mark in marks]
    return {
        "name": label(series.name),
        "legendgroup": label(series.name),
        "offsetgroup": label(series.name),
        "x": [label(mark.x) if isinstance(mark.x, str) else mark.x for mark in marks],
        "text": [label(f"{mark.where}: {words}") for mark, words in zip(marks, said, strict=True)],
        "hoverinfo": "text+name",
    }
