"""The most calls that one machine holds within the SLO, and the machines that a demand needs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from agentsim.planning.capacity.answer import LoadPoint
from agentsim.planning.capacity.schedule import Length, Schedule
from agentsim.planning.capacity.search import ROUGH, UTMOST, Effort, Finding, Reading, Search
from agentsim.planning.capacity.sizing import (
    Demand,
    Sizing,
    Traffic,
    fewest_machines,
    lines_needed,
    size_fleet,
)
from agentsim.planning.points import Point, verdict_word
from agentsim.planning.series import OutOfTime, Series
from agentsim.planning.study import Study
from agentsim.planning.trial import Hopeless, Outcome, Trial, setup_error
from agentsim.profiles.schema import CostCase
from agentsim.reports.wording import counted, span
from agentsim.results.model import Result

_NOTICEABLE_TURNS = 2000  # a prediction of more keeps its user waiting
_NEAR = 1.05  # lines with regular callers can keep a lucky spacing for a whole run, which its bounds miss
_ENOUGH: dict[CostCase, tuple[str, ...]] = {"middle": ("pass",), "fast": ("pass", "inconclusive")}
_NEXT_SEED = 7919  # far from those that people try after their own


@dataclass
class Limit:
    """A search on one machine, and what it has found so far. With a range, it goes by the slow end."""

    schedule: Schedule
    start: int
    name: str = ""  # of the machine
    prefix: str = ""  # of the lines that it says, where those of several machines are mixed
    points: dict[int, LoadPoint] = field(default_factory=dict)  # the longest run at each load
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    busy_hour_run: Point | None = None  # one machine's share, in the smallest fleet that has held it

    def __post_init__(self) -> None:
        schedule, limits = self.schedule, self.schedule.limits
        effort = UTMOST if limits.until_decided else ROUGH if schedule.has_uncertainty else Effort()
        self.search = Search(self.start, limits.ceiling, schedule.rounds, effort)

    def find(self, series: Series) -> None:
        """Raises what `Series.play` does, and keeps the runs that had ended."""
        try:
            self._find(series)
        finally:
            self.search.stop_at_saturation()
        if self.search.missed == 1 and (alone := self.points[1]).turns.failed:
            self.points.clear()
            raise setup_error(alone)

    def best_guess(self, series: Series, end: CostCase, least: int) -> int:
        """The most calls whose figures meet the SLO at another end of the range, which is `least` or more."""
        schedule = self.schedule
        if least >= schedule.limits.ceiling:
            return least
        search = Search(max(least + 1, round(1.3 * least)), schedule.limits.ceiling, rounds=1)
        search.readings[least] = Reading("met", True)
        for calls, _ in search.steps():
            study = schedule.lines(calls, schedule.guessing_length(calls)).at(end)
            doing = f"{self.prefix}{counted(calls, 'call')} ({end})"
            search.readings[calls] = _read(series.play(self._trial(study, calls), doing), scouting=False)
        return max(least, search.likely)

    def size(self, series: Series, demand: Demand, price: float | None) -> Iterator[Sizing]:
        """Each smaller fleet that is shown to carry the demand, as it is found."""
        held = self.outcomes.get(calls := self.search.met)
        if not (held and held.turn_seconds):
            return
        traffic = Traffic(held.turn_seconds * self.schedule.turns_per_call, held.speaking)
        if not demand.busy_hour_calls:
            lines = demand.target_calls or calls
            yield size_fleet(math.ceil(lines / calls), lines, traffic, demand, price)
            return
        erlangs = demand.erlangs(traffic.call_seconds)
        lines, _ = lines_needed(erlangs, demand.blocking)

        def holds(machines: int) -> bool:
            return self._holds_arrivals(series, erlangs / machines, traffic.call_seconds)

        for machines in fewest_machines(erlangs, math.ceil(lines / calls), holds):
            yield size_fleet(machines, lines, traffic, demand, price)

    def _holds_arrivals(self, series: Series, erlangs: float, call_seconds: float) -> bool:
        """Calls that come at random bunch up, and do not hold back when the machine is slow, as lines do."""
        schedule, per_hour = self.schedule, 3600 * erlangs / call_seconds
        study = schedule.arrivals(per_hour, schedule.length(erlangs, 1, series.budget.left))
        load = f"{per_hour:,.0f} calls an hour at random"
        if schedule.on_wall_clock:
            series.say(f"{load}: about {span(study.seconds)}")
        trial = Trial(study, give_up=Hopeless(study.slo, math.ceil(erlangs)))
        first = series.play_and_keep(trial, self.prefix + load).result
        _, result = series.decide(trial, schedule.most_turns, first)
        worse = None
        if result.verdict == "pass" and schedule.has_uncertainty:
            worse = self._worse_end(series, study)
        series.say(f"{self.prefix}{load}: {verdict_word(worse.result if worse else result)}")
        if held := result.verdict == "pass" and not worse:
            self.busy_hour_run = Point.of(study.scenario, result)
        return held

    def _find(self, series: Series) -> None:
        schedule, search, announced = self.schedule, self.search, 0
        lengths: dict[int, Length] = {}
        for calls, number in search.steps():
            planned = length = schedule.length(calls, number)
            if lengths.get(calls) == length or (schedule.on_wall_clock and calls > schedule.limits.ceiling):
                continue
            lengths[calls], load = length, counted(calls, "call")
            if schedule.on_wall_clock:
                length = schedule.length(calls, number, series.budget.left)
                study = self._in_time(calls, length, series)
                series.say(f"{load}: about {span(study.seconds)}")
            else:
                study = schedule.lines(calls, length)
                if number > announced and length.get("turns", 0) > _NOTICEABLE_TURNS and not self.prefix:
                    announced = number
                    series.say(_longer_runs(length["turns"], search.met))
            outcome = series.play_and_keep(self._trial(study, calls), self.prefix + load)
            scouting = not number and planned != schedule.length(calls, schedule.rounds - 1)
            reading = _read(outcome, scouting)
            if reading.finding == "met" and not self._confirmed(series, study, outcome.result):
                reading = replace(reading, finding="undecided")
            if reading.finding == "met" and schedule.has_uncertainty:
                shorter = schedule.lines(calls, schedule.guessing_length(calls)) if number else study
                if worse := self._worse_end(series, shorter):
                    outcome = worse
                    reading = replace(_read(worse, scouting=False), saturates_at=reading.saturates_at)
            point = LoadPoint.of(
                study.scenario, outcome.result, finding=reading.finding, machine_name=self.name
            )
            if not (length != planned and reading.finding == "undecided" and calls in self.points):
                search.readings[calls], self.points[calls], self.outcomes[calls] = reading, point, outcome
            series.say(self.prefix + point.in_a_line())
            if length != planned and not point.stopped_early:
                raise OutOfTime

    def _confirmed(self, series: Series, study: Study, passed: Result) -> bool:
        """A narrow pass must come again on another seed, since a lucky one is lucky at every load.

        The wall clock has no time for that, and the slow end of a range is margin enough.
        """
        if self.schedule.on_wall_clock or self.schedule.has_uncertainty or not _is_narrow(passed):
            return True
        again = Trial(study.with_changes({"seed": study.scenario.seed + _NEXT_SEED}))
        return series.play(again, f"{self.prefix}the same load on another seed").verdict == "pass"

    def _worse_end(self, series: Series, study: Study) -> Outcome | None:
        """A slow stage shields the ones after it, so a load that the slow end holds may miss elsewhere.

        As in a single run, the middle must pass, and the fast end must not fail.
        """
        for end, enough in _ENOUGH.items():
            outcome = series.play(trial := Trial(study.at(end)), f"{self.prefix}the same load ({end})")
            if outcome.verdict not in enough or not outcome.seems_met:
                for _, longer in series.longer_runs(trial, outcome.result, self.schedule.most_turns):
                    outcome = longer
            if outcome.verdict not in enough:
                return outcome
        return None

    def _trial(self, study: Study, calls: int) -> Trial:
        return Trial(study, self.schedule.alpha, Hopeless(study.slo, calls))

    def _in_time(self, calls: int, length: Length, series: Series) -> Study:
        """With a baseline, if there is none yet and the budget has room for one."""
        for baseline in (not series.baselines, False):
            if (study := self.schedule.lines(calls, length, baseline)).seconds <= series.budget.left:
                return study
        raise OutOfTime


def _read(outcome: Outcome, scouting: bool) -> Reading:
    """A scouting run may be little longer than one burst of slow turns, so it misses only if hopeless."""
    result = outcome.result
    finding: Finding = "met" if outcome.verdict == "pass" else "undecided"
    if result.verdict == "does_not_fit" or (result.verdict == "fail" and (outcome.hopeless or not scouting)):
        finding = "missed"
    return Reading(finding, finding != "missed" and outcome.seems_met, result.saturation.calls)


def _is_narrow(passed: Result) -> bool:
    """Whether a figure is near its limit, or would miss it with twice the doubt. A rate of none is exact."""
    return any(
        one.value and one.high and max(_NEAR * one.value, 2 * one.high - one.value) > one.limit
        for one in passed.slo.values()
    )


def _longer_runs(turns: int, shown: int) -> str:
    """Otherwise a figure that sits on its limit would look like a hang."""
    so_far = f"at least {counted(shown, 'call')}" if shown else "no load shown to hold"
    return f"So far: {so_far}. Slower runs of {turns:,} turns follow; Ctrl-C or --budget ends the search."
