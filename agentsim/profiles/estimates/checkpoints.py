"""Reads what a checkpoint says of itself: its config, its size, and how each of its blocks is packed.

It may be a folder, a GGUF file or an id on the Hugging Face hub. No weights are fetched.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from glob import escape
from pathlib import Path
from statistics import mean
from typing import Any, TypeVar

from pydantic import AliasChoices, BaseModel, Field

from agentsim.engines.local.models.gguf_header import read_shape
from agentsim.engines.local.models.hub import ModelSource, megabytes
from agentsim.errors import BadInput, CannotRun
from agentsim.profiles.estimates.llm_layers import WORDS, Block
from agentsim.profiles.estimates.quantisation import QUANTISATIONS, quantisation_named
from agentsim.readers.document import Document
from agentsim.readers.text import read_text
from agentsim.scenarios.checking import check

T = TypeVar("T")

_IGNORING = AliasChoices("ignore", "exclude_modules", "modules_to_not_convert", "ignored_layers", "exclude")
_LONGEST_HEADER = 100_000_000  # bytes, as safetensors itself allows


def is_here(model: str) -> bool:
    """True if its own files are on this disk, and so win over what its name suggests."""
    if model.startswith("/") and model.endswith(".gguf"):
        return bool(read_shape(Path(model)))
    try:
        return ModelSource(model).has_on_disk("config.json")
    except CannotRun:  # it is no hub id
        return False


def read_config(model: str, fix: str) -> dict[str, Any]:
    """Reads a hub id's or a folder's config.json, or a GGUF header. Raises BadInput, ending in `fix`."""
    source = ModelSource(model)
    if "/" not in model:
        raise BadInput(f"unknown model {model!r}; {fix}")
    if model.endswith(".gguf") and (header := read_shape(Path(model))):
        return header | {"tie_word_embeddings": True}  # any second table then counts among the layers
    try:
        config = json.loads(read_text(source.file("config.json")))
        # A model that also sees or hears has its language model's keys inside.
        config |= {"outer_type": config.get("model_type")} | (config.get("text_config") or {})
        packed = "quantization_config" in config or config.get("model_type") == "whisper"
        side = None if packed else source.optional("hf_quant_config.json")  # ModelOpt's
        return dict(config | (json.loads(read_text(side)) if side else {}))
    except CannotRun as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise BadInput(f"{source.title} is not in the catalogue, and {cause}; {fix}") from None
    except (ValueError, RecursionError, AttributeError, TypeError):
        raise BadInput(f"a config file of {source.title} is not a mapping in JSON; fetch it again") from None


def check_config(schema: type[T], config: dict[str, Any], model: str) -> T:
    return check(schema, config, Document.scalar("", f"config.json of {ModelSource(model).title}").origin)


class Packing(BaseModel):
    """Holds a `quantization_config`, or one of its parts, as any of the usual quantisers writes it."""

    quant_method: str = ""
    quant_algo: str = ""
    bits: int = Field(0, validation_alias=AliasChoices("bits", "num_bits"))
    type: str = "int"
    weights: "Packing | None" = None
    input_activations: Any = None
    targets: list[str] = []
    config_groups: dict[str, "Packing"] = {}
    quantized_layers: dict[str, "Packing"] = {}
    ignore: list[str] = Field([], validation_alias=_IGNORING)

    @property
    def format(self) -> str:
        """Gives our name for it, or else its own. Only narrow activations make the multiplying quicker."""
        bits, floats = (self.weights or self).bits, (self.weights or self).type == "float"
        if self.quant_algo or not bits or self.quant_method not in WORDS["plain_methods"]:
            name = self.quant_algo or self.quant_method or "an unnamed format"
        elif self.input_activations:
            name = f"{'fp' if floats else 'int'}{bits}"
        else:
            name = f"w{bits}a16{'_nvfp4' if floats and bits == 4 else ''}"
        return quantisation_named(name) or name

    def formats(self, blocks: Sequence[Block]) -> list[list[str]]:
        """Gives the format of each of each block's matrices. The first rule that names a matrix holds."""
        rules: dict[str, list[str]] = {"bf16": list(self.ignore)}
        for name, packing in self.quantized_layers.items():
            rules.setdefault(packing.format, []).append(name)
        for group in self.config_groups.values():
            rules.setdefault(group.format, []).extend(group.targets or ["Linear"])
        patterns = {name: "|".join(set(map(_pattern, modules))) for name, modules in rules.items() if modules}
        rest = "bf16" if len(rules) > 1 else self.format

        def format_of(block: Block, spellings: list[str]) -> str:
            names = "\n".join(
                f"{model}.layers.{block.layer}.{module}.{matrix}"
                for model in ("model", "model.language_model")
                for module in WORDS["modules"][block.part]["under"]
                for matrix in spellings
            )
            return next((name for name in patterns if re.search(patterns[name], names, re.MULTILINE)), rest)

        return [[format_of(b, names) for names in WORDS["modules"][b.part]["matrices"]] for b in blocks]


def _pattern(module: str) -> str:
    """Turns a module's name, glob or `re:` pattern into a pattern for a line. One expert stands for all."""
    if module.startswith("re:"):
        return f"^(?:{module[3:]})"
    module = re.sub(r"^((model|language_model|backbone)\.)+", "", "*" if module == "Linear" else module)
    module = re.escape(re.sub(r"experts\.\d+", "experts.0", module).rstrip(".")).replace(r"\*", ".*")
    return rf"\.{module}(?:\.|$)"


def mean_bits(formats: list[list[str]]) -> tuple[float, ...]:
    return tuple(mean(QUANTISATIONS[name].bits for name in names) for names in formats)


def stored_size(model: str) -> float | None:
    """Gives the MB of a checkpoint's weights, where its files or the hub say."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    if model.endswith(".gguf"):
        return megabytes(*Path(model).parent.glob(re.sub(r"\d{5}(?=-of-)", "*", escape(Path(model).name))))
    source = ModelSource(model)
    with suppress(Exception):  # the config then gives the size; the client's errors vary by its version
        if index := source.optional("model.safetensors.index.json"):
            return float(json.loads(index.read_bytes())["metadata"]["total_size"]) / 1e6
        if not (source.is_here or source.has_on_disk("model.safetensors")):
            return (get_hf_file_metadata(hf_hub_url(model, "model.safetensors")).size or 0) / 1e6
        with (source.optional("model.safetensors") or Path()).open("rb") as file:
            tensors = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), _LONGEST_HEADER)))
        return float(max(tensor.get("data_offsets", [0])[-1] for tensor in tensors.values())) / 1e6
    return None
