"""Runs Piper on onnxruntime."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agentsim.audio.clips import Audio
from agentsim.engines.interface import About, Duty
from agentsim.engines.local.adapter import Files, TtsAdapter
from agentsim.engines.local.adapters import onnx
from agentsim.engines.local.models.checkpoint import read_json
from agentsim.engines.local.models.hub import ModelSource, version_of
from agentsim.errors import BadSetting
from agentsim.secrets import Public

_VOICES = "rhasspy/piper-voices"
_VOICE_NAME = re.compile(r"(?P<locale>(?P<language>[a-z]+)_[A-Z]+)-(?P<speaker>\w+)-(?P<quality>\w+)")


@dataclass(frozen=True, kw_only=True)
class PiperSettings(onnx.OnnxSettings):
    paths = ("voice",)
    option_names = ("speaker_id", "length_scale", "noise_scale", "noise_w_scale", "normalize_audio", "volume")

    voice: Public[str] = "en_US-ljspeech-medium"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.voice.endswith(".onnx") or _VOICE_NAME.fullmatch(self.voice)):
            raise BadSetting("voice", "use a name like en_US-ljspeech-medium, or the path of an .onnx file")


class Piper(TtsAdapter):
    Settings = PiperSettings
    weight_files = ("model",)
    about = About(
        packages={"piper": "piper-tts", "onnxruntime": "onnxruntime"},
        extra="piper",
        devices=onnx.DEVICES,
        licence="GPL-3.0; each voice has its own",
    )

    @classmethod
    def fetch(cls, settings: PiperSettings, duty: Duty) -> Files:
        if named := _VOICE_NAME.fullmatch(settings.voice):
            within = "{language}/{locale}/{speaker}/{quality}/".format_map(named.groupdict())
            source, file = ModelSource(_VOICES, "piper", "voice", within), f"{settings.voice}.onnx"
        else:
            source, file = ModelSource.of_file(settings.voice, "voice")
        config, model = source.file(f"{file}.json"), source.file(file)
        return Files(model.stem, {"model": str(model), "config": str(config)}, version_of(model))

    def __init__(self, settings: PiperSettings, files: Files, duty: Duty) -> None:
        import onnxruntime
        from piper import PiperConfig, PiperVoice, SynthesisConfig

        config = PiperConfig.from_dict(read_json(Path(files.paths["config"])))
        onnxruntime.set_seed(duty.seed % 2**31)  # Piper draws each phoneme's length
        session = onnx.open_session(files.paths["model"], settings, duty.threads)
        self.device = onnx.hold_device(settings.device, session)
        self._voice = PiperVoice(session, config)
        self._synthesis = SynthesisConfig(**settings.options)

    def speak(self, text: str) -> Iterator[Audio]:
        text = re.sub(r"\[(?=\[)", "[ ", text)  # Piper would read [[x]] as phonemes
        for sentence in self._voice.synthesize(text, self._synthesis):
            yield Audio.of(sentence.audio_int16_array, sentence.sample_rate)
