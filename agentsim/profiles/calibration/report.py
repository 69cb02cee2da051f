"""Words the profile that a calibration has made."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentsim.reports.blocks import Block, Paragraph, Table, Warnings
from agentsim.reports.wording import number, percent

_COST_WORDS = {
    "per_audio_second": "a second",
    "per_char": "a character",
    "per_prompt_token": "a prompt token",
    "per_token": "a token",
}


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
