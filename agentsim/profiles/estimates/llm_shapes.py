"""Finds the sizes that an LLM's costs follow from, in the catalogue or in its checkpoint's own files."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, ClassVar, NamedTuple

from agentsim.engines.local.models.hub import ModelSource
from agentsim.errors import BadInput
from agentsim.profiles.estimates.catalogues import nearest_names, squeezed, words_of_model
from agentsim.profiles.estimates.checkpoints import (
    Packing,
    check_config,
    is_here,
    mean_bits,
    read_config,
    stored_size,
)
from agentsim.profiles.estimates.llm_layers import WORDS, Block, LlmConfig, in_our_words, unread_sizes
from agentsim.profiles.estimates.quantisation import QUANTISATIONS, SPELLINGS, is_gguf, quantisation_in
from agentsim.readers.document import data_file

_MOST_MISMATCH = 5  # between a checkpoint's layers and its config's, beyond which they are not of one model


class WeightSizes(NamedTuple):
    """Holds the MB of an LLM on its device."""

    layers: float  # that every token passes through
    experts: float
    table: float  # the output's, which a step reads whole
    idle: float  # the inputs' tables, of which it reads a row, and any encoders


@dataclass(frozen=True, eq=False)
class LlmShape:
    family: ClassVar[str] = "llm"
    runtimes: ClassVar[tuple[str, ...]] = ("vllm", "sglang", "tensorrt-llm", "llama.cpp", "ollama")

    config: LlmConfig
    blocks: tuple[Block, ...]
    bits: dict[str, tuple[float, ...]] = field(default_factory=dict)  # of each block, in a format's release
    published_quantisation: str | None = None  # our name, or the checkpoint's own if we have none
    scale: float = 1.0  # on the blocks, to make up the size that the checkpoint has

    @property
    def table_parameters(self) -> int:
        return self.config.vocab_size * self.config.hidden_size

    @property
    def dense_parameters(self) -> int:
        """Counts the parameters that every token passes through: the layers, less the routed experts."""
        return sum(block.parameters for block in self.blocks) - self.expert_parameters

    @property
    def expert_parameters(self) -> int:
        return sum(block.parameters for block in self.blocks if block.part.startswith("experts"))

    @property
    def expert_share(self) -> float:
        """Gives the share of the experts that one token is routed to."""
        return min(1.0, self.config.num_experts_per_tok / (self.config.num_experts or 1))

    @property
    def attention_width(self) -> int:
        """Gives the width of all the attention heads, summed over the layers."""
        return sum(block.width for block in self.blocks)

    def kv_values(self, tokens: int, read: bool = False, margin: int = 0) -> float:
        """Counts the numbers that the KV cache holds, or that a step reads, for each of so many tokens.

        A layer with a sliding window keeps `margin` tokens beyond it.
        """
        blocks = (block for block in self.blocks if read or not block.borrows)
        return sum(block.cached * min(1, (block.window + margin) / tokens) for block in blocks)

    def weights(self, quantisation: str, ggml: bool = False) -> WeightSizes:
        """Sizes it in that format. llama.cpp leaves the inputs' tables with the host, and has no encoders."""
        config, packing = self.config, QUANTISATIONS[quantisation]
        layer_bits, table_bits = packing.bits, packing.output_bits
        if packing.experts_only and self.expert_parameters:
            layer_bits = table_bits = QUANTISATIONS["q8_0" if ggml else "bf16"].bits
        routed = [block.part.startswith("experts") for block in self.blocks]
        alike = (name for name in self.bits if abs(QUANTISATIONS[name].bits - packing.bits) < 1)
        release = None if ggml or packing.experts_only else next(alike, None)
        bits = self.bits.get(release or "") or [packing.bits if expert else layer_bits for expert in routed]
        # A smaller file may only be packed in a way that its config does not say.
        as_published = release or quantisation == (self.published_quantisation or "bf16")
        scale, sizes = self.scale if as_published else max(1.0, self.scale), [0.0, 0.0]
        for block, block_bits, expert in zip(self.blocks, bits, routed, strict=True):
            sizes[expert] += scale * block.parameters * block_bits / 8e6
        inputs = config.num_hidden_layers * config.hidden_size_per_layer_input
        inputs += 0 if config.tie_word_embeddings else config.hidden_size
        encoders = config.vision_config.parameters + config.audio_config.parameters
        idle = 0 if ggml else (inputs * config.vocab_size * table_bits + 16 * encoders) / 8e6
        return WeightSizes(sizes[0], sizes[1], self.table_parameters * table_bits / 8e6, idle)


