"""The same calls on each TTS engine: alone, with only itself to contend with, and in the full pipeline."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from agentsim.engines.resolved import EngineRef, resolve
from agentsim.errors import AgentsimError, BadInput, CannotRun
from agentsim.planning.compare.report import load_words
from agentsim.planning.compare.result import ComparePlan, ContentionRow, Neighbour, Skipped
from agentsim.planning.compare.speech import replies_in, solitary_requests, speed, speed_alone
from agentsim.planning.compare.stand_ins import StandIns
from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import Experiment, check_can_lengthen
from agentsim.planning.plan import Files, Planner, Point, common_basis
from agentsim.planning.run_spec import RunOutcome, RunSpec, until_decided
from agentsim.records.turn import STAGES, StageName
from agentsim.records.warnings import RunWarning, merge_warnings, warn
from agentsim.reports.wording import format_eta
from agentsim.results.engines import baseline_jobs
from agentsim.results.judge import worst
from agentsim.results.model import Result
from agentsim.results.statistics import turns_needed

MAX_POINTS = 1000

_SHORTEST_SECONDS = 15.0  # that a budget may cut a run's scoring to
_NEIGHBOURS: tuple[StageName, ...] = ("asr", "llm")


@dataclass(frozen=True)
class _Contention:
    """These are the findings for one engine at one load."""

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
        # A machine's speed drifts over minutes, so the engines take turns, and take turns at going first.
        self._points = [
            by_calls[calls].with_changes({"tts": name}, "--tts")
            for index, calls in enumerate(sorted(by_calls))
            for name in engines[:: -1 if index % 2 else 1]
        ]
        self._skipped: list[Skipped] = []
        self._leave_out_the_unable(fetching=False)
        if until_decided:
            check_can_lengthen(self._points)

    @property
    def experiments(self) -> Sequence[Experiment]:
        return self._points

    @property
    def settings(self) -> object:
        return self._skipped, self._until_decided

    def prepare(self, executor: RunExecutor) -> None:
        """Shortens measured runs to suit the budget. Raises CannotRun where no engine can run."""
        self._leave_out_the_unable(fetching=True)
        if not (measured := [point for point in self._points if point.on_wall_clock]):
            return
        bare = [point.with_changes({"baseline": False}) for point in measured]
        voices = len({point.scenario.tts.label for point in measured})  # each has one baseline
        baselines = voices * (measured[0].seconds - bare[0].seconds)
        runs, left = 2 * len(measured), executor.budget.left
        seconds = baselines + 2 * sum(point.seconds for point in bare)
        said = f"This takes about {format_eta(seconds)}: {runs} runs, or longer if they overload the machine."
        if seconds > left:
            each = max(_SHORTEST_SECONDS, bare[0].scoring_within((left - baselines) / runs))
            self._points = [
                min(point, point.with_changes({"duration": f"{each:.0f}s"}), key=lambda run: run.seconds)
                for point in self._points
            ]
            said += f" To end within {format_eta(left)}, each scores at most {each:.0f} s, "
            said += "and some may be left out."
        executor.say(said)

    def search(self, executor: RunExecutor) -> tuple[ComparePlan, Files]:
        """Under a budget every engine has its runs in the full pipeline before any has an isolated one."""

        def in_full(executor: RunExecutor, place: int) -> None:
            share = executor.share(len(self._points) - place, 1 if measured else executor.workers.count)
            self._play(share, self._points[place], taking_apart=False)

        measured = any(point.on_wall_clock for point in self._points)
        each = executor.in_turn if measured else executor.map
        if math.isfinite(executor.budget.seconds):
            each(in_full, range(len(self._points)), "playing the full pipeline")
        found = each(self._play, self._points, "comparing")
        engines = list(dict.fromkeys(point.scenario.tts.label for point in self._points))
        played = [contention for contention in found if isinstance(contention, _Contention)]
        played.sort(key=lambda each: (engines.index(each.row.tts), each.row.concurrency or 0))
        failed = [*{skipped.tts: skipped for skipped in found if isinstance(skipped, Skipped)}.values()]
        if failed and not played:
            raise CannotRun(failed[0].reason)
        points = [each.point for each in played]
        heard = {point.tts for point in points} | {skipped.tts for skipped in failed}
        too_large = [point for point in points if point.verdict == "does_not_fit"]
        skipped = [*self._skipped, *failed]
        skipped += (Skipped(point.tts, point.concurrency, point.saturation.sentence) for point in too_large)
        fitting = [each for each in played if each.point not in too_large]
        whole = not skipped and len(points) == len(self._points)
        plan = ComparePlan(
            kind=self.kind,
            name=self.experiment.scenario.name,
            basis=common_basis(points),
            verdict=worst([*(point.verdict for point in points), None if whole else "inconclusive"]),
            rows=[each.row for each in fitting],
            skipped=skipped,
            profile_argument=self.experiment.profile_argument,
            points=points,
            warnings=[
                *executor.left_out(name for name in engines if name not in heard),
                *self._warnings(fitting),
            ],
        )
        return plan, self.scenario_file()

    def _play(
        self, executor: RunExecutor, experiment: Experiment, taking_apart: bool = True
    ) -> _Contention | Skipped | None:
        voice, calls, found = experiment.scenario.tts.label, experiment.scenario.load.concurrency, None
        name, measured = f"{voice}, {load_words(calls)}", experiment.on_wall_clock
        experiment = experiment.with_changes({"baseline": measured})
        test = until_decided(experiment, self._until_decided)
        with executor.until_stopped():
            try:
                spec = RunSpec(experiment, name, test, shares_baseline=measured, keeps_turns=True)
                full = executor.play(spec := spec.with_calls_enough(executor.play), announced=True)
                neighbours = {
                    engine.stage: Neighbour(label, None, _part(full.result, engine.stage))
                    for label, engine in full.result.engines.items()
                    if engine.stage in _NEIGHBOURS
                }
                row = ContentionRow(voice, calls, None, None, speed(replies_in(full, full)), neighbours)
                found = _Contention(Point.of(experiment.scenario, full.result), row)
                if taking_apart and full.result.verdict != "does_not_fit":
                    found = replace(found, row=_taken_apart(executor, spec, full, row))
            except CannotRun as error:
                if not found:
                    return _skipped(experiment, error)
                return replace(found, problem=warn("not_isolated", point=name, error=error))
        return found

    def _leave_out_the_unable(self, fetching: bool) -> None:
        """Raises the first engine's error if that leaves nothing to compare."""
        errors: dict[str, AgentsimError] = {}
        for name, point in {point.scenario.tts.label: point for point in self._points}.items():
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
        self._points = [point for point in self._points if point.scenario.tts.label not in errors]
        if not self._points:
            raise next(iter(errors.values()))

    def _warnings(self, played: Sequence[_Contention]) -> Iterator[RunWarning]:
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
        own = {
            f"At {load_words(point.concurrency)} on {point.tts}": point.warnings for point in heaviest_first
        }
        yield from (warning for warning in merge_warnings(own) if warning.code != "few_turns")


