"""Runs Kokoro on PyTorch, as its makers do."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agentsim.audio.clips import Audio
from agentsim.engines.interface import About, Duty
from agentsim.engines.local import adapter
from agentsim.engines.local.adapter import Files, TtsAdapter, require_language
from agentsim.engines.local.adapters import pytorch
from agentsim.engines.local.adapters.passes import passes
from agentsim.engines.local.models.hub import ModelSource, version_of
from agentsim.errors import BadSetting, CannotRun
from agentsim.languages import for_language
from agentsim.secrets import Public

_PUBLISHED = "hexgrad/Kokoro-82M"
_RATE = 24_000
_MOST_PHONEMES = 510
_PAUSES = dict.fromkeys(".!?…", 0.25) | dict.fromkeys(",;:", 0.1)  # seconds, as in kokoro-onnx
# A voice's first letter is the library's code for its language.
_USUAL_VOICES = {
    "en": "af_heart",
    "en-gb": "bf_emma",
    "es": "ef_dora",
    "fr": "ff_siwis",
    "hi": "hf_alpha",
    "it": "if_sara",
    "ja": "jf_alpha",
    "pt": "pf_dora",
    "zh": "zf_xiaobei",
}


@dataclass(frozen=True, kw_only=True)
class KokoroTorchSettings(adapter.Settings):
    paths = ("model", "voice")
    option_names = ("speed",)

    model: Public[str] = _PUBLISHED
    voice: Public[str] | None = None
    trim: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.voice is not None and not re.fullmatch(r"\w+|.+\.pt", self.voice):
            raise BadSetting("voice", "use a name like af_heart, or the path of a .pt file")


class KokoroTorch(TtsAdapter):
    Settings = KokoroTorchSettings
    weight_files = ("weights",)
    about = About(
        packages={"kokoro": "kokoro", "misaki": "misaki", "torch": "torch"},
        extra="kokoro",
        newest_python=(3, 12),
        apart=True,  # its phonemizer-fork overwrites the phonemizer of the ONNX build
        devices=pytorch.DEVICES,
        licence="Apache-2.0, weights too; its phonemizer and espeak-ng are GPL-3.0",
    )

    @classmethod
    def fetch(cls, settings: KokoroTorchSettings, duty: Duty) -> Files:
        usual = _usual_voice(duty.language)
        source = ModelSource(settings.model)
        style = source.voice(settings.voice or usual, "voices/{}.pt")  # first, since it is small
        config, weights = source.file("config.json"), source.file("kokoro-v1_0.pth")
        paths = {"config": str(config), "weights": str(weights), "voice": str(style)}
        return Files(f"{source.title} {style.stem}", paths, version_of(weights))

    def __init__(self, settings: KokoroTorchSettings, files: Files, duty: Duty) -> None:
        device = pytorch.claim(settings.device, duty.threads)
        model = _load(files.paths["config"], files.paths["weights"]).to(device).eval()
        self.device = pytorch.device_of(model)
        self._voice = _load_voice(files.paths["voice"])
        self._pipeline = _pipeline(model, _language_code(duty.language, Path(files.paths["voice"]).stem))
        self._trim, self._options, self._seed = settings.trim, settings.options, duty.seed

    def speak(self, text: str) -> Iterator[Audio]:
        pytorch.seed_for(text, self._seed)
        # Left to split the text itself, the pipeline drops whatever a long sentence has past the limit.
        phonemes, _ = self._pipeline.g2p(" ".join(text.split()))
        pieces = list(passes(phonemes, _MOST_PHONEMES))
        for number, piece in enumerate(pieces, 1):
            (result,) = self._pipeline.generate_from_tokens(piece, self._voice, **self._options)
            samples = result.audio.numpy()
            if self._trim:  # which takes the pause between two passes too
                pause = _PAUSES.get(piece[-1], 0) if number < len(pieces) else 0
                samples = np.pad(trimmed(samples), (0, int(pause * _RATE)))
            yield Audio.of(samples, _RATE)


def trimmed(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """Cuts off the ends that are 60 dB below the loudest part.

    It is the cut that kokoro-onnx makes, for a comparison of the two builds' speed alone.
    """
    window, hop = 2048, 512
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(samples**2, window // 2), window)[::hop]
    power = windows.mean(axis=1)
    loud = np.flatnonzero(power >= power.max() * 1e-6)
    return samples[loud[0] * hop : (loud[-1] + 1) * hop] if loud.size else samples


def _usual_voice(language: str) -> str:
    require_language("Kokoro", _USUAL_VOICES, language)
    return str(for_language(_USUAL_VOICES, language))


def _language_code(language: str, voice: str) -> str:
    """The scenario says which language; for English, the voice says which accent."""
    code = _usual_voice(language)[0]
    return voice[0] if code in "ab" and re.match("[ab][fm]_", voice) else code


def _pipeline(model: Any, code: str) -> Any:
    import spacy
    from kokoro import KPipeline

    # Without this check the library would run pip in the user's environment.
    if code in "ab" and not spacy.util.is_package("en_core_web_sm"):
        raise CannotRun(
            "Kokoro needs spaCy's English model. With this engine's Python, run: "
            "python -m spacy download en_core_web_sm"
        )
    try:
        return KPipeline(code, repo_id=_PUBLISHED, model=model)
    except ImportError as error:
        extra = {"j": "ja", "z": "zh"}.get(code, "en")
        raise CannotRun(
            f"Kokoro needs {error.name} for this language. Install misaki[{extra}] in this engine's Python."
        ) from None


def _load(config: str, weights: str) -> Any:
    """The library accepts a checkpoint that fills none of the model, and goes on to speak noise."""
    import torch
    from kokoro import KModel

    model = KModel(_PUBLISHED, config, weights)
    parts = torch.load(weights, map_location="cpu", weights_only=True)
    saved = {f"{name}.{k.removeprefix('module.')}": v for name in parts for k, v in parts[name].items()}
    model.load_state_dict(saved, strict=False)
    # The instance norms have parameters only to ease export to ONNX, and the published weights have none.
    if missing := [name for name, _ in model.named_parameters() if not (name in saved or ".norm." in name)]:
        raise CannotRun(f"{weights} lacks {len(missing)} tensors, such as {missing[0]}. Copy it again.")
    return model


def _load_voice(path: str) -> Any:
    import torch

    try:
        voice = torch.load(path, map_location="cpu", weights_only=True).float()
    except Exception:  # whatever else it is, the fix is the same
        voice = None
    if voice is None or voice.shape[1:] != (1, 256) or len(voice) < _MOST_PHONEMES:
        raise BadSetting("voice", f"{path} is not a Kokoro voice; use a file from voices/ in {_PUBLISHED}")
    return voice
