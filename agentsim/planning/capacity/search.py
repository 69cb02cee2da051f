"""The capacity plan finds the highest load on each machine, what gives out there, and the fleet to buy."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from agentsim.errors import BadInput
from agentsim.planning.capacity.load_axis import LoadAxis, SearchOptions
from agentsim.planning.capacity.load_curve import LoadCurve
from agentsim.planning.capacity.max_load import best_guess, decided_at, lowest_miss, max_load, screen, sketch
from agentsim.planning.capacity.peak import Peak, likely_staffing, played_peak
from agentsim.planning.capacity.report import breaking_point
from agentsim.planning.capacity.result import (
    Assumptions,
    CapacityPlan,
    Improvement,
    LoadPoint,
    MachineAnswer,
    MachineCapacity,
    Undecided,
    best_machine,
)
from agentsim.planning.capacity.schedule import Billing, Day, Staffing
from agentsim.planning.capacity.sizing import Demand, at_most, likely_fleet, size_fleet
from agentsim.planning.changes import less_speech_work, made
from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import Experiment, check_can_lengthen
from agentsim.planning.plan import Files, Planner, Point
from agentsim.planning.run_spec import errors_in
from agentsim.profiles.predict import Prediction
from agentsim.records.warnings import RunWarning, merge_warnings, warn
from agentsim.reports.wording import counted, format_eta
from agentsim.results.model import TopUncertainty, Verdict
from agentsim.scenarios.schema import expected_calls

_TURNS_BESIDE_A_DAY, _FIRST_GUESS = 1200, 20
_WORTH_SAYING = 1.3  # times the calls, which is well beyond the doubt of short runs


@dataclass(frozen=True)
class Machine:
    experiment: Experiment
    price: float | None = None  # for an hour
    own_name: str | None = None  # where its profile's would not tell it from another

    @property
    def name(self) -> str:
        if self.own_name or not self.experiment.profile:
            return self.own_name or ("this machine" if self.experiment.on_wall_clock else "the model")
        return self.experiment.profile.name

    def facing(self, demand: Demand) -> "Machine":
        """Gives it calls as long as the demand's. Raises BadInput."""
        demand.erlangs(self.experiment.scenario.call_seconds)
        return replace(self, experiment=self.experiment.with_calls_of(demand.call_seconds))


@dataclass(frozen=True)
class _Searched:
    answer: MachineAnswer
    curve: LoadCurve
    busy_hour_run: Point | None