def _taken_apart(executor: RunExecutor, spec: RunSpec, full: RunOutcome, row: ContentionRow) -> ContentionRow:
    """Adds the runs that tell the engine's contention with itself from its neighbours' part."""
    as_long = {"turns": turns} if (turns := full.result.scenario.get("turns")) else {}
    experiment = spec.experiment.at("middle").with_changes(
        {"baseline": False, "calls.replies": "scripted", **as_long}
    )
    baseline = executor.baselines.get(row.tts)
    solitary = baseline_jobs(baseline, row.tts) if baseline else []
    if real := spec.experiment.setup().stack.is_real("tts"):
        row = replace(row, alone=speed_alone(replies_in(full, full), solitary))

    def standing_in_for(stages: tuple[StageName, ...], setting: str) -> RunOutcome:
        # Every engine gets the first one's stand-ins, so that they differ in nothing else.
        stand_ins = StandIns(stages, next(iter(executor.baselines.values()), None))
        return executor.play(
            RunSpec(experiment, f"{spec.name}, {setting}", keeps_turns=True, adjust=stand_ins), announced=real
        )

    with executor.until_stopped(errors_too=False):
        try:
            experiment.setup()
        except BadInput:  # the replies are generated, and the dialogues have none for a stand-in to say
            return row
        if not real:
            row = replace(row, alone=speed(replies_in(standing_in_for(STAGES, "alone"), full)))
        isolated = standing_in_for(_NEIGHBOURS, "isolated")
        if real:
            solitary += solitary_requests(isolated.turns)
            row = replace(row, alone=speed_alone(replies_in(full, full), solitary))
        neighbours = {
            stage: replace(neighbour, alone_ms=_part(isolated.result, stage))
            for stage, neighbour in row.neighbours.items()
        }
        return replace(row, isolated=speed(replies_in(isolated, full)), neighbours=neighbours)
    return row


def _part(result: Result, stage: str) -> float | None:
    """Returns the stage's part of the mean silence, with the wait in its queue."""
    running = result.breakdown_ms[stage]
    return None if running is None else round(running + (result.breakdown_ms[f"{stage}_queue"] or 0), 3)


def _at_hand(experiment: Experiment) -> Iterator[str]:
    """Lists the scenario's TTS engines, and the profile's."""
    yield from (name for _, name in experiment.scenario.tts.named())
    yield from experiment.profile.engines_of("tts") if experiment.profile else ()


def _skipped(experiment: Experiment, error: AgentsimError) -> Skipped:
    return Skipped(experiment.scenario.tts.label, None, str(error).removeprefix("--tts: tts: "))
