"""A calibration measures each real engine that its scenarios name, at each thread count."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agentsim.engines.hardware import usable_cores
from agentsim.engines.interface import EngineSpec
from agentsim.engines.local.spec import LocalSpec
from agentsim.engines.resolved import ResolvedEngine, engine_refs, resolve
from agentsim.profiles.describing import name_at_threads, with_settings
from agentsim.runtime.setup import RunSetup
from agentsim.scenarios.loading import Override, with_changes
from agentsim.scenarios.schema import Scenario


@dataclass
class EngineToTime:
    name: str  # in the profile
    entry: ResolvedEngine
    spec: EngineSpec
    setup: RunSetup  # of the scenario whose requests it is given


@dataclass(frozen=True)
class CalibrationPlan:
    """The ASR and the LLM in `front` stay loaded while each of the `voices` is measured beside them."""

    front: list[EngineToTime]
    voices: list[EngineToTime]

    @property
    def passes(self) -> int:
        return max(len(self.voices), bool(self.front))


def plan_calibration(scenarios: Sequence[Scenario], threads: Sequence[int]) -> list[CalibrationPlan]:
    """Makes a plan for each thread count, or with none, one at the threads that a run would give."""
    plans, seen = [], set()
    counts: list[int | None] = [*threads] or [None]
    for count in counts:
        plans.append(plan := CalibrationPlan([], []))
        for scenario in scenarios:
            for engine in _real_engines(scenario, count, numbered=len(threads) > 1):
                if engine.name not in seen:
                    seen.add(engine.name)
                    (plan.voices if engine.spec.stage == "tts" else plan.front).append(engine)
    return [plan for plan in plans if plan.passes]


def _real_engines(scenario: Scenario, threads: int | None, numbered: bool) -> Iterator[EngineToTime]:
    # An estimated engine has nothing to measure, and cannot be set up without a card.
    costless = [
        Override(("engines", ref.name), f"{{kind: modelled, stage: {ref.stage}}}", "calibrate")
        for ref in engine_refs(scenario)
        if ref.name in scenario.engines and not resolve(scenario, ref).is_real
    ]
    scenario = with_changes(scenario, costless)
    stack = RunSetup.of(scenario).stack
    local: dict[str, dict[str, Any]] = {}
    for spec in stack.specs.values():
        if isinstance(spec, LocalSpec):
            local[spec.name] = {"threads": threads or spec.settings.threads or stack.duty.threads}
            if spec.name in stack.per_call:  # enough to fill the cores show how its replicas crowd
                local[spec.name]["replicas"] = min(spec.settings.replicas, math.ceil(usable_cores()))
    setup = RunSetup.of(with_settings(scenario, local, "--threads"))
    for ref in engine_refs(setup.scenario):
        if (spec := setup.stack.specs[ref.stage, ref.name]).is_real:
            own = numbered and local.get(spec.name)
            name = name_at_threads(spec.name, own["threads"]) if own else spec.name
            yield EngineToTime(name, resolve(setup.scenario, ref), spec, setup)
