"""The points of a sweep: every combination of the values that `--vary` lists, each one checked."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

from agentsim.engines.forwarded import scenario_visibility
from agentsim.engines.resolved import engine_refs
from agentsim.errors import BadInput
from agentsim.planning.experiment import Experiment
from agentsim.readers.document import typed
from agentsim.records.turn import STAGES
from agentsim.scenarios.loading import Override, split_values
from agentsim.scenarios.loads.schema import KINDS, Load
from agentsim.scenarios.schema import Scenario
from agentsim.scenarios.turn_taking import TurnTaking
from agentsim.scenarios.visibility import Visibility, fingerprint
from agentsim.secrets import conceal

MAX_POINTS = 2_000

PROFILE = "profile"  # no key of a scenario, but it can be varied like one

_LOADS = {f"load.{kind}" for kind in KINDS}
_RIVALS = [{"duration", "turns"}, _LOADS]


@dataclass(frozen=True)
class Axis:
    name: str  # as the user wrote it
    values: tuple[str, ...]

    @classmethod
    def parse(cls, assignment: str) -> "Axis":
        name, equals, written = assignment.partition("=")
        name = name.strip()
        if not equals or not all(name.split(".")):
            raise BadInput(f"--vary {name}: write it as KEY=V1,V2, like concurrency=1,10,50")
        values = split_values(written)
        if not all(values):
            raise BadInput(f"--vary {name}: a value is empty; remove the extra comma, or write null")
        if len(set(values)) < len(values):
            raise BadInput(f"--vary {name}: a value is given twice; remove one, or vary seed for repeats")
        return cls(name, tuple(values))

    @property
    def key(self) -> str:
        return full_key(self.name)

    def shown(self, value: str, scenario: Scenario) -> Any:
        """Returns one of its values as results show it. Private text becomes a fingerprint."""
        shown, parts = typed(Override.of(self.key, value, "--vary").document().data), self.key.split(".")
        if self.key == PROFILE:
            return shown
        if parts[0] in ("engines", "agent"):
            shown = conceal(shown, *parts[2 if parts[0] == "engines" else 1 :])
        return reduce(Visibility.at, parts, scenario_visibility(scenario)).shown(shown, fingerprint)


@dataclass(frozen=True, eq=False)
class GridPoint:
    varied: dict[str, Any]  # by each axis's name, as results show them
    experiment: Experiment

    @property
    def engines(self) -> tuple[str, ...]:
        scenario = self.experiment.scenario
        return scenario.asr, scenario.llm, scenario.tts.label


def full_key(name: str) -> str:
    """A key of `load` or of `turn_taking` may be written by itself."""
    for prefix, section in (("", Scenario), ("load.", Load), ("turn_taking.", TurnTaking)):
        if name.partition(".")[0] in section.model_fields:
            return prefix + name
    return name


def check_axes(axes: Sequence[Axis]) -> None:
    """Refuses what it can without reading a file. Raises BadInput."""
    if not axes:
        raise BadInput("--vary is missing; say what to vary, like --vary concurrency=1,10,50")
    for first, other in itertools.combinations(axes, 2):
        if first.key == other.key:
            raise BadInput(f"--vary {other.name}: it is varied twice; list all its values in one --vary")
        if any({first.key, other.key} <= rivals for rivals in _RIVALS):
            raise BadInput(f"--vary {other.name}: it would replace {first.name}; vary one of them")
    if (count := math.prod(len(axis.values) for axis in axes)) > MAX_POINTS:
        raise BadInput(
            f"--vary: these make {count:,} points, over the limit of {MAX_POINTS:,}; "
            "use fewer values, or split the sweep"
        )


def _varied(chosen: dict[Axis, str], experiment: Experiment) -> dict[str, Any]:
    return {axis.name: axis.shown(value, experiment.scenario) for axis, value in chosen.items()}


def plan_points(axes: Sequence[Axis], load: Callable[[str | None], Experiment]) -> list[GridPoint]:
    """The last axis changes fastest. `load` is given the profile, where that is varied. Raises BadInput."""
    check_axes(axes)
    load, grid = cache(load), []
    # However they were listed, a section goes in before its keys, and a kind of load before what adjusts it.
    in_order = sorted(axes, key=lambda axis: (axis.key.count("."), axis.key not in _LOADS))
    for values in itertools.product(*(axis.values for axis in axes)):
        chosen = dict(zip(axes, values, strict=True))
        changes = {axis.key: chosen[axis] for axis in in_order}
        experiment = load(changes.pop(PROFILE, None))
        try:
            experiment = experiment.with_changes(changes, "--vary")
            experiment.check()
        except BadInput as error:
            named = (f"{name}={value}" for name, value in _varied(chosen, experiment).items())
            raise BadInput(f"{error}\nThat is at {', '.join(named)}. No point was run.") from None
        grid.append(GridPoint(_varied(chosen, experiment), experiment))
    in_use = {
        ref.name
        for point in grid
        if not point.experiment.scenario.agent
        for ref in engine_refs(point.experiment.scenario)
    }
    for axis in axes:
        section, engine, *_ = [*axis.key.split("."), ""]
        if section in (*STAGES, "engines"):
            grid[0].experiment.check_has_engines(f"--vary {axis.name}")
        if section == "engines" and engine and engine not in in_use and axis.values[1:]:
            problem = f"no point uses {engine}, so its values would all give the same result"
            raise BadInput(f"--vary {axis.name}: {problem}; vary one of: {', '.join(sorted(in_use))}")
    return grid
