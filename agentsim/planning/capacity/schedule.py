"""How each run of a capacity search is laid out: its load, its warm-up and its length."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from agentsim.planning.series import MAX_TURNS, SEARCH_TURNS, Budget
from agentsim.planning.study import Study
from agentsim.reports.wording import counted, span
from agentsim.results.judge import allowance
from agentsim.results.statistics import ALPHA, turns_needed

CEILING = 1000

_SCOUTING_TURNS = 150
_SCOUTING_SECONDS = 30.0  # on the wall clock, where a few calls make few turns
_FIRST_TURNS = 600
_FIRST_MEASURED_TURNS = 400
_MOST_TURNS_WITH_A_RANGE = 10_000  # by then the doubt of the runs is far inside that of the costs
_GROWTH = 4
_TURNS_A_CALL = 4  # at the least, so that a run of many calls is not over in a moment
_SMALLEST_RATE = 1e-4

Length = dict[str, Any]  # the scenario key that ends a run


@dataclass(frozen=True)
class Limits:
    """How far a search goes. Turns and seconds are those scored in its longest run."""

    ceiling: int = CEILING
    turns: int | None = None
    seconds: float | None = None
    until_decided: bool = False  # which lifts those two


class Schedule:
    """Raises BadInput."""

    def __init__(self, study: Study, limits: Limits) -> None:
        self.limits = Limits(limits.ceiling, MAX_TURNS, None, True) if limits.until_decided else limits
        self.on_wall_clock, self.has_uncertainty = study.on_wall_clock, study.has_uncertainty
        self.turns_per_call = fmean(len(dialogue.turns) for dialogue in study.scenario.calls.dialogues)
        self._study = study.at("slow")
        self._turn_seconds = study.scenario.call_seconds / self.turns_per_call
        self._strictest = _strictest_allowance(study)
        self._turns = self._ladder()

    @property
    def rounds(self) -> int:
        return len(self._turns)

    @property
    def most_turns(self) -> int:
        return 0 if self.on_wall_clock or self.limits.seconds else self._turns[-1]

    @property
    def alpha(self) -> float:
        """The chance of error that each round may spend, since each is another chance to pass a load."""
        return ALPHA / self.rounds

    @property
    def turns_to_pass(self) -> int:
        """With no miss at all."""
        return turns_needed(1 - self._strictest, self.alpha)

    def length(self, calls: float, number: int, seconds_left: float = math.inf) -> Length:
        """Of a run in that round. On the wall clock it ends within `seconds_left`."""
        limits = self.limits
        floor = math.ceil(calls * max(_TURNS_A_CALL, self.turns_per_call)) << number
        turns = min(max(self._turns[number], floor), limits.turns or math.inf)
        most = limits.seconds or math.inf
        if self.on_wall_clock:
            spare = 0.9 * seconds_left - self.lines(math.ceil(calls), {"duration": "1s"}).seconds
            most = min(most, max(spare, 1.0), math.inf if number else _SCOUTING_SECONDS)
        last = number == self.rounds - 1 and limits.seconds and not limits.turns
        if last or turns / calls * self._turn_seconds > most:
            return {"duration": f"{most:.3f}s"}
        return {"turns": turns}

    def guessing_length(self, calls: int) -> Length:
        """Enough for a figure, though not for its bounds."""
        scouting = self.length(calls, 0)
        return {"turns": max(scouting["turns"], self._turns[1])} if "turns" in scouting else scouting

    def lines(self, calls: int, length: Length, baseline: bool = False) -> Study:
        """That many, always busy, whatever load the scenario has. With a range, at its slow end."""
        load = self._study.scenario.load
        ramp = {"ramp": f"{load.ramp:.3f}s"} if "ramp" in load.model_fields_set else {}
        return self._under({"concurrency": calls, **ramp}, length, baseline)

    def arrivals(self, per_hour: float, length: Length) -> Study:
        return self._under({"arrival_rate": f"{per_hour:.6f}/h"}, length, baseline=False)

    def forecast(self, calls: int, budget: Budget) -> str:
        """How long a search on the wall clock will take, if its answer is near that many calls."""
        scouting, *longer = (self.lines(calls, self.length(calls, one)).seconds for one in range(self.rounds))
        seconds = 5 * scouting + 3 * sum(longer)
        takes = (
            f"This takes about {span(seconds)} if the limit is near {counted(calls, 'call')}, and longer if "
            "it is lower, since fewer calls make fewer turns."
        )
        if budget.left < seconds:
            return f"{takes} It will stop after {span(budget.left)}, with the best answer by then."
        return f"{takes} --budget or Ctrl-C ends it sooner, with the best answer by then."

    def _under(self, load: dict[str, Any], length: Length, baseline: bool) -> Study:
        """It warms up for as long as a run does by default, on either clock, or longer if it was told to."""
        own = self._study.scenario
        changes = {"load": load, "warmup": None, "baseline": baseline and own.baseline, **length}
        study = self._study.with_changes(changes | {"slo.blocked_rate": None})  # a matter of the lines
        longer = own.warmup and own.warmup > study.scenario.scored_from
        return study.with_changes({"warmup": f"{own.warmup:.3f}s"}) if longer else study

    def _ladder(self) -> list[int]:
        """Turns in a run of each round. The wall clock has time for one round, unless more are asked for."""
        first, turns = _FIRST_MEASURED_TURNS if self.on_wall_clock else _FIRST_TURNS, self.limits.turns
        first = max(first, round(first * 0.01 / self._strictest))
        asked = turns or self.limits.seconds
        if self.on_wall_clock and not (turns and turns > _GROWTH * first):
            return [_SCOUTING_TURNS, turns or first]
        most = turns or max(
            _MOST_TURNS_WITH_A_RANGE if self.has_uncertainty else SEARCH_TURNS, _GROWTH * first
        )
        ladder = [_SCOUTING_TURNS]
        while first * (2 if asked else 1) <= most:
            ladder.append(first)
            first *= _GROWTH
        return [*ladder, most] if asked else ladder


def _strictest_allowance(study: Study) -> float:
    scenario = study.scenario
    allowed = [allowance(name, limit) for name, limit in study.slo.items() if name != "blocked_rate"]
    if not allowed:
        lack = "has no limit on silence or underruns" if study.slo else "is missing"
        fix = "add one such as `slo: {silence_p95: 1200ms}`, or use --set slo.silence_p95=1200ms"
        raise scenario.origin.at("slo").error(f"{lack}, and capacity is the most calls that meet it; {fix}")
    if min(allowed) < _SMALLEST_RATE:
        problem = f"no run can show a rate under {_SMALLEST_RATE:.2%}; allow that or more, such as 1%"
        raise scenario.origin.at("slo", "underrun_rate").error(problem)
    return min(*allowed, 0.5)
