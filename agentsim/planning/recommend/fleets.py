"""Finds the cheapest fleet: of each machine and voice, with the stages together or on machines of their own.

Every fleet of the answer is sized by `capacity`'s own search, on a seed that the tuning never saw.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from agentsim.planning.capacity.limit import Limit
from agentsim.planning.capacity.schedule import Limits, Schedule
from agentsim.planning.capacity.sizing import Demand, lines_needed
from agentsim.planning.recommend.answer import shortfall
from agentsim.planning.recommend.candidates import VoicedMachine, list_candidates
from agentsim.planning.recommend.changes import Change
from agentsim.planning.recommend.curves import LOOSEST, with_limit
from agentsim.planning.recommend.pools import group_size
from agentsim.planning.recommend.purchase import Fleet, Tradeoff
from agentsim.planning.recommend.ratings import Loss, Requirements
from agentsim.planning.recommend.scouting import Option, Scout
from agentsim.planning.recommend.search import Search, steering
from agentsim.planning.recommend.standing import Standing, main_limit
from agentsim.planning.series import Series
from agentsim.planning.study import Study
from agentsim.profiles.predict import biggest_doubt
from agentsim.reports.wording import counted
from agentsim.results.model import TopUncertainty

_OTHER_LIMITS = (0.8, 0.9, 1.1, 1.25, 1.5, LOOSEST)  # times the SLO's
_BRIEF_TURNS = 1000  # in the longest run of a search
_LONG_TURNS = 6000
_MOST_RIVALS = 2  # that get a long search besides the leader
_UNDERRATED = 1.15  # times the calls that short runs suggest, which long ones might yet show


class FleetSearch(Search[Option]):
    def __init__(
        self, machines: Sequence[VoicedMachine], needs: Requirements, demand: Demand, limits: Limits
    ) -> None:
        """Raises BadInput."""
        options = [Option(**vars(one)) for kind in machines for one in list_candidates(kind, needs)]
        super().__init__(options, needs)
        self.demand, study = demand, machines[0].study
        erlangs = demand.erlangs(study.scenario.call_seconds)
        lines = demand.target_calls or lines_needed(erlangs, demand.blocking)[0]
        limits = replace(limits, ceiling=min(limits.ceiling, lines))  # no machine need hold more

        needed = Schedule(study.with_changes({"tts": "0ms"}), limits).turns_to_pass
        brief = max(_BRIEF_TURNS, 2 * needed)
        self._brief = replace(limits, turns=min(brief, limits.turns or brief), until_decided=False)
        given = limits.turns or limits.seconds or limits.until_decided
        self._long = limits if given else replace(limits, turns=max(_LONG_TURNS, 8 * needed))

        percentile, self._own_limit = main_limit(study.scenario)
        priced = {self._own_limit, *(round(times * self._own_limit, -1) for times in _OTHER_LIMITS)} - {0}
        self._silence_limits = sorted(priced) if f"silence_{percentile}" in study.slo else []
        self._at_other_limits: dict[float, Fleet | None] = {}
        self._scout = Scout(needs, limits, lines, demand.spares, self._silence_limits)
        self.doubt: TopUncertainty | None = None

    @property
    def chosen(self) -> Option | None:
        return next((one for one in self.ranked[:1] if one.fleet), None)

    @property
    def fleets(self) -> list[Fleet]:
        return [option.fleet for option in self.ranked if option.fleet]

    def tradeoff(self) -> Iterator[Tradeoff]:
        """What meets a limit meets a looser one. No brief search may undercut the choice at a tighter one."""
        choice, best = self.chosen.fleet if self.chosen else None, None
        for limit in self._silence_limits if self.finished else ():
            fleet = choice if limit == self._own_limit else self._at_other_limits.get(limit)
            if fleet and limit < self._own_limit and not (choice and fleet.outlay >= choice.outlay):
                continue
            if fleet and (best is None or fleet.outlay <= best.outlay):
                best = fleet
            if best:
                yield Tradeoff(limit, best.machines, best.cost_per_hour, best.profile, best.tts)

    def _find(self, series: Series) -> None:
        self._scout_all(steering(series))
        holding = [one for one in self.ranked if one.guess()]
        series.each(self._size, holding, f"sizing {counted(len(holding), 'fleet')}")
        most_rivals = _MOST_RIVALS
        while contenders := self._contenders(most_rivals):
            series.each(self._confirm, contenders, f"confirming {counted(len(contenders), 'fleet')}")
            most_rivals = 0
        if self.chosen:
            self._weigh_the_range(series, self.chosen)
        if not self._cut_short:  # the prices would be those of whichever happened to be reached
            self._price_other_limits(series)

    def _rank(self, option: Option) -> tuple[float, ...]:
        """Fleets that were shown to hold, the cheapest first, and then the others by their curves."""
        assert option.best
        if not (fleet := option.fleet):
            return 1, self._guessed_cost(option), *option.rank
        plainness, room = (
            (option.partly_cloned, option.additions),
            (-fleet.calls_per_machine, option.best.slo_ratio),
        )
        return 0, fleet.outlay, fleet.machines, *plainness, *room

    def _why_it_lost(self, option: Option) -> Loss:
        if option.fleet:
            return Loss("cost", f"it takes {counted(option.fleet.machines, 'machine')}")
        if option.best and option.best.misses:
            untuned = "" if option.tuned else "; it was not tuned"
            return Loss("slo", f"even with one call, {shortfall(option.result)}{untuned}")
        if not option.limit and (option.guess() or not option.tuned):
            return Loss("not_run", "the search ended before it was sized")
        return Loss("undecided", "no number of calls was shown to meet the SLO")

    def _played_with(self, series: Series, closest: Option, change: Change) -> Change | None:
        changed = self._sized(series, closest, change.made_to(closest.study), self._brief, start=1)
        if not (fleet := changed.fleet):
            return None
        return replace(
            change.giving(changed.result), machines=fleet.machines, cost_per_hour=fleet.cost_per_hour
        )

    def _scout_all(self, series: Series) -> None:
        """Each step is done for all before the next, so that a short budget is spread over them."""
        scout = self._scout
        self._in_time(series, scout.begin, [one for one in self.candidates if not one.barred], "trying")
        self._in_time(
            series, scout.explore, [one for one in self.ranked if one.best and one.best.fits], "loading"
        )
        # A lone call says little of what an engine that batches can do, and tuning for one is quick.
        hopeful = [one for one in self.ranked if one.curve and (self._may_win(one) or not one.guess())]
        self._in_time(series, scout.tune, hopeful, "tuning")
        too_slow = [one for one in hopeful if not one.guess() and self._may_win(one)]
        self._in_time(series, scout.tune_for_a_looser_limit, too_slow, "tuning")
        split = partial(scout.split, to_beat=self._least_guess)
        self._in_time(series, split, [*self._worth_splitting()], "parting the stages of")
        self.candidates += [one.apart for one in self.candidates if one.apart]

    def _guessed_cost(self, option: Option, limit_ms: float | None = None) -> float:
        return self._scout.cost(option, option.guess(limit_ms))

    @property
    def _least_guess(self) -> float:
        return min(map(self._guessed_cost, self.candidates))

    def _may_win(self, option: Option) -> bool:
        return self._scout.least_possible(option) <= self._least_guess

    def _worth_splitting(self) -> Iterator[Option]:
        """Each machine's best, and those too large for one. Parting does not speed up a lone call."""
        firsts = {one.machine.label: one for one in reversed(self.ranked)}.values()
        for option in self.ranked:
            checks = option.result.slo.items()
            too_slow = any(check.verdict == "fail" for key, check in checks if key.startswith("silence_"))
            too_large = option.result.verdict == "does_not_fit"
            if too_large or (option in firsts and not too_slow and self._may_win(option)):
                yield option

    def _size(self, series: Series, option: Option) -> None:
        """Briefly, and no further than its curve suggests."""
        limits = replace(self._brief, ceiling=option.guess())
        sized = self._sized(series, option, option.study, limits, option.guess())
        option.best, option.limit, option.fleet = sized.best, sized.limit, sized.fleet
        series.say(f"{option.title}: {_found(option)}")

    def _contenders(self, most_rivals: int) -> list[Option]:
        """The leader, and those that longer runs might show to cost less."""

        def least(option: Option) -> float:
            assert option.limit
            search = option.limit.search
            most = _UNDERRATED * option.guess()
            return self._scout.cost(option, most if search.missed > search.ceiling else search.missed - 1)

        chosen, unsure = self.chosen, [one for one in self.ranked if one.limit and not one.confirmed]
        bar = self._scout.cost(chosen, chosen.limit.search.met) if chosen and chosen.limit else math.inf
        rivals = sorted((one for one in unsure if one is not chosen and least(one) < bar), key=least)
        return [one for one in unsure if one is chosen] + rivals[:most_rivals]

    def _confirm(self, series: Series, option: Option) -> None:
        """The best of several on one seed is partly lucky, so this takes another, and overrides it."""
        sized = self._sized(series, option, option.study, self._long, option.guess(), later_seed=2)
        option.best, option.limit, option.fleet = sized.best, sized.limit, sized.fleet
        option.fresh, option.confirmed = sized.best if sized.fleet else None, True
        series.say(f"{option.title}: {_found(option)}, on a fresh seed")

    def _weigh_the_range(self, series: Series, option: Option) -> None:
        assert option.limit and option.fleet and option.best
        if (profile := option.study.profile) and option.study.has_uncertainty:
            likely = option.limit.best_guess(series, "middle", option.limit.search.likely)
            option.fleet = replace(option.fleet, likely_calls=_on_each(likely, option))
            self.doubt = biggest_doubt(option.best.study.scenario, profile)

    def _price_other_limits(self, series: Series) -> None:
        """The curves pick the fleet for each limit. It is checked where it would cost less than the last."""

        def cheapest_first(limit: float) -> list[Option]:
            holding = (one for one in self.ranked if one.guess(limit))
            return sorted(holding, key=lambda one: self._guessed_cost(one, limit))

        def look_closer(series: Series, option: Option) -> None:
            assert option.curve
            option.curve.refine(series, self._silence_limits[-1])

        def check(series: Series, limit: float) -> None:
            option, lines = cheapest_first(limit)[0], self._scout.lines
            needed = math.ceil(lines / math.ceil(lines / option.guess(limit)))
            study, limits = with_limit(option.study, limit), replace(self._brief, ceiling=needed)
            self._at_other_limits[limit] = self._sized(series, option, study, limits, needed).fleet

        if not self._silence_limits:
            return
        series.each(look_closer, cheapest_first(self._silence_limits[-1])[:_MOST_RIVALS], "tracing")
        costs = {
            one: min(self._guessed_cost(option, one) for option in self.candidates)
            for one in self._silence_limits
        }
        costs[self._own_limit] = self.chosen.fleet.outlay if self.chosen and self.chosen.fleet else math.inf
        steps = pairwise([(0.0, math.inf), *costs.items()])
        cheaper = [
            limit for (_, before), (limit, cost) in steps if cost < before and limit != self._own_limit
        ]
        series.each(check, cheaper, "pricing other limits")

    def _sized(
        self, series: Series, option: Option, study: Study, limits: Limits, start: int, later_seed: int = 1
    ) -> Option:
        """A copy of it with what a capacity search of that study shows."""
        study = study.with_changes({"seed": study.scenario.seed + later_seed})
        quiet, price = replace(series, say=lambda line: None), option.machine.price
        limit = Limit(Schedule(study, limits), start, prefix=f"{option.title}, ")
        limit.find(quiet)
        if not (sizings := [*limit.size(quiet, self.demand, price)]):
            return replace(
                option, best=option.curve.runs[1] if option.curve else option.best, limit=limit, fleet=None
            )
        calls, sizing = limit.search.met, sizings[-1]
        groups, result = sizing.machines - sizing.spares, limit.outcomes[calls].result
        machines = groups * group_size(option.layout) + sizing.spares  # a spare can take the place of any
        fleet = Fleet(
            profile=option.machine.label,
            tts=option.voice.name,
            routing=option.label,
            calls_per_machine=_on_each(calls, option),
            machines=machines,
            spares=sizing.spares,
            cost_per_hour=None if price is None else float(f"{machines * price:.6g}"),
            pools=[replace(pool, machines=groups * pool.machines) for pool in option.layout],
            groups=groups,
            lines=sizing.lines,
        )
        held = Standing(option.setup, limit.schedule.lines(calls, {"turns": result.turns.scored}), result)
        return replace(option, best=held, limit=limit, fleet=fleet)


def _on_each(calls: int, option: Option) -> int | float:
    """Of the machines of a group that holds that many."""
    return calls if (machines := group_size(option.layout)) == 1 else calls / machines


def _found(option: Option) -> str:
    return counted(option.fleet.machines, "machine") if option.fleet else "not shown to meet the SLO"
