"""The recommend question: calibrate if need be, search, write the scenario, and measure it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agentsim.errors import BadInput, CannotRun
from agentsim.planning.asking import Question
from agentsim.planning.capacity.machines import Machine
from agentsim.planning.capacity.schedule import Limits
from agentsim.planning.capacity.sizing import Demand
from agentsim.planning.first_screen import Assumed
from agentsim.planning.points import Point
from agentsim.planning.recommend.answer import SCENARIO_FILE, Entry, RecommendPlan, Settings
from agentsim.planning.recommend.calibration import calibrated, try_fetching
from agentsim.planning.recommend.candidates import Candidate, VoicedMachine, list_candidates
from agentsim.planning.recommend.doubts import find_doubts
from agentsim.planning.recommend.fleets import FleetSearch
from agentsim.planning.recommend.ratings import Ratings, Requirements
from agentsim.planning.recommend.search import OneMachine, Search
from agentsim.planning.recommend.shipping import scenario_text
from agentsim.planning.recommend.standing import main_limit
from agentsim.planning.recommend.voices import find_voices, mean_naturalness, speech_shares
from agentsim.planning.series import MAX_TURNS, SEARCH_TURNS, Series
from agentsim.planning.study import Study
from agentsim.planning.trial import Trial
from agentsim.profiles.files import profile_argument
from agentsim.records.warnings import RunWarning
from agentsim.reports.wording import span
from agentsim.results.model import Result, Verdict
from agentsim.scenarios.schema import expected_calls

_TURNS = 400  # an underrun rate of 1% takes 299 to be shown
_TURNS_A_CALL = 8
_CALIBRATING_SHARE = 0.7  # of a budget, and half of that where the choice is to be measured too
_SHORTEST_MEASUREMENT = 10  # seconds


@dataclass(frozen=True)
class Brief:
    """What was asked for."""

    needs: Requirements = field(default_factory=Requirements)
    voices: Sequence[str] = ()  # to choose among; by default all that are known
    ratings: Path | None = None
    own_length: bool = False  # keep the scenario's duration or turns
    until_decided: bool = False
    confirm: bool = False
    demand: Demand = field(default_factory=Demand)


class Recommendation(Question[RecommendPlan]):
    """Of a fleet, given a demand, a price or several machines. Otherwise of one machine's settings."""

    kind, editable = "recommend", True

    def __init__(self, machines: Sequence[Machine], brief: Brief) -> None:
        """All that does not depend on the voice is checked before any time is spent. Raises BadInput."""
        self.study, self._brief = machines[0].study, brief
        self.study.check_has_engines("`recommend`")
        self._demand = brief.demand if brief.demand.is_given else None
        if not self._demand and (machines[1:] or machines[0].price is not None):
            self._demand = replace(brief.demand, target_calls=_lines_of(self.study))
        ratings, profiles = (
            Ratings(brief.ratings),
            [one.study.profile for one in machines if one.study.profile],
        )
        self._machines = [
            VoicedMachine(**vars(one), voices=find_voices(one.study, brief.voices, ratings, profiles))
            for one in machines
        ]
        for machine in machines:
            machine.study.with_changes({"tts": "0ms"}).check()
        if brief.confirm:
            Study(self.study.with_changes({"tts": "0ms"}).scenario).setup()
            if not self.study.profile and not self.study.on_wall_clock:
                problem = "every engine of the scenario is modelled, so there is nothing to measure"
                raise BadInput(f"--confirm: {problem}")
        self._search = self._new_search()
        self._runs: list[int] = []
        self._measured: Result | None = None

    def prepare(self, series: Series) -> None:
        """Raises CannotRun if the only thing against every voice is that it cannot be run."""
        needs = self._brief.needs
        if self.study.on_wall_clock:
            self._machines = [
                replace(one, voices=try_fetching(one.study, one.voices, needs)) for one in self._machines
            ]
        losses = [one.barred for machine in self._machines for one in list_candidates(machine, needs)]
        if all(loss and loss.code == "no_figures" for loss in losses):
            raise CannotRun(f"no voice can be tried: {'; '.join(loss.message for loss in losses if loss)}")

    def search(self, series: Series) -> None:
        brief, first, self._runs = self._brief, self._machines[0], series.runs
        if self.study.on_wall_clock and not all(one.barred for one in list_candidates(first, brief.needs)):
            assert series.folder
            within = series.budget.left * _CALIBRATING_SHARE / (2 if brief.confirm else 1)
            study = calibrated(self.study, first.voices, series.folder / "profile.json", within, series.say)
            self._machines = [replace(first, study=study)]
        self._search = self._new_search()
        self._search.run(series)
        if brief.confirm and (leader := self._search.leader):
            self._measure(series, Study(leader.study.scenario))

    def answer(self, ending: RunWarning | None) -> RecommendPlan:
        search, measured = self._search, self._measured
        ranked, chosen = search.ranked, search.chosen
        machine = ranked[0].machine if ranked else self._machines[0]
        profile = machine.study.profile
        failure = [ending] if ending and ending.code == "run_failed" else []
        plan = RecommendPlan(
            kind=self.kind,
            name=self.study.scenario.name,
            basis="predicted",
            verdict=measured.verdict if measured else self._predicted_verdict(),
            choice=chosen.label if chosen else None,
            closest=ranked[0].label if ranked and not chosen else None,
            scenario_file=SCENARIO_FILE if search.leader else None,
            profile=machine.label if profile else None,
            profile_argument=profile_argument(profile) if profile else None,
            requirements=search.needs,
            assumed=Assumed.of(self.study.scenario, self._brief.demand.call_seconds),
            percentile=main_limit(self.study.scenario)[0],
            changes=search.changes,
            candidates=[*map(self._entry, [*ranked, *(one for one in search.candidates if not one.best)])],
            voices={voice.name: voice.traits for one in self._machines for voice in one.voices},
            predictions=len(self._runs) - bool(measured),
            fresh_seed=chosen.fresh.result if chosen and chosen.fresh and chosen.fresh.passes else None,
            confirmed=measured,
            doubt=ranked[0].result.ends.doubt if ranked and ranked[0].result.ends else None,
            points=[Point.of(one.best.study.scenario, one.result) for one in ranked if one.best],
            warnings=[*failure, *find_doubts(search, measured, self._brief.confirm)],
        )
        if isinstance(search, FleetSearch):
            return replace(
                plan,
                demand=search.demand,
                fleets=search.fleets,
                tradeoff=[*search.tradeoff()],
                doubt=search.doubt,
                busy_hour_run=one.limit.busy_hour_run if (one := search.chosen) and one.limit else None,
            )
        return plan

    def files(self, plan: RecommendPlan) -> dict[str, str]:
        leader = self._search.leader
        return ({SCENARIO_FILE: scenario_text(leader.study.scenario)} if leader else {}) | super().files(plan)

    def _new_search(self) -> Search[Any]:
        brief, scenario = self._brief, self.study.scenario
        machines = [replace(one, study=brief.needs.within_memory(one.study)) for one in self._machines]
        if self._demand:
            longest = (scenario.turns, scenario.duration) if brief.own_length else (None, None)
            limits = Limits(turns=longest[0], seconds=longest[1], until_decided=brief.until_decided)
            return FleetSearch(machines, brief.needs, self._demand, limits)
        most_turns = MAX_TURNS if brief.until_decided else 0 if brief.own_length else SEARCH_TURNS
        return OneMachine(
            replace(machines[0], study=self._at_its_length(machines[0].study)), brief.needs, most_turns
        )

    def _at_its_length(self, study: Study) -> Study:
        if not study.is_steady or self._brief.own_length:
            return study
        return study.with_changes({"turns": max(_TURNS, _TURNS_A_CALL * expected_calls(study.scenario))})

    def _measure(self, series: Series, study: Study) -> None:
        """Cut short if that is what the budget allows."""
        study = self._at_its_length(study)  # a prediction may have been lengthened to hours
        if study.is_steady and study.seconds > series.budget.left:
            spare = series.budget.left - study.with_changes({"duration": "1s"}).seconds
            if spare < _SHORTEST_MEASUREMENT:
                return
            study = study.with_changes({"duration": f"{spare:.0f}s"})
        series.say(f"Measuring for about {span(study.seconds)}, more if overloaded. Run nothing else.")
        trial = Trial(study, folder=series.folder and series.folder / "confirmed")
        self._measured = series.play_and_keep(trial, "measuring").result

    def _predicted_verdict(self) -> Verdict | None:
        """That nothing fits is known only once the search has ended."""
        search = self._search
        best = search.ranked[0].best if search.ranked else None
        if not search.chosen and not (search.finished and (best is None or best.misses)):
            return "inconclusive"
        return best.result.verdict if best else "fail"

    def _entry(self, candidate: Candidate) -> Entry:
        best = candidate.best
        result = candidate.result if best and best.fits else None
        settings = {
            dial.name: Settings(dial.threads, dial.replicas, dial.sequences, dial.thread_counts)
            for dial in (best.dials if best else ())
        }
        return Entry(
            tts=candidate.label,
            engine=candidate.voice.name,
            profile=candidate.machine.label,
            lost=self._search.loss(candidate),
            tuned=candidate.tuned,
            settings=settings if best else None,
            shortest_sentence=best.setup.shortest_sentence if best else None,
            speech=speech_shares(result) if result else None,
            naturalness=mean_naturalness(result, candidate.machine.voices) if result else None,
            cloned_share=candidate.cloned_share if result else None,
        )


def _lines_of(study: Study) -> int:
    """Raises BadInput."""
    if study.scenario.load.kind != "concurrency":
        problem = (
            "prices and several profiles are for choosing a fleet, and the scenario has no load.concurrency"
        )
        raise BadInput(f"{problem}; add --target-calls or --busy-hour-calls")
    return expected_calls(study.scenario)