class CapacityPlanner(Planner):
    kind = "capacity"

    def __init__(
        self,
        machines: Sequence[Machine],
        demand: Demand | None = None,
        options: SearchOptions | None = None,
        billing: Billing | None = None,
    ) -> None:
        """Raises BadInput."""
        self._demand, self._options = demand or Demand(), options or SearchOptions()
        self._day = _day_of(machines, self._demand, billing)
        if self._day:
            seconds = self._demand.call_seconds or machines[0].experiment.scenario.call_seconds
            calls = self._day.erlangs(seconds).max() * 3600 / seconds
            self._demand = replace(self._demand, busy_hour_calls=math.ceil(round(calls, 6)) or 1)
        self._machines = machines = [machine.facing(self._demand) for machine in machines]
        self.experiment, self.experiments = machines[0].experiment, [each.experiment for each in machines]
        self._wanted = expected_calls(self.experiment.scenario)
        self._axes = [
            LoadAxis.of_lines(machine.experiment, self._options, f"{machine.name}, " if machines[1:] else "")
            for machine in machines
        ]
        self._setups = [axis.under(axis.at_most(self._wanted)).check() for axis in self._axes]
        if self._options.until_decided:
            check_can_lengthen([self.experiment])
        prices = [(machine.name, machine.price) for machine in machines]
        self.settings = self._demand, self._options, self._day and self._day.billing, prices

    def prepare(self, executor: RunExecutor) -> None:
        if not self.experiment.on_wall_clock:
            return
        axis, left = self._axes[0], executor.budget.left
        calls = axis.at_most(self._wanted)
        seconds = 4 * axis.short_run(calls).longest_seconds + 2 * axis.long_run(calls).longest_seconds
        ends = f"It stops after {format_eta(left)}" if left < seconds else "--budget or Ctrl-C ends it sooner"
        executor.say(
            f"This takes about {format_eta(seconds)} if the limit is near {counted(calls, 'call')}, "
            "and longer if it is lower, since fewer calls make fewer turns. "
            f"{ends}, with the best answer by then."
        )
        self.experiment.setup().prepared()

    def search(self, executor: RunExecutor) -> tuple[CapacityPlan, Files]:
        def within_its_share(executor: RunExecutor, place: int) -> _Searched:
            return self._search(executor.share(count - place, executor.workers.count), place)

        count = len(self._machines)
        searches = executor.map(within_its_share, range(count), f"searching {counted(count, 'machine')}")
        machines = [searched.answer for searched in searches]
        best = machines.index(best_machine(machines))
        plan = CapacityPlan(
            kind=self.kind,
            name=self.experiment.scenario.name,
            basis=machines[0].basis,
            verdict=machines[0].verdict,
            **{field.name: getattr(machines[0], field.name) for field in fields(MachineCapacity)},
            ceiling=self._options.ceiling,
            assumed=Assumptions.of(self.experiment.scenario, self._demand.call_seconds),
            doubt=top_uncertainty(executor, searches[best].curve),
            profile_argument=self._machines[best].experiment.profile_argument,
            busy_hour_run=searches[best].busy_hour_run,
            improvement=_best_improvement(executor, searches[best].curve, machines[best]),
            machines=machines,
            points=[point for searched in searches for point in _points(searched)],
            warnings=[
                *self._of_the_load(),
                *merge_warnings({each.answer.name: self._of_a_machine(each) for each in searches}),
            ],
        )
        return plan, self.scenario_file()

    def _search(self, executor: RunExecutor, place: int) -> _Searched:
        machine, wanted, setup = self._machines[place], self._wanted, self._setups[place]
        experiment, sized = machine.experiment, self._demand.is_given or machine.price is not None
        axis, ranged, peak = self._axes[place], experiment.has_uncertainty, None
        if day := self._day:  # A schedule rests on calls at random, so busy lines get few turns.
            brief = axis.briefly(_TURNS_BESIDE_A_DAY) if ranged else axis
            rough = sketch(executor, brief, min(wanted, _FIRST_GUESS))
            lines, price = replace(rough, axis=axis), machine.price
            jobs: list[Callable[[RunExecutor], Any]] = [
                lambda executor: played_peak(executor, lines, day, self._demand, price),
                lambda executor: _busy_lines(executor, rough, wanted),
            ]
            if experiment.on_wall_clock:  # a measured run needs the machine to itself
                peak, (curve, middle) = (job(executor) for job in jobs)
            else:
                peak, (curve, middle) = executor.map(lambda executor, job: job(executor), jobs, "searching")
        else:
            curve, middle = _busy_lines(executor, screen(executor, axis, wanted), wanted)
        fastest = best_guess(executor, middle, "fast") if ranged and middle and not day else None
        fleet = heard = likely = None
        if sized and not peak:
            fleet, heard = size_fleet(executor, curve, self._demand, machine.price)
            likely = likely_fleet(executor, middle, self._demand, machine.price) if middle else None
            likely = at_most(likely, fleet) or (None if ranged else fleet)
        calls, gives_out, devices = int(curve.met), breaking_point(curve), setup.scenario.devices.values()
        most, profile = gives_out.calls - 1 if gives_out else None, experiment.profile
        answer = MachineAnswer(
            name=machine.name,
            basis=setup.basis,
            source=Prediction.of(experiment.scenario, profile).source if profile else None,
            cards=sum(device.kind == "gpu" for device in devices if profile),
            max_calls=calls,
            max_calls_range=(calls, int(fastest.likely)) if fastest else None,
            undecided=None if most == calls else Undecided(calls + 1, most),
            likely_calls=int(middle.likely) if middle else None,
            gives_out=gives_out,
            wanted_calls=wanted,
            verdict="pass" if wanted <= calls or peak else _short_of(executor, curve, wanted),
            sizing=fleet,
            likely_sizing=likely,
            host=heard.host if heard else curve.held.result.host if curve.held else None,
        )
        if peak:
            guess = likely_staffing(executor, peak, curve, middle) if middle else None
            return _Searched(_scheduled(answer, peak, guess), curve, peak.heard)
        return _Searched(answer, curve, heard)

    def _of_the_load(self) -> Iterator[RunWarning]:
        if (kind := self.experiment.scenario.load.kind) != "concurrency" and not self._day:
            yield warn("load_replaced", kind=kind)
        if "blocked_rate" in self.experiment.slo and not self._demand.busy_hour_calls:
            yield warn("blocked_rate_unused")

    def _of_a_machine(self, searched: _Searched) -> Iterator[RunWarning]:
        curve, needed = searched.curve, searched.curve.axis.turns_to_pass
        turns = max((run.result.turns.scored for run in curve.runs), default=0)
        if not curve.met and 0 < turns < needed:
            advice = "Allow longer runs, with --turns, --duration or --budget."
            yield warn("few_turns", turns=turns, needs=f"this SLO needs {needed:,}", advice=advice)
        if curve.is_throttled:
            yield warn("throttled", calls=counted(curve.ceiling, "call"))
        if self._day and not searched.answer.schedule:
            yield warn("no_schedule")
        elif curve.met and self._demand.busy_hour_calls and not searched.answer.sizing:
            yield warn("not_sized")
        at_the_limit = {
            f"At {counted(load, 'call')}": run.result.warnings
            for load in (curve.met or curve.likely, curve.missed)
            if (run := curve.by_load.get(load))
        }
        for warning in merge_warnings(at_the_limit):
            moot = warning.code == "single_chunk" and "underrun_rate" not in curve.axis.experiment.slo
            if warning.audience != "run author" and not moot:
                yield warning


