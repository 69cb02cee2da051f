"""Turns an engine's entry and a card into an ordinary entry of a profile, with a fast and a slow end."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from agentsim.engines.resolved import ResolvedEngine
from agentsim.profiles.estimates.cards import Card, find_card
from agentsim.profiles.estimates.deployments import Deployment, deploy
from agentsim.profiles.estimates.llm_shapes import LlmShape
from agentsim.profiles.estimates.roofline import LlmCostModel, SpeechCostModel
from agentsim.profiles.estimates.runtimes import RUNTIMES, Efficiency, fitted_efficiencies, widening
from agentsim.profiles.schema import FORMAT, CostSource, Profile, ProfiledEngine
from agentsim.scenarios.schema import Device

_USUAL_WATTS = 0.7  # for each FP16 TFLOPS, as on the H100; few cards have less
_OTHER_MEMORY = 200  # MB that a process takes beyond its weights, on a CPU or Metal


@dataclass(frozen=True)
class EstimatedEngine:
    engine: ProfiledEngine
    devices: dict[str, Device]  # that it runs on
    sources: int  # that have measured such an engine, and were fitted to
    notes: list[str]  # on what it assumes or leaves out


def card_profile(name: str) -> Profile:
    """Describes a machine with that card, on which every engine will be estimated. Raises BadInput."""
    name, card = find_card(name)
    machine = {"description": f"{card.title}, {card.memory_gb:g} GB"}
    devices = {"gpu": card.device, "cpu": card.host_device()}
    return Profile(format=FORMAT, name=name, card=name, machine=machine, devices=devices)


def estimate(entry: ResolvedEngine, card: str, call_tokens: int = 0, shared: int = 0) -> EstimatedEngine:
    """Estimates an engine with its replicas, slots and context. Raises BadInput that says what is missing.

    `call_tokens` is the most that a call comes to hold, and `shared` how many of those are the system prompt.
    """
    _, sheet = find_card(card)
    deployed = deploy(entry, sheet, call_tokens)
    return estimate_with(
        fitted_efficiencies()[deployed.efficiency_key], deployed, sheet, (call_tokens, shared)
    )


@lru_cache(maxsize=256)
def estimate_with(
    efficiency: Efficiency, deployed: Deployment, sheet: Card, tokens: tuple[int, int] = (0, 0)
) -> EstimatedEngine:
    """Estimates an engine at that efficiency, which need not be the fitted one."""
    model, runtime, processor = deployed.model, deployed.runtime, deployed.processor
    notes, unmeasured = [], processor.architecture in ("other", "cdna3")
    if processor.backend == "cuda" and not processor.watts:
        watts, unmeasured = _USUAL_WATTS * processor.fp16_tflops, True
        deployed = replace(deployed, processor=processor.model_copy(update={"watts": watts}))
        notes.append(f"The sheet of {sheet.title} has no `watts`, so {watts:.0f} is assumed. Add it.")
    if isinstance(model, LlmShape) and model.config.audio_config.parameters:
        notes.append(f"{deployed.title} is taken to read text, so its audio encoder's time is not counted.")
    work = LlmCostModel(deployed, *tokens) if deployed.stage == "llm" else SpeechCostModel(deployed)
    sources = 0 if unmeasured else efficiency.sources.get(model.family, 0)
    wider = widening(sources, not isinstance(model, LlmShape) and model.speaks_by_tokens)
    ends = efficiency.end(efficiency.fast, 1 / wider), efficiency.end(efficiency.slow, wider)
    middle, fast, slow = (_written(work.times(case)) for case in (efficiency.middle, *ends))

    overhead = RUNTIMES[runtime].memory if processor.backend == "cuda" else _OTHER_MEMORY
    costs = {
        "stage": deployed.stage,
        "model": f"{deployed.title} {deployed.quantisation} on {runtime}",
        "source": "estimated",
        "device": deployed.devices,
        "replicas": deployed.settings.get("replicas", 1),
        "threads": deployed.threads,
        "memory": f"{work.weights + overhead * work.cards:.0f}MB",
        "host_memory": f"{RUNTIMES[runtime].host_memory if processor.backend == 'cuda' else 0:.0f}MB",
        "python": RUNTIMES[runtime].python,
        **{key: value for key, value in work.settings().items() if value is not None},
        **middle,
    }
    described = {"model": deployed.title, "runtime": runtime, "quantisation": deployed.quantisation}
    note = f"For {processor.title}. Sources that were fitted: {sources}."
    engine = ProfiledEngine(
        describes={"kind": "estimated", **described},
        costs=costs,
        fast=fast,
        slow=slow,
        figures=dict.fromkeys(middle, CostSource(source="estimated", note=note)),
    )
    device = sheet.host_device() if processor.backend == "cpu" else sheet.device
    if device.shares_memory_with:  # the engine stands alone here, with no card beside it
        device = device.model_copy(update={"memory": sheet.device.memory, "shares_memory_with": None})
    return EstimatedEngine(engine, dict.fromkeys(deployed.devices, device), sources, notes)


def _written(times: Mapping[str, Any]) -> dict[str, Any]:
    """Writes times with units, as in a file. `batch` is a curve of plain factors."""
    units: dict[str, Callable[[Any], Any]] = {"batch": dict, "host": _written, "occupancy": "{:.0%}".format}
    return {
        key: units[key](value) if key in units else f"{value * 1000:.6g}ms" for key, value in times.items()
    }
