"""Runs llama.cpp through its C interface, since the high-level `Llama` class holds only one sequence."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentsim.engines.batching import Feed
from agentsim.engines.interface import About, Duty, Message
from agentsim.engines.local.adapter import Files, LlmAdapter, LlmSettings
from agentsim.engines.local.models import to_gguf
from agentsim.engines.local.models.checkpoint import Checkpoint, read_json
from agentsim.engines.local.models.gguf_header import cached_values
from agentsim.engines.local.models.hub import ModelSource, megabytes, version_of
from agentsim.errors import BadSetting, CannotRun
from agentsim.secrets import Public

CACHE_BYTES = {"f32": 4, "f16": 2, "q8_0": 34 / 32, "q4_0": 18 / 32}  # a number's, by `type_k` or `type_v`

# The options are our own, so checking needs no library. Each has its type, or a list of its values.
CONTEXT: dict[str, Any] = {
    "flash_attn": ["auto", True, False],
    "type_k": list(CACHE_BYTES),
    "type_v": list(CACHE_BYTES),
    "kv_unified": [True, False],
    "offload_kqv": [True, False],
    "op_offload": [True, False],
    "n_ubatch": int,
    "n_threads_batch": int,
    "rope_freq_base": float,
    "rope_freq_scale": float,
}

# llama-server's names and defaults.
SAMPLING: dict[str, Any] = {
    "temperature": 0.8,
    "top_k": 40,
    "top_p": 0.95,
    "min_p": 0.05,
    "repeat_penalty": 1.0,
    "repeat_last_n": 64,
    "frequency_penalty": 0.0,
    "presence_penalty": 0.0,
    "seed": 0,
}


@dataclass(frozen=True, kw_only=True)
class LlamaSettings(LlmSettings):
    paths = ("model",)
    option_names = (*CONTEXT, *SAMPLING, "chat_template_kwargs")

    model: Public[str] = "HuggingFaceTB/SmolLM2-135M-Instruct"
    file: Public[str] | None = None
    gpu_layers: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_between("gpu_layers", 0, 9999)
        _check_values(self.options_among(CONTEXT | SAMPLING))
        on_gpu = self.device not in ("auto", "cpu")
        if (self.device == "cpu" and self.gpu_layers) or (on_gpu and self.gpu_layers == 0):
            raise BadSetting("gpu_layers", f"{self.gpu_layers} contradicts device {self.device}; remove one")


class Llama(LlmAdapter):
    Settings = LlamaSettings
    about = About(
        packages={"llama_cpp": "llama-cpp-python"},
        extra="llama",
        devices=("cpu", "cuda", "mps"),
        licence="MIT; SmolLM2 weights Apache-2.0",
    )

    @classmethod
    def fetch(cls, settings: LlamaSettings, duty: Duty) -> Files:
        source = ModelSource(settings.model)
        if settings.file or Path(settings.model).is_file():
            home, name = (source, settings.file) if settings.file else source.of_file(settings.model)
            parts = list(map(home.file, _parts_of(name)))
            return Files(parts[0].name, {"model": str(parts[0])}, version_of(*parts))
        try:
            config = read_json(source.file("config.json"))
        except CannotRun as error:
            raise CannotRun(f"{error}\nFor a GGUF model, name its file as `file`.") from None
        to_gguf.check_convertible(source.name, config)
        checkpoint = Checkpoint(source)
        folder = checkpoint.converted(to_gguf.TARGET, to_gguf.convert)
        return Files(f"{source.title} Q8_0", {"model": str(folder / to_gguf.FILE)}, checkpoint.version)

    @classmethod
    def least_memory(
        cls, settings: LlamaSettings, files: Files, duty: Duty, on_card: bool
    ) -> dict[str, float]:
        if on_card and (settings.gpu_layers is not None or settings.options.get("offload_kqv") is False):
            return {}  # split between the card and the host
        model = Path(files.paths["model"])
        weights = megabytes(*(model.with_name(part) for part in _parts_of(model.name)))
        sizes = [CACHE_BYTES.get(str(settings.options.get(key, "f16")), 0) for key in ("type_k", "type_v")]
        keys, values = cached_values(model, _paged(settings.context))
        sequences = settings.replicas * settings.sequences_for(duty)
        return {
            # On the host they are mapped from the file, so replicas share them. A card gets all but the
            # input embeddings, which are under half of any model.
            "weights": settings.replicas * weights / 2 if on_card else weights,
            "KV cache": sequences * (keys * sizes[0] + values * sizes[1]) / 1e6,
        }

    def __init__(self, settings: LlamaSettings, files: Files, duty: Duty) -> None:
        from agentsim.engines.local.adapters.llama_api import LlamaContext, LlamaModel, Samplers, Vocabulary

        model = LlamaModel(Path(files.paths["model"]), settings.device, settings.gpu_layers)
        self.device = model.device
        self._words = Vocabulary(model, settings.options.get("chat_template_kwargs", {}))
        options = settings.options_among(CONTEXT)
        self._context = LlamaContext(model, settings, duty, _paged(settings.context), options)
        self._samplers = Samplers(model, SAMPLING | {"seed": duty.seed} | settings.options_among(SAMPLING))

    def prompt(self, messages: Sequence[Message]) -> list[int]:
        return self._words.prompt(messages)

    def tokenize(self, text: str) -> list[int]:
        return self._words.tokenize(text)

    def piece(self, token: int) -> bytes | None:
        return self._words.piece(token)

    def share(self, tokens: list[int]) -> None:
        self._context.share(tokens)

    def step(self, feeds: Sequence[Feed[int]]) -> list[int]:
        rows = self._context.decode(feeds)
        yielding = zip((feed for feed in feeds if feed.yields), rows, strict=True)
        return [self._samplers.sample(feed, self._context.handle, row) for feed, row in yielding]


def _check_values(options: Mapping[str, Any]) -> None:
    """Checks the options of the context and the samplers. Raises BadSetting."""
    for key, value in options.items():
        if isinstance(kind := CONTEXT.get(key) or type(SAMPLING[key]), list):
            valid, wanted = value in kind, f"one of {', '.join(map(str, kind)).lower()}"
        else:
            valid = type(value) in (int, kind) and (key in SAMPLING or value > 0)
            wanted = f"a {'whole ' * (kind is int)}number{' above 0' * (key in CONTEXT)}"
        if not valid:
            raise BadSetting("options", f"{key} should be {wanted}, not {value!r}")


def _paged(tokens: int) -> int:
    """Rounds up to whole pages of 256 tokens, in which llama.cpp sizes a sequence."""
    return math.ceil(tokens / 256) * 256


def _parts_of(name: str) -> list[str]:
    """Names the file, or all of its parts if it is split."""
    if split := re.fullmatch(r"(.*)-\d{5}-of-(\d{5})\.gguf", name):
        stem, count = split.groups()
        return [f"{stem}-{part:05}-of-{count}.gguf" for part in range(1, int(count) + 1)]
    return [name]
