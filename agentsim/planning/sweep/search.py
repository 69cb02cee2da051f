"""A grid of runs in one folder, which keeps each finished point so that the sweep can be taken further."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import count, zip_longest

from agentsim.errors import AgentsimError, CannotRun
from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import check_can_lengthen
from agentsim.planning.plan import Files, Planner, common_basis
from agentsim.planning.report import verdict_word
from agentsim.planning.run_spec import RunSpec, until_decided
from agentsim.planning.sweep.grid import GridPoint
from agentsim.planning.sweep.report import settings_line
from agentsim.planning.sweep.result import MissingPoint, SweepPlan, SweepPoint, as_csv
from agentsim.records.warnings import merge_warnings
from agentsim.reports.wording import counted, format_eta, silence_at
from agentsim.results.judge import worst
from agentsim.scenarios.schema import expected_calls


class SweepPlanner(Planner):
    kind, resumes = "sweep", True

    def __init__(self, grid: Sequence[GridPoint], until_decided: bool = False) -> None:
        self.experiment, self._grid, self._until_decided = grid[0].experiment, grid, until_decided
        self.experiments = [point.experiment for point in grid]
        self._measured = [point for point in grid if point.experiment.on_wall_clock]
        if until_decided:
            check_can_lengthen(self.experiments)

    def prepare(self, executor: RunExecutor) -> None:
        """Fetches the measured points' models, so that no download comes between two runs."""
        for point in self._measured:
            with suppress(CannotRun):  # that point will be listed with the reason
                executor.inputs.digest(point.experiment)
        if self._measured:
            wait = format_eta(sum(point.experiment.seconds for point in self._measured))
            executor.say(
                f"Measuring {counted(len(self._measured), 'point')}, one at a time, will take about {wait}, "
                "or longer if they overload the machine."
            )

    def search(self, executor: RunExecutor) -> tuple[SweepPlan, Files]:
        """Plays predicted points first, and the longest of those first, so that no worker ends on one."""
        ended, total = count(1), len(self._grid)

        def play(executor: RunExecutor, point: GridPoint) -> SweepPoint | MissingPoint:
            found = self._play(executor, point)
            if isinstance(found, SweepPoint) or found.problem:
                number = f"{next(ended):>{len(str(total))}}/{total}"
                executor.say(f"{number}  {settings_line(point.varied)}: {_in_a_line(found)}")
            return found

        measured = self._measured
        predicted = [point for point in self._grid if not point.experiment.on_wall_clock]
        predicted.sort(key=_work, reverse=True)
        if math.isfinite(executor.budget.seconds):
            predicted, measured = _engines_in_turn(predicted), _engines_in_turn(measured)
        played = executor.map(play, predicted, counted(len(predicted), "point"))
        played += [play(executor, point) for point in measured]
        found = dict(zip([*predicted, *measured], played, strict=True))
        points = [outcome for point in self._grid if isinstance(outcome := found[point], SweepPoint)]
        missing = [outcome for point in self._grid if isinstance(outcome := found[point], MissingPoint)]
        reached = set.intersection(*({*point.engines} for point in self._grid))
        reached.update(*(point.engines for point in self._grid if isinstance(found[point], SweepPoint)))
        engines = (name for point in self._grid for name in point.engines)
        plan = SweepPlan(
            kind=self.kind,
            name=self.experiment.scenario.name,
            basis=common_basis({point.basis for point in points}),
            verdict=worst([*(point.verdict for point in points), "inconclusive" if missing else None]),
            complete=not missing,
            vary={
                key: [*{repr(point.varied[key]): point.varied[key] for point in self._grid}.values()]
                for key in self._grid[0].varied
            },
            points=points,
            missing=missing,
            warnings=[
                *executor.left_out(name for name in engines if name not in reached),
                *merge_warnings({f"At {settings_line(point.varied)}": point.warnings for point in points}),
            ],
        )
        return plan, self.scenario_file() | {"sweep.csv": as_csv(plan)}

    def _play(self, executor: RunExecutor, point: GridPoint) -> SweepPoint | MissingPoint:
        test = until_decided(point.experiment, self._until_decided)
        with executor.until_stopped():
            try:
                outcome = executor.play(RunSpec(point.experiment, settings_line(point.varied), test))
            except AgentsimError as error:
                return MissingPoint(point.varied, str(error))
            kept = {"folder": outcome.folder, "silence_blocks_ms": outcome.silence_blocks_ms}
            return SweepPoint.of(point.experiment.scenario, outcome.result, varied=point.varied, **kept)
        return MissingPoint(point.varied, None)


def _in_a_line(point: SweepPoint | MissingPoint) -> str:
    if isinstance(point, MissingPoint):
        return "could not run"
    return f"p95 {silence_at(point, 'p95')}" + (f", {verdict_word(point)}" if point.verdict else "")


def _work(point: GridPoint) -> float:
    return expected_calls(point.experiment.scenario) * point.experiment.seconds


def _engines_in_turn(points: Sequence[GridPoint]) -> list[GridPoint]:
    """Under a budget, the shortest point of each set of engines goes first, then the next of each."""
    by_engines = defaultdict(list)
    for point in sorted(points, key=_work):
        by_engines[point.engines].append(point)
    return [point for turn in zip_longest(*by_engines.values()) for point in turn if point]
