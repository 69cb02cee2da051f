"""The changes that most often cut a fleet. One is named only where its runs show that it would."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from agentsim.planning.capacity.load_curve import LoadCurve
from agentsim.planning.capacity.max_load import sketch
from agentsim.planning.capacity.result import Improvement, MachineAnswer
from agentsim.planning.executor import RunExecutor
from agentsim.planning.phrases import set_phrases
from agentsim.scenarios.schema import Scenario

_WORTH_SAYING = 1.3  # times the calls, which is well beyond the doubt of short runs
_SHORTEST_SENTENCE = 20  # characters


def best_improvement(executor: RunExecutor, curve: LoadCurve, machine: MachineAnswer) -> Improvement | None:
    """Only a prediction has the time to try them."""
    experiment, found = curve.axis.experiment, []
    if experiment.on_wall_clock or not machine.gives_out:
        return None
    bar = max(1, _WORTH_SAYING * curve.limit)
    for words, change in _changes(experiment.scenario, stutters="underrun_rate" in machine.gives_out.slo):
        changed = sketch(executor, replace(curve.axis, experiment=experiment.with_changes(change)), bar)
        found += [Improvement(words, int(changed.likely))] if changed.likely >= bar else []
    return None if executor.is_stopped else max(found, key=lambda change: change.calls, default=None)


def _changes(scenario: Scenario, stutters: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    if (phrases := set_phrases(scenario)) and not scenario.tts.cache:
        routing = scenario.tts.model_dump(mode="json", exclude_defaults=True)
        routing = routing if isinstance(routing, dict) else {"engine": routing}
        yield "a cache of the greeting and the filler", {"tts": routing | {"cache": {"phrases": phrases}}}
    if stutters and scenario.turn_taking.shortest_sentence < _SHORTEST_SENTENCE:
        key = "turn_taking.shortest_sentence"
        yield f"--set {key}={_SHORTEST_SENTENCE}", {key: _SHORTEST_SENTENCE}
