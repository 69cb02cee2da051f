"""What all plans have in common: the fields of their JSON, and the interface of their searches."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.records.files import FORMAT, as_json
from agentsim.records.folders import PAGES
from agentsim.records.journal import SCENARIO
from agentsim.records.run import Basis
from agentsim.records.warnings import RunWarning
from agentsim.results.model import Result, Verdict
from agentsim.scenarios.schema import Scenario

DOLLARS = "$"  # which prices are in, unless the user says otherwise


@dataclass(frozen=True, kw_only=True)
class Point(Result):
    """A run, as a plan lists it."""

    concurrency: int | None
    tts: str

    @classmethod
    def of(cls, scenario: Scenario, result: Result, **more: Any) -> Self:
        return cls(**vars(result), concurrency=scenario.load.concurrency, tts=scenario.tts.label, **more)

    @property
    def settings(self) -> dict[str, Any]:
        """These set it apart from the plan's other points, in the charts."""
        return {"tts": self.tts, "concurrency": self.concurrency}

    @property
    def memory_mb(self) -> float | None:
        """This is the peak that was measured, or the most that a prediction needs of a device."""
        engines = self.engines.values()
        peaks = [(engine.peak_memory_mb or 0) + (engine.peak_gpu_memory_mb or 0) for engine in engines]
        peaks += [self.agent.peak_memory_mb] if self.agent else []
        return round(sum(peaks), 1) or max([0, *(pool.needed_mb for pool in self.memory.values())]) or None


@dataclass(frozen=True, kw_only=True)
class ReportHeader:
    """The user adds these to a plan for its readers."""

    title: str | None = None
    note: str | None = None
    currency: str | None = None


@dataclass(frozen=True, kw_only=True)
class Plan(ReportHeader):
    """It is saved as KIND.json, and all that is said of it is drawn from these fields."""

    pages: ClassVar[tuple[str, str]] = PAGES  # the names of its HTML and its Markdown

    format: int = FORMAT
    kind: str
    name: str
    basis: Basis | None
    answer: str = ""
    interrupted: bool = False
    warnings: list[RunWarning]
    inputs: str | None = None
    samples: dict[str, str] = field(default_factory=dict)

    @property
    def results(self) -> Sequence[Result]:
        """These are the runs that it holds whole."""
        return ()

    @property
    def is_broken(self) -> bool:
        """True if a part of it could not be run, so that its command exits with an error."""
        return self.warns_of("run_failed")

    def warns_of(self, code: str) -> bool:
        return any(warning.code == code for warning in self.warnings)


@dataclass(frozen=True, kw_only=True)
class LoadPlan(Plan):
    """It judges a scenario's runs against the SLO."""

    verdict: Verdict | None
    points: Sequence[Point]

    @property
    def results(self) -> Sequence[Result]:
        return self.points


Files = dict[str, str]  # by name, what a plan's folder holds besides its summary and its pages


class Planner(ABC):
    """It is checked as it is made, and holds nothing that its runs show."""

    kind: ClassVar[str]
    resumes: ClassVar[bool] = False  # whether it keeps its runs when it ends, and so can be taken further
    editable: ClassVar[bool] = False  # whether one of its files is a scenario for the user to take further
    experiment: Experiment
    experiments: Sequence[Experiment]  # its answer depends on these, and on its `settings`
    settings: object = None

    @property
    def predicts(self) -> bool:
        return not all(experiment.on_wall_clock for experiment in self.experiments)

    def prepare(self, executor: RunExecutor) -> None:  # noqa: B027 (a plan may need nothing)
        """Fetches what it needs, and says how long it will take. Nothing has been written yet."""

    @abstractmethod
    def search(self, executor: RunExecutor) -> tuple[Plan, Files]:
        """Returns the answer from the runs that the executor could play, even if that was none."""

    def scenario_file(self) -> Files:
        return {SCENARIO: as_json(self.experiment.scenario.resolved())}


def common_basis(bases: set[Basis]) -> Basis | None:
    return "mixed" if len(bases) > 1 else next(iter(bases), None)
