"""A grid of runs in one folder, where each finished point is kept under the digest of its inputs."""

import math
import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from agentsim.errors import AgentsimError, BadInput, CannotRun
from agentsim.planning.asking import BUDGET_SPENT, Question, save, worded
from agentsim.planning.inputs import Inputs, digest_of
from agentsim.planning.points import common_basis, doubt_of_reuse, gathered_warnings
from agentsim.planning.series import Series, check_can_lengthen, left_out
from agentsim.planning.sweep.answer import Blocks, Missing, SweepPlan, SweepPoint, outcome_line, settings_line
from agentsim.planning.sweep.grid import GridPoint
from agentsim.planning.trial import Trial
from agentsim.records.files import ms, to_plain, write_json, writing
from agentsim.records.warnings import RunWarning
from agentsim.reports.saved import load
from agentsim.reports.wording import counted, span
from agentsim.results.judge import worst
from agentsim.results.model import Result
from agentsim.scenarios.schema import expected_calls

_Job = tuple[str, GridPoint]  # with its digest

_POINTS = "points"

_UNFINISHED = RunWarning(
    "unfinished", "The sweep had not ended when this was written: it was killed, or it is still going."
)


@dataclass(frozen=True, kw_only=True)
class _Kept(Result):
    silence_blocks_ms: Blocks


