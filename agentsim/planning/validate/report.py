"""Words a validation as one table."""

from collections.abc import Iterator
from pathlib import Path

from agentsim.planning.report import Report
from agentsim.planning.validate.result import PredictionError, ValidationPlan
from agentsim.reports.blocks import Block, Paragraph, Table
from agentsim.reports.provenance import provenance
from agentsim.reports.wording import NO_VALUE, format_ms, number, percent


def validation_report(plan: ValidationPlan, folder: Path) -> Report:
    insides = [point.silence_ms["p50"].inside for point in plan.points if point.measured]
    said = [] if insides else ["Nothing has been measured yet."]
    if bounded := len(insides) - insides.count(None):
        said.append(
            f"{plan.medians_inside} of {bounded} measured medians are inside their predicted intervals."
        )
    if None in insides:
        said.append("Some points have too few turns for an interval. Raise --turns or --duration.")
    return Report("Validation", " ".join(said), _body(plan), provenance=provenance(plan.results))


def _body(plan: ValidationPlan) -> Iterator[Block]:
    for word, errors in {"Mean": plan.mean_absolute_error, "Worst": plan.worst_absolute_error}.items():
        each = ", ".join(f"{name} {number(error, '{:.1%}')}" for name, error in errors.items())
        yield Paragraph(f"{word} absolute error: {each}")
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
        for point in plan.points
        for name, silence in point.silence_ms.items()
    ]
    yield Table(["", "", "predicted", "90% interval", "measured", "error", "between\nrepeats", "drift"], rows)
    if any(silence.inside is False for point in plan.points for silence in point.silence_ms.values()):
        yield Paragraph("* It is outside its interval.")


def _interval(silence: PredictionError) -> str:
    above = "or more" if silence.high is None else f"to {format_ms(silence.high)}"
    return NO_VALUE if silence.low is None else f"{format_ms(silence.low)} {above}"
