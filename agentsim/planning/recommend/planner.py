"""The plan that recommends: it calibrates if need be, searches, writes the scenario, and measures it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from agentsim.errors import BadInput, CannotRun
from agentsim.planning.capacity.load_axis import LoadAxis, SearchOptions
from agentsim.planning.capacity.result import Assumptions
from agentsim.planning.capacity.search import Machine, top_uncertainty
from agentsim.planning.capacity.sizing import Demand
from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.planning.plan import Files, Planner, Point
from agentsim.planning.recommend.alternatives import changes_that_fit, price_of_the_limit
from agentsim.planning.recommend.calibration import calibrated, try_fetching
from agentsim.planning.recommend.candidates import Candidate, list_candidates
from agentsim.planning.recommend.evaluation import main_percentile
from agentsim.planning.recommend.export import scenario_text
from agentsim.planning.recommend.ratings import Ratings, RejectionReason, Requirements
from agentsim.planning.recommend.report import shortfall
from agentsim.planning.recommend.result import RankedCandidate, RecommendPlan, TunedEngine
from agentsim.planning.recommend.search import (
    Contender,
    Goal,
    likely_fleet_of,
    rank_candidates,
    with_best_guess,
)
from agentsim.planning.recommend.voices import find_voices, mean_naturalness, speech_shares
from agentsim.planning.recommend.warnings import leaders_warnings, measurement_warnings
from agentsim.planning.run_spec import MAX_TURNS, SEARCH_TURNS, RunSpec, errors_in
from agentsim.records.folders import EDITABLE
from agentsim.records.warnings import warn
from agentsim.reports.wording import counted, silence_at
from agentsim.results.model import Result
from agentsim.scenarios.loads.schema import MAX_CALLS
from agentsim.scenarios.schema import expected_calls

_TURNS = 400  # an underrun rate of 1% takes 299 to be shown
_TURNS_A_CALL = 8
_NOT_RUN = RejectionReason("not_run", "the search ended before it was run")


@dataclass(frozen=True)
class RecommendOptions:
    needs: Requirements = field(default_factory=Requirements)
    voices: Sequence[str] = ()  # to choose among; by default all that are known
    ratings: Path | None = None
    own_length: bool = False  # keep the scenario's duration or turns
    until_decided: bool = False
    confirm: bool = False
    demand: Demand = field(default_factory=Demand)


class RecommendPlanner(Planner):
    """Given a demand, a price or several machines it finds a fleet, and otherwise one machine's settings."""

    kind, editable, predicts = "recommend", True, True

    def __init__(self, machines: Sequence[Machine], options: RecommendOptions) -> None:
        """All that does not depend on the voice is checked before any time is spent. Raises BadInput."""
        machines = [machine.facing(options.demand) for machine in machines]
        self.experiment, self._machines, self._options = machines[0].experiment, machines, options
        self.experiments = [machine.experiment for machine in machines]
        self.experiment.check_has_engines("`recommend`")
        ratings = Ratings(options.ratings)
        profiles = [experiment.profile for experiment in self.experiments if experiment.profile]
        self._voices = [find_voices(each, options.voices, ratings, profiles) for each in self.experiments]
        voiceless = [experiment.with_changes({"tts": "0ms"}) for experiment in self.experiments]
        for experiment in voiceless:
            experiment.check()
        self._goal = self._set_goal(voiceless[0])
        if options.confirm:
            Experiment(voiceless[0].scenario).setup()
            if not (self.experiment.profile or self.experiment.on_wall_clock):
                problem = "every engine of the scenario is modelled, so there is nothing to measure"
                raise BadInput(f"--confirm: {problem}")

    def prepare(self, executor: RunExecutor) -> None:
        """Raises CannotRun if the only thing against every voice is that it cannot be run."""
        if self.experiment.on_wall_clock:
            self._voices = [try_fetching(self.experiment, self._voices[0], self._options.needs)]
        barred = [candidate.barred for candidate in self._candidates(self._machines)]
        if all(reason and reason.code == "no_figures" for reason in barred):
            raise CannotRun(f"no voice can be tried: {'; '.join(why.message for why in barred if why)}")

    def search(self, executor: RunExecutor) -> tuple[RecommendPlan, Files]:
        goal, machines, options = self._goal, self._machines, self._options
        if self.experiment.on_wall_clock and not all(each.barred for each in self._candidates(machines)):
            with executor.until_stopped(errors_too=False):
                share = executor.share(2 if options.confirm else 1)
                here = calibrated(share, self.experiment, self._voices[0])
                machines = [replace(machines[0], experiment=here)]
        candidates = self._candidates(machines)
        allowed = [candidate for candidate in candidates if not candidate.barred]
        uncalibrated = machines[0].experiment.on_wall_clock
        ranked = rank_candidates(executor, goal, [] if uncalibrated else allowed)
        finished, first = not executor.endings, next(iter(ranked), None)
        leader = next((contender for contender in ranked if contender.best.fits), None)
        if leader and leader.best.misses and leader.best.result.turns.failed:
            raise errors_in(leader.best.result)
        chosen = first if first and (first.fleet if goal.demand else not first.best.misses) else None
        changes = changes_that_fit(executor, goal, first) if finished and first and not chosen else []
        # Were the search cut short, the prices would be those of whichever happened to be reached.
        tradeoff = [*price_of_the_limit(executor, goal, ranked)] if finished and first and goal.demand else []
        shown = executor.map(self._with_its_range, ranked, "playing each across its range")
        fleets = [*filter(None, executor.map(partial(with_best_guess, goal=goal), ranked, "guessing"))]
        doubt = shown[0].ends.doubt if shown and shown[0].ends else None
        if chosen and chosen.curve:
            doubt = top_uncertainty(executor, chosen.curve)
        hope = likely_fleet_of(executor, goal, first)[1] if first and not chosen else None
        unguessed = first and first.best.experiment.has_uncertainty and bool(executor.endings)
        predictions = len(executor.outcomes)
        measured = self._measure(executor, leader) if options.confirm and leader else None
        run = [contender.candidate for contender in ranked]
        reasons = [self._why_it_lost(contender, chosen, finished) for contender in ranked]
        entries = [*map(_entry, ranked, shown, reasons)]
        entries += (_not_run(candidate) for candidate in candidates if candidate not in run)
        machine = (first.candidate if first else candidates[0]).machine
        verdict = first.best.result.verdict if first else "fail"
        if not chosen and first:  # a miss at the slow end alone is no failure
            verdict = shown[0].verdict if first.best.misses and not (hope or unguessed) else "inconclusive"
        verdict = verdict if chosen or finished else "inconclusive"
        plan = RecommendPlan(
            kind=self.kind,
            name=self.experiment.scenario.name,
            basis="predicted",
            verdict=measured.verdict if measured else verdict,
            choice=entries[0].tts if chosen else None,
            closest=entries[0].tts if first and not chosen else None,
            scenario_file=EDITABLE if leader else None,
            profile=machine.name if machine.experiment.profile else None,
            profile_argument=machine.experiment.profile_argument,
            requirements=goal.needs,
            assumed=Assumptions.of(self.experiment.scenario, options.demand.call_seconds),
            percentile=main_percentile(self.experiment.scenario),
            demand=goal.demand,
            fleets=fleets,
            likely_sizing=hope,
            tradeoff=tradeoff,
            changes=changes,
            candidates=entries,
            voices={voice.name: voice.traits for voices in self._voices for voice in voices},
            predictions=predictions,
            fresh_seed=chosen.fresh_seed if chosen else None,
            busy_hour_run=chosen.busy_hour_run if chosen else None,
            confirmed=measured,
            doubt=doubt,
            points=[*map(Point.of, (contender.best.experiment.scenario for contender in ranked), shown)],
            warnings=[
                *([] if finished else [warn("search_cut_short")]),
                *executor.left_out(_not_reached(entries)),
                *(leaders_warnings(leader, ranked, goal.needs) if leader else ()),
                *(measurement_warnings(leader, measured) if leader and options.confirm else ()),
            ],
        )
        exported = {EDITABLE: scenario_text(leader.best.experiment.scenario)} if leader else {}
        return plan, exported | self.scenario_file()

    def _set_goal(self, voiceless: Experiment) -> Goal:
        """Raises BadInput."""
        options, scenario, demand = self._options, self.experiment.scenario, self._options.demand
        if not (demand.is_given or self._machines[1:] or self._machines[0].price is not None):
            turns = MAX_TURNS if options.until_decided else None if options.own_length else SEARCH_TURNS
            return Goal(options.needs, SearchOptions(turns=turns))
        if not demand.is_given:
            if scenario.load.kind != "concurrency":
                problem = "prices and several profiles are for choosing a fleet, and the scenario has no"
                raise BadInput(f"{problem} load.concurrency; add --target-calls or --busy-hour-calls")
            demand = replace(demand, target_calls=expected_calls(scenario))
        lines = demand.lines(scenario.call_seconds)
        longest = (scenario.turns, scenario.duration) if options.own_length else (None, None)
        search = SearchOptions(min(lines, MAX_CALLS), *longest, options.until_decided)
        LoadAxis.of_lines(voiceless, search)
        return Goal(options.needs, search, demand, lines)

    def _candidates(self, machines: Sequence[Machine]) -> list[Candidate]:
        candidates, needs = list[Candidate](), self._options.needs
        for machine, voices in zip(machines, self._voices, strict=True):
            experiment = needs.within_memory(self._at_its_length(machine.experiment))
            candidates += list_candidates(replace(machine, experiment=experiment), voices, needs)
        return candidates

    def _at_its_length(self, experiment: Experiment) -> Experiment:
        if not experiment.is_steady or self._options.own_length:
            return experiment
        turns = max(_TURNS, _TURNS_A_CALL * expected_calls(experiment.scenario))
        return experiment.with_changes({"turns": turns})

    def _with_its_range(self, executor: RunExecutor, contender: Contender) -> Result:
        """One machine's points are what `run` gives for them, and a fleet's are of the slow end."""
        best = contender.best
        with executor.until_stopped():
            if best.experiment.has_uncertainty and not self._goal.demand:
                whole = executor.play(RunSpec(best.experiment, contender.title)).result
                return best.result if whole.verdict == "pass" and not best.passes else whole
        return best.result

    def _measure(self, executor: RunExecutor, leader: Contender) -> Result | None:
        """Measures it for as long as the budget allows, though its prediction may have been of hours."""
        experiment = self._at_its_length(Experiment(leader.best.experiment.scenario))
        with executor.until_stopped():
            spec = RunSpec(experiment, "Measuring it, so run nothing else", folder="confirmed")
            return executor.play(executor.cut_to_budget(spec), announced=True).result
        return None

    def _why_it_lost(
        self, contender: Contender, chosen: Contender | None, finished: bool
    ) -> RejectionReason | None:
        best, short = contender.best, shortfall(contender.best.result)
        if contender is chosen:
            return None
        if not best.fits:
            return RejectionReason("memory", short)
        if contender.fleet:
            return RejectionReason("cost", f"it takes {counted(contender.fleet.machines, 'machine')}")
        if not contender.tuned:
            return RejectionReason("not_run", "the search ended before it was tuned")
        if best.misses:
            end = " at the slow end" * best.experiment.has_uncertainty
            return RejectionReason("slo", f"even with one call{end}, {short}" if self._goal.demand else short)
        if self._goal.demand and not finished:
            return RejectionReason("not_run", "the search ended before it was sized")
        if self._goal.demand or not chosen:
            return RejectionReason("undecided", "no number of calls was shown to meet the SLO")
        if best.grade > chosen.best.grade:
            return RejectionReason("undecided", f"it is too near the SLO to call: {short}")
        if contender.candidate.partly_cloned > chosen.candidate.partly_cloned:
            return RejectionReason("cloning", "only a part of its speech is in the cloned voice")
        if contender.additions > chosen.additions:
            more = "MPS" if best.config.mps > chosen.best.config.mps else "more routing than the choice does"
            return RejectionReason("routing", f"it needs {more}")
        name = main_percentile(best.experiment.scenario)
        own, winner = silence_at(best.result, name), silence_at(chosen.best.result, name)
        return RejectionReason("slower", f"it has less to spare: {name} silence is {own} against {winner}")


