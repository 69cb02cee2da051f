"""What the two searches share, and the one for a single machine. fleets.py has the other."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from agentsim.planning.recommend.answer import shortfall
from agentsim.planning.recommend.candidates import Candidate, VoicedMachine, list_candidates
from agentsim.planning.recommend.changes import Change, single_changes
from agentsim.planning.recommend.ratings import Loss, Requirements
from agentsim.planning.recommend.standing import Standing, main_limit
from agentsim.planning.recommend.tuning import Tuner, decided
from agentsim.planning.series import SEARCH_TURNS, Budget, OutOfTime, Series
from agentsim.planning.trial import Hopeless, Trial, setup_error
from agentsim.reports.wording import counted, percent, silence_at
from agentsim.results.model import Result
from agentsim.scenarios.schema import expected_calls

Kind = TypeVar("Kind", bound=Candidate)

_FAR_BEHIND = 3  # times the leader's ratio to the SLO; both could still gain from the same settings
_TURNS_WHILE_TUNING = 6400  # longer runs are kept for the candidates that end up ahead
_TURNS_FOR_A_CHANGE = 2400


class Search(ABC, Generic[Kind]):
    def __init__(self, candidates: list[Kind], needs: Requirements) -> None:
        self.candidates, self.needs = candidates, needs
        self.changes: list[Change] = []  # each of which would make the closest fit
        self.finished = self._cut_short = False

    @property
    def ranked(self) -> list[Kind]:
        """Those that were run, the best first."""
        return sorted((one for one in self.candidates if one.best), key=self._rank)

    @property
    def leader(self) -> Standing | None:
        """The choice, or else the closest, as long as it fits in memory."""
        return next((one.best for one in self.ranked if one.best and one.best.fits), None)

    @property
    @abstractmethod
    def chosen(self) -> Kind | None: ...

    def run(self, series: Series) -> None:
        self._find(series)
        if (leader := self.leader) and leader.misses and leader.result.turns.failed:
            for candidate in self.candidates:
                candidate.best = None
            raise setup_error(leader.result)
        self.finished = not self._cut_short
        if self.finished and self.ranked and not self.chosen:
            self._try_changes(series, self.ranked[0])
        if self._cut_short:
            raise OutOfTime

    def loss(self, candidate: Kind) -> Loss | None:
        """Why it is not the choice."""
        if not (best := candidate.best):
            return candidate.barred or Loss("not_run", "the search ended before it was run")
        if not best.fits:
            return Loss("memory", shortfall(best.result))
        return None if candidate is self.chosen else self._why_it_lost(candidate)

    @abstractmethod
    def _find(self, series: Series) -> None: ...

    @abstractmethod
    def _rank(self, candidate: Kind) -> tuple[float, ...]: ...

    @abstractmethod
    def _why_it_lost(self, candidate: Kind) -> Loss: ...

    @abstractmethod
    def _played_with(self, series: Series, closest: Kind, change: Change) -> Change | None:
        """With what it gives, if the requirements are then met."""

    def _try_changes(self, series: Series, closest: Kind) -> None:
        def play(series: Series, change: Change) -> None:
            played[change] = self._played_with(series, closest, change)
            self.changes = [*filter(None, played.values())]

        assert closest.best
        played: dict[Change, Change | None] = dict.fromkeys(single_changes(closest.best))
        series.each(play, [*played], "trying single changes")

    def _in_time(
        self, series: Series, work: Callable[[Series, Kind], object], candidates: Sequence[Kind], doing: str
    ) -> None:
        """For as many as there is time for, in order. The steps that give the answer go on after it."""
        try:
            series.each(work, candidates, f"{doing} {counted(len(candidates), 'candidate')}")
        except OutOfTime:
            self._cut_short = True


def steering(series: Series) -> Series:
    """With the half of the budget that may go to finding the best, and not to showing that it holds."""
    return replace(series, budget=series.budget.share(2))


class OneMachine(Search[Candidate]):
    """For the scenario's own load on one machine."""

    def __init__(self, machine: VoicedMachine, needs: Requirements, most_turns: int) -> None:
        super().__init__(list_candidates(machine, needs), needs)
        self._study, self._most_turns = machine.study, most_turns  # that an undecided run is lengthened to
        self._tuner = Tuner(machine.study, needs, min(most_turns, _TURNS_WHILE_TUNING))

    @property
    def chosen(self) -> Candidate | None:
        return next((one for one in self.ranked[:1] if one.best and not one.best.misses), None)

    def _find(self, series: Series) -> None:
        """Every candidate is run as it stands before any is tuned, so that a short budget sees them all."""
        for candidate in self.candidates:
            if not candidate.barred:  # the first whatever the budget, so that there is an answer
                self._tuner.begin(series if self.ranked else replace(series, budget=Budget()), candidate)
        tuning = steering(series)
        self._in_time(tuning, self._tune, near := self._near_the_leader(), "tuning")
        if self.leader and not self.leader.passes:  # before saying that nothing fits
            rest = [one for one in self.ranked if one.best and one.best.fits and one not in near]
            self._in_time(tuning, self._tune, rest, "tuning")
        self._confirm(series)
        ranged = [
            one for one in self.ranked if one.best and one.best.study.has_uncertainty and not one.across_range
        ]
        series.each(_play_the_range, ranged, "playing each across its range")

    def _rank(self, candidate: Candidate) -> tuple[float, ...]:
        return candidate.rank

    def _why_it_lost(self, candidate: Candidate) -> Loss:
        best, chosen, untuned = candidate.best, self.chosen, "" if candidate.tuned else "; it was not tuned"
        assert best
        if best.misses or not (chosen and chosen.best):
            return Loss("slo", shortfall(candidate.result) + untuned)
        if best.grade > chosen.best.grade:
            return Loss(
                "undecided", f"it is too near the SLO to call: {shortfall(candidate.result)}{untuned}"
            )
        if candidate.partly_cloned > chosen.partly_cloned:
            return Loss(
                "cloning", f"only {percent(candidate.cloned_share)} of its speech is in the cloned voice"
            )
        if candidate.additions > chosen.additions:
            return Loss("routing", "it needs more routing than the choice does")
        name = main_limit(best.study.scenario)[0]
        own, winner = silence_at(candidate.result, name), silence_at(chosen.result, name)
        return Loss("slower", f"it has less to spare: {name} silence is {own} against {winner}{untuned}")

    def _played_with(self, series: Series, closest: Candidate, change: Change) -> Change | None:
        assert closest.best
        study = change.made_to(closest.best.study).at("slow")
        trial = Trial(study, give_up=Hopeless(study.slo, expected_calls(study.scenario)))
        _, result = series.decide(trial, _TURNS_FOR_A_CHANGE)
        return change.giving(result) if result.verdict == "pass" else None

    def _tune(self, series: Series, candidate: Candidate) -> None:
        series.say(f"Tuning {candidate.label}")
        self._tuner.tune(series, candidate)

    def _near_the_leader(self) -> list[Candidate]:
        """A voice that clones live outranks any quicker mix, so it is never too far behind one."""
        ratios = [(one, one.best.slo_ratio) for one in self.ranked if one.best and one.best.fits]
        return [
            one
            for one, ratio in ratios
            if ratio
            <= _FAR_BEHIND * min(own for rival, own in ratios if rival.partly_cloned <= one.partly_cloned)
        ]

    def _confirm(self, series: Series) -> None:
        """The best of many runs on one seed is partly lucky, so the winner must pass on a fresh one too."""
        settled: list[Standing] = []
        for seed in itertools.count(self._study.scenario.seed + 1):
            in_the_running = (
                one for one in self.ranked if one.best and (one.best.passes or one.best not in settled)
            )
            first = next(in_the_running, None)
            if not (first and first.best and self._study.slo) or first.best.misses or first.best in settled:
                return
            first.best = best = decided(series, first.best, self._most_turns)
            if best.passes:
                series.say(f"Playing {first.label} again, on seed {seed}")
                again = self._tuner.predict(series, best.setup, best.study.with_changes({"seed": seed}))
                first.fresh = decided(series, again, max(self._most_turns, SEARCH_TURNS))
                first.best = best if first.fresh.passes else first.fresh
            if first.best.passes and best.study.has_uncertainty:  # a slow stage may shield the ones after it
                whole = _play_the_range(series, first)
                if whole.verdict != "pass":
                    first.best, first.across_range = replace(best, result=whole), None
            settled.append(first.best)
            if not first.best.passes:
                self._tune(series, first)


def _play_the_range(series: Series, candidate: Candidate) -> Result:
    assert candidate.best
    candidate.across_range = series.play(Trial(candidate.best.study), candidate.label).result
    return candidate.across_range
