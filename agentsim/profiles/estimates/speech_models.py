"""Describes each speech model that can be estimated as the work that a request makes.

The amounts are counted from each architecture's layer sizes, and are good to perhaps a third.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from agentsim.engines.local.models.hub import ModelSource
from agentsim.errors import BadInput
from agentsim.profiles.estimates.catalogues import (
    nearest_names,
    own_entries,
    squeezed,
    stated_sizes,
    words,
    words_of_model,
)
from agentsim.profiles.estimates.checkpoints import check_config, read_config
from agentsim.profiles.estimates.quantisation import quantisation_named
from agentsim.readers.document import data_file
from agentsim.records.turn import StageName
from agentsim.scenarios.checking import Section
from agentsim.scenarios.units import Seconds

_TOKENS_PER_SECOND = 3.3  # of a transcript
_OPENING_TOKENS = 3  # decoding steps that a transcript takes before its words and after them
_SAMPLING_LAYERS = 5  # choosing an audio code takes as many kernels as these
_TEXT_TOKENS = 100  # that a language model reads first: the sentence, and the sample of its voice
_ROUNDING = 1.25  # the most by which a name overstates its own model's size
_LONG_SENTENCE = 10  # seconds, for which a request holds room in the KV cache
_OWN = "own"  # the family of a user's voices, which no source has measured

_Size = Annotated[float, Field(gt=0, le=1e6)]
_Count = Annotated[int, Field(ge=1, le=10_000)]
_Runtime = Literal[
    "torch", "vllm", "tensorrt-llm", "riva", "nano-vllm", "cuda-graphs", "onnx", "mlx", "kokoro-fastapi"
]


class CodeModel(Section):
    parameters: _Size
    layers: _Count
    kv_width: _Count = 1024
    positions: _Count = 1


class AudioDecoder(Section):
    parameters: _Size = 20
    layers: _Count = 30
    gflop: _Size = 50
    activations: _Size = 400


class Voice(Section):
    """Describes a voice by its sizes, in our catalogue or in a user's. Parameters are in millions."""

    parameters: _Size
    runtimes: list[_Runtime] = Field(["torch", "vllm"], min_length=1)
    quantisation: Literal["f32", "f16", "bf16"] | None = None
    language_model: CodeModel | None = None
    frames_per_second: float = Field(25, ge=1, le=100)
    codebooks: _Count = 1
    predictor: CodeModel | None = None
    first_chunk: _Count | None = None
    denoiser: AudioDecoder | None = None
    steps: _Count = 10
    decoder: AudioDecoder = AudioDecoder()
    leading_silence: Seconds = 0.0
    server: _Runtime | None = None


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
    request: Ops  # a stream reads its weights and launches its layers again for each chunk
    second: Ops  # for each second of audio
    chunk: float | None = None  # seconds of audio that it gives or hears at a time, if it streams
    window: float | None = None  # the most seconds of audio that one pass takes
    cache: float = 0.0  # MB that each request holds
    piece: Ops | None = None  # for each piece of live speech, if it can hear that
    voice: Voice | None = None
    published_quantisation: str | None = None

    @property
    def speaks_by_tokens(self) -> bool:
        return bool(self.voice and self.voice.language_model)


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
    runtimes = ("faster-whisper", "whisper.cpp", "onnx", "vllm", "tensorrt-llm", "mlx")
    request, second = request + token * _OPENING_TOKENS, token * _TOKENS_PER_SECOND
    return SpeechModel("whisper", "asr", encoder + decoder, runtimes, request, second, window=30)


def _conformer(
    family: str, parameters: float, layers: int, decoder_steps: float, chunk: float | None = None
) -> SpeechModel:
    """A block is worth two layers, at 12.5 frames a second. A transducer then takes steps.

    Each piece of live speech also attends to the 70 frames before it.
    """
    encoder, piece = Ops(weights=parameters, layers=2 * layers), Ops(0.3, activations=3) * layers
    second = Ops(2 * 12.5 * parameters / 1000 + 2, activations=3 * layers) + _token(9, 2) * decoder_steps
    runtimes = ("riva", "onnx") if chunk else ("onnx", "riva")
    return SpeechModel(family, "asr", parameters, runtimes, encoder, second, chunk, piece=piece)


def _moonshine(encoder: float, decoder: float, layers: int) -> SpeechModel:
    """Moonshine is like Whisper, but encodes only the audio that there is, at 42 frames a second."""
    token = _token(decoder, layers + 1)
    request = Ops(weights=encoder, layers=layers) + token * _OPENING_TOKENS
    second = Ops(gflop=2 * 42 * encoder / 1000 + 0.4) + token * _TOKENS_PER_SECOND
    return SpeechModel("moonshine", "asr", encoder + decoder, ("onnx",), request, second)


