"""Combines the engines' ranges into one for the whole silence.

Every engine's error has a part that is the machine's, which they all share, and a part of its own. The own
parts seldom all go the same way, so an end of the agent's range is not every engine's end at once. It is the
likeliest way for the silence to get that far, which reliability engineers call the design point.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from agentsim.records.turn import STAGES, StageName
from agentsim.results.model import Result

Reach = Mapping[StageName, float]  # how far each stage goes, from its middle at 0 to its own end at 1

_COMMON = 0.5  # the machine's share of an engine's variance: its host, its clocks and how it is set up
_BUSIEST = 0.9  # from here on, an engine's queue is all that matters


class Sensitivity(NamedTuple):
    """Says what an engine's slow end does to a single call."""

    stage: StageName
    stage_ms: float  # that its whole stage adds to the silence
    own_ms: float  # that it adds to its own requests, in all
    utilisation: float


def sensitivities(middle: Result, slow: Result) -> dict[str, Sensitivity]:
    """Compares two runs of one call, which had the same luck."""
    scored_ms, found = slow.clock.scored_until_ms - slow.clock.scored_from_ms, {}
    for name, engine in slow.engines.items():
        stage_ms = (slow.breakdown_ms.get(engine.stage) or 0) - (middle.breakdown_ms.get(engine.stage) or 0)
        running_ms, usual_ms = engine.running_ms or 0, middle.engines.get(name, engine).running_ms or 0
        places = engine.replicas * (engine.slots or math.inf)
        busy = engine.requests * running_ms / places / (scored_ms or math.inf)
        found[name] = Sensitivity(engine.stage, stage_ms, engine.requests * (running_ms - usual_ms), busy)
    return found


def stage_doubts(engines: Iterable[Sensitivity], calls: int) -> dict[StageName, float]:
    """Gives the ms that each stage's slow end adds to the silence with that many calls.

    A queue multiplies a change of service time by 1 / (1 - utilisation) squared.
    """
    doubts = dict.fromkeys(STAGES, 0.0)
    for stage, stage_ms, _, utilisation in engines:
        doubts[stage] = max(doubts[stage], stage_ms / (1 - min(calls * utilisation, _BUSIEST)) ** 2)
    return doubts


def design_point(doubts: Mapping[StageName, float]) -> Reach:
    """A stage that holds all the doubt goes to its end, and takes the others half way with the machine."""
    together, apart = sum(doubts.values()), math.hypot(*doubts.values())
    whole = math.sqrt(_COMMON * together**2 + (1 - _COMMON) * apart**2)
    return {
        stage: round((_COMMON * together + (1 - _COMMON) * doubt) / whole, 2) if whole else 1.0
        for stage, doubt in doubts.items()
    }


def partway(middle: Any, end: Any, reach: float) -> Any:
    """Moves an estimate's costs that share of the way to an end, on the scale of ratios."""
    match middle, end:
        case dict(), dict():
            return {key: partway(middle.get(key), cost, reach) for key, cost in end.items()}
        case str(), str() if middle != end and middle.endswith("ms") and end.endswith("ms"):
            return f"{partway(float(middle[:-2]), float(end[:-2]), reach):.6g}ms"
        case float(), float() if middle:
            return middle * (end / middle) ** reach
    return end
