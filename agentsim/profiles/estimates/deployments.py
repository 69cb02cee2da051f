"""Reads what an engine's entry says of its model and its runtime, and settles all that it leaves open."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agentsim.engines.resolved import ResolvedEngine
from agentsim.errors import BadInput, all_refusals
from agentsim.profiles.estimates import runtimes
from agentsim.profiles.estimates.cards import Backend, Card
from agentsim.profiles.estimates.catalogues import nearest_names
from agentsim.profiles.estimates.checkpoints import is_here
from agentsim.profiles.estimates.llm_shapes import LlmShape, catalogued_llm, find_llm
from agentsim.profiles.estimates.quantisation import (
    QUANTISATIONS,
    is_gguf,
    quantisation_in,
    quantisation_named,
)
from agentsim.profiles.estimates.runtimes import CannotUseCard, check_format, lacks
from agentsim.profiles.estimates.speech_models import SpeechModel, find_speech_model, speech_key
from agentsim.records.turn import StageName

_CPU_THREADS = 4
_GGUF_RUNTIMES = ("llama.cpp", "whisper.cpp")
_ALL_LAYERS = 99  # what people give `gpu_layers` to mean all of them
_OLLAMA_TAG = re.compile(r"(hf\.co/.+|[\w.-]+):[\w.-]+")
_OLLAMA_PORT = re.compile(r":11434(/|$)")


class ModelIdentity(NamedTuple):
    """Holds a model, a runtime and a quantisation as written, each None where the entry leaves it open."""

    model: str | None
    runtime: str | None
    quantisation: str | None


def model_identity(entry: ResolvedEngine) -> ModelIdentity:
    """Reads an entry's identity. A model that is a folder beside the scenario comes as an absolute path."""
    settings, stage = dict(entry.checked_settings), entry.stage
    if (model := settings.get("model")) and os.path.exists(path := entry.origin.at("model").path(model)):  # noqa: PTH110
        settings["model"] = str(path)
    if entry.is_server and stage != "llm" and not speech_key(model or "", stage):
        # A speech server often takes any name for its one model, and the entry's own name says more.
        settings["model"] = speech_key(entry.name, stage) or model
    return identity_of(entry.kind, settings, stage)


def identity_of(kind: str, settings: Mapping[str, Any], stage: StageName) -> ModelIdentity:
    """Reads the identity in any settings, such as those that a profile describes."""
    runtime, model = map(runtimes.LOCAL_KINDS.get(kind, {}).get, ("runtime", "model"))
    if model is None or stage != "tts":
        model = settings.get("model") or model
    quantisation = settings.get("quantisation")
    if stage == "llm":
        file = settings.get("file") or ""
        quantisation = quantisation or quantisation_in(file) or quantisation_in(model or "")
        if kind == "llama-cpp" and not file and not str(model).endswith(".gguf"):
            quantisation = quantisation or "q8_0"  # as it converts a checkpoint
        if _OLLAMA_TAG.fullmatch(model or "") or _OLLAMA_PORT.search(str(settings.get("url"))):
            runtime = runtime or "ollama"
        if not runtime and str(model).lower().endswith("gguf"):
            runtime = "llama.cpp"
        in_folder = f"{model}/{file}"
        model = in_folder if file and is_here(in_folder) else catalogued_llm(file) or model
    return ModelIdentity(model, settings.get("runtime") or runtime, quantisation)


@dataclass(frozen=True)
class Deployment:
    title: str
    stage: StageName
    model: LlmShape | SpeechModel = field(hash=False)
    runtime: str
    quantisation: str
    devices: list[str] = field(hash=False)
    processor: Card  # the card, or its threads of the host
    threads: int
    settings: Mapping[str, Any] = field(hash=False)  # the entry's, with its kind's defaults

    @property
    def efficiency_key(self) -> str:
        return runtimes.efficiency_key(self.stage, self.runtime, self.processor.backend)


def deploy(entry: ResolvedEngine, card: Card, call_tokens: int = 0, seen: bool = False) -> Deployment:
    """Settles what an entry leaves open. Raises BadInput, at each key that is wrong or missing.

    A runtime that was `seen` on this card is accepted there, even if its current version would not run.
    """
    settings, stage, origin = entry.checked_settings, entry.stage, entry.origin
    name, named, packed = model_identity(entry)
    if entry.is_local and entry.kind not in runtimes.LOCAL_KINDS:
        fix = f"calibrate it, or choose another with --{stage}"
        raise origin.error(f"there is no estimate for {entry.kind}; {fix}")
    with all_refusals() as checking:
        with checking(), origin.at("model").blamed():
            if name is None:
                raise BadInput(f"is needed to estimate {entry.name}; add it, or use a delay such as 400ms")
            steps = settings.get("steps")
            title, model = find_llm(name) if stage == "llm" else find_speech_model(name, stage, steps)
        with checking(), origin.at("device").blamed():
            devices = device_names(settings)
        with checking(), origin.at("quantisation").blamed():
            if packed and not quantisation_named(packed):
                raise BadInput(f"unknown quantisation {packed!r}; {nearest_names(packed, QUANTISATIONS)}")
    if named is None and is_gguf(packed or model.published_quantisation or ""):
        named = next((runtime for runtime in model.runtimes if runtime in _GGUF_RUNTIMES), None)
    if named is None and entry.is_server and isinstance(model, SpeechModel) and model.voice:
        named = model.voice.server
    with origin.at("runtime").blamed():
        runtime, backend = _runtime(named, model, stage, card, devices == ["cpu"], seen)
    threads = 1
    if backend == "cpu":
        threads = settings.get("threads") or _CPU_THREADS
        devices, card = ["cpu"], card.host(threads)
    with all_refusals() as checking:
        with checking(), origin.at("quantisation").blamed():
            quantisation = _quantisation(packed, model, runtime, card)
        if isinstance(model, LlmShape):
            with checking(), origin.at("kv_cache_dtype").blamed():
                check_format(runtime, card, f"{str(settings.get('kv_cache_dtype')).partition('_e')[0]} cache")
            with checking(), origin.at("tensor_parallel").blamed():
                _check_heads(title, model, runtime, settings.get("tensor_parallel") or 1)
            with checking(), origin.at("context").blamed():
                _check_context(title, model, settings.get("context") or call_tokens)
        elif settings.get("streaming") and not model.piece:
            with checking(), origin.at("streaming").blamed():
                raise BadInput(f"is for Parakeet and Nemotron, and {title} hears whole clips; remove it")
    return Deployment(title, stage, model, runtime, quantisation, devices, card, threads, settings)


