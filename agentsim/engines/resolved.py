"""Resolves the names that a scenario gives its engines to their kinds, stages and checked settings."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from agentsim.engines import kinds
from agentsim.engines.interface import EngineSpec
from agentsim.engines.kinds import BUILT_IN, KINDS, plays_any_stage
from agentsim.engines.local.spec import LocalSpec
from agentsim.engines.modelled.spec import Hardware
from agentsim.readers.document import Origin
from agentsim.records.facts import MODELLED
from agentsim.records.turn import StageName
from agentsim.scenarios.checking import suggest
from agentsim.scenarios.entry import EngineEntry, delay_named
from agentsim.scenarios.schema import Scenario, expected_calls

PER_CALL = "per_call"


class ResolvedEngine(EngineEntry):
    """Adds to an engine's entry all that follows from its kind. Any property may raise BadInput.

    Each is worked out on first use, because importing a plug-in that is listed but unused would run its code.
    """

    @cached_property
    def kind_class(self) -> Any:
        """Imports the class behind its kind: a local `Adapter`, a server's `Client`, or an `EngineSpec`."""
        with (origin := self.origin.at("kind")).blamed():
            return kinds.import_kind(self.kind, beside=origin.place.folder)

    @cached_property
    def stage(self) -> StageName:
        kind = self.kind_class
        stage: StageName = self.stage_among(kind.Settings) if plays_any_stage(kind) else kind.stage
        return stage

    @property
    def settings_class(self) -> Any:
        kind = self.kind_class
        return kind.Settings[self.stage] if plays_any_stage(kind) else kind.Settings

    @cached_property
    def checked_settings(self) -> Mapping[str, Any]:
        """Its settings with their defaults, whether or not it could run here."""
        return dict(vars(self.check(self.settings_class)))

    @property
    def is_modelled(self) -> bool:
        """True if it states its own costs. An estimated engine has none until a profile is applied."""
        return self.kind == MODELLED

    @property
    def is_local(self) -> bool:
        return bool(self.kind_class.runs == "local")

    @property
    def is_server(self) -> bool:
        return bool(self.kind_class.runs == "server")

    @property
    def is_real(self) -> bool:
        return self.is_local or self.is_server

    def spec(self, hardware: Hardware | None = None) -> EngineSpec:
        """Checks that its settings can be run, without loading its library."""
        kind = self.kind_class
        if self.is_server:
            from agentsim.engines.remote.spec import ServerSpec  # a prediction need not import it

            return ServerSpec(self, kind)
        return LocalSpec(self, kind) if self.is_local else kind(self, hardware or Hardware())

    def check_without_importing(self) -> None:
        """Checks the keys of one of agentsim's own kinds, and of a plug-in only its name."""
        if self.kind in KINDS:
            self.check(self.settings_class)
            return
        with self.origin.at("kind").blamed():
            kinds.plug_in_target(self.kind)


class EngineRef(NamedTuple):
    """Marks a place where a scenario or an option names an engine for a stage."""

    stage: StageName
    name: str  # as written there, so a delay's is its length
    origin: Origin


def engine_refs(scenario: Scenario) -> list[EngineRef]:
    """Lists each engine in use once: the ASR, the LLM, the main TTS engine, and those that routing adds."""
    first: dict[tuple[str, str], EngineRef] = {}
    for ref in _mentions(scenario):
        if ref.name.lower() != "none" or ref.name in scenario.engines:
            first.setdefault((ref.stage, ref.name), ref)
        elif ref.stage == "tts":
            raise ref.origin.error("cannot be left out, since silence ends with its audio; use a delay: 0ms")
    return list(first.values())


def resolve(scenario: Scenario, ref: EngineRef) -> ResolvedEngine:
    """Finds the engine that `ref` names. Raises BadInput if there is none, or it is for another stage."""
    engine = (
        _listed_in(scenario, ref.name)
        if ref.name in scenario.engines
        else unlisted_engine(ref, scenario.engines)
    )
    if engine.stage != ref.stage:
        raise ref.origin.error(f"{engine.name} is an engine for {engine.stage}; name one for {ref.stage}")
    if engine.name == "tts-delay" and ref.name not in (scenario.tts.engine, engine.name):
        return replace(engine, name=f"tts-delay-{ref.name}")
    return engine


def listed_engines(scenario: Scenario) -> dict[str, ResolvedEngine]:
    """Gives every entry under `engines`, used or not, with `replicas: per_call` counted. Raises BadInput."""
    return {name: _listed_in(scenario, name) for name in scenario.engines}


def listed_engine(name: str, written: dict[str, Any], origin: Origin) -> ResolvedEngine:
    """An entry with a built-in name and no `kind` changes that engine's settings. Raises BadInput."""
    settings = dict(written) if "kind" in written else BUILT_IN.get(name, {}) | written
    kind = settings.pop("kind", None)
    if not isinstance(kind, str):
        built_in = suggest(name, BUILT_IN)
        raise origin.error(f"has no `kind`; add one. To change a built-in engine instead, {built_in}")
    return ResolvedEngine(name, str(kind), settings, origin)


def unlisted_engine(ref: EngineRef, listed: Iterable[str] = ()) -> ResolvedEngine:
    """Finds a built-in engine, a plug-in or a bare delay. Raises BadInput, which also offers the `listed`."""
    stage, name, origin = ref
    if name in BUILT_IN:
        return listed_engine(name, {}, origin)
    try:
        if delay := delay_named(name):
            return ResolvedEngine(f"{stage}-delay", MODELLED, {"stage": stage, "fixed": delay}, origin)
    except ValueError as error:
        raise origin.error(str(error)) from None
    if "://" in name:
        raise origin.error("takes an engine's name; list a server under `engines`, with its kind and url")
    plug_ins = [kind for kind in kinds.all_kinds() if kind not in KINDS]
    if name in plug_ins or ":" in name:
        return ResolvedEngine(name, name, {}, origin)
    known = suggest(name, dict.fromkeys([*listed, *BUILT_IN, *plug_ins]))
    raise origin.error(f"unknown engine {name!r}; {known}, or a delay such as 400ms")


def per_call_engines(scenario: Scenario) -> frozenset[str]:
    engines = scenario.engines
    return frozenset(name for name in engines if engines[name].get("replicas") == PER_CALL)


def _listed_in(scenario: Scenario, name: str) -> ResolvedEngine:
    written = scenario.engines[name]
    if written.get("replicas") == PER_CALL:
        written = written | {"replicas": expected_calls(scenario)}
    return listed_engine(name, written, scenario.origin.at("engines", name))


def _mentions(scenario: Scenario) -> Iterator[EngineRef]:
    yield EngineRef("asr", scenario.asr, scenario.origin.at("asr"))
    yield EngineRef("llm", scenario.llm, scenario.origin.at("llm"))
    yield from (EngineRef("tts", name, scenario.origin.at("tts", *key)) for key, name in scenario.tts.named())
