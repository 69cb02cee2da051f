"""A profile knows an engine by its model, runtime and quantisation, and the settings that affect costs."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from agentsim.engines.forwarded import engine_visibility
from agentsim.engines.kinds import BUILT_IN
from agentsim.engines.resolved import ResolvedEngine
from agentsim.profiles.estimates.deployments import ModelIdentity, identity_of, model_identity
from agentsim.profiles.estimates.llm_shapes import catalogued_llm
from agentsim.profiles.estimates.quantisation import quantisation_named
from agentsim.profiles.estimates.runtimes import RUNTIMES, runtime_named
from agentsim.profiles.estimates.speech_models import speech_key
from agentsim.readers.document import data_file
from agentsim.records.turn import StageName
from agentsim.scenarios.loading import Override, with_changes
from agentsim.scenarios.schema import Scenario
from agentsim.scenarios.visibility import fingerprint
from agentsim.secrets import conceal

_SETTINGS = data_file(__file__, "settings.yaml")
FOLLOWED: dict[str, str] = _SETTINGS["followed"]
_MATCHED, _UNRELATED = _SETTINGS["matched"], _SETTINGS["unrelated"]


def same_model(entry: ResolvedEngine, describes: Mapping[str, Any]) -> bool:
    """True if the costs of the engine that a profile `describes` so are this entry's too."""
    kind, settings, stage = str(describes.get("kind")), entry.checked_settings, entry.stage
    if kind == entry.kind:  # a profile that names no model for a kind means that kind's own
        describes = {"model": _default(entry, "model"), **describes}
    naming = ("model", "file", "runtime", "quantisation")
    if kind == entry.kind and all(settings.get(key) == describes.get(key) for key in naming):
        return True
    wanted, described = model_identity(entry), identity_of(kind, describes, stage)
    key = _catalogued(described.model, stage)
    if key is None or key != _catalogued(wanted.model, stage):
        return False
    if stage == "llm":  # its runtimes differ too much for one to be left open
        return _spelt(wanted) == _spelt(described)
    return all(own in (None, other) for own, other in zip(_spelt(wanted), _spelt(described), strict=True))


def _catalogued(model: str | None, stage: StageName) -> str | None:
    return catalogued_llm(model or "") if stage == "llm" else speech_key(model or "", stage)


def _spelt(identity: ModelIdentity) -> tuple[str | None, str | None]:
    """Gives our names for a runtime and a quantisation. A known runtime has a usual quantisation."""
    runtime = runtime_named(identity.runtime or "")
    usual = RUNTIMES[runtime].quantisation if runtime else None
    quantisation = quantisation_named(identity.quantisation or "") or identity.quantisation or usual
    return runtime or identity.runtime, quantisation


def describe(entry: ResolvedEngine, default_threads: int | None) -> dict[str, Any]:
    """Describes an engine with its defaults filled in. A setting that is absent has no value."""
    settings = dict(entry.checked_settings)
    if "threads" in settings:
        settings["threads"] = settings["threads"] or default_threads
    if settings.get("device") == "auto":
        del settings["device"]
    related = {key: value for key, value in settings.items() if key not in FOLLOWED and key not in _UNRELATED}
    shown = _public(entry, conceal(related))
    return {"kind": entry.kind} | {key: value for key, value in shown.items() if value not in (None, {})}


def differences(entry: ResolvedEngine, wanted: dict[str, Any], profiled: dict[str, Any]) -> list[str]:
    """Words how two engines of one model differ. A setting that a profile leaves out has its default."""
    same_kind = profiled.get("kind") == entry.kind
    profiled = _public(entry, profiled)  # a profile that was written by hand, or an older one, has the text
    return [
        f"{key} {wanted.get(key, 'unset')} where the profile has {profiled.get(key, 'none stated')}"
        for key in wanted | profiled
        if key not in _MATCHED
        and wanted.get(key) != profiled.get(key)
        and (
            (same_kind and key in profiled)
            or (key in entry.settings and wanted.get(key) != _public(entry, {key: _default(entry, key)})[key])
        )
    ]


def _public(entry: ResolvedEngine, settings: dict[str, Any]) -> Any:
    """Replaces private text with its fingerprint, since costs may depend on it."""
    return engine_visibility(entry.settings_class).shown(settings, fingerprint)


def _default(entry: ResolvedEngine, key: str) -> Any:
    settings = entry.settings_class
    if issubclass(settings, BaseModel):
        return getattr(settings.model_fields.get(key), "default", None)
    return getattr(settings, key, None)


def but_for_threads(described: Mapping[str, Any]) -> dict[str, Any]:
    """Gives what is the same in all of a profile's entries for one engine."""
    return {key: value for key, value in described.items() if key != "threads"}


def name_at_threads(name: str, threads: int) -> str:
    """Names an engine in a profile that has it at several thread counts."""
    return f"{name}-{threads}t"


def name_without_threads(name: str, described: Mapping[str, Any]) -> str:
    return name.removesuffix(name_at_threads("", described.get("threads", 0)))


def with_settings(scenario: Scenario, engines: Mapping[str, Mapping[str, Any]], label: str) -> Scenario:
    """Changes these keys in those engines, listed under `engines` or not. Raises BadInput."""
    overrides: list[Override] = []
    for name, settings in engines.items():
        plug_in = {} if name in scenario.engines or name in BUILT_IN else {"kind": name}
        overrides += (
            Override(("engines", name, key), json.dumps(value), label)
            for key, value in {**plug_in, **settings}.items()
        )
    return with_changes(scenario, overrides)