def llm_key(name: str, dated: bool = False) -> str:
    """Gives one key for all the spellings and packings of one shape, such as `llama3.1:8b` and its hub id."""
    needless = r"a[\d.]+b" if dated else r"a[\d.]+b|\d{4}|20\d{6}"  # the active parameters, and a date
    parts = words_of_model(WORDS["tags"].get(name, name))
    parts = [word for word in parts if word not in WORDS["packaging"] and not re.fullmatch(needless, word)]
    packings = {squeezed(spelling) for spelling in SPELLINGS}
    while size := next((size for size in (3, 2, 1) if parts and "".join(parts[-size:]) in packings), 0):
        del parts[-size:]
    return "".join(parts)


def catalogued_llms() -> dict[str, LlmShape]:
    return {name: _catalogued_shape(name) for name in data_file(__file__, "llms.yaml")}


@cache
def _catalogued_shape(name: str) -> LlmShape:
    written = data_file(__file__, "llms.yaml")[name]
    shape = _shape(written, name)
    for quantisation, ignore in written.get("unquantised", {}).items():
        shape.bits[quantisation] = mean_bits(
            Packing(quant_algo=quantisation, ignore=ignore).formats(shape.blocks)
        )
    return shape


@lru_cache
def catalogued_llm(model: str) -> str | None:
    names = data_file(__file__, "llms.yaml")
    found = (n for dated in (True, False) for n in names if llm_key(n, dated) == llm_key(model, dated))
    return next(found, None)


def find_llm(model: str) -> tuple[str, LlmShape]:
    """Gives a model's name for reports, and its shape. A path must be absolute. Raises BadInput."""
    has_own_files = (model.startswith("/") or quantisation_in(model)) and is_here(model)
    if not has_own_files and (name := catalogued_llm(model)):
        return name, _catalogued_shape(name)
    nearest, title = nearest_names(model, data_file(__file__, "llms.yaml")), ModelSource(model).title
    config = read_config(model, f"{nearest}. Or give a hub id, a folder with a config.json, or a GGUF file")
    try:
        return title, _checkpoint_shape(model, json.dumps(config))
    except (BadInput, re.error) as error:
        if model.endswith(".gguf") and (name := catalogued_llm(model)):
            return name, _catalogued_shape(name)
        fix = f"Calibrate it, or name a stand-in; {nearest}"
        raise BadInput(f"the size of {title} cannot be told: {error}. {fix}") from None


@lru_cache(maxsize=16)
def _checkpoint_shape(model: str, config: str) -> LlmShape:
    """Sizes a model by its config, and then scales its blocks to what its checkpoint really holds."""
    written = in_our_words(json.loads(config))
    shape, stored = _shape(written, model), stored_size(model)
    name = shape.published_quantisation or "bf16"
    if not stored or name not in QUANTISATIONS:
        return shape

    def scale(quantisation: str) -> float:
        layers, experts, *rest = shape.weights(quantisation)
        return (stored - sum(rest)) / (layers + experts)

    if model.endswith(".gguf"):
        nearest = min(["f16", "f32", *filter(is_gguf, QUANTISATIONS)], key=lambda name: abs(scale(name) - 1))
        name = quantisation_in(model) or nearest
        shape = replace(shape, published_quantisation=name)
    elif written.get("dtype") == "float32" and name == "bf16":  # servers narrow it as they load it
        name = "f32"
    if not 1 / _MOST_MISMATCH < scale(name) < _MOST_MISMATCH:
        raise BadInput(
            f"its weights take {stored:,.0f} MB, and its config gives {sum(shape.weights(name)):,.0f}"
        )
    return replace(shape, scale=scale(name))


def _shape(written: dict[str, Any], model: str) -> LlmShape:
    if unread := unread_sizes(written):
        raise BadInput(f"{', '.join(unread)} cannot be accounted for")
    config = check_config(LlmConfig, written, model)
    shape = LlmShape(config, tuple(config.blocks()))
    if config.ssm_state_size and not (config.layer_types or config.full_attention_interval > 1):
        raise BadInput("nothing says which of its layers are recurrent")
    if not shape.attention_width:
        raise BadInput("it has no attention layer")
    if not (packing := written.get("quantization_config")):
        return shape
    formats = check_config(Packing, packing, model).formats(shape.blocks)
    used: Counter[str] = Counter()
    for block, names in zip(shape.blocks, formats, strict=True):
        used.update({name: block.parameters for name in names if name != "bf16"})
    if unknown := next((name for name in used if name not in QUANTISATIONS), None):
        return replace(shape, published_quantisation=unknown)
    name = max(used, key=used.__getitem__, default="bf16")
    return replace(shape, published_quantisation=name, bits={name: mean_bits(formats)})
