"""Describes each speech model that can be estimated as the work that a request makes.

The amounts are counted from each architecture's layer sizes, and are good to perhaps a third.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, Field

from agentsim.engines.local.models.hub import ModelSource
from agentsim.errors import BadInput
from agentsim.profiles.estimates.configs import check_config, read_config
from agentsim.profiles.estimates.names import nearest_names, squeezed, words_of_model
from agentsim.profiles.estimates.quantisation import quantisation_named
from agentsim.readers.document import data_file
from agentsim.records.turn import StageName

_TOKENS_PER_SECOND = 3.3  # of a transcript
_OPENING_TOKENS = 3  # decoding steps that a transcript takes before its words and after them


@dataclass(frozen=True)
class Ops:
    """Counts what a part of a model asks of the hardware."""

    gflop: float = 0.0
    weights: float = 0.0  # millions of parameters read from memory
    activations: float = 0.0  # MB moved between layers
    layers: float = 0.0  # run one after another, each launched by the host

    def __add__(self, other: "Ops") -> "Ops":
        return Ops(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __mul__(self, times: float) -> "Ops":
        return Ops(*(amount * times for amount in vars(self).values()))


@dataclass(frozen=True)
class SpeechModel:
    family: str
    stage: StageName
    parameters: float  # millions
    runtimes: tuple[str, ...]  # by default, the first that can use the card
    request: Ops
    second: Ops  # for each second of audio
    chunk: float | None = None  # seconds of audio that a streaming voice gives at a time
    window: float | None = None  # the most seconds of audio that one request takes


def _token(parameters: float, layers: float) -> Ops:
    """Counts the work of one step of a decoder."""
    return Ops(gflop=2 * parameters / 1000, weights=parameters, layers=layers)


def _whisper(width: int, encoder_layers: int, decoder_layers: int) -> SpeechModel:
    """The encoder always takes 30 s, as 1,500 frames. Each token then attends to them all."""
    frames, square = 1500, width**2 / 1e6
    encoder, decoder = 12 * square * encoder_layers, 16 * square * decoder_layers + 51_865 * width / 1e6
    attention = 4 * frames**2 * width * encoder_layers / 1e9
    gflop = 2 * frames * (encoder + 2 * square * decoder_layers) / 1000 + attention
    token = _token(decoder - 2 * square * decoder_layers, decoder_layers + 1)
    token += Ops(activations=4 * frames * width * decoder_layers / 1e6)
    request = Ops(gflop, encoder, 40 * frames * width * encoder_layers / 1e6, encoder_layers)
    runtimes = ("faster-whisper", "whisper.cpp", "onnx")
    request += token * _OPENING_TOKENS
    return SpeechModel(
        "whisper", "asr", encoder + decoder, runtimes, request, token * _TOKENS_PER_SECOND, window=30
    )


def _parakeet(parameters: float, layers: int, decoder_steps: float) -> SpeechModel:
    """A conformer's block is worth two layers, at 12.5 frames a second. A transducer then takes steps."""
    second = (
        Ops(gflop=2 * 12.5 * parameters / 1000 + 2, activations=3 * layers) + _token(9, 2) * decoder_steps
    )
    return SpeechModel(
        "parakeet", "asr", parameters, ("onnx", "riva"), Ops(0, parameters, 0, 2 * layers), second
    )


def _moonshine(encoder: float, decoder: float, layers: int) -> SpeechModel:
    """Moonshine is like Whisper, but encodes only the audio that there is, at 42 frames a second."""
    token = _token(decoder, layers + 1)
    request = Ops(weights=encoder, layers=layers) + token * _OPENING_TOKENS
    second = Ops(gflop=2 * 42 * encoder / 1000 + 0.4) + token * _TOKENS_PER_SECOND
    return SpeechModel("moonshine", "asr", encoder + decoder, ("onnx",), request, second)


def _voice(family: str, parameters: float, runtimes: list[str], **sizes: Any) -> SpeechModel:
    """A voice makes a sentence in one pass through its `layers`, or has a `decoder` of audio tokens."""
    request = Ops(weights=parameters, layers=sizes.get("layers", 0))
    second, chunk = Ops(**sizes["vocoder"]), None
    if decoder := sizes.get("decoder"):
        request, chunk = _token(**decoder["text"]), decoder["chunk"]
        second += _token(**decoder["token"]) * decoder["tokens_per_second"]
    return SpeechModel(family, "tts", parameters, tuple(runtimes), request, second, chunk)


_TABLE = data_file(__file__, "speech_models.yaml")
SPEECH_MODELS: dict[str, SpeechModel] = {
    name: count_work(**sizes)
    for count_work in (_whisper, _parakeet, _moonshine, _voice)
    for name, sizes in _TABLE["models"][count_work.__name__.lstrip("_")].items()
}


@lru_cache
def speech_key(name: str, stage: StageName) -> str | None:
    """Finds the catalogue's name for a hub id or another spelling. All of a voice's versions cost alike."""
    parts = words_of_model(name)
    names = _catalogue(stage)
    if stage == "tts":
        return next((voice for voice in names if any(part.startswith(voice) for part in parts)), None)
    bare = "".join(part for part in parts if part not in _TABLE["packaging"] and not quantisation_named(part))
    spellings: dict[str, str] = {name: name for name in names} | _TABLE["other_names"]
    return {squeezed(spelling).removeprefix("whisper"): key for spelling, key in spellings.items()}.get(bare)


def _catalogue(stage: StageName) -> list[str]:
    return [name for name, model in SPEECH_MODELS.items() if model.stage == stage]


class _WhisperShape(BaseModel):
    d_model: int = Field(ge=1, le=100_000)
    encoder_layers: int = Field(ge=1, le=1000)
    decoder_layers: int = Field(ge=1, le=1000)


def find_speech_model(model: str, stage: StageName) -> tuple[str, SpeechModel]:
    """Gives a model's name for reports, and its work. Any Whisper's config.json will do. Raises BadInput."""
    if key := speech_key(model, stage):
        return key, SPEECH_MODELS[key]
    fix = nearest_names(model, _catalogue(stage))
    if stage == "asr" and (config := read_config(model, fix)).get("model_type") == "whisper":
        shape = check_config(_WhisperShape, config, model)
        return ModelSource(model).title, _whisper(shape.d_model, shape.encoder_layers, shape.decoder_layers)
    raise BadInput(f"there is no estimate for {ModelSource(model).title!r}; {fix}")
