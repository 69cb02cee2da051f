"""Finds the sizes that an LLM's costs follow from, in the catalogue or in its config.json."""

import re
from functools import cache, lru_cache
from itertools import chain
from typing import Annotated, Any, ClassVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from agentsim.engines.local.models.hub import ModelSource
from agentsim.errors import BadInput
from agentsim.profiles.estimates.configs import check_config, is_folder, read_config
from agentsim.profiles.estimates.names import nearest_names, squeezed, words_of_model
from agentsim.profiles.estimates.quantisation import SPELLINGS, quantisation_named
from agentsim.readers.document import data_file

_Size = Annotated[int, Field(ge=1, le=10_000_000)]

_WORDS = data_file(__file__, "llm_words.yaml")
# A key of this kind that LlmShape does not read may hide most of a model's weights.
_SIZING = re.compile(r"expert|moe_|intermediate_size")
_CALL_TOKENS = 1024  # about what a call holds, to compare with a sliding window


def _any_of(*keys: str) -> Any:
    """Declares a count that families of models call by different names."""
    return Field(None, ge=0, validation_alias=AliasChoices(*keys))


class LlmShape(BaseModel):
    """Holds the keys of a config.json that matter here. Counts of parameters leave out norms and biases."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    family: ClassVar[str] = "llm"
    runtimes: ClassVar[tuple[str, ...]] = ("vllm", "sglang", "tensorrt-llm", "llama.cpp")

    num_hidden_layers: _Size
    hidden_size: _Size
    intermediate_size: _Size
    vocab_size: _Size
    num_attention_heads: _Size
    num_key_value_heads: _Size | None = None
    head_dim: _Size | None = None
    tie_word_embeddings: bool = False
    kv_lora_rank: _Size | None = None  # latent attention keeps this, and qk_rope_head_dim, for a token
    qk_rope_head_dim: int = Field(0, ge=0)

    num_experts: int | None = _any_of(
        "num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"
    )
    num_experts_per_tok: int | None = _any_of("num_experts_per_tok", "experts_per_token", "moe_k")
    moe_intermediate_size: _Size | None = None
    n_shared_experts: int | None = _any_of("n_shared_experts", "num_shared_experts", "moe_num_shared_experts")
    shared_expert_intermediate_size: int | None = _any_of(
        "shared_expert_intermediate_size", "shared_intermediate_size"
    )
    first_k_dense_replace: int | None = _any_of("first_k_dense_replace", "moe_layer_start_index")

    sliding_window: int | None = Field(None, ge=0)
    sliding_window_pattern: Any = None  # every so many layers, one sees the whole context
    layer_types: list[str] | None = None
    quantization_config: dict[str, Any] | None = None

    @property
    def table_parameters(self) -> int:
        """Sizes one vocabulary table. A step reads the output's whole, and a row of the input's."""
        return self.vocab_size * self.hidden_size

    @property
    def dense_parameters(self) -> int:
        """Counts the parameters that every token passes through: the layers, less the routed experts."""
        heads = self.num_attention_heads + (self.num_key_value_heads or self.num_attention_heads)
        attention = 2 * heads * self._head_size * self.num_hidden_layers
        shared = self.shared_expert_intermediate_size or (self.n_shared_experts or 0) * self._expert_size
        plain_layers = self.num_hidden_layers - self._expert_layers
        feed_forward = 3 * (plain_layers * self.intermediate_size + self._expert_layers * shared)
        return (attention + feed_forward) * self.hidden_size

    @property
    def expert_parameters(self) -> int:
        return 3 * self._expert_layers * (self.num_experts or 0) * self._expert_size * self.hidden_size

    @property
    def expert_share(self) -> float:
        """Gives the share of the experts that one token is routed to."""
        return min(1.0, (self.num_experts_per_tok or 1) / self.num_experts) if self.num_experts else 0.0

    @property
    def attention_width(self) -> int:
        """Gives the width of all the attention heads, summed over the layers."""
        return self.num_hidden_layers * self.num_attention_heads * self._head_size

    @property
    def kv_values(self) -> float:
        """Counts the numbers that the KV cache holds for each token of a call."""
        per_layer = 2 * (self.num_key_value_heads or self.num_attention_heads) * self._head_size
        if self.kv_lora_rank:
            per_layer = self.kv_lora_rank + self.qk_rope_head_dim
        forgotten = max(0.0, 1 - (self.sliding_window or _CALL_TOKENS) / _CALL_TOKENS)
        return per_layer * (self.num_hidden_layers - self._sliding_layers * forgotten)

    def kv_copies(self, cards: int) -> float:
        """Cards share the cache out by its heads, and each needs a whole one. A latent cache has just one."""
        heads = 1 if self.kv_lora_rank else self.num_key_value_heads or self.num_attention_heads
        return max(1.0, cards / heads)

    @property
    def published_quantisation(self) -> str | None:
        packing = self.quantization_config or {}
        groups = packing.get("config_groups")
        group = next(iter(groups.values()), None) if isinstance(groups, dict) else None
        if not (isinstance(group, dict) and isinstance(weights := group.get("weights"), dict)):
            group, weights = {}, {"num_bits": packing.get("bits")}
        if (bits := weights.get("num_bits")) == 8:  # only 8-bit activations make the multiplying quicker
            narrow = "fp8" if weights.get("type") == "float" else "int8"
            return narrow if group.get("input_activations") else "w8a16"
        return quantisation_named(f"int{bits}" if bits else str(packing.get("quant_method")))

    @property
    def _head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def _expert_size(self) -> int:
        return self.moe_intermediate_size or self.intermediate_size

    @property
    def _expert_layers(self) -> int:
        return max(0, self.num_hidden_layers - (self.first_k_dense_replace or 0)) if self.num_experts else 0

    @property
    def _sliding_layers(self) -> int:
        if isinstance(every := self.sliding_window_pattern, int) and every > 0:
            return self.num_hidden_layers - self.num_hidden_layers // every
        return (self.layer_types or []).count("sliding_attention")


def llm_key(name: str) -> str:
    """Gives one key for all the spellings and packings of one shape, such as `llama3.1:8b` and its hub id."""
    parts = [word for word in words_of_model(name) if word not in _WORDS["packaging"]]
    packings = {squeezed(spelling) for spelling in SPELLINGS}
    while size := next((size for size in (3, 2, 1) if parts and "".join(parts[-size:]) in packings), 0):
        del parts[-size:]
    return "".join(parts)


@cache
def catalogued_llms() -> dict[str, LlmShape]:
    configs = data_file(__file__, "llms.yaml")
    return {name: LlmShape.model_validate(config) for name, config in configs.items()}


@lru_cache
def catalogued_llm(model: str) -> str | None:
    wanted = llm_key(model)
    return next((name for name in catalogued_llms() if llm_key(name) == wanted), None)


def find_llm(model: str) -> tuple[str, LlmShape]:
    """Gives a model's name for reports, and its shape. A folder's path must be absolute. Raises BadInput."""
    if not is_folder(model) and (name := catalogued_llm(model)):
        return name, catalogued_llms()[name]
    fix = f"{nearest_names(model, catalogued_llms())}. Or give a hub id, or a folder with a config.json"
    config, title = read_config(model, fix), ModelSource(model).title
    layers = config.get("layer_types")
    unusual = isinstance(layers, list) and any(layer not in _WORDS["attention"] for layer in layers)
    if unusual or any(map(config.get, _WORDS["other_layers"])):
        raise BadInput(
            f"{title} is not a plain transformer decoder, so it cannot be estimated; "
            "calibrate it, or name a model of about its size"
        )
    config = _with_what_is_implied(config)
    shape = check_config(LlmShape, config, model)
    unread = _unread_sizes(config)
    if unread or bool(shape.num_experts) != bool(shape.num_experts_per_tok):
        raise BadInput(
            f"the size of {title} cannot be told from {', '.join(unread) or 'its config.json'}; "
            "in a copy of that file, give num_experts, num_experts_per_tok, moe_intermediate_size and "
            "n_shared_experts instead, or calibrate it"
        )
    return title, shape


def _with_what_is_implied(config: dict[str, Any]) -> dict[str, Any]:
    """Adds what a family's code knows, and its config.json leaves out."""
    family, config = str(config.get("model_type")), dict(config)
    if family.startswith("llama4"):
        config |= {"n_shared_experts": 1, "moe_intermediate_size": config.get("intermediate_size")}
        config["intermediate_size"] = config.pop("intermediate_size_mlp", None)
        layers, step = config.get("num_hidden_layers"), config.pop("interleave_moe_layer_step", 1)
        if isinstance(layers, int) and isinstance(step, int) and step > 0:
            config["first_k_dense_replace"] = layers - layers // step
    return {"tie_word_embeddings": "gemma" in family} | config


def _unread_sizes(config: dict[str, Any]) -> list[str]:
    aliases = (field.validation_alias for field in LlmShape.model_fields.values())
    spellings = (alias.choices for alias in aliases if isinstance(alias, AliasChoices))
    read = [*LlmShape.model_fields, *chain.from_iterable(spellings)]
    return [key for key, value in config.items() if key not in read and _is_a_size(key, value)]


def _is_a_size(key: str, value: Any) -> bool:
    # Any other 1 is the step between layers of experts, and changes nothing.
    least = 1 if "shared" in key else 2
    sizes = value if isinstance(value, list) else [value]
    return bool(_SIZING.search(key)) and any(type(size) is int and size >= least for size in sizes)
