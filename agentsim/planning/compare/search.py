"""The same calls on each TTS engine at each load: which is quickest, how many calls it holds, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from agentsim.engines.resolved import EngineRef, resolve
from agentsim.errors import AgentsimError, BadInput, CannotRun
from agentsim.planning.compare.calls_held import calls_held
from agentsim.planning.compare.contention import first_row, taken_apart
from agentsim.planning.compare.ranking import ranked, surely_quicker, winner
from agentsim.planning.compare.report import load_words
from agentsim.planning.compare.result import CallsHeld, ComparePlan, ContentionRow, Skipped
from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import Experiment, check_can_lengthen
from agentsim.planning.plan import Files, Planner, Point, common_basis
from agentsim.planning.run_spec import RunOutcome, RunSpec, until_decided
from agentsim.planning.workers import Workers
from agentsim.records.warnings import RunWarning, merge_warnings, warn
from agentsim.reports.wording import format_eta
from agentsim.results.judge import worst
from agentsim.results.statistics import turns_needed

MAX_POINTS = 1000

_TURNS_TO_RANK = 2000  # that engines which are close are played for, at the least
_SHORTEST_RUN = 35.0  # seconds that a budget may cut each to, which leaves it about 15 to score
_WARMING = 0.2  # of a shortened run's scoring, at most


@dataclass(frozen=True)
class _Entry:
    """These are the findings for one engine at one load."""

    spec: RunSpec
    full: RunOutcome
    point: Point
    row: ContentionRow
    problem: RunWarning | None = None


class ComparePlanner(Planner):
    kind = "compare"

    def __init__(
        self,
        experiment: Experiment,
        engines: Sequence[str] = (),
        loads: Sequence[str] = (),
        until_decided: bool = False,
    ) -> None:
        """Raises BadInput for a mistake, or where no engine can run."""
        self.experiment, self._until_decided = experiment, until_decided
        experiment.check_has_engines("`compare`")
        engines = list(dict.fromkeys(engines or _at_hand(experiment)))
        if (count := len(engines) * len(loads)) > MAX_POINTS:
            raise BadInput(
                f"--concurrency: {count:,} points are over the limit of {MAX_POINTS:,}; list fewer"
            )
        loaded = [experiment.with_changes({"load.concurrency": load}, "--concurrency") for load in loads]
        by_calls = {each.scenario.load.concurrency or 0: each for each in loaded or [experiment]}
        # The highest load names the winner, so it comes first.
        # A machine's speed drifts over minutes, so the engines take turns, and take turns at going first.
        self.experiments = [
            by_calls[calls].with_changes({"tts": name}, "--tts")
            for index, calls in enumerate(sorted(by_calls, reverse=True))
            for name in engines[:: -1 if index % 2 else 1]
        ]
        self._skipped: list[Skipped] = []
        self.settings = self._skipped, until_decided
        self._leave_out_the_unable(fetching=False)
        if until_decided:
            check_can_lengthen(self.experiments)

    def prepare(self, executor: RunExecutor) -> None:
        """Shortens measured runs to suit the budget. Raises CannotRun where no engine can run."""
        self._leave_out_the_unable(fetching=True)
        if not (measured := [point for point in self.experiments if point.on_wall_clock]):
            return
        playing = [point.with_changes({"baseline": False}).seconds for point in measured]
        voices = len({point.scenario.tts.label for point in measured})  # each has one baseline
        baselines, left = voices * (measured[0].seconds - playing[0]), executor.budget.left
        whole = baselines + 2 * sum(playing)
        executor.say(f"This takes about {format_eta(whole)}, or longer if its runs overload the machine.")
        if whole > left:
            executor.say(f"To end within {format_eta(left)}, some will be shortened or left out.")
        if baselines + sum(playing) > left:  # the isolated runs come last, and so give way first
            loads = max(1, (left - baselines) // (voices * _SHORTEST_RUN))  # and then the lowest loads do
            share = (left - baselines) / min(len(measured), voices * loads)
            self.experiments = [
                _shortened(point, share) if point.on_wall_clock else point for point in self.experiments
            ]

    def search(self, executor: RunExecutor) -> tuple[ComparePlan, Files]:
        """Every engine has its runs in the full pipeline before any of them is taken apart."""
        if self._measures:  # a measured run needs the machine to itself
            executor = replace(executor, workers=Workers(1))
        found = executor.map(
            self._play_in_its_share, range(len(self.experiments)), "playing the full pipeline"
        )
        played = [run for run in found if isinstance(run, _Entry)]
        failed = [*{skipped.tts: skipped for skipped in found if isinstance(skipped, Skipped)}.values()]
        if failed and not played:
            raise CannotRun(failed[0].reason)
        played = _with_close_rivals_lengthened(executor, played)
        played = executor.map(_take_apart, played, "finding the contention")
        engines = list(dict.fromkeys(point.scenario.tts.label for point in self.experiments))
        played.sort(key=lambda run: (engines.index(run.row.tts), run.row.concurrency or 0))
        points = [run.point for run in played]
        heard = {point.tts for point in points} | {skipped.tts for skipped in failed}
        too_large = [point for point in points if point.verdict == "does_not_fit"]
        skipped = [*self._skipped, *failed]
        skipped += (Skipped(point.tts, point.concurrency, point.saturation.sentence) for point in too_large)
        fitting = [run for run in played if run.point.verdict != "does_not_fit"]
        whole = not skipped and len(points) == len(self.experiments)
        capacity = None if self._measures else self._capacities(executor, played)
        plan = ComparePlan(
            kind=self.kind,
            name=self.experiment.scenario.name,
            basis=common_basis({point.basis for point in points}),
            verdict=worst([*(point.verdict for point in points), None if whole else "inconclusive"]),
            winner=winner(ranked(points)),
            close_rivals=[run.point.tts for run in _contenders(played)[1:]],
            capacity=capacity,
            rows=[run.row for run in fitting],
            skipped=skipped,
            profile_argument=self.experiment.profile_argument,
            points=points,
            warnings=[
                *executor.left_out(name for name in engines if name not in heard),
                *self._warnings(fitting),
            ],
        )
        return plan, self.scenario_file()

    @property
    def _measures(self) -> bool:
        return any(point.on_wall_clock for point in self.experiments)

    def _play_in_its_share(self, executor: RunExecutor, place: int) -> _Entry | Skipped | None:
        """A measured run has been cut to fit, and would be lost whole if a share of the budget ended it."""
        experiment, measured = self.experiments[place], self.experiments[place].on_wall_clock
        if not measured:
            executor = executor.share(len(self.experiments) - place, executor.workers.count)
        name = f"{experiment.scenario.tts.label}, {load_words(experiment.scenario.load.concurrency)}"
        experiment = experiment.with_changes({"baseline": measured})
        test = until_decided(experiment, self._until_decided)
        if experiment.has_uncertainty and test.most_turns and not self._until_decided:
            # So near a limit the range leaves it undecided, and further turns would change no ranking.
            test = replace(test, futile_after=test.most_turns)
        spec = RunSpec(
            experiment, name, test, shares_baseline=measured, keeps_turns=measured, keeps_figures=True
        )
        with executor.until_stopped():
            try:
                return _play(executor, executor.cut_to_budget(spec))
            except CannotRun as error:
                return _skipped(experiment, error)
        return None

    def _capacities(self, executor: RunExecutor, played: Sequence[_Entry]) -> dict[str, CallsHeld] | None:
        by_engine: dict[str, list[_Entry]] = {}
        for run in played:
            by_engine.setdefault(run.point.tts, []).append(run)
        held = executor.map(
            lambda executor, runs: calls_held(
                executor, runs[0].spec.experiment, [run.point for run in runs], self._until_decided
            ),
            [*by_engine.values()],
            "finding the calls that each holds",
        )
        return {name: calls for name, calls in zip(by_engine, held, strict=True) if calls} or None

    def _leave_out_the_unable(self, fetching: bool) -> None:
        """Raises the first engine's error if that leaves nothing to compare."""
        errors: dict[str, AgentsimError] = {}
        for name, point in {point.scenario.tts.label: point for point in self.experiments}.items():
            scenario = point.scenario
            if not (point.profile and scenario.tts.engine in point.profile.engines):
                # A name that means nothing is a mistake, to be mended before the others take their minutes.
                resolve(scenario, EngineRef("tts", scenario.tts.engine, scenario.origin.at("tts")))
            try:
                point.setup().prepared() if fetching else point.check()
            except AgentsimError as error:
                if fetching and not isinstance(error, CannotRun):
                    raise
                errors[name] = error
                self._skipped.append(_skipped(point, error))
        self.experiments = [point for point in self.experiments if point.scenario.tts.label not in errors]
        if not self.experiments:
            raise next(iter(errors.values()))

    def _warnings(self, played: Sequence[_Entry]) -> Iterator[RunWarning]:
        scenario, needed = self.experiment.scenario, turns_needed(0.95)
        points = [each.point for each in played]
        yield from (each.problem for each in played if each.problem)
        if not scenario.tts.plain:
            yield warn("routing_replaced", routing=scenario.tts.label)
        if (fewest := min([needed, *(point.turns.scored for point in points)])) < needed:
            advice = "Use a longer --duration, or --turns."
            yield warn("few_turns", turns=fewest, needs=f"p95 needs {needed}", advice=advice)
        if scenario.calls.replies == "generated" and any(point.basis != "predicted" for point in points):
            ran = any(each.row.isolated for each in played)
            yield warn("generated_replies", isolated="say the dialogues' replies" if ran else "are left out")
        heaviest_first = sorted(points, key=lambda point: -(point.concurrency or 0))
        # What only denies a pass says nothing more of a point that has missed.
        own = {
            f"At {load_words(point.concurrency)} on {point.tts}": [
                warning
                for warning in point.warnings
                if (point.verdict, warning.effect) != ("fail", "no_pass")
            ]
            for point in heaviest_first
        }
        yield from (warning for warning in merge_warnings(own) if warning.code != "few_turns")


