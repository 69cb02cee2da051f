"""Changes to a run that take the neighbours out of the TTS's way, so that its own contention is left."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from agentsim.engines.interface import EngineSpec
from agentsim.engines.modelled.spec import Hardware, ModelledSpec
from agentsim.engines.resolved import engine_refs, resolve
from agentsim.errors import CannotRun
from agentsim.records.run import Baseline
from agentsim.records.turn import StageName
from agentsim.results.engines import baseline_jobs, fit_alone
from agentsim.runtime.setup import RunSetup
from agentsim.scenarios.entry import EngineEntry
from agentsim.scenarios.units import format_duration

# By these keys an engine's requests share a device, a queue, a batch or a cache.
_SHARING = {"device", "tensor_parallel", "replicas", "slots", "batch", "batching"}
_SHARING |= {"kv_tokens", "memory_per_token"}
_TOKENS_A_WORD = 1.3  # of English, where the baseline's call did not show it


@dataclass(frozen=True)
class StandIns:
    """Puts engines that take their time and no hardware in place of some stages'.

    It changes a prepared set-up, so the callers' audio and other engines' threads stay the same.
    """

    stages: Collection[StageName]
    baseline: Baseline | None  # which has timed those of the engines that are real

    def __call__(self, setup: RunSetup) -> RunSetup:
        """Raises CannotRun."""
        specs = dict(setup.stack.specs)
        for ref in (ref for ref in engine_refs(setup.scenario) if ref.stage in self.stages):
            engine, spec = resolve(setup.scenario, ref), specs[ref.stage, ref.name]
            if isinstance(spec, ModelledSpec):
                costs = {key: value for key, value in engine.settings.items() if key not in _SHARING}
            else:
                costs = _as_timed(spec, self.baseline or Baseline())
            stand_in = EngineEntry(engine.name, "modelled", costs, engine.origin)
            specs[ref.stage, ref.name] = ModelledSpec(stand_in, Hardware())
        per_call = setup.stack.per_call - {name for stage, name in specs if stage in self.stages}
        stack = replace(setup.stack, specs=specs, per_call=per_call)
        return replace(setup, stack=stack, basis=stack.basis)


@dataclass(frozen=True)
class OwnHardware:
    """Moves a modelled TTS to copies of its devices. The ASR and the LLM go on sharing theirs."""

    @staticmethod
    def changes(setup: RunSetup) -> bool:
        """True if the TTS shares a device with another stage."""
        specs = [spec for spec in setup.stack.specs.values() if isinstance(spec, ModelledSpec)]
        own = {device for spec in specs if spec.stage == "tts" for device in spec.costs.device}
        return any(own.intersection(spec.costs.device) for spec in specs if spec.stage != "tts")

    def __call__(self, setup: RunSetup) -> RunSetup:
        specs = {
            key: spec.on_own_hardware() if isinstance(spec, ModelledSpec) and spec.stage == "tts" else spec
            for key, spec in setup.stack.specs.items()
        }
        return replace(setup, stack=replace(setup.stack, specs=specs))


def _as_timed(spec: EngineSpec, baseline: Baseline) -> dict[str, Any]:
    jobs = baseline_jobs(baseline, spec.name)
    if (fit := fit_alone(jobs)) is None:
        raise CannotRun(f"the baseline ended before it had timed {spec.name}. Stop other load and run again")
    if spec.stage == "asr":
        seconds = {"fixed": fit.fixed, "per_audio_second": fit.per_work}
    else:
        reading = fit.per_prompt_token * fmean(job.prompt_tokens for job in jobs)
        seconds = {"fixed": fit.fixed + reading, "per_token": fit.per_work * _tokens_a_word(baseline)}
    return {"stage": spec.stage} | {key: format_duration(round(cost, 6)) for key, cost in seconds.items()}


def _tokens_a_word(baseline: Baseline) -> float:
    """A modelled LLM's token is a word. A greeting takes no pass, and a tool call one before the reply."""
    tokens = words = 0.0
    for turn in baseline.turns:
        if turn.outcome == "answered" and (passes := [job for job in turn.jobs if job.stage == "llm"]):
            tokens, words = tokens + passes[-1].work, words + len(turn.reply.split())
    return tokens / words if tokens and words else _TOKENS_A_WORD
