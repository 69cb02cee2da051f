"""Runs Supertonic, whose `steps` of denoising trade quality for speed."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from agentsim.audio.clips import Audio
from agentsim.engines.interface import About, Duty
from agentsim.engines.local.adapter import Files, TtsAdapter, require_language
from agentsim.engines.local.adapters import onnx
from agentsim.engines.local.adapters.passes import passes
from agentsim.engines.local.models.hub import ModelSource, version_of
from agentsim.errors import BadSetting
from agentsim.secrets import Public

_GRAPHS = ("duration_predictor.onnx", "text_encoder.onnx", "vector_estimator.onnx", "vocoder.onnx")
_ENGLISH_ONLY = "Supertone/supertonic"  # the first model, which takes no language tag
REVISIONS = {  # those that supertonic 1.3.1 was released with
    "Supertone/supertonic": "b6856d033f622c63ea29441795be266a1133e227",
    "Supertone/supertonic-2": "75e6727618a02f323c720cba9478152d4bc16ca4",
    "Supertone/supertonic-3": "724fb5abbf5502583fb520898d45929e62f02c0b",
}


@dataclass(frozen=True, kw_only=True)
class SupertonicSettings(onnx.OnnxSettings):
    paths = ("model", "voice")
    option_names = ("speed", "lang")

    model: Public[str] = "Supertone/supertonic-3"
    voice: Public[str] = "F1"
    steps: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_between("steps", 1, 100)
        if not re.fullmatch(r"[\w-]+|.+\.json", self.voice):
            raise BadSetting("voice", "use a name like F1 or M1, or the path of a .json voice style")


class Supertonic(TtsAdapter):
    """Builds Supertonic from the library's parts, and not with its `TTS` class.

    That class runs only on the CPU, lets idle threads spin, holds back a long text's audio until the last
    of it is made, and can answer one missing file by replacing the whole folder.
    """

    Settings = SupertonicSettings
    weight_files = _GRAPHS
    about = About(
        packages={"supertonic": "supertonic", "onnxruntime": "onnxruntime"},
        extra="supertonic",
        devices=onnx.DEVICES,
        licence="MIT; weights OpenRAIL-M, which forbids some uses",
    )

    @classmethod
    def fetch(cls, settings: SupertonicSettings, duty: Duty) -> Files:
        source = ModelSource(settings.model, revision=REVISIONS.get(settings.model))
        found = {name: source.file(f"onnx/{name}") for name in ("tts.json", "unicode_indexer.json", *_GRAPHS)}
        found["voice"] = source.voice(settings.voice, "voice_styles/{}.json")
        return Files(
            f"{source.title} {found['voice'].stem}, {settings.steps} steps",
            {name: str(path) for name, path in found.items()},
            version_of(*(found[graph] for graph in _GRAPHS)),
        )

    def __init__(self, settings: SupertonicSettings, files: Files, duty: Duty) -> None:
        from supertonic import config, core, loader

        spoken = ["en"] if settings.model == _ENGLISH_ONLY else config.SUPPORTED_LANGUAGES
        if "lang" not in settings.options:
            require_language("Supertonic", spoken, duty.language)

        sessions = [onnx.open_session(files.paths[graph], settings, duty.threads) for graph in _GRAPHS]
        self.device = onnx.hold_device(settings.device, *sessions)
        configs = loader.load_configs(Path(files.paths["tts.json"]).parents[1])
        indexer = core.UnicodeProcessor(files.paths["unicode_indexer.json"])
        self._model = core.Supertonic(configs, indexer, *sessions)
        self._voice = loader.load_voice_style_from_json_file(files.paths["voice"])

        tag = None if settings.model == _ENGLISH_ONLY else duty.base_language
        self._options = {"total_step": settings.steps, "lang": tag} | settings.options
        self._limit = config.DEFAULT_MAX_CHUNK_LENGTH_KO if tag == "ko" else config.DEFAULT_MAX_CHUNK_LENGTH
        self._pause = np.zeros(int(config.DEFAULT_SILENCE_DURATION * self._model.sample_rate), np.float32)
        self._seed = duty.seed

    def speak(self, text: str) -> Iterator[Audio]:
        # The library draws its noise from numpy's global generator.
        np.random.seed(zlib.crc32(f"{self._seed} {text}".encode()))
        _, unknown = self._model.text_processor.validate_text(text)
        pieces = list(passes(text.translate(dict.fromkeys(map(ord, unknown))), self._limit))
        for number, piece in enumerate(pieces, 1):
            (samples,), _ = self._model([piece], self._voice, **self._options)
            if number < len(pieces):
                samples = np.concatenate([samples, self._pause])
            yield Audio.of(samples, self._model.sample_rate)
