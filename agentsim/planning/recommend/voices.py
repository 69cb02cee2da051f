"""The TTS engines to choose among."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from agentsim.engines.kinds import BUILT_IN, KINDS, list_engines
from agentsim.engines.resolved import EngineRef, ResolvedEngine, listed_engines, unlisted_engine
from agentsim.errors import BadInput
from agentsim.planning.experiment import Experiment
from agentsim.planning.recommend.ratings import Ratings, Traits
from agentsim.profiles.describing import but_for_threads, describe, name_without_threads
from agentsim.profiles.matching import can_predict, is_own_name
from agentsim.profiles.schema import Profile
from agentsim.readers.document import Origin, Place
from agentsim.results.model import Result
from agentsim.scenarios.checking import suggest
from agentsim.scenarios.schema import Scenario
from agentsim.scenarios.visibility import FINGERPRINT

MAX_VOICES = 20


@dataclass(frozen=True)
class VoiceOption:
    name: str
    traits: Traits
    unlisted: dict[str, Any] = field(default_factory=dict)  # its entry, where only the profile knows it
    problem: str | None = None  # why it cannot be predicted


def find_voices(
    experiment: Experiment, wanted: Sequence[str], ratings: Ratings, rivals: Sequence[Profile] = ()
) -> list[VoiceOption]:
    """Returns those `wanted`, or else the scenario's and the profile's. Raises BadInput.

    Where this machine is yet to be calibrated, the built-in engines that are installed join the scenario's.
    A voice that only one of the `rivals` has is no mistake, though it cannot be tried here.
    """
    scenario, profile = experiment.scenario, experiment.profile
    own = _named_by(scenario)
    more = {entry.name: entry for entry in _only_in(profile, scenario, own)} if profile else {}
    installed = _installed() if not profile and experiment.on_wall_clock else []
    bare = _only_costs_in(profile, scenario) if profile else []
    elsewhere = {name for rival in rivals for name in _only_costs_in(rival, scenario)}
    elsewhere |= {entry.name for rival in rivals for entry in _only_in(rival, scenario, own)} - {*BUILT_IN}
    names = list(dict.fromkeys(wanted or [*own, *more, *bare, *installed]))
    if len(names) > MAX_VOICES:
        raise BadInput(f"{len(names)} TTS engines are over the limit of {MAX_VOICES}; name fewer with --tts")
    known = [*names, *own, *more, *bare, *elsewhere, *BUILT_IN]
    if unknown := [name for name in ratings.own if name not in known]:
        hint = suggest(unknown[0], dict.fromkeys(known))
        raise BadInput(f"--ratings: there is no engine {unknown[0]}; {hint}")
    voices = []
    for name in names:
        if profile and name in {*bare, *elsewhere} - {*more}:
            problem = None if name in bare else f"{profile.name} has no figures for {name}"
            traits = ratings.traits(ResolvedEngine(name, "modelled", {}, profile.origin))
            voices.append(VoiceOption(name, traits, problem=problem))
            continue
        entry = more.get(name) or _entry(scenario, name)
        if entry.stage != "tts":
            raise BadInput(f"--tts: {name} is not a TTS engine")
        voice = VoiceOption(name, ratings.traits(entry))
        if name in more and entry.settings | {"kind": entry.kind} != BUILT_IN.get(name):
            voice = replace(voice, unlisted={"kind": entry.kind} | entry.settings)
        if profile and not can_predict(entry, profile):
            voice = replace(voice, problem=f"{profile.name} has no figures for {name}")
        voices.append(voice)
    return voices


def _entry(scenario: Scenario, name: str) -> ResolvedEngine:
    ref = EngineRef("tts", name, Origin({(): Place("--tts", scenario.origin.place.folder)}))
    return listed_engines(scenario).get(name) or unlisted_engine(ref, scenario.engines)


def _named_by(scenario: Scenario) -> list[str]:
    listed = [name for name in scenario.engines if _entry(scenario, name).stage == "tts"]
    return list(dict.fromkeys([*(name for _, name in scenario.tts.named()), *listed]))


def _installed() -> list[str]:
    return [name for kind in list_engines() if kind.stage == "tts" and kind.available for name in kind.names]


def _only_costs_in(profile: Profile, scenario: Scenario) -> list[str]:
    """Lists its voices that describe no engine, and so go by its own names for them."""
    bare = (name for name in profile.engines_of("tts") if not profile.engines[name].describes.get("kind"))
    return [name for name in bare if is_own_name(name, scenario, profile)]


def _only_in(profile: Profile, scenario: Scenario, own: list[str]) -> Iterator[ResolvedEngine]:
    """Lists its local TTS engines that the scenario lacks. It keeps no address, and no private text."""
    listed = [_entry(scenario, name) for name in own if name in scenario.engines or name in BUILT_IN]
    present = [describe(entry, None) for entry in listed if not entry.is_modelled]
    for key, engine in profile.engines.items():
        name, described = name_without_threads(key, engine.describes), but_for_threads(engine.describes)
        if engine.costs["stage"] != "tts" or name in scenario.engines or described.get("kind") not in KINDS:
            continue
        if FINGERPRINT.search(str(described)):
            continue
        bare = ResolvedEngine(name, described["kind"], {}, profile.origin.at("engines", key, "describes"))
        if bare.is_local and not any(described.items() <= other.items() for other in present):
            usual = describe(bare, None)
            unusual = {key: value for key, value in described.items() if usual.get(key) != value}
            yield replace(bare, settings=unusual)


def speech_shares(result: Result) -> dict[str, float]:
    """Returns how much of what the callers heard was in each engine's voice."""
    if not result.routing:
        return {str(result.scenario["tts"]): 1.0}
    return {name: voice.audio_share or 0.0 for name, voice in result.routing.voices.items()}


def mean_naturalness(result: Result, voices: Sequence[VoiceOption]) -> float | None:
    """Weighs each rating by its voice's share. Returns None if a voice that spoke has none."""
    rated = {voice.name: voice.traits.naturalness for voice in voices}
    parts = [(rated.get(name), share) for name, share in speech_shares(result).items() if share]
    if not parts or any(rating is None for rating, _ in parts):
        return None
    return round(sum((rating or 0) * share for rating, share in parts), 2)
