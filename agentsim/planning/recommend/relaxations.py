"""When nothing fits: the single changes to the scenario that might make it. The search plays each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from agentsim.engines.resolved import EngineRef, engine_refs, listed_engines
from agentsim.errors import BadInput
from agentsim.planning.experiment import Experiment
from agentsim.planning.recommend.evaluation import Evaluation
from agentsim.profiles.estimates.llm_shapes import catalogued_llm, catalogued_llms
from agentsim.reports.wording import format_ms, percent, slo_part
from agentsim.results.model import Result

_SHORTEST_ENDPOINTING = 0.2  # seconds; much less would cut callers off
_ROOM = 1.05  # for a looser limit, over the upper bound of the figure
_LOOSEST = 3  # times a limit on time; past that, a pass comes only of callers who wait and so ask less
_HIGHEST_RATE = 25  # per cent
_SMALLER = 0.6  # times an LLM's size
_MOST_OTHERS = 3  # engines that are tried for a stage


@dataclass(frozen=True)
class Relaxation:
    words: str
    key: str
    value: str
    silence_ms: float | None = None  # with it, at the SLO's percentile
    machines: int | None = None
    cost_per_hour: float | None = None

    def made_to(self, experiment: Experiment) -> Experiment:
        return experiment.with_changes({self.key: self.value})

    def giving(self, result: Result) -> "Relaxation":
        limited = [check.value for key, check in result.slo.items() if key.startswith("silence_")]
        return replace(self, silence_ms=limited[-1] if limited else result.silence_ms.p95)


def single_changes(closest: Evaluation) -> Iterator[Relaxation]:
    experiment = closest.experiment
    for change in (*_of_the_turns(closest), *_other_models(experiment), *_looser_limits(closest.result)):
        try:
            change.made_to(closest.experiment).check()
        except BadInput:  # such as a model whose context is too short for the prompt
            continue
        yield change


def _of_the_turns(closest: Evaluation) -> Iterator[Relaxation]:
    rules = closest.experiment.scenario.turn_taking
    if closest.result.tool_calls and not rules.tool_calls.filler:
        yield Relaxation("a filler while tools run", "turn_taking.tool_calls.filler", "One moment.")
    if closest.fits and rules.endpointing > _SHORTEST_ENDPOINTING:
        ms = 1000 * _SHORTEST_ENDPOINTING
        yield Relaxation(f"{format_ms(ms)} of endpointing", "turn_taking.endpointing", f"{ms:.0f}ms")


def _other_models(experiment: Experiment) -> Iterator[Relaxation]:
    """Tries the other engines that the scenario or the profile has, and on a card, a lighter LLM."""
    scenario, profile = experiment.scenario, experiment.profile
    for ref in (ref for ref in engine_refs(scenario) if ref.stage != "tts"):
        others = [name for name, engine in listed_engines(scenario).items() if engine.stage == ref.stage]
        others += profile.engines_of(ref.stage) if profile else []
        for name in [name for name in dict.fromkeys(others) if name != ref.name][:_MOST_OTHERS]:
            yield Relaxation(f"{name} as the {ref.stage.upper()}", ref.stage, name)
        if ref.stage == "llm" and ref.name in scenario.engines and profile and profile.card:
            yield from _lighter_llms(experiment, ref)


def _lighter_llms(experiment: Experiment, ref: EngineRef) -> Iterator[Relaxation]:
    """Tries it in fewer bits, and the next size down from the same makers."""
    settings, key = experiment.scenario.engines[ref.name], f"engines.{ref.name}"
    if settings.get("quantisation") != "int4":
        yield Relaxation("the LLM in 4 bits", f"{key}.quantisation", "int4")
    if own := catalogued_llm(str(settings.get("model"))):
        shapes = catalogued_llms()
        sizes = {name: shape.dense_parameters + shape.expert_parameters for name, shape in shapes.items()}
        makers = own.partition("/")[0]
        smaller = [name for name in sizes if name.startswith(makers) and sizes[name] <= _SMALLER * sizes[own]]
        if name := max(reversed(smaller), key=sizes.__getitem__, default=None):
            yield Relaxation(f"a smaller LLM, {name.partition('/')[2]}", f"{key}.model", name)


def _looser_limits(result: Result) -> Iterator[Relaxation]:
    """Tries one only where a single part of the SLO is not met."""
    missed = {key: check for key, check in result.slo.items() if check.verdict != "pass"}
    for key, check in missed.items() if len(missed) == 1 else ():
        if not (bound := check.high or check.value):
            continue
        if not key.endswith("_rate"):
            if bound > _LOOSEST * check.limit:
                continue
            ms = 50 * math.ceil(_ROOM * bound / 50)
            yield Relaxation(f"a limit of {format_ms(ms)} on {slo_part(key)}", f"slo.{key}", f"{ms}ms")
        elif (share := math.ceil(100 * _ROOM * bound)) <= _HIGHEST_RATE:
            yield Relaxation(
                f"a limit of {percent(share / 100)} on the {slo_part(key)}", f"slo.{key}", f"{share}%"
            )
