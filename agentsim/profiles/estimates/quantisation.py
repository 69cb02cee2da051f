"""Names the formats that weights are kept in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from agentsim.profiles.estimates.cards import Architecture
from agentsim.profiles.estimates.catalogues import find_name, words
from agentsim.readers.document import data_file


@dataclass(frozen=True)
class Quantisation:
    bits: float  # for each weight of the layers, with its share of the scales
    output_bits: float = 16  # of the vocabulary's tables, which are kept finer
    multiplies_on: Sequence[Architecture] = ()  # that work in this format; others widen it to 16 bits first
    experts_only: bool = False  # in a mixture of experts, the other weights are kept as the tables are


_TABLE = data_file(__file__, "quantisations.yaml")
QUANTISATIONS = {name: Quantisation(**keys) for name, keys in _TABLE["formats"].items()}
CACHE_BITS: dict[str, float] = _TABLE["caches"]
SPELLINGS: dict[str, str] = {name: name for name in QUANTISATIONS} | _TABLE["other_names"]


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