def _play(executor: RunExecutor, spec: RunSpec) -> _Entry:
    spec = spec.with_calls_enough(executor.play)
    full = executor.play(spec, announced=True)
    return _Entry(
        spec, full, Point.of(spec.experiment.scenario, full.result), first_row(executor, spec, full)
    )


def _shortened(point: Experiment, seconds: float) -> Experiment:
    """Cuts a measured run to about that time, of which its warm-up may take only a little."""

    def scoring_for(scoring: float) -> Experiment:
        changes, scenario, warmup = {"duration": f"{scoring:.0f}s"}, point.scenario, _WARMING * scoring
        if point.is_steady and scenario.scored_from > warmup:
            changes |= {"warmup": f"{warmup:.1f}s", "load.ramp": f"{min(warmup, scenario.load.ramp):.1f}s"}
        return point.with_changes(changes)

    scoring = scoring_for(1).with_changes({"baseline": False}).scoring_within(max(seconds, _SHORTEST_RUN))
    return min(point, scoring_for(scoring / (1 + _WARMING)), key=lambda run: run.seconds)


def _take_apart(executor: RunExecutor, run: _Entry) -> _Entry:
    if run.point.verdict == "does_not_fit":
        return run
    with executor.until_stopped():
        try:
            return replace(run, row=taken_apart(executor, run.spec, run.full, run.row))
        except CannotRun as error:
            return replace(run, problem=warn("not_isolated", point=run.spec.name, error=error))
    return run