def _entry(contender: Contender, result: Result, lost: RejectionReason | None) -> RankedCandidate:
    candidate, best = contender.candidate, contender.best
    speech = speech_shares(result) if best.fits else None
    return RankedCandidate(
        tts=best.config.routing.label,
        engine=candidate.voice.name,
        profile=candidate.machine.name,
        lost=lost,
        tuned=contender.tuned,
        settings={
            name: TunedEngine(engine.threads, engine.replicas, engine.sequences, engine.thread_counts)
            for name, engine in best.tunables.items()
        },
        shortest_sentence=best.config.shortest_sentence,
        mps=best.config.mps,
        speech=speech,
        naturalness=mean_naturalness(result, candidate.voices) if speech else None,
        cloned_share=speech.get(candidate.cloner.name, 0.0) if speech and candidate.cloner else None,
    )


def _not_run(candidate: Candidate) -> RankedCandidate:
    label, lost = candidate.start.routing.label, candidate.barred or _NOT_RUN
    return RankedCandidate(tts=label, engine=candidate.voice.name, profile=candidate.machine.name, lost=lost)


def _not_reached(entries: Sequence[RankedCandidate]) -> list[str]:
    """A voice is named with its machine, unless it was reached on none."""
    missed = [entry for entry in entries if entry.lost and entry.lost.code == "not_run"]
    reached = {entry.engine for entry in entries if entry.tuned}
    return [entry.engine + f" on {entry.profile}" * (entry.engine in reached) for entry in missed]
