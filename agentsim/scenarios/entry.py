"""A scenario names an engine by an entry under `engines`, or gives a delay in place of a name."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator

from agentsim.readers.document import Origin
from agentsim.records.turn import StageName
from agentsim.scenarios.checking import OrWrittenAs, Words, check, mapping
from agentsim.scenarios.units import DURATION, Spread
from agentsim.secrets import Public

T = TypeVar("T")
SPREAD = mapping(median=DURATION, p95=DURATION)

_AS_A_NAME = re.compile(r"\{\s*median:\s*(?P<median>[^,]*),\s*p95:\s*(?P<p95>[^,]*)\}")


@dataclass(frozen=True)
class EngineEntry:
    name: str
    kind: str
    settings: dict[str, Any] = field(default_factory=dict)  # as written, less `kind`
    origin: Origin = field(default_factory=Origin)

    def check(self, schema: type[T]) -> T:
        """Validates the settings against a kind's own schema. Raises BadInput with the file and line."""
        return check(schema, self.settings, self.origin)

    def stage_among(self, stages: Collection[str]) -> StageName:
        """Reads `stage`, for a kind that can play several. Raises BadInput."""
        stage: StageName = self.settings.get("stage", "")
        if not isinstance(stage, str) or stage not in stages:
            article = "an" if self.kind[0] in "aeiou" else "a"
            raise self.origin.at("stage").error(
                f"{article} {self.kind} engine needs its stage: asr, llm or tts"
            )
        return stage


def delay_named(name: str) -> str | dict[str, str] | None:
    """Converts a name to a modelled engine's `fixed`, or to None if it is no delay. Raises ValueError."""
    written = spread.groupdict() if (spread := _AS_A_NAME.fullmatch(name)) else name
    if not (spread or re.match(r"[-+]?\.?\d", name)):
        return None
    Spread.parse(written)
    return written


def is_spread(written: Any) -> bool:
    """True if the value is meant as a median and a p95, rightly written or not."""
    return isinstance(written, dict) and bool(written.keys() & SPREAD["properties"])


def _as_a_name(written: Any) -> Any:
    """Writes a spread as one would type it, since tables, legends and commands know a stage by its text."""
    if not is_spread(written):
        return written
    Spread.parse(written)
    return "{{median: {median}, p95: {p95}}}".format(**written)


EngineName = Annotated[Public[Words], BeforeValidator(_as_a_name), OrWrittenAs(SPREAD)]
