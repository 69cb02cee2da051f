"""The same calls on each TTS engine: alone, with only itself to contend with, and in the full pipeline."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from agentsim.engines.resolved import EngineRef, resolve
from agentsim.errors import AgentsimError, BadInput, CannotRun
from agentsim.planning.asking import BUDGET_SPENT, Question
from agentsim.planning.compare.answer import ComparePlan, Row, Skipped, load_words
from agentsim.planning.compare.contention import Contention
from agentsim.planning.points import Point, common_basis, gathered_warnings
from agentsim.planning.series import OutOfTime, Series, check_can_lengthen, left_out
from agentsim.planning.study import Study
from agentsim.profiles.files import profile_argument
from agentsim.records.warnings import RunWarning
from agentsim.reports.wording import counted, span
from agentsim.results.judge import worst
from agentsim.results.statistics import turns_needed

MAX_POINTS = 1000

_SHORTEST_SECONDS = 15.0  # that a budget may cut a run's scoring to
_LEEWAY = 1.5  # with strictly equal shares, a budget that has room for most engines would finish none
_DRAINING = 1.2  # a run goes on until its last scored turn has ended


class Comparison(Question[ComparePlan]):
    kind = "compare"

    def __init__(
        self,
        study: Study,
        engines: Sequence[str] = (),
        loads: Sequence[str] = (),
        until_decided: bool = False,
    ) -> None:
        """Raises BadInput for a mistake, or where no engine can run."""
        self.study, self._until_decided = study, until_decided
        study.check_has_engines("`compare`")
        self._skipped: list[Skipped] = []
        self._played: list[Contention] = []
        self._overran: set[str] = set()  # the engines with a run that the budget ended
        self._warnings: list[RunWarning] = []
        engines = list(dict.fromkeys(engines or _at_hand(study)))
        if (count := len(engines) * len(loads)) > MAX_POINTS:
            raise BadInput(
                f"--concurrency: {count:,} points are over the limit of {MAX_POINTS:,}; list fewer"
            )
        loaded = [study.with_changes({"load.concurrency": load}, "--concurrency") for load in loads]
        by_calls = {one.scenario.load.concurrency or 0: one for one in loaded or [study]}
        able = self._able(engines)
        # A machine's speed drifts over minutes, so the engines take turns, and take turns at going first.
        self.studies = [
            by_calls[calls].with_changes({"tts": name}, "--tts")
            for index, calls in enumerate(sorted(by_calls))
            for name in able[:: -1 if index % 2 else 1]
        ]
        if until_decided:
            check_can_lengthen(self.studies)

    def prepare(self, series: Series) -> None:
        """Raises CannotRun where no engine can run."""
        for study in {one.scenario.tts.label: one for one in reversed(self.studies)}.values():
            try:
                study.setup().prepared()
            except CannotRun as error:
                self._skip(study, error)
        if measured := [study for study in self.studies if study.on_wall_clock]:
            series.say(self._fit(measured, series.budget.left))

    def search(self, series: Series) -> None:
        """Under a budget every engine has its runs in the full pipeline before any has an isolated one."""
        hurried, cut_short = math.isfinite(series.budget.seconds), False
        for study in self.studies:
            if study not in self.studies or study.scenario.tts.label in self._overran:
                continue
            # Until each engine has been heard, none may take much more than its share.
            sharing = len(self._unheard) / _LEEWAY if study.scenario.tts.label in self._unheard else 1
            try:
                runs = self._play(study, replace(series, budget=series.budget.share(sharing)))
            except OutOfTime:
                cut_short = True
                self._overran.add(study.scenario.tts.label)
                continue
            if runs and not hurried:
                self._take_apart(runs, series)
        for runs in self._played if hurried else ():
            self._take_apart(runs, series)
        if cut_short:
            raise OutOfTime

    def answer(self, ending: RunWarning | None) -> ComparePlan:
        engines = list(dict.fromkeys(one.row.tts for one in self._played))
        played = sorted(self._played, key=lambda one: (engines.index(one.row.tts), one.row.concurrency or 0))
        fitting = [one for one in played if one.point.verdict != "does_not_fit"]
        points, rows = [one.point for one in played], [one.row for one in fitting]
        whole = not self._skipped and len(points) == len(self.studies)
        doubts = self._doubts([one.point for one in fitting], rows)
        absent = [name for one in self.studies if (name := one.scenario.tts.label) not in engines]
        return ComparePlan(
            kind=self.kind,
            name=self.study.scenario.name,
            basis=common_basis(points),
            verdict=worst([*(point.verdict for point in points), None if whole else "inconclusive"]),
            rows=rows,
            skipped=self._skipped,
            profile_argument=profile_argument(self.study.profile) if self.study.profile else None,
            points=points,
            warnings=[
                *self._warnings,
                *filter(None, [ending]),
                *left_out(absent if ending is BUDGET_SPENT else ()),
                *doubts,
            ],
        )

    def inputs(self) -> tuple[Sequence[Study], object]:
        return self.studies, (self._skipped, self._until_decided)

    @property
    def _unheard(self) -> set[str]:
        """The engines that have not had their first turn."""
        heard = {one.row.tts for one in self._played} | self._overran
        return {study.scenario.tts.label for study in self.studies} - heard

    def _play(self, study: Study, series: Series) -> Contention | None:
        try:
            runs = Contention(series.long_enough(study) if self._until_decided else study, series)
        except CannotRun as error:
            self._skip(study, error)
            return None
        self._played.append(runs)
        if runs.point.verdict == "does_not_fit":
            self._skipped.append(Skipped(runs.row.tts, runs.row.concurrency, runs.point.saturation.sentence))
        return runs

    def _take_apart(self, runs: Contention, series: Series) -> None:
        try:
            if runs.point.verdict != "does_not_fit":
                runs.take_apart(series)
        except CannotRun as error:
            self._warnings.append(RunWarning("not_isolated", f"{runs.name} has no isolated run: {error}."))

    def _able(self, engines: Sequence[str]) -> list[str]:
        able, errors = [], []
        for name in engines:
            voiced = self.study.with_changes({"tts": name}, "--tts")
            _check_name(voiced)
            try:
                voiced.check()
                able.append(name)
            except AgentsimError as error:
                errors.append(error)
                self._skipped.append(_skipped(voiced, error))
        if not able:
            raise errors[0]
        return able

    def _skip(self, study: Study, error: CannotRun) -> None:
        """At every load. Raises the error if that leaves nothing to compare."""
        self._skipped.append(skipped := _skipped(study, error))
        self.studies = [one for one in self.studies if one.scenario.tts.label != skipped.tts]
        if not (self.studies or self._played):
            raise error

    def _fit(self, measured: Sequence[Study], left: float) -> str:
        """Shortens measured runs to suit the budget, and says how long they will take."""
        seconds, runs = _seconds(measured), 2 * len(measured)
        if seconds <= left:
            return f"This takes about {span(seconds)}: {runs} runs, and longer if they overload the machine."
        overhead = _seconds([study.with_changes({"duration": "1s"}) for study in measured])
        each = max(_SHORTEST_SECONDS, (left - overhead) / runs / _DRAINING)
        self.studies = [
            min(study, study.with_changes({"duration": f"{each:.0f}s"}), key=lambda one: one.seconds)
            for study in self.studies
        ]
        return (
            f"In full this takes about {span(seconds)}. To end within {span(left)}, each of the "
            f"{runs} runs scores at most {each:.0f} s, and those that find no time are left out."
        )

    def _doubts(self, points: Sequence[Point], rows: Sequence[Row]) -> Iterator[RunWarning]:
        scenario, needed = self.study.scenario, turns_needed(0.95)
        if not scenario.tts.plain:
            message = (
                f"The scenario's routing ({scenario.tts.label}) was left out, and each engine spoke it all."
            )
            yield RunWarning("routing_replaced", f"{message} `sweep` compares policies.")
        if few := [point.turns.scored for point in points if point.turns.scored < needed]:
            yield RunWarning(
                "few_turns",
                f"Bounding a p95 takes {needed} turns, and {counted(len(few), 'run')} scored fewer, down to "
                f"{min(few)}. Use a longer --duration, or --turns.",
            )
        if scenario.calls.replies == "generated" and any(point.basis != "predicted" for point in points):
            isolated = "say the dialogues' replies" if any(row.isolated for row in rows) else "are left out"
            yield RunWarning(
                "generated_replies",
                "The replies were generated, so they differ from run to run, and the isolated runs "
                f"{isolated}. Set calls.replies to scripted to compare the engines on the same words.",
            )
        yield from gathered_warnings(
            sorted(points, key=lambda point: -(point.concurrency or 0)),
            lambda point: f"{load_words(point.concurrency)} on {point.tts}",
            leaving_out={"few_turns"},
        )


def _at_hand(study: Study) -> Iterator[str]:
    """The scenario's engines, and the profile's."""
    yield from (name for _, name in study.scenario.tts.named())
    if study.profile:
        yield from (name for name, one in study.profile.engines.items() if one.costs["stage"] == "tts")


def _check_name(study: Study) -> None:
    """A name that means nothing is a mistake, to be mended before the others take their minutes."""
    scenario = study.scenario
    if not (study.profile and scenario.tts.engine in study.profile.engines):
        origin = scenario.origin
        resolve(scenario, EngineRef("tts", scenario.tts.engine, origin.at("tts")))


def _seconds(studies: Sequence[Study]) -> float:
    """Two runs of each, and a baseline of each engine."""
    bare = [study.with_changes({"baseline": False}).seconds for study in studies]
    baseline = studies[0].with_changes({"baseline": True}).seconds - bare[0]
    return 2 * sum(bare) + baseline * len({study.scenario.tts.label for study in studies})


def _skipped(study: Study, error: AgentsimError) -> Skipped:
    return Skipped(study.scenario.tts.label, None, str(error).removeprefix("--tts: tts: "))
