"""The formats that weights are kept in."""

from dataclasses import dataclass
from functools import lru_cache

from agentsim.profiles.estimates.cards import Architecture
from agentsim.profiles.estimates.names import find_name, words

_FP8_CARDS: tuple[Architecture, ...] = ("ada", "hopper", "blackwell")


@dataclass(frozen=True)
class Quantisation:
    bits: float  # for each weight of the layers, with its share of the scales
    output_bits: float = 16  # of the vocabulary's tables, which are kept finer
    multiplies_on: tuple[Architecture, ...] = ()  # that work in this format; others widen it to 16 bits first
    experts_only: bool = False  # in a mixture of experts, the other weights are kept as the tables are


QUANTISATIONS = {
    "f32": Quantisation(32, 32),
    "bf16": Quantisation(16),
    "f16": Quantisation(16),
    "fp8": Quantisation(8, multiplies_on=_FP8_CARDS),
    "int8": Quantisation(8, multiplies_on=("turing", "ampere", *_FP8_CARDS)),
    "w8a16": Quantisation(8.1),
    "int4": Quantisation(4.2),
    "mxfp4": Quantisation(4.25, experts_only=True),
    # GGUF's. Those with a letter at the end mix two block types, and these are the means for Llama 3 8B.
    "q8_0": Quantisation(8.5, 8.5),
    "q6_k": Quantisation(6.56, 6.56),
    "q5_1": Quantisation(6, 6.56),
    "q5_k_m": Quantisation(5.65, 6.56),
    "q5_k_s": Quantisation(5.5, 6.56),
    "q5_0": Quantisation(5.5, 6.56),
    "q4_1": Quantisation(5, 6.56),
    "q4_k_m": Quantisation(4.8, 6.56),
    "q4_k_s": Quantisation(4.55, 6.56),
    "q4_0": Quantisation(4.5, 6.56),
    "iq4_nl": Quantisation(4.5, 6.56),
    "iq4_xs": Quantisation(4.3, 6.56),
    "q3_k_l": Quantisation(4.2, 6.56),
    "q3_k_m": Quantisation(3.85, 6.56),
    "q3_k_s": Quantisation(3.45, 6.56),
    "q2_k": Quantisation(2.95, 6.56),
}

_OTHER_NAMES = {
    "float32": "f32",
    "fp32": "f32",
    "bfloat16": "bf16",
    "float16": "f16",
    "fp16": "f16",
    "w8a8": "int8",
    "int8_float16": "int8",
    "w4a16": "int4",
    "awq": "int4",
    "gptq": "int4",
    "gptq-int8": "w8a16",
}
SPELLINGS = {name: name for name in QUANTISATIONS} | _OTHER_NAMES


@lru_cache
def quantisation_named(name: str) -> str | None:
    return SPELLINGS.get(find_name(name, SPELLINGS) or "")


def is_gguf(name: str) -> bool:
    return (quantisation_named(name) or "").startswith(("q", "iq"))


@lru_cache
def quantisation_in(name: str) -> str | None:
    """Finds the last format that a repository's or a file's name mentions, as in `Qwen2.5-7B-Q4_K_M.gguf`."""
    parts = words(name.rpartition("/")[2])
    runs = ("".join(parts[:end][-size:]) for end in range(len(parts), 0, -1) for size in (3, 2, 1))
    return next(filter(None, map(quantisation_named, runs)), None)
