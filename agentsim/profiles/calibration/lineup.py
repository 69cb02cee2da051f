"""What a calibration will measure: each real engine that its scenarios name, at each thread count."""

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


@dataclass(frozen=True)
class EngineToTime:
    name: str  # in the profile
    entry: ResolvedEngine
    spec: EngineSpec
    setup: RunSetup  # of the scenario whose requests it is given


@dataclass(frozen=True)
class Lineup:
    """The ASR and the LLM stay loaded while each TTS engine in turn is measured beside them."""

    front: list[EngineToTime]
    voices: list[EngineToTime]

    @property
    def sittings(self) -> int:
        return max(len(self.voices), bool(self.front))


def line_up(scenarios: Sequence[Scenario], threads: Sequence[int]) -> list[Lineup]:
    """One for each thread count. With none given, engines have the threads that a run would give them."""
    lineups, seen = [], set()
    counts: list[int | None] = [*threads] or [None]
    for count in counts:
        lineup = Lineup([], [])
        for one in (
            one for scenario in scenarios for one in _real_engines(scenario, count, len(threads) > 1)
        ):
            if one.name not in seen:
                seen.add(one.name)
                (lineup.voices if one.spec.stage == "tts" else lineup.front).append(one)
        lineups.append(lineup)
    return [lineup for lineup in lineups if lineup.sittings]


def _real_engines(scenario: Scenario, threads: int | None, one_of_several: bool) -> Iterator[EngineToTime]:
    scenario = _without_modelled_costs(scenario)
    stack = RunSetup.of(scenario).stack
    local: dict[str, dict[str, Any]] = {}
    for spec in stack.specs.values():
        if isinstance(spec, LocalSpec):
            local[spec.name] = {"threads": threads or spec.settings.threads or stack.duty.threads}
            if spec.name in stack.per_call:  # enough to fill the cores show how its replicas crowd
                local[spec.name]["replicas"] = min(spec.settings.replicas, math.ceil(usable_cores()))
    setup = RunSetup.of(with_settings(scenario, local, "--threads"))
    for ref in engine_refs(setup.scenario):
        spec = setup.stack.specs[ref.stage, ref.name]
        if spec.is_real:
            numbered = one_of_several and spec.name in local
            name = name_at_threads(spec.name, local[spec.name]["threads"]) if numbered else spec.name
            yield EngineToTime(name, resolve(setup.scenario, ref), spec, setup)


def _without_modelled_costs(scenario: Scenario) -> Scenario:
    """An estimated engine has nothing to measure, and cannot be set up without a card."""
    return with_changes(
        scenario,
        [
            Override(("engines", ref.name), f"{{kind: modelled, stage: {ref.stage}}}", "calibrate")
            for ref in engine_refs(scenario)
            if ref.name in scenario.engines and not resolve(scenario, ref).is_real
        ],
    )