def _voice(family: str, voice: Voice, steps: int | None = None) -> SpeechModel:
    """A language model writes frames of audio codes, if there is one. A decoder then makes them sound."""
    request, second, chunk, cache = Ops(), Ops(), None, 0.0
    for part, passes in (voice.decoder, 1), (voice.denoiser, steps or voice.steps):
        if part:
            request += Ops(weights=part.parameters, layers=part.layers) * passes
            second += Ops(part.gflop, activations=part.activations) * passes
    if model := voice.language_model:
        rate = voice.frames_per_second * (1 if voice.predictor else voice.codebooks)
        for each, count in (model, rate), (voice.predictor, rate * voice.codebooks):
            if each:
                step = _token(each.parameters, each.layers + _SAMPLING_LAYERS)
                second += replace(step, gflop=step.gflop * each.positions) * count
        per_token = 4 * model.layers * model.kv_width * model.positions / 1e6
        cache = per_token * (_TEXT_TOKENS + rate * _LONG_SENTENCE)
        second += Ops(activations=cache / 3) * rate  # a usual sentence is a third of that long, midway
        request += Ops(gflop=2 * model.parameters * model.positions * _TEXT_TOKENS / 1000)
        chunk = voice.first_chunk and voice.first_chunk / voice.frames_per_second
    counted = SpeechModel(family, "tts", voice.parameters, tuple(voice.runtimes), request, second, chunk)
    return replace(counted, cache=cache, voice=voice, published_quantisation=voice.quantisation)


_TABLE = data_file(__file__, "speech_models.yaml")
SPEECH_MODELS: dict[str, SpeechModel] = {
    name: count_work(**sizes)
    for count_work in (_whisper, _conformer, _moonshine)
    for name, sizes in _TABLE["models"][count_work.__name__.lstrip("_")].items()
} | {name: _voice(words(name)[0], Voice(**sizes)) for name, sizes in _TABLE["voices"].items()}


def speech_key(name: str, stage: StageName) -> str | None:
    """Finds the catalogue's name for a hub id or another spelling. Raises BadInput for a user's catalogue."""
    parts, names = words_of_model(name), _catalogue(stage)
    if stage == "tts":  # a hub id has the words of a voice's name among others, such as its version
        said, size = f" {' '.join(parts)}", max(stated_sizes(name), default=0)
        as_large = (key for key in _TABLE["voices"] if size < _ROUNDING * SPEECH_MODELS[key].parameters)
        among = [key for key in as_large if all(f" {word}" in said for word in words(key))]
        own = next((key for key in names if names[key].family == _OWN and words_of_model(key) == parts), None)
        return own or max(among, key=len, default=_TABLE["other_voices"].get("".join(parts)))
    bare = "".join(part for part in parts if part not in _TABLE["packaging"] and not quantisation_named(part))
    spellings: dict[str, str] = {name: name for name in names} | _TABLE["other_names"]
    return {squeezed(spelling).removeprefix("whisper"): key for spelling, key in spellings.items()}.get(bare)


def _catalogue(stage: StageName) -> dict[str, SpeechModel]:
    """A user's voices win over ours."""
    own = own_entries("AGENTSIM_VOICES", Voice) if stage == "tts" else {}
    ours = {name: model for name, model in SPEECH_MODELS.items() if model.stage == stage}
    return ours | {name: _voice(_OWN, voice) for name, voice in own.items()}


class _WhisperShape(BaseModel):
    d_model: int = Field(ge=1, le=100_000)
    encoder_layers: int = Field(ge=1, le=1000)
    decoder_layers: int = Field(ge=1, le=1000)


def find_speech_model(model: str, stage: StageName, steps: int | None = None) -> tuple[str, SpeechModel]:
    """Gives a model's name for reports, and its work. Any Whisper's config.json will do. Raises BadInput."""
    if key := speech_key(model, stage):
        found = _catalogue(stage)[key]
        return key, _voice(found.family, found.voice, steps) if found.voice and steps else found
    fix = nearest_names(model, _catalogue(stage)) + ". AGENTSIM_VOICES can add a voice" * (stage == "tts")
    if stage == "asr" and (config := read_config(model, fix)).get("model_type") == "whisper":
        shape = check_config(_WhisperShape, config, model)
        return ModelSource(model).title, _whisper(shape.d_model, shape.encoder_layers, shape.decoder_layers)
    raise BadInput(f"there is no estimate for {ModelSource(model).title!r}; {fix}")
