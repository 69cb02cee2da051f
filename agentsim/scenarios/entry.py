"""An engine as a scenario names it, before anything that knows engines has looked at it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, TypeVar

from agentsim.readers.document import Origin
from agentsim.records.turn import StageName
from agentsim.scenarios.checking import check

T = TypeVar("T")


@dataclass(frozen=True)
class EngineEntry:
    name: str
    kind: str
    settings: dict[str, Any] = field(default_factory=dict)  # as written, less `kind`
    origin: Origin = field(default_factory=Origin)

    def check(self, schema: type[T]) -> T:
        """The settings as this kind's own schema reads them. Raises BadInput with the file and line."""
        return check(schema, self.settings, self.origin)

    def stage_among(self, stages: Collection[str]) -> StageName:
        """The stage that it names, for a kind that can play several. Raises BadInput."""
        stage: StageName = self.settings.get("stage", "")
        if not isinstance(stage, str) or stage not in stages:
            article = "an" if self.kind[0] in "aeiou" else "a"
            raise self.origin.at("stage").error(
                f"{article} {self.kind} engine needs its stage: asr, llm or tts"
            )
        return stage
