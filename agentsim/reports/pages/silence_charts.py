"""How long the silences were, and where they went."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from agentsim.records.files import ms
from agentsim.reports.pages import plotting
from agentsim.reports.pages.page import Chart
from agentsim.reports.pages.plotting import Json, Mark, Series, axis, label, ticks
from agentsim.reports.sections import Parts, less_unanswered, part_name, shown_parts
from agentsim.reports.wording import NO_REPLY, format_ms
from agentsim.results.model import Result
from agentsim.results.statistics import PERCENTILES, nearest_rank
from agentsim.results.tally import Tally

INTERVALS = (
    "Vertical bars are 90% intervals. A hollow mark has no upper bound, from too few turns or from turns "
    "with no reply."
)

_CURVE_POINTS = 100
_CURVE_TICKS = (0, 50, 75, 90, 95, 99, 99.9, 99.99, 99.999, 99.9999)
_PART_COLOURS = {
    "endpointing": "#a9b4c0",
    "asr": plotting.BLUE,
    "llm": plotting.ORANGE,
    "tts": plotting.GREEN,
    "leading_silence": plotting.PINK,
    "network": plotting.SKY,
    "tool": plotting.OLIVE,
}


def silence_limits(results: Sequence[Result]) -> dict[str, float]:
    """Finds the SLO's limits on silence that all the results share, by percentile."""
    first, *others = ({name: check.limit for name, check in run.slo.items()} for run in results)
    return {
        name.removeprefix("silence_"): limit
        for name, limit in first.items()
        if name.startswith("silence_") and all(other.get(name) == limit for other in others)
    }


def percentile_chart(runs: Mapping[str, tuple[Result, Tally]]) -> Chart:
    series = []
    for style, (name, (result, tally)) in enumerate(runs.items()):
        marks = [
            Mark(_nines(fraction), key, result.silence_ms[key], result.silence_bounds_ms[key])
            for key, fraction in PERCENTILES.items()
        ]
        if tally.scored:
            series.append(Series(name, _curve(tally), "lines", style))
        series.append(Series(name, marks, "markers", style))
    furthest = max(float(mark.x) for line in series for mark in line.marks)
    x = axis(
        "share of turns",
        range=[0, furthest * 1.02],
        **ticks({_nines(share / 100): f"{share:g}%" for share in _CURVE_TICKS}),
    )
    limits = silence_limits([result for result, _ in runs.values()])
    return Chart(
        "percentiles",
        "The silence that each share of turns stayed within",
        f"The scale stretches to the right, to show the slowest turns. {INTERVALS}",
        plotting.silence_figure(series, x, limits, "silence"),
    )


def _nines(fraction: float) -> float:
    return round(-math.log10(1 - fraction), 4)


def _curve(tally: Tally) -> list[Mark]:
    ranked = np.sort(tally.series().silences)
    # It runs on just far enough to take in the slowest turn.
    shares = 1 - np.geomspace(1, min(0.01, 0.8 / ranked.size), _CURVE_POINTS)
    return [
        Mark(_nines(share), f"p{100 * share:.6g}", ms(float(ranked[nearest_rank(ranked.size, share) - 1])))
        for share in sorted({*shares.round(7).tolist(), *PERCENTILES.values()})
    ]


def mean_breakdown(results: Mapping[str, Result]) -> Iterator[Chart]:
    """Charts the mean parts of the silence of results that have scored turns."""
    rows = {
        less_unanswered(name, 1 - run.turns.answered / run.turns.scored): shown_parts(run.breakdown_ms)
        for name, run in results.items()
        if shown_parts(run.breakdown_ms) or not run.turns.answered
    }
    if any(rows.values()):
        yield breakdown_chart(rows, "Each bar is the mean of the answered turns.")


def breakdown_chart(rows: Mapping[str, Parts], caption: str) -> Chart:
    """Stacks the parts of the silence in a bar for each row. A row with no parts had no reply."""
    parts = dict.fromkeys(part for row in rows.values() for part in row)
    data = [
        _bars(part, part_name(part), rows) for part in parts if any(row.get(part) for row in rows.values())
    ]
    totals = [sum(row.values()) if row else None for row in rows.values()]
    # Names sit above their bars, so that a phone's width goes to the bars.
    notes = [
        {"x": 0, "y": -index + 0.22, "xanchor": "left", "yanchor": "bottom", "showarrow": False}
        | {"text": f"{label(name)}: <b>{NO_REPLY if total is None else format_ms(total)}</b>"}
        for index, (name, total) in enumerate(zip(rows, totals, strict=True))
    ]
    endless = [
        {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": -index - 0.22, "y1": -index + 0.22}
        | {"fillcolor": plotting.WASH, "line": {"width": 0}}
        for index, total in enumerate(totals)
        if total is None
    ]
    most = max([1.0, *filter(None, totals)])
    x = axis("", range=[0, most * 1.02], **plotting.duration_ticks(plotting.round_steps(most)))
    y = {"visible": False, "fixedrange": True, "range": [0.6 - len(rows), 0.7]}
    figure = plotting.figure(
        data,
        x,
        y,
        110 + 62 * len(rows),
        barmode="stack",
        annotations=notes,
        shapes=endless,
        uniformtext={"mode": "hide", "minsize": 11},
    )
    caption += " Hatched parts were spent waiting in a queue."
    return Chart("breakdown", "What the caller was waiting for", caption, figure)


def _bars(part: str, name: str, rows: Mapping[str, Parts]) -> Json:
    values, queue = [row.get(part) for row in rows.values()], part.endswith("_queue")
    marker: Json = {"color": _PART_COLOURS.get(part.removesuffix("_queue"), plotting.GREY)}
    if queue:
        marker["pattern"] = {"shape": "/", "size": 6, "solidity": 0.35}
    return {
        "type": "bar",
        "orientation": "h",
        "name": label(name),
        "x": values,
        "y": [-index for index in range(len(rows))],
        "width": 0.44,
        "marker": marker,
        "text": "" if queue else label(name),
        "textposition": "inside",
        "insidetextanchor": "middle",
        "textangle": 0,
        "textfont": {"color": "#0b1016", "size": 11},
        "hovertext": [format_ms(value) for value in values],
        "hoverinfo": "text+name",
    }