class Sweep(Question[SweepPlan]):
    kind, resumes = "sweep", True

    def __init__(self, grid: Sequence[GridPoint], until_decided: bool = False) -> None:
        self.study, self._grid, self._until_decided = grid[0].study, grid, until_decided
        self._digests: list[str] = []  # in the grid's order; points that come to the same run share one
        self._outcomes: dict[str, Result | str] = {}  # by digest; text says why there is no result
        self._reused: list[Result] = []
        self._total = self._ended = 0
        if until_decided:
            check_can_lengthen([point.study for point in grid])

    @property
    def has_slo(self) -> bool:
        return any(point.study.slo for point in self._grid)

    def prepare(self, series: Series) -> None:
        """Fetches the measured points' models."""
        inputs = Inputs()
        for number, point in enumerate(self._grid):
            try:
                self._digests.append(digest_of(inputs.digest(point.study), self._until_decided))
            except CannotRun as error:
                self._digests.append(f"failed-{number}")
                self._outcomes[f"failed-{number}"] = str(error)

    def search(self, series: Series) -> None:
        """Predicted points first. A measured one has the machine to itself."""
        assert series.folder
        for digest in self._digests:
            with suppress(BadInput):  # a point that is absent or damaged is run again
                self._outcomes[digest] = kept = load(_Kept, series.folder / _POINTS / f"{digest}.json")
                self._reused.append(kept)
        left = {
            one: point
            for one, point in zip(self._digests, self._grid, strict=True)
            if one not in self._outcomes
        }
        self._total = len(left)
        if self._reused:
            series.say(
                f"Reusing {counted(len(self._reused), 'point')}; {len(left) or 'nothing'} left to run."
            )
        if left:  # whatever the folder said of earlier settings must not outlast a kill
            unfinished = worded(self, _UNFINISHED)
            save(series.folder, unfinished, {"sweep.csv": unfinished.as_csv()}, pages=False)
        measured = [(digest, point) for digest, point in left.items() if point.study.on_wall_clock]
        if measured:
            wait = f"about {span(sum(point.study.seconds for _, point in measured))}"
            series.say(
                f"Measuring {counted(len(measured), 'point')}, one at a time, will take {wait}, or longer if "
                "they overload the machine."
            )
        # Longest first, so that no worker is left alone with a long one.
        predicted = sorted(
            (job for job in left.items() if not job[1].study.on_wall_clock), key=_work, reverse=True
        )
        if math.isfinite(series.budget.seconds):
            predicted, measured = _engines_in_turn(predicted), _engines_in_turn(measured)
        series.each(self._play, predicted, counted(len(predicted), "point"))
        for job in measured:
            self._play(series, job)

    def answer(self, ending: RunWarning | None) -> SweepPlan:
        points, missing = [], []
        vary: dict[str, dict[str, Any]] = {}
        for digest, point in zip(self._digests, self._grid, strict=True):
            for key, value in point.varied.items():
                vary.setdefault(key, {})[repr(value)] = value
            if isinstance(outcome := self._outcomes.get(digest), Result):
                folder = f"{_POINTS}/{digest}" if point.study.on_wall_clock else None
                points.append(
                    SweepPoint.of(point.study.scenario, outcome, varied=point.varied, folder=folder)
                )
            else:
                missing.append(Missing(point.varied, outcome))
        warnings = [
            *filter(None, [ending]),
            *left_out(self._engines_not_reached() if ending is BUDGET_SPENT else ()),
            *gathered_warnings(points, lambda one: settings_line(one.varied)),
            *doubt_of_reuse(self._reused),
        ]
        return SweepPlan(
            kind=self.kind,
            name=self.study.scenario.name,
            basis=common_basis(points),
            verdict=worst([*(point.verdict for point in points), "inconclusive" if missing else None]),
            complete=not missing,
            vary={key: [*seen.values()] for key, seen in vary.items()},
            points=points,
            missing=missing,
            warnings=warnings,
        )

    def files(self, plan: SweepPlan) -> dict[str, str]:
        return super().files(plan) | {"sweep.csv": plan.as_csv()}

    def _engines_not_reached(self) -> list[str]:
        ended = (
            one for digest, one in zip(self._digests, self._grid, strict=True) if digest in self._outcomes
        )
        reached = {name for point in ended for name in point.engines}
        shared = set.intersection(*({*point.engines} for point in self._grid))
        return [name for point in self._grid for name in point.engines if name not in reached | shared]

    def _play(self, series: Series, job: _Job) -> None:
        assert series.folder
        (digest, point), points = job, series.folder / _POINTS
        shutil.rmtree(points / digest, ignore_errors=True)  # an attempt that did not end
        try:
            outcome: Result | str = self._result(series, point, points / digest)
        except AgentsimError as error:
            outcome = str(error)
        self._outcomes[digest] = outcome
        if isinstance(outcome, Result) and _would_repeat(outcome):
            with writing(points):
                points.mkdir(exist_ok=True)
            write_json(points / f"{digest}.json", to_plain(outcome))
        self._ended += 1
        number = f"{self._ended:>{len(str(self._total))}}/{self._total}"
        series.say(f"{number}  {settings_line(point.varied)}: {outcome_line(outcome)}")

    def _result(self, series: Series, point: GridPoint, folder: Path) -> Result:
        study = point.study
        if self._until_decided and study.has_uncertainty:
            study = series.long_enough(study)
        trial = Trial(study, folder=folder if study.on_wall_clock else None)
        outcome = series.play(trial, settings_line(point.varied))
        if self._until_decided and not (study.on_wall_clock or study.has_uncertainty):
            for _, longer in series.longer_runs(trial, outcome.result):
                outcome = longer
        blocks = {name: [*map(ms, values)] for name, values in outcome.silences.items()}
        return _Kept(**vars(outcome.result), silence_blocks_ms=blocks)


def _work(job: _Job) -> float:
    return expected_calls(job[1].study.scenario) * job[1].study.seconds


def _engines_in_turn(jobs: Sequence[_Job]) -> list[_Job]:
    """For a budget: the shortest point of each set of engines, then the next of each, and so on."""
    by_engines = defaultdict(list)
    for job in sorted(jobs, key=_work):
        by_engines[job[1].engines].append(job)
    return [job for turn in zip_longest(*by_engines.values()) for job in turn if job]


def _would_repeat(result: Result) -> bool:
    """An engine's failure, or a real machine's want of memory, may be due to that day, not to the inputs."""
    return not (result.turns.failed or (result.verdict == "does_not_fit" and result.basis != "predicted"))
