"""Streams XTTS v2 with coqui-tts, in a built-in voice or one cloned from a clip."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentsim.audio.clips import Audio
from agentsim.engines.interface import About, Duty
from agentsim.engines.local import adapter
from agentsim.engines.local.adapter import Files, TtsAdapter, require_language
from agentsim.engines.local.adapters import pytorch
from agentsim.engines.local.adapters.passes import passes
from agentsim.engines.local.models.checkpoint import read_json
from agentsim.engines.local.models.hub import ModelSource, version_of
from agentsim.engines.local.wire import error_line
from agentsim.errors import BadSetting, CannotRun
from agentsim.secrets import Public

_SPEAKERS = "speakers_xtts.pth"
# Characters in one pass, once numbers are spelt out. None makes more than one of the model's 400 text
# tokens, and about this many fill the 28 s of audio after which it stops.
_MOST_SPELT = 350
_CLONING = """
    max_ref_length gpt_cond_len gpt_cond_chunk_len librosa_trim_db sound_norm_refs load_sr
""".split()  # noqa: SIM905 (the arguments of get_conditioning_latents)
_STREAMING = """
    stream_chunk_size overlap_wav_len temperature length_penalty repetition_penalty top_k top_p do_sample
    speed enable_text_splitting max_length max_new_tokens min_length min_new_tokens max_time min_p typical_p
    epsilon_cutoff eta_cutoff no_repeat_ngram_size
""".split()  # noqa: SIM905 (those of inference_stream, and what it passes on to transformers' sampling)


@dataclass(frozen=True, kw_only=True)
class XttsSettings(adapter.Settings):
    paths = ("model", "reference")
    option_names = (*_CLONING, *_STREAMING)

    model: Public[str] = "coqui/XTTS-v2"
    speaker: Public[str] | None = None
    reference: Public[str] | None = None
    accept_licence: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.speaker is not None and self.reference is not None:
            raise BadSetting("speaker", "the voice is cloned from `reference`; remove one of the two")


class Xtts(TtsAdapter):
    Settings = XttsSettings
    weight_files = ("model.pth",)
    least_share = 1 / 4  # a checkpoint from training also holds the optimiser's state, which is not kept
    about = About(
        packages={"TTS": "coqui-tts", "torch": "torch", "transformers": "transformers"},
        extra="xtts",
        devices=pytorch.DEVICES,
        licence="MPL-2.0; weights and their output CPML, non-commercial",
        clones=True,
    )

    @classmethod
    def fetch(cls, settings: XttsSettings, duty: Duty) -> Files:
        if not (settings.accept_licence or os.environ.get("COQUI_TOS_AGREED") == "1"):
            raise CannotRun(
                "XTTS's weights are under the Coqui Public Model License (https://tts-hub.github.io/cpml), "
                "which allows only non-commercial use.\nIf you accept it, or hold a commercial licence, "
                "give this engine `accept_licence: true`, or set COQUI_TOS_AGREED=1."
            )
        if settings.reference is not None and not Path(settings.reference).is_file():
            raise BadSetting(
                "reference", f"there is no file {settings.reference}; give the path of a voice clip"
            )
        source = ModelSource(settings.model)
        if not isinstance(spoken := read_json(source.file("config.json")).get("languages"), list):
            raise CannotRun(f"{source.name} does not have an XTTS model's config.json. Copy it again.")
        require_language(source.title, list(map(str, spoken)), duty.language)
        names = ["config.json", "vocab.json", "model.pth", *([] if settings.reference else [_SPEAKERS])]
        found = {name: source.file(name) for name in names}
        paths = {name: str(path) for name, path in found.items()}
        return Files(source.title, paths, version_of(found["model.pth"]))

    def __init__(self, settings: XttsSettings, files: Files, duty: Duty) -> None:
        device = pytorch.claim(settings.device, duty.threads)
        self._model = _load(files)
        config = self._model.config

        self._seed = duty.seed
        self._language = duty.base_language
        self._limit = self._model.tokenizer.char_limits.get(self._language, 250)
        # The library reads these from the model's configuration only when it is not streaming.
        sampling = ("temperature", "length_penalty", "repetition_penalty", "top_k", "top_p")
        self._options = {key: config[key] for key in sampling} | settings.options_among(_STREAMING)
        if settings.reference is None:
            voice = _built_in(self._model, settings.speaker)
        else:  # while the model is still on the CPU, since Metal cannot run the speaker encoder
            voice = _cloned(self._model, settings.reference, settings.options_among(_CLONING))
        self._voice = [tensor.to(device) for tensor in voice]
        self.device = pytorch.device_of(self._model.to(device))

    def speak(self, text: str) -> Iterator[Audio]:
        pytorch.seed_for(text, self._seed)
        for piece in passes(text, self._limit, self._fits):
            for chunk in self._model.inference_stream(piece, self._language, *self._voice, **self._options):
                if len(chunk):
                    yield Audio.of(chunk.cpu().numpy(), self._model.args.output_sample_rate)

    def _fits(self, text: str) -> bool:
        return len(self._model.tokenizer.preprocess_text(text, self._language)) <= _MOST_SPELT


def _load(files: Files) -> Any:
    import torch
    from TTS.tts.configs.xtts_config import XttsConfig
    from TTS.tts.models import xtts

    def read_weights(path: Path) -> Any:
        with xtts._legacy_safe_globals():
            return torch.load(path, map_location="cpu", weights_only=True)["model"]

    config = XttsConfig()
    config.load_json(files.paths["config.json"])
    model = xtts.Xtts(config)
    # The library's own reader saves an older checkpoint over itself, while other replicas read it.
    model._load_checkpoint = read_weights
    model.load_checkpoint(
        config,
        checkpoint_path=files.paths["model.pth"],
        vocab_path=files.paths["vocab.json"],
        speaker_file_path=files.paths.get(_SPEAKERS, ""),
    )
    return model


def _built_in(model: Any, name: str | None) -> Any:
    """Gives a voice's two tensors: its conditioning latent and its speaker embedding."""
    speakers = model.speaker_manager.speakers
    name = next(iter(speakers), "") if name is None else name
    if name not in speakers:
        raise BadSetting(
            "speaker", f"the model has no {name!r}; give a `reference`, or one of {', '.join(speakers)}"
        )
    return speakers[name].values()


def _cloned(model: Any, clip: str, options: dict[str, Any]) -> Any:
    """Clones a voice once, as a production server would, since it takes longer than a first chunk."""
    config = model.config
    usual = {key: config[key] for key in ("gpt_cond_len", "gpt_cond_chunk_len", "sound_norm_refs")}
    try:
        return model.get_conditioning_latents(
            clip, **usual | {"max_ref_length": config.max_ref_len} | options
        )
    except (RuntimeError, ValueError, OSError) as error:
        raise BadSetting(
            "reference",
            f"cannot clone a voice from {clip} ({error_line(error)}). "
            "Give an audio file with six seconds or more of speech.",
        ) from None