def _check_heads(title: str, model: LlmShape, runtime: str, cards: int) -> None:
    heads = model.config.num_attention_heads
    if heads % cards and runtimes.fitted_as(runtime) != "llama.cpp":
        usable = ", ".join(str(cards) for cards in range(1, 17) if not heads % cards)
        problem = f"{runtime} shares the {heads} attention heads of {title} equally among the cards"
        raise BadInput(f"{problem}; use one of: {usable}")


def _check_context(title: str, model: LlmShape, needed: int) -> None:
    if needed > (most := model.config.longest_context):
        raise BadInput(
            f"a call may take {needed:,} tokens, and {title} holds {most:,}; choose another model, shorten "
            f"the prompt, or set `context: {most}` if the agent drops a call's oldest turns"
        )


def device_names(settings: Mapping[str, Any]) -> list[str]:
    """Names an engine's devices as a profile does: `cpu`, or `gpu`, `gpu1` and so on. Raises BadInput."""
    written, together = settings.get("device") or "auto", settings.get("tensor_parallel") or 1
    if (written == "cpu" or settings.get("gpu_layers") == 0) and together == 1:
        return ["cpu"]
    if (settings.get("gpu_layers") or _ALL_LAYERS) < _ALL_LAYERS:
        raise BadInput("a model that is split with the CPU cannot be estimated; remove gpu_layers")
    numbers = [_card_number(name) for name in ([written] if isinstance(written, str) else written)]
    if len(numbers) == 1:
        numbers = [numbers[0] + step for step in range(together)]
    if len(numbers) % together or len(set(numbers)) < len(numbers):
        raise BadInput(f"each replica takes {together} of these cards; name a multiple of that, each once")
    return [f"gpu{number or ''}" for number in numbers]


def _card_number(name: str) -> int:
    match = re.fullmatch(r"auto|mps|coreml|(?:cuda|gpu)[:-]?(\d{0,2})", name.lower())
    if match is None:
        raise BadInput(f"{name!r} is no card; use cuda, or cuda:1 for a second card, or cpu alone")
    return int(match[1] or 0)


def _runtime(
    written: str | None, model: LlmShape | SpeechModel, stage: StageName, card: Card, on_cpu: bool, seen: bool
) -> tuple[str, Backend]:
    """Chooses a runtime and a back end. On an Apple chip, one that lacks Metal runs on the CPU."""
    wanted = model.runtimes if written is None else (runtimes.runtime_named(written),)
    if wanted[0] not in model.runtimes:
        raise BadInput(f"this model has no estimate on {written!r}; use one of: {', '.join(model.runtimes)}")
    backends: list[Backend] = [] if on_cpu else [card.backend]
    if on_cpu or card.backend == "metal":
        backends.append("cpu")
    usable = [
        (runtime, backend)
        for backend in backends
        for runtime in model.runtimes
        if runtimes.efficiency_key(stage, runtime, backend) in runtimes.fitted_efficiencies()
        and (seen or backend == "cpu" or not lacks(runtime, card))
    ]
    if choice := next((pair for pair in usable if pair[0] in wanted), None):
        return choice
    others = ", ".join(dict.fromkeys(runtime for runtime, _ in usable))
    fix = f"use one of: {others}" if others else "choose another model or card"
    raise CannotUseCard(f"{wanted[0]} does not run on {'the CPU' if on_cpu else card.title}; {fix}")


def _quantisation(written: str | None, model: LlmShape | SpeechModel, runtime: str, card: Card) -> str:
    usual = runtimes.RUNTIMES[runtime].quantisation
    wanted = written or model.published_quantisation or usual
    if (name := quantisation_named(wanted)) is None or name not in QUANTISATIONS:
        fix = "give the `quantisation` of another copy of the model, such as int4 or fp8"
        raise BadInput(f"there is no estimate for weights in {name or wanted}; {fix}")
    if name == "bf16" and not written and lacks(runtime, card, name):
        name = "f32" if isinstance(model, LlmShape) and model.config.overflows_f16 else "f16"
    check_format(runtime, card, name)
    if is_gguf(name) and runtimes.fitted_as(runtime) not in _GGUF_RUNTIMES:
        problem = f"{name} is GGUF's, and is estimated only on {' and '.join(_GGUF_RUNTIMES)}"
        raise BadInput(f"{problem}; on {runtime}, use another, such as int8 or int4")
    if (runtime, card.backend) == ("onnx", "cuda") and QUANTISATIONS[name].bits < 16:
        # One report has Kokoro twenty times slower that way, and no other measures it.
        raise CannotUseCard(f"{name} on onnx is estimated on the CPU alone; remove it, or add `device: cpu`")
    return name
