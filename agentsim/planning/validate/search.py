"""Predicts each point, and then measures it. Repeats are interleaved, so that drift falls on all alike."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.planning.plan import Files, Planner
from agentsim.planning.run_spec import RunOutcome, RunSpec
from agentsim.planning.validate.result import ValidationPlan, compare, label_of, validation_of
from agentsim.reports.wording import format_eta

# A short run's percentiles depend on the luck of its modelled costs. Pooling several draws of that luck,
# over the same calls, leaves the model's error rather than one draw's.
_DRAWS = 20


class ValidationPlanner(Planner):
    kind = "validation"

    def __init__(self, points: Sequence[Experiment], repeats: int) -> None:
        if points[0].scenario.turn_taking.framework.cores_per_call:  # none runs beside the measured engines
            points = [point.with_changes({"turn_taking.framework.cores_per_call": 0}) for point in points]
        self.experiment, self.experiments, self._repeats = points[0], points, repeats

    def prepare(self, executor: RunExecutor) -> None:
        """Fetches the models, so that no download comes between two runs."""
        for point in self.experiments:
            point.check()
        for point in self.experiments:
            Experiment(point.scenario).setup().prepared()
        wait = format_eta(self._repeats * sum(point.seconds for point in self.experiments))
        executor.say(f"Measuring will take about {wait}. Run nothing else meanwhile.")

    def search(self, executor: RunExecutor) -> tuple[ValidationPlan, Files]:
        predicted: list[tuple[Experiment, list[RunOutcome], list[RunOutcome]]] = []
        with executor.until_stopped():
            for point in self.experiments:
                predicted.append((point, predict(executor, point), []))
            for repeat, (number, (point, _, runs)) in product(
                range(1, self._repeats + 1), enumerate(predicted, 1)
            ):
                name = f"{label_of(point.scenario)}, run {repeat} of {self._repeats}"
                folder = f"point-{number}-run-{repeat}"
                spec = RunSpec(Experiment(point.scenario), name, folder=folder, keeps_turns=True)
                runs.append(executor.play(spec, announced=True))
        points = [compare(point.scenario, draws, runs) for point, draws, runs in predicted]
        return validation_of(self.experiment.scenario.name, points), {}


def predict(executor: RunExecutor, point: Experiment) -> list[RunOutcome]:
    """Only the first draw plays the ends of the profile's range. Raises Stopped."""
    draws = [point, *(replace(point.at("middle"), draw=draw) for draw in range(1, _DRAWS))]
    name = f"Predicting {label_of(point.scenario)}"
    return [executor.play(RunSpec(draw, name, keeps_turns=True), announced=draw is point) for draw in draws]
