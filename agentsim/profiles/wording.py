"""What a calibration and a validation say."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentsim.profiles.validation import Comparison, Validation
from agentsim.reports.blocks import Answer, Block, Paragraph, Table, Warnings
from agentsim.reports.wording import NO_VALUE, format_ms, number, percent
from agentsim.results.model import Figures

_COST_WORDS = {
    "per_audio_second": "a second",
    "per_char": "a character",
    "per_prompt_token": "a prompt token",
    "per_token": "a token",
}
_OF_THE_MACHINE = ("other_load", "cpu_steal", "generator_lag", "worker_restarted", "failed_turns")
_OF_THE_PROFILE = ("engine_differs", "outside_calibration", "single_stream_profile", "estimated_costs")


def profile_report(profile: Mapping[str, Any]) -> Iterator[Block]:
    rows = []
    for name, engine in profile["engines"].items():
        costs, errors = engine["costs"], engine["fit_error"]
        terms = [
            costs.get("fixed"),
            *(f"{costs[key]} {per}" for key, per in _COST_WORDS.items() if key in costs),
        ]
        rows.append(
            [
                name,
                " + ".join(filter(None, terms)),
                f"{engine['fast']['scale'] - 1:+.0%} to {engine['slow']['scale'] - 1:+.0%}",
                number(max(costs.get("crowding", {}).values(), default=None), "{:.2f}x"),
                costs["memory"],
                percent(errors["alone"]),
                percent(errors.get("mixes")),
            ]
        )
    headers = ["engine", "cost alone", "range", "worst\ncrowding", "memory", "fit error\nalone", "in mixes"]
    yield Table(headers, rows, labels=(0, 1))
    yield Paragraph(
        "The range allows for the machine's drift and the fit's error. Verdicts follow its slow end."
    )
    if profile["notes"]:
        yield Warnings(profile["notes"])


def validation_report(validation: Validation) -> Iterator[Block]:
    measured = [point for point in validation.points if point.measured]
    if bounded := sum(point.silence_ms["p50"].inside is not None for point in measured):
        inside = f"{validation.medians_inside} of {bounded}"
        yield Answer(f"{inside} measured medians are inside their predicted intervals.")
    if bounded < len(measured):
        yield Paragraph("Some points have too few turns for an interval. Raise --turns or --duration.")
    yield Paragraph(
        f"Mean absolute error: {_by_percentile(validation.mean_absolute_error)}\n"
        f"Worst absolute error: {_by_percentile(validation.worst_absolute_error)}"
    )
    rows = [
        [
            {"p50": point.label, "p90": f"{point.turns} turns"}.get(name, ""),
            name,
            format_ms(silence.predicted),
            _interval(silence),
            format_ms(silence.measured) + ("*" if silence.inside is False else ""),
            number(silence.error, "{:+.1%}"),
            percent(silence.between_repeats),
            number(point.drift, "{:+.1%}") if name == "p50" else "",
        ]
        for point in validation.points
        for name, silence in point.silence_ms.items()
    ]
    yield Table(["", "", "predicted", "90% interval", "measured", "error", "between\nrepeats", "drift"], rows)
    if any(one.inside is False for point in measured for one in point.silence_ms.values()):
        yield Paragraph("* outside its interval")
    if warnings := _warnings(validation):
        yield Warnings(warnings)


def _interval(silence: Comparison) -> str:
    if silence.low is None:
        return NO_VALUE
    return f"{format_ms(silence.low)} " + (
        "or more" if silence.high is None else f"to {format_ms(silence.high)}"
    )


def _by_percentile(errors: Figures) -> str:
    return ", ".join(f"{name} {number(error, '{:.1%}')}" for name, error in errors.items())


def _warnings(validation: Validation) -> list[str]:
    """The first of each kind that bears on the comparison."""
    found: dict[str, str] = {}
    for point in validation.points:
        for result in (point.predicted, *point.measured):
            for warning in result.warnings:
                if warning.code in _OF_THE_MACHINE + _OF_THE_PROFILE:
                    found.setdefault(warning.code, f"{point.label}: {warning.message}")
    return list(found.values())
