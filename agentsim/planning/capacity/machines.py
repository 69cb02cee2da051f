"""The capacity question: a search on each machine, what gave out there, and the fleet to buy."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from agentsim.planning.asking import Question
from agentsim.planning.capacity.answer import CapacityPlan, GivesOut, Holding, MachineAnswer, Undecided
from agentsim.planning.capacity.limit import Limit
from agentsim.planning.capacity.schedule import Limits, Schedule
from agentsim.planning.capacity.sizing import Demand, Sizing
from agentsim.planning.first_screen import Assumed
from agentsim.planning.points import gathered_warnings, in_a_list
from agentsim.planning.series import Budget, OutOfTime, Series, check_can_lengthen
from agentsim.planning.study import Study
from agentsim.profiles.files import profile_argument
from agentsim.profiles.predict import biggest_doubt, cost_source
from agentsim.records.warnings import RunWarning
from agentsim.reports.wording import counted
from agentsim.results.model import TopUncertainty, Verdict
from agentsim.scenarios.schema import expected_calls

# These tell whoever started one run how to set it up, and a search sets up its own.
_OF_ONE_RUN = {
    "few_turns",
    "short_run",
    "stopped_early",
    "timed_out_turns",
    "correlated_turns",
    "early_turns",
}


@dataclass(frozen=True)
class Machine:
    study: Study
    price: float | None = None  # for an hour
    name: str | None = None  # where its profile's own would not tell it from another


class MachineSearch:
    """All that is asked of one machine, and what has been found so far."""

    def __init__(self, machine: Machine, demand: Demand, limits: Limits, prefixed: bool = False) -> None:
        self.machine, self._demand, study = machine, demand, machine.study
        unnamed = "this machine" if study.on_wall_clock else "the model"
        self.name = machine.name or (study.profile.name if study.profile else unnamed)
        self._wanted, prefix = expected_calls(study.scenario), f"{self.name}, " if prefixed else ""
        self.limit = Limit(Schedule(study, limits), self._wanted, self.name, prefix)
        self.sizing: Sizing | None = None
        self._middle: int | None = None
        self._fast: int | None = None
        self._basis = self.limit.schedule.lines(min(self._wanted, limits.ceiling), {}).check().basis

    def search(self, series: Series) -> None:
        limit = self.limit
        try:
            limit.find(series)
        finally:
            if not self._demand.busy_hour_calls:  # it takes no run, so a search that is cut short has it too
                self._size(series)
        if self._demand.busy_hour_calls:
            self._size(series)
        if limit.schedule.has_uncertainty:
            self._middle = limit.best_guess(series, "middle", limit.search.likely)
            self._fast = limit.best_guess(series, "fast", self._middle)

    def answer(self) -> MachineAnswer:
        search, study, points = self.limit.search, self.machine.study, self.limit.points
        gives_out = None
        if search.missed in points and search.missed <= search.ceiling:
            gives_out = GivesOut.at(points[search.missed])
        elif search.saturated:
            gives_out = GivesOut.by_saturation(search.ceiling, points[max(points)])
        most = gives_out.calls - 1 if gives_out else None
        verdict: Verdict = "fail" if most is not None and self._wanted > most else "inconclusive"
        devices = study.setup().scenario.devices if study.profile else {}
        return MachineAnswer(
            name=self.name,
            basis=self._basis,
            source=cost_source(study.scenario, study.profile) if study.profile else None,
            cards=sum(device.kind == "gpu" for device in devices.values()),
            max_calls=search.met,
            max_calls_range=None if self._fast is None else (search.met, self._fast),
            undecided=None if most == search.met else Undecided(search.met + 1, most),
            likely_calls=search.likely if self._middle is None else self._middle,
            gives_out=gives_out,
            wanted_calls=self._wanted,
            verdict="pass" if self._wanted <= search.met else verdict,
            sizing=self.sizing,
        )

    def warnings(self) -> Iterator[RunWarning]:
        search, points, needed = self.limit.search, self.limit.points, self.limit.schedule.turns_to_pass
        if (likely := points.get(search.likely)) and likely.finding != "met" and likely.turns.scored < needed:
            yield RunWarning(
                "few_turns",
                f"Confirming this SLO takes a run of {needed:,} turns with no miss, and more with some. "
                "Allow longer runs, with --turns, --duration or --budget.",
            )
        if search.saturated:
            yield RunWarning(
                "throttled",
                f"More than {counted(search.ceiling, 'call')} can meet this SLO, but only because callers "
                "who wait ask less often. The machine does not keep up with them, so they are not counted.",
            )
        if search.met and self._demand.busy_hour_calls and not self.sizing:
            yield RunWarning(
                "not_sized",
                "No fleet was shown to meet the SLO with calls that come at random. Allow longer runs, with "
                "--turns, --duration or --budget.",
            )
        at_the_limit = dict.fromkeys([search.met or search.likely, search.missed])
        yield from gathered_warnings(
            [points[calls] for calls in at_the_limit if calls in points],
            lambda point: counted(point.concurrency or 0, "call"),
            _OF_ONE_RUN | (set() if "underrun_rate" in self.machine.study.slo else {"single_chunk"}),
        )

    def _size(self, series: Series) -> None:
        if self._demand.is_given or self.machine.price is not None:
            for sizing in self.limit.size(series, self._demand, self.machine.price):
                self.sizing = sizing


class Capacity(Question[CapacityPlan]):
    kind = "capacity"

    def __init__(
        self, machines: Sequence[Machine], demand: Demand | None = None, limits: Limits | None = None
    ) -> None:
        """Raises BadInput."""
        self.study, self._demand, self._limits = machines[0].study, demand or Demand(), limits or Limits()
        self._searches = [
            MachineSearch(one, self._demand, self._limits, len(machines) > 1) for one in machines
        ]
        self._demand.erlangs(self.study.scenario.call_seconds)
        self._doubt: TopUncertainty | None = None
        if self._limits.until_decided:
            check_can_lengthen([self.study])

    def prepare(self, series: Series) -> None:
        if self.study.on_wall_clock:
            calls = min(expected_calls(self.study.scenario), self._limits.ceiling)
            series.say(self._searches[0].limit.schedule.forecast(calls, series.budget))
            self.study.setup().prepared()

    def search(self, series: Series) -> None:
        cut_short = False

        def within_its_share(series: Series, one: MachineSearch) -> None:
            nonlocal cut_short
            turns_left = math.ceil((len(self._searches) - self._searches.index(one)) / series.workers.count)
            try:
                one.search(replace(series, budget=Budget(series.budget.left / turns_left), baselines={}))
            except OutOfTime:
                cut_short = True

        series.each(within_its_share, self._searches, f"searching {counted(len(self._searches), 'machine')}")
        if cut_short:
            raise OutOfTime
        best = {one.name: one for one in self._searches}[self.answer(None).best.name]
        if profile := best.machine.study.profile:
            at_its_limit = best.limit.schedule.lines(max(1, best.limit.search.met), {})
            self._doubt = biggest_doubt(at_its_limit.scenario, profile)

    def answer(self, ending: RunWarning | None) -> CapacityPlan:
        machines = [one.answer() for one in self._searches]
        first = vars(machines[0])
        plan = CapacityPlan(
            kind=self.kind,
            name=self.study.scenario.name,
            **{key: first[key] for key in ("basis", "verdict", *Holding.__dataclass_fields__)},
            ceiling=self._limits.ceiling,
            assumed=Assumed.of(self.study.scenario, self._demand.call_seconds),
            doubt=self._doubt,
            machines=machines,
            points=[point for one in self._searches for _, point in sorted(one.limit.points.items())],
            warnings=[*self._of_the_load(), *filter(None, [ending]), *self._of_the_machines()],
        )
        best = self._searches[machines.index(plan.best)]
        argument = profile_argument(profile) if (profile := best.machine.study.profile) else None
        return replace(plan, profile_argument=argument, busy_hour_run=best.limit.busy_hour_run)

    def inputs(self) -> tuple[Sequence[Study], object]:
        machines = [one.machine for one in self._searches]
        settings = self._demand, self._limits, [(one.name, one.price) for one in machines]
        return [machine.study for machine in machines], settings

    def _of_the_load(self) -> Iterator[RunWarning]:
        if (kind := self.study.scenario.load.kind) != "concurrency":
            yield RunWarning(
                "load_replaced",
                f"The scenario's load.{kind} gave way to a fixed number of lines, all busy. Cap the lines at "
                "that number, or size a fleet for calls that come at random with --busy-hour-calls.",
            )
        if "blocked_rate" in self.study.slo and not self._demand.busy_hour_calls:
            yield RunWarning(
                "blocked_rate_unused",
                "slo.blocked_rate depends on the number of lines, not on the engines, so it was not checked. "
                "--busy-hour-calls finds the lines that meet it.",
            )

    def _of_the_machines(self) -> Iterator[RunWarning]:
        """Each is given once, in the words of the first machine that has it."""
        if len(self._searches) == 1:
            yield from self._searches[0].warnings()
            return
        by_code: dict[str, dict[str, RunWarning]] = defaultdict(dict)
        for one in self._searches:
            for warning in one.warnings():
                # A profile's notes are its own, and say nothing of another's.
                by_code[warning.message if warning.code == "profile_note" else warning.code].setdefault(
                    one.name, warning
                )
        for (first, warning), *others in (given.items() for given in by_code.values()):
            likewise = f" (and likewise {in_a_list([name for name, _ in others])})" if others else ""
            yield replace(warning, message=f"{first}{likewise}: {warning.message}")
