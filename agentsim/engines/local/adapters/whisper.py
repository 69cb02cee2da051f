"""Runs Whisper on faster-whisper and CTranslate2."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from agentsim.audio.clips import Audio
from agentsim.engines.interface import About, Duty
from agentsim.engines.local import adapter
from agentsim.engines.local.adapter import AsrAdapter, Files, as_floats, deal_options, option_names_of
from agentsim.engines.local.models import to_ctranslate2
from agentsim.engines.local.models.checkpoint import WEIGHTS, Checkpoint, read_json
from agentsim.engines.local.models.hub import ModelSource, version_of
from agentsim.errors import BadSetting, CannotRun
from agentsim.secrets import Public

_LOADING = ("compute_type", "flash_attention")
_COMPUTE_TYPES = {  # the first that the device has; cards before Volta lack float16
    "cpu": ("int8", "float32"),
    "cuda": ("float16", "int8", "float32"),
}
_NEEDS_CUBLAS = (
    " It needs cuBLAS 12: run pip install nvidia-cublas-cu12, and add that package's nvidia/cublas/lib "
    "folder to LD_LIBRARY_PATH."
)

# One pass over each utterance, as in a live call. The library's own defaults suit recordings: five beams,
# and up to five more passes whenever it doubts the result.
_DECODING = {
    "beam_size": 1,
    "temperature": 0.0,
    "condition_on_previous_text": False,
    "without_timestamps": True,
}


@dataclass(frozen=True, kw_only=True)
class WhisperSettings(adapter.Settings):
    paths = ("model",)

    model: Public[str] = "openai/whisper-tiny"


class Whisper(AsrAdapter):
    Settings = WhisperSettings
    weight_files = ("weights",)
    least_share = 1 / 4  # of a file of float32, loaded as int8
    about = About(
        packages={"faster_whisper": "faster-whisper", "ctranslate2": "ctranslate2"},
        extra="whisper",
        devices=("cpu", "cuda"),
        licence="MIT; weights Apache-2.0 or MIT",
    )

    @classmethod
    def fetch(cls, settings: WhisperSettings, duty: Duty) -> Files:
        source = ModelSource(settings.model)
        config = source.file("config.json")
        match read_json(config).get("model_type", "ctranslate2"):
            case "whisper" if source.file(*WEIGHTS, "model.bin").name in WEIGHTS:
                checkpoint = Checkpoint(source)
                folder = checkpoint.converted(to_ctranslate2.TARGET, to_ctranslate2.convert_whisper)
                version = checkpoint.version
            case "whisper" | "ctranslate2":
                weights = _fetch_converted(source)
                folder, version = weights.parent, version_of(weights)
            case other:
                raise CannotRun(f"{source.name} is a {other} model. Give a Whisper model as `model`.")
        return Files(source.title, {"model": str(folder), "weights": str(folder / "model.bin")}, version)

    @classmethod
    def option_takers(cls) -> list[list[str]]:
        from faster_whisper import WhisperModel

        return [list(_LOADING), option_names_of(WhisperModel.transcribe, without={"audio"})]

    def __init__(self, settings: WhisperSettings, files: Files, duty: Duty) -> None:
        import ctranslate2

        loading, decoding = deal_options(settings.options, *self.option_takers())
        ctranslate2.set_random_seed(duty.seed % 2**32)
        kind, index = _choose_device(settings.device, cards=ctranslate2.get_cuda_device_count())
        try:
            self._model = _load(files, kind, index, duty.threads, loading)
        except CannotRun as error:
            if settings.device != "auto" or kind == "cpu":
                raise
            self._model, self.fallback = _load(files, "cpu", 0, duty.threads, loading), str(error)

        loaded = self._model.model
        self.device = "cpu" if loaded.device == "cpu" else f"cuda:{loaded.device_index[0]}"
        self._decoding: dict[str, Any] = _DECODING | {"language": duty.base_language} | decoding
        if (chosen := self._decoding["language"]) and chosen not in self._model.supported_languages:
            problem = f"{files.model} does not know the language {chosen}"
            raise BadSetting("model", f"{problem}; change one of them")

    def transcribe(self, audio: Audio) -> Iterator[str]:
        if not (samples := as_floats(audio)).size:
            return
        segments, _ = self._model.transcribe(samples, **self._decoding)
        for index, segment in enumerate(segments):
            yield segment.text if index else segment.text.lstrip()


def _load(files: Files, kind: str, index: int, threads: int, options: dict[str, Any]) -> Any:
    import ctranslate2
    from faster_whisper import WhisperModel
    from faster_whisper.feature_extractor import FeatureExtractor

    try:
        supported = ctranslate2.get_supported_compute_types(kind, index)
        best = next(name for name in _COMPUTE_TYPES[kind] if name in supported)
        model = WhisperModel(
            files.paths["model"], kind, index, cpu_threads=threads, **{"compute_type": best} | options
        )
        # Without the optional preprocessor_config.json the library takes 80 bins, and large-v3 has 128.
        model.feature_extractor = FeatureExtractor(**model.feat_kwargs | {"feature_size": model.model.n_mels})
        if kind == "cuda":  # cuBLAS is not loaded until the first computation
            model.encode(np.zeros((model.model.n_mels, model.feature_extractor.nb_max_frames), np.float32))
    except (RuntimeError, ValueError) as error:
        fix = _NEEDS_CUBLAS if "cublas" in str(error) else ""
        raise CannotRun(f"CTranslate2 cannot run {files.model} on {kind}: {error}.{fix}") from None
    return model


def _fetch_converted(source: ModelSource) -> Path:
    # The weights come last, so that their presence shows that the optional file was looked for.
    source.file("tokenizer.json")
    source.file("vocabulary.json", "vocabulary.txt")
    if not source.has_on_disk("model.bin"):
        source.optional("preprocessor_config.json")
    return source.file("model.bin")


def _choose_device(asked: str, cards: int) -> tuple[str, int]:
    kind, _, index = asked.partition(":")
    if kind == "cpu" or (kind == "auto" and not cards):
        return "cpu", 0
    if kind in ("auto", "cuda") and int(index or 0) < cards:
        return "cuda", int(index or 0)
    raise CannotRun(
        f"device {asked} was asked for, but CTranslate2 runs only on the CPU and on NVIDIA cards, "
        f"of which it finds {cards}. Check the driver with nvidia-smi, or use cpu."
    )
