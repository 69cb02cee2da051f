"""The recommended config as a scenario file that stands on its own."""

import json
import os
from collections.abc import Iterator
from typing import Any

import yaml

from agentsim.engines.resolved import ResolvedEngine, engine_refs, resolve
from agentsim.readers.document import Origin
from agentsim.records.warnings import RunWarning, warn
from agentsim.scenarios.schema import Scenario
from agentsim.secrets import conceal

_HEADER = "# Written by `agentsim recommend`, with its dialogues read in.\n"
_FIRST = ("name", "asr", "llm", "tts", "engines", "devices", "slo", "load")


def scenario_text(scenario: Scenario) -> str:
    """Writes only the engines in use and the keys that were set, since a profile fills in others."""
    written = scenario.model_dump(mode="json", exclude_unset=True, exclude={"engines"})
    public = scenario.resolved()["engines"]
    written["engines"] = {entry.name: _anchored(public[entry.name], entry) for entry in _listed(scenario)}
    if "load" in written:
        written["load"] = _present(written["load"])
    order = [*_FIRST, *(key for key in written if key != "calls"), "calls"]
    plain = json.loads(json.dumps(_present({key: written.get(key) for key in order})))
    return _HEADER + yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, width=110)


def export_warnings(scenario: Scenario) -> Iterator[RunWarning]:
    """Says what the file needs that it does not hold."""
    for entry in _listed(scenario):
        if conceal(entry.settings) != entry.settings:
            yield warn("file_incomplete:secret", engine=entry.name)
        if ":" in entry.kind:
            yield warn("file_incomplete:plug-in", engine=entry.name)


def _listed(scenario: Scenario) -> list[ResolvedEngine]:
    return [resolve(scenario, ref) for ref in engine_refs(scenario) if ref.name in scenario.engines]


def _present(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if value not in (None, {})}


def _anchored(settings: dict[str, Any], entry: ResolvedEngine) -> dict[str, Any]:
    """Paths were relative to the file that the scenario came from."""
    paths = {"python", *getattr(entry.settings_class, "paths", ())}
    return settings | {key: _absolute(settings[key], entry.origin.at(key)) for key in paths & {*settings}}


def _absolute(value: Any, origin: Origin) -> Any:
    if isinstance(value, list):
        return [_absolute(item, origin.at(index)) for index, item in enumerate(value)]
    if value and isinstance(value, str) and os.path.exists(path := origin.path(value)):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        return str(path)
    return value
