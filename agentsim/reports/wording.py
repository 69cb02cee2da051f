"""Numbers as a person reads them."""

import math
from collections.abc import Sequence

from agentsim.results.model import Result
from agentsim.secrets import hide

NO_VALUE = "-"
NO_REPLY = "no reply"
FINDINGS = {"pass": "met", "fail": "missed", "inconclusive": "undecided"}  # what became of a limit

_PER_UNIT = {"%": 100, " ms": 1, " s": 0.001}
_MOST_PLACES = 6


def format_ms(milliseconds: float | None) -> str:
    if milliseconds is None:
        return NO_VALUE
    if milliseconds < 999.5:
        return f"{max(0.0, milliseconds):.0f} ms"
    return f"{milliseconds / 1000:.{2 if milliseconds < 9995 else 1}f} s"


def silence(milliseconds: float | None) -> str:
    """Words a silence of scored turns, where None can only mean that they were not answered."""
    return NO_REPLY if milliseconds is None else format_ms(milliseconds)


def format_eta(seconds: float) -> str:
    """Words a wait no more exactly than it can be foreseen."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def percent(fraction: float | None) -> str:
    """A few are never rounded to none, nor nearly all to all."""
    if fraction is None:
        return NO_VALUE
    places = 1 if 0 < abs(fraction) < 0.0995 else 0
    if 0 < (margin := min(abs(fraction), abs(1 - fraction))) < 0.00501 and fraction < 1:
        places = max(1, min(4, math.ceil(-math.log10(margin) - 2.02)))
    return f"{fraction:.{places}%}"


def size(megabytes: float | None) -> str:
    if megabytes is None:
        return NO_VALUE
    return f"{megabytes:.0f} MB" if megabytes < 999.5 else f"{megabytes / 1000:.1f} GB"


def number(value: float | None, pattern: str = "{:.2f}") -> str:
    return NO_VALUE if value is None else pattern.format(value)


def slo_figure(key: str, value: float | None, beside: float | None = None) -> str:
    """Words a figure with enough places to read as over, at or under the one that it stands beside."""
    usual = percent(value) if key.endswith("_rate") else silence(value)
    if value is None or beside is None:
        return usual
    digits = usual.rstrip("% ms")
    unit, fewest = usual.removeprefix(digits), len(digits.partition(".")[2])
    own, other = (round(figure * _PER_UNIT[unit], _MOST_PLACES) for figure in (value, beside))
    for places in range(fewest, _MOST_PLACES + 1):
        if (round(own, places) > other, round(own, places) < other) == (own > other, own < other):
            break
    return usual if places == fewest else f"{own:.{places}f}{unit}"


def slo_limit(key: str, limit: float) -> str:
    """Words a limit unrounded, since a figure beside it could otherwise read as on its other side."""
    return slo_figure(key, limit, limit)


def silence_at(result: Result, figure: str) -> str:
    return silence(result.silence_ms[figure]) if result.turns.scored else NO_VALUE


def slo_part(key: str) -> str:
    what, _, percentile = key.partition("_")
    return {"silence": f"{percentile} silence", "answer": f"{percentile} time to the answer"}.get(
        what, key.replace("_", " ")
    )


def finding(verdict: str | None, seems_missed: bool) -> str:
    """Words what became of a limit, or what is likely to where that is not decided."""
    if verdict == "inconclusive":
        return "likely missed" if seems_missed else "likely met"
    return FINDINGS.get(verdict or "", NO_VALUE)


def counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def in_a_list(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"


def printable(text: str) -> str:
    """Removes secrets, and anything that a terminal would obey, from users' and servers' text."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in hide(text))


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def format_seconds(seconds: float) -> str:
    """Words a time to the second, in the two largest units that it has: 45 s, 2 min 30 s, 1 h."""
    if 0 < seconds < 1:
        return f"{seconds:.2g} s"
    minutes, rest = divmod(round(seconds), 60)
    parts = [(minutes // 1440, "d"), (minutes // 60 % 24, "h"), (minutes % 60, "min"), (rest, "s")]
    first = next((place for place, (count, _) in enumerate(parts) if count), 3)
    return " ".join(f"{count} {unit}" for count, unit in parts[first : first + 2] if count) or "0 s"
