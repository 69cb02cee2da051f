"""A profile holds one machine's devices, and what each engine costs on them."""

from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from agentsim.errors import BadSetting
from agentsim.readers.document import Origin
from agentsim.records.facts import Provenance
from agentsim.scenarios.checking import Options, Section
from agentsim.scenarios.schema import Device

FORMAT = 1

CostCase = Literal["fast", "middle", "slow"]  # of the range in which an engine's true costs are expected


class CostSource(Section):
    """Says where one of an engine's costs came from."""

    source: Provenance
    note: str


class ProfiledEngine(Section):
    describes: Options
    costs: dict[str, Any]
    fast: dict[str, Any] = {}
    slow: dict[str, Any] = {}
    figures: dict[str, CostSource] = {}
    most_work: float | None = None
    most_at_once: int | None = None
    fit_error: dict[str, float] = {}
    trials: int | None = None
    versions: dict[str, str] = {}
    tools: list[str] = []

    def costs_at(self, end: CostCase) -> dict[str, Any]:
        return self.costs | {"fast": self.fast, "middle": {}, "slow": self.slow}[end]


class Profile(Section):
    format: int
    name: str
    date: str | None = None
    card: str | None = None
    machine: Options = {}
    notes: list[str] = []
    devices: dict[str, Device] = {}
    caller_chars_per_second: float | None = Field(None, ge=1, le=1000)
    engines: dict[str, ProfiledEngine] = {}

    _origin: Origin = PrivateAttr(default_factory=Origin)

    @model_validator(mode="after")
    def _has_costs(self) -> Self:
        if not self.engines and self.card is None:
            raise BadSetting("engines", "is empty; give at least one, or a `card` to estimate them on")
        return self

    @property
    def origin(self) -> Origin:
        return self._origin

    @property
    def is_estimated(self) -> bool:
        """True if its costs are estimates, corrected or not, which hold on other devices too."""
        return all(own.tools or own.costs.get("source") == "estimated" for own in self.engines.values())

    def engines_of(self, stage: str) -> list[str]:
        return [name for name, engine in self.engines.items() if engine.costs["stage"] == stage]