def _busy_lines(
    executor: RunExecutor, screened: LoadCurve, wanted: int
) -> tuple[LoadCurve, LoadCurve | None]:
    """Returns the curve that was tested, and that of the best guess."""
    curve = max_load(executor, screened)
    if curve.missed == 1 and (alone := curve.by_load[1].result).turns.failed:
        raise errors_in(alone)
    curve = decided_at(executor, lowest_miss(executor, curve), wanted)
    return curve, best_guess(executor, curve, "middle") if curve.axis.experiment.has_uncertainty else curve


def _day_of(machines: Sequence[Machine], demand: Demand, billing: Billing | None) -> Day | None:
    """The scenario's counts are planned for, unless another demand is given. Raises BadInput."""
    load = machines[0].experiment.scenario.load
    if billing and billing.hosted_price is not None and machines[0].price is None:
        raise BadInput("--hosted-price: there is nothing to set it against; add a machine-hour's --price")
    if load.is_timed and not demand.is_given:
        if load.counts and load.counts.interval >= 86400:
            fix = "export the calls by the hour, or size for the peak with --busy-hour-calls"
            raise BadInput(f"load.counts: a whole day's count does not show its busy hour; {fix}")
        return Day(load, billing or Billing())
    if billing:
        fix = "add --set load.counts=FILE, with calls per interval, and give no other demand"
        raise BadInput(f"--hosted-price and --start-up are for a schedule; {fix}")
    return None


def _scheduled(answer: MachineAnswer, peak: Peak, likely: Staffing | None) -> MachineAnswer:
    safe, price = peak.staffing, peak.sizer.price
    return replace(
        answer,
        sizing=peak.sizer.fleet(safe.working_at_the_peak),
        likely_sizing=peak.sizer.fleet(likely.working_at_the_peak) if likely else None,
        host=peak.heard.host if peak.heard else answer.host,
        schedule=safe.schedule(likely),
        period=safe.period(likely, price),
        hosted=safe.hosted(price),
        one_down=peak.one_down,
        verdict=peak.verdict,
    )


def _short_of(executor: RunExecutor, curve: LoadCurve, calls: int) -> Verdict:
    """Judges a load that was not shown to hold. With a range, it fails only if the middle misses too."""
    axis = curve.axis
    if calls < curve.missed and not (curve.is_throttled and calls > curve.ceiling):
        return "inconclusive"
    if not axis.experiment.has_uncertainty:
        return "fail"
    with executor.until_stopped():
        spec = replace(axis, experiment=axis.experiment.at("middle")).short_run(calls)
        if executor.play(spec).result.verdict in ("fail", "does_not_fit"):
            return "fail"
    return "inconclusive"


def _best_improvement(executor: RunExecutor, curve: LoadCurve, machine: MachineAnswer) -> Improvement | None:
    """Tries the changes that most often cut a fleet. Only a prediction has the time for that."""
    experiment, bar, found = curve.axis.experiment, max(1, _WORTH_SAYING * curve.limit), []
    if experiment.on_wall_clock or not machine.gives_out:
        return None
    changes = less_speech_work(experiment, stutters="underrun_rate" in machine.gives_out.slo)
    for change, changed in made(changes, experiment):
        if (calls := sketch(executor, replace(curve.axis, experiment=changed), bar).likely) >= bar:
            found.append(Improvement(change.words, int(calls), change.option))
    return None if executor.is_stopped else max(found, key=lambda change: change.calls, default=None)


def top_uncertainty(executor: RunExecutor, curve: LoadCurve) -> TopUncertainty | None:
    """Finds the engine whose range matters most at the load that the machine holds."""
    with executor.until_stopped():
        if (experiment := curve.axis.under(max(1, curve.met))).profile:
            executor.check()
            return Prediction.of(experiment.scenario, experiment.profile).biggest_doubt()
    return None


def _points(searched: _Searched) -> Iterator[LoadPoint]:
    for load, run in searched.curve.by_load.items():
        # A pass that has not been confirmed says nothing of a load above the answer.
        finding = "undecided" if run.finding == "met" and load > searched.curve.met else run.finding
        tts, name = searched.curve.axis.experiment.scenario.tts.label, searched.answer.name
        yield LoadPoint(
            **vars(run.result), concurrency=int(load), tts=tts, finding=finding, machine_name=name
        )
