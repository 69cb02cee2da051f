"""Measures a scenario's engines on this machine, alone and in short mixes. It never plays a call.

The ASR and the LLM stay loaded while each voice is measured beside them. The machine drifts, so every kind of
trial is repeated in rounds, and how far the rounds differ gives the profile its range.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import Any

import anyio

from agentsim.engines.hardware import usable_cores
from agentsim.engines.interface import Duty, Engine, EngineSpec
from agentsim.engines.local.adapter import LlmSettings
from agentsim.engines.local.memory import DoesNotFit
from agentsim.engines.local.spec import LocalSpec
from agentsim.engines.resolved import ResolvedEngine, engine_refs, resolve
from agentsim.errors import BadInput
from agentsim.profiles.calibration.trials import TimedEngine, run_mix
from agentsim.profiles.calibration.writing import build_profile
from agentsim.profiles.describing import name_at_threads, with_settings
from agentsim.reports.wording import format_eta
from agentsim.runtime.clocks import on_wall_clock
from agentsim.runtime.sampler import Sampler
from agentsim.runtime.setup import RunSetup
from agentsim.scenarios.loading import Override, with_changes
from agentsim.scenarios.schema import Scenario
from agentsim.stages.stage import Stage

_FURTHER_SHARE = 0.8  # of the time, for each further TTS engine or thread count
_ROUNDS = 5
_ALONE_SHARE = 0.45  # of a round
_MIX_SHARE = 0.35
_PAUSE = 0.2  # before each turn's work, as an engine in a run wakes from rest
_BATCH_SIZES = (1, 2, 3, 4, 8, 16, 32)
_SERVER_LOADS = (2, 4, 8, 16, 32)
_FEWEST_AT_ONCE = 16


@dataclass
class EngineToTime:
    name: str  # in the profile
    entry: ResolvedEngine
    spec: EngineSpec
    setup: RunSetup  # of the scenario whose requests it is given


def calibrate(
    scenarios: Sequence[Scenario],
    name: str,
    seconds: float,
    say: Callable[[str], None],
    threads: Sequence[int] = (),
    within: float = math.inf,
    card: str | None = None,
) -> dict[str, Any]:
    """Measures a profile, and gives it as JSON. The scenarios differ in their `tts` alone.

    The first TTS engine and thread count get `seconds`, or less if it would otherwise not end `within`.
    `card` is the one that the servers run on, by its name in the catalogue.
    """
    if not (plans := plan_calibration(scenarios, threads)):
        raise BadInput(
            "every engine of the scenario is modelled or estimated, so there is nothing to measure; "
            "name a local engine or a server"
        )
    _prepare(itertools.chain(*plans))
    shares = 1 + _FURTHER_SHARE * (sum(len(_passes(plan)) for plan in plans) - 1)
    seconds = min(seconds, within / shares)
    say(f"Calibrating for about {format_eta(seconds * shares)}. Run nothing else meanwhile.")
    spans = itertools.chain([seconds], itertools.repeat(seconds * _FURTHER_SHARE))
    timed: dict[TimedEngine, EngineToTime] = {}

    async def measure() -> None:
        for plan in plans:
            async with AsyncExitStack() as loaded:
                front = [await _open(listed, loaded, timed) for listed in plan if listed.spec.stage != "tts"]
                for voices in _passes(plan):
                    async with AsyncExitStack() as speaking:
                        present = front + [await _open(voice, speaking, timed) for voice in voices]
                        samplers = {engine: Sampler([engine.stage.engine]) for engine in present}
                        await run_rounds(present, next(spans), _most_at_once(timed[present[0]]), say)
                        for engine, sampler in samplers.items():
                            engine.timings.memory_mb = _memory_mb(engine.stage.engine, sampler)

    on_wall_clock(measure)
    return build_profile(name, {engine: listed.entry for engine, listed in timed.items()}, card)


def plan_calibration(scenarios: Sequence[Scenario], threads: Sequence[int]) -> list[list[EngineToTime]]:
    """Lists the real engines at each thread count, or with none, at the threads that a run would give."""
    plans: dict[int, list[EngineToTime]] = {}
    seen = set()
    for count, scenario in itertools.product(threads or [0], scenarios):
        for engine in _real_engines(scenario, count, numbered=len(threads) > 1):
            if engine.name not in seen:
                seen.add(engine.name)
                plans.setdefault(count, []).append(engine)
    return list(plans.values())


def _passes(plan: list[EngineToTime]) -> list[list[EngineToTime]]:
    """Lists the voice that each pass adds to the ASR and the LLM. With no voice, they have a pass alone."""
    return [[listed] for listed in plan if listed.spec.stage == "tts"] or [[]]


def _real_engines(scenario: Scenario, threads: int, numbered: bool) -> Iterator[EngineToTime]:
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


def _prepare(engines: Iterable[EngineToTime]) -> None:
    """Fetches the models and synthesises the callers, once for each scenario."""
    prepared: dict[int, RunSetup] = {}
    for key, engine in [(id(engine.setup), engine) for engine in engines]:
        engine.setup = prepared[key] = prepared.get(key) or engine.setup.prepared()
        if not engine.setup.fits:
            raise DoesNotFit(*engine.setup.memory)


async def run_rounds(
    engines: list[TimedEngine], seconds: float, at_once: int, say: Callable[[str], None]
) -> None:
    """Runs at least one round, and as many more as fit in `seconds`."""
    began, a_round = anyio.current_time(), seconds / _ROUNDS
    new = [engine for engine in engines if not engine.timings.rounds]
    known = [engine for engine in engines if engine not in new]
    mixes = [mix for mix in _mixes(engines, at_once) if not mix.keys().isdisjoint(new)]
    for engine in new:
        await engine.run_extremes()
    for done in itertools.count(1):
        say(f"round {done}: {', '.join(engine.facts.name for engine in engines)}")
        round_began = anyio.current_time()
        for engine in engines:
            engine.timings.rounds.append([])
            await engine.run_alone()
        while anyio.current_time() < round_began + a_round * _ALONE_SHARE:
            await anyio.sleep(_PAUSE)
            for engine in new:
                await engine.run_alone()
        for engine in new:
            if engine.stage.engine.hears_live:
                await engine.run_live()
            for size in _batch_sizes(engine, at_once):
                await engine.run_batch(size)
        for engine in known:  # they take two turns a round, which is enough to follow any drift
            await engine.run_alone()
        for mix in mixes:
            await run_mix(mix, a_round * _MIX_SHARE / len(mixes))
        now = anyio.current_time()
        if now + (now - round_began) / 2 > began + seconds:
            break


def _mixes(engines: list[TimedEngine], at_once: int) -> Iterator[dict[TimedEngine, int]]:
    """Lists local engines in every combination, with all their replicas.

    A server is loaded by itself, and then all of them together, which shows whether they share hardware.
    """
    local = [engine for engine in engines if not engine.facts.server]
    for size in range(1, len(local) + 1):
        for together in itertools.combinations(local, size):
            if sum(engine.facts.replicas for engine in together) > 1:
                yield {engine: engine.facts.replicas for engine in together}
    busiest = {}
    for server in (engine for engine in engines if engine.facts.server):
        loads = [load for load in _SERVER_LOADS if load <= min(at_once, server.facts.slots or load)]
        yield from ({server: load} for load in loads)
        busiest[server] = max(loads, default=1)
    if len(busiest) > 1:
        yield busiest


def _batch_sizes(engine: TimedEngine, at_once: int) -> list[int]:
    facts = engine.facts
    most = min(at_once, facts.slots or at_once) if facts.stage == "llm" and not facts.server else 0
    return [size for size in _BATCH_SIZES if size <= most]


def _most_at_once(listed: EngineToTime) -> int:
    return _FEWEST_AT_ONCE if listed.setup.stack.duty.calls <= _FEWEST_AT_ONCE else _BATCH_SIZES[-1]


async def _open(
    listed: EngineToTime, loaded: AsyncExitStack, timed: dict[TimedEngine, EngineToTime]
) -> TimedEngine:
    spec, setup, duty = listed.spec, listed.setup, listed.setup.stack.duty
    calls = _most_at_once(listed) * (spec.settings.replicas if isinstance(spec, LocalSpec) else 1)
    opened = await loaded.enter_async_context(spec.open(replace(duty, calls=calls)))
    engine = TimedEngine(Stage(opened), listed.name, setup.scenario, setup.speech)
    engine.timings.memory_per_token_mb = await _memory_per_token(spec, duty, opened)
    timed[engine] = listed
    return engine


async def _memory_per_token(spec: EngineSpec, duty: Duty, large: Engine) -> float:
    """Measures the KV cache's size, as the difference from the same LLM loaded with a single sequence."""
    settings = spec.settings if isinstance(spec, LocalSpec) else None
    if not isinstance(settings, LlmSettings) or settings.sequences:
        return 0.0
    async with spec.open(replace(duty, calls=1)) as small:
        tokens = ((large.facts.slots or 1) - 1) * settings.context
        return max(0.0, _memory_mb(large) - _memory_mb(small)) / tokens


def _memory_mb(engine: Engine, sampler: Sampler | None = None) -> float:
    """Gives one replica's memory on its device: now, or at its peak since `sampler` was made."""
    sample = (sampler or Sampler([engine])).take(0).engines.get(engine.facts.name)
    return (sample.gpu_memory_mb or sample.memory_mb) / engine.facts.replicas if sample else 0.0