def _contenders(played: Sequence[_Entry]) -> list[_Entry]:
    """Gives the quickest run at the deciding load, and then those that are not shown to be slower."""
    by_point = {(run.point.tts, run.point.concurrency): run for run in played}
    runs = [by_point[point.tts, point.concurrency] for point in ranked([run.point for run in played])]
    return runs[:1] + [run for run in runs[1:] if not surely_quicker(runs[0].full, run.full)]


def _with_close_rivals_lengthened(executor: RunExecutor, played: list[_Entry]) -> list[_Entry]:
    """Each prediction ends as soon as its own verdict is decided, which may be too soon to rank it."""
    close = _contenders(played)
    if len(close) < 2 or not all(run.spec.test.most_turns and run.spec.experiment.is_steady for run in close):
        return played
    length = {"turns": max(_TURNS_TO_RANK, *(run.point.turns.scored for run in close)), "duration": None}
    with executor.until_stopped():
        specs = [replace(run.spec, experiment=run.spec.experiment.with_changes(length)) for run in close]
        longer = {run.spec.name: run for run in executor.quiet.map(_play, specs, "ranking")}
        return [longer.get(run.spec.name, run) for run in played]
    return played


def _at_hand(experiment: Experiment) -> Iterator[str]:
    """Lists the scenario's TTS engines, and the profile's."""
    yield from (name for _, name in experiment.scenario.tts.named())
    yield from experiment.profile.engines_of("tts") if experiment.profile else ()


def _skipped(experiment: Experiment, error: AgentsimError) -> Skipped:
    return Skipped(experiment.scenario.tts.label, None, str(error).removeprefix("--tts: tts: "))
