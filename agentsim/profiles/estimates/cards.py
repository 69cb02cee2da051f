"""Holds the catalogue of cards and Apple chips, and the machine that is assumed around one."""

from functools import cache
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from agentsim.errors import BadInput
from agentsim.profiles.estimates.catalogues import find_name, nearest_names, own_entries, words
from agentsim.readers.document import data_file
from agentsim.scenarios.checking import Section
from agentsim.scenarios.schema import Device
from agentsim.scenarios.units import Share

Backend = Literal["cuda", "metal", "cpu"]
Architecture = Literal[
    "pascal", "volta", "turing", "ampere", "ada", "hopper", "blackwell", "cdna3", "apple", "cpu", "other"
]
_Figure = Annotated[float, Field(ge=0.01, le=1e6)]

_HOST_CORES, _HOST_GB = 8, 64  # as AWS's g6e.2xlarge has; a card with HBM is rented with twice that
# Beside a busy process, an LLM's token took 2.6 times as long, where a fair half of the card would give 2.
TIME_SLICED = {"sharing": "sliced", "switching": "23%"}
_MB_PER_GIB = 2**30 / 1e6
_MOST_THREADS = 16  # that one request gains from
# Words in a driver's name for a card that make it another card.
_VARIANTS = {"ti", "super", "d", "laptop", "mobile", "nvl", "pcie", "pro", "max", "ultra", "mig"}


class Card(Section):
    """Holds a maker's sheet. Rates are dense, where sheets often give twice that for sparse matrices."""

    title: str = ""
    architecture: Annotated[Architecture, BeforeValidator(lambda written: str(written).lower())] = "other"
    memory_gb: _Figure
    usable: Share = 1.0
    bandwidth_gbs: _Figure
    hbm: bool = False
    fp16_tflops: _Figure
    fp16_fp32acc_tflops: _Figure | None = None
    fp32_tflops: _Figure
    watts: _Figure | None = None
    link_gbs: _Figure = 16
    board_cores: int | None = Field(None, ge=1)

    @property
    def backend(self) -> Backend:
        return "cpu" if self.architecture == "cpu" else "metal" if self.architecture == "apple" else "cuda"

    @property
    def device(self) -> Device:
        """Metal runs one queue of work, and CUDA gives each process a slice of time."""
        megabytes = self.memory_gb * self.usable * _MB_PER_GIB
        sharing = {"sharing": "serial"} if self.backend == "metal" else TIME_SLICED
        return Device.model_validate({"kind": "gpu", **sharing, "memory": f"{megabytes:.0f}MB"})

    def host_device(self, cards: int = 1) -> Device:
        """Gives the usual host of that many cards. A board's CPU has no memory but the board's."""
        if self.board_cores or self.backend == "metal":
            cores = cards * (self.board_cores or _HOST_CORES)
            return Device(kind="cpu", cores=cores, shares_memory_with="gpu")
        n = cards * (2 if self.hbm else 1)
        return Device.model_validate({"kind": "cpu", "cores": n * _HOST_CORES, "memory": f"{n * _HOST_GB}GB"})

    def host(self, threads: float) -> "Card":
        """Gives a sheet for that many threads of its host: a cloud server's, or twice that for Apple's."""
        speed, threads = 2 if self.backend == "metal" else 1, min(threads, _MOST_THREADS)
        tflops = 0.08 * speed * threads**0.75
        return Card(
            title="an assumed CPU",
            architecture="cpu",
            memory_gb=self.memory_gb,
            bandwidth_gbs=15 * speed * threads**0.6,
            fp16_tflops=tflops,
            fp32_tflops=tflops,
        )


def all_cards() -> dict[str, Card]:
    """Gives our cards, and those in the file that AGENTSIM_CARDS names, which win. Raises BadInput."""
    own = own_entries("AGENTSIM_CARDS", Card).items()
    return _bundled() | {
        name.lower(): card.model_copy(update={"title": card.title or name}) for name, card in own
    }


def find_card(name: str) -> tuple[str, Card]:
    """Gives a card's name as the catalogue spells it, and its sheet. Raises BadInput."""
    cards = all_cards()
    if (found := find_name(name, cards)) is None:
        raise BadInput(f"unknown card {name!r}; {nearest_names(name, cards)}. `agentsim cards` lists them")
    return found, cards[found]


def card_named(gpu_name: str) -> str | None:
    """Finds the catalogue's name for what a driver calls, say, `NVIDIA GeForce RTX 4090`."""
    said = {word.removesuffix("gb") for word in words(gpu_name)}
    fitting = [
        name
        for name, card in all_cards().items()
        if set(words(name)) <= said and said & _VARIANTS <= set(words(f"{name} {card.title}"))
    ]
    return max(fitting, key=len, default=None)


@cache
def _bundled() -> dict[str, Card]:
    return {name: Card.model_validate(sheet) for name, sheet in data_file(__file__, "cards.yaml").items()}
