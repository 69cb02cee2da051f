"""Gives each real engine of a scenario the profile's costs for the same model, or else an estimate.

Another model's timings never stand in.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

from agentsim.engines.interface import Duty, Message
from agentsim.engines.kinds import BUILT_IN
from agentsim.engines.local.adapter import LlmSettings
from agentsim.engines.modelled.llm import prompt_tokens
from agentsim.engines.resolved import EngineRef, ResolvedEngine, engine_refs, resolve
from agentsim.engines.stack import threads_each
from agentsim.errors import BadInput, all_refusals
from agentsim.profiles import describing
from agentsim.profiles.describing import FOLLOWED, but_for_threads, describe, differences, same_model
from agentsim.profiles.doubts import Reach, partway
from agentsim.profiles.estimates.deployments import device_names
from agentsim.profiles.estimates.estimator import estimate
from agentsim.profiles.estimates.roofline import MESSAGE_TOKENS, TOKEN_CHARS
from agentsim.profiles.schema import CostCase, Profile, ProfiledEngine
from agentsim.records.facts import Provenance
from agentsim.records.turn import StageName
from agentsim.scenarios.dialogues import Dialogue
from agentsim.scenarios.schema import Device, Scenario, expected_calls

_USUAL_MODELS = {"whisper": "openai/whisper-base"}  # behind a server of this name that does not say
_UNWRITTEN = 1.25  # a call's tokens over its dialogue's, for fillers, slots and words that were never typed


@dataclass(frozen=True)
class Match:
    profiled_as: str
    profiled: ProfiledEngine
    followed: dict[str, Any] = field(default_factory=dict)  # the settings that the model takes over
    differences: list[str] = field(default_factory=list)  # and those that it cannot
    devices: dict[str, Device] = field(default_factory=dict)  # that it runs on, if the profile may lack them
    unmeasured: bool = False  # it is a voice on a card, and no published source has timed it there
    notes: list[str] = field(default_factory=list)  # on what its estimate assumes

    @property
    def source(self) -> Provenance:
        return cast(Provenance, self.profiled.costs.get("source", "assumed"))

    @property
    def stage(self) -> StageName:
        return cast(StageName, self.profiled.costs["stage"])

    def settings(self, end: CostCase, reach: Reach | None = None) -> dict[str, Any]:
        """Gives the entry of the modelled engine that stands in."""
        costs = self.profiled.costs_at(end)
        if self.source == "estimated" and reach and self.stage in reach:
            costs = partway(self.profiled.costs, costs, reach[self.stage])
        return {"kind": "modelled", **costs, **self.followed}


def match_engines(scenario: Scenario, profile: Profile) -> dict[str, Match]:
    """Gives each engine's costs by its name in the scenario. Raises BadInput for all that have none."""
    matches: dict[str, Match] = {}
    entries: list[tuple[EngineRef, ResolvedEngine]] = []
    with all_refusals() as checking:
        for ref in engine_refs(scenario):
            with checking():
                name = ref.name  # it may be the profile's own, as in --asr whisper-medium
                if is_own_name(name, scenario, profile):
                    matches[name] = Match(name, profile.engines[name])
                elif not (entry := resolve(scenario, ref)).is_modelled:
                    entries.append((ref, entry))
        live = [entry for _, entry in entries if entry.name != scenario.tts.only_before_the_run]
        replicas = len(matches)
        for entry in live:
            with checking():
                replicas += entry.checked_settings.get("replicas", 0)
        cores = profile.machine.get("performance_cores", profile.machine.get("cores"))
        threads = threads_each(cores, replicas) if isinstance(cores, int | float) else None
        for ref, entry in entries:
            with checking():
                match = _match(entry, threads, profile, scenario)
                if match is None:
                    raise ref.origin.error(_lacking(entry, profile))
                followed = _followed(entry, scenario)
                if match.source == "estimated":  # it has allowed for the others already
                    followed = {key: value for key, value in followed.items() if key == "replicas"}
                room = match.profiled.tools and match.profiled.costs.get("context")
                if room and "context" not in followed and scenario.memoised(call_tokens) > int(room):
                    match = replace(match, differences=["longer calls"])
                matches[entry.name] = replace(match, followed=followed | match.followed)
    return matches


def is_own_name(name: str, scenario: Scenario, profile: Profile) -> bool:
    """True if the name means the profile's engine of that name, whatever that describes.

    It wins over a built-in name for another kind, so that a new built-in engine breaks no stored profile.
    """
    if name in scenario.engines or name not in profile.engines:
        return False
    return name not in BUILT_IN or profile.engines[name].describes.get("kind") != BUILT_IN[name]["kind"]


def can_predict(entry: ResolvedEngine, profile: Profile) -> bool:
    try:
        return entry.is_modelled or _match(entry, None, profile) is not None
    except BadInput:
        return False


def thread_counts(match: Match, profile: Profile) -> list[int]:
    """Lists the thread counts at which the profile describes the matched engine."""
    same = but_for_threads(match.profiled.describes)
    described = (engine.describes for engine in profile.engines.values() if "threads" in engine.describes)
    return sorted({settings["threads"] for settings in described if but_for_threads(settings) == same})


def call_tokens(scenario: Scenario) -> int:
    """Guesses the most tokens that an LLM holds of a call, if each turn that may call a tool does."""
    tools = scenario.turn_taking.tool_calls

    def said(dialogue: Dialogue) -> Iterator[str]:
        for turn in dialogue.turns:
            yield from (turn.caller or "", turn.agent or "")
            if tools.share or turn.calls_tool or turn.tool is not None:
                yield from (tools.request, tools.response)

    longest = max(scenario.calls.dialogues, key=lambda dialogue: sum(map(len, said(dialogue))))
    return _prompt_tokens(scenario, *said(longest))


def _prompt_tokens(scenario: Scenario, *said: str) -> int:
    """Counts the system prompt, which all the calls share, and whatever is said after it."""
    messages = [Message("system", scenario.calls.system_prompt), *(Message("user", text) for text in said)]
    return round(_UNWRITTEN * len(prompt_tokens(messages, TOKEN_CHARS, MESSAGE_TOKENS)))


def _match(
    entry: ResolvedEngine, threads: int | None, profile: Profile, scenario: Scenario | None = None
) -> Match | None:
    known = _profiled(entry, threads, profile)
    unnamed = entry.is_server and not entry.checked_settings.get("model")
    if unnamed and entry.name in _USUAL_MODELS and not (known and known.source == "calibrated"):
        model = _USUAL_MODELS[entry.name]
        guess = _match(replace(entry, settings=entry.settings | {"model": model}), threads, profile)
        return guess and replace(guess, differences=[f"no model, so {model} was assumed"])
    # Only a calibration of this very engine is better than an estimate for the settings that it has.
    unsuited = known and known.differences and (known.source != "calibrated" or entry.kind == "estimated")
    if profile.card and (known is None or unsuited):
        counts = (call_tokens, _prompt_tokens) if entry.stage == "llm" else ()
        estimated = estimate(entry, profile.card, *map(scenario.memoised, counts) if scenario else ())
        unmeasured = entry.stage == "tts" and not estimated.sources and "cpu" not in estimated.devices
        match = Match(entry.name, estimated.engine, unmeasured=unmeasured, notes=estimated.notes)
        return _placed(match, estimated.devices, profile)
    return known


def _profiled(entry: ResolvedEngine, threads: int | None, profile: Profile) -> Match | None:
    """Finds the most alike of the profile's entries for that model."""
    wanted = describe(entry, threads)
    same = {
        name: engine
        for name, engine in profile.engines.items()
        if engine.costs["stage"] == entry.stage
        and same_model(entry, engine.describes)
        and _same_processor(wanted.get("device"), engine, profile)
    }

    def distance(name: str) -> tuple[int, int, bool]:
        """Any other setting says more about which engine it is than the threads do."""
        described = same[name].describes
        others = differences(entry, but_for_threads(wanted), but_for_threads(described))
        apart = abs(wanted.get("threads", 0) - described.get("threads", 0))
        return len(others), apart, describing.name_without_threads(name, described) != entry.name

    if (best := min(same, key=distance, default=None)) is None:
        return None
    profiled = same[best]
    match = Match(best, profiled, differences=differences(entry, wanted, profiled.describes))
    card = _card_of(profiled, profile)
    if card is None or wanted.get("device") in (None, profiled.describes.get("device")):
        return match
    return _placed(match, dict.fromkeys(device_names(wanted), card), profile)


def _card_of(profiled: ProfiledEngine, profile: Profile) -> Device | None:
    name = profiled.costs.get("device")
    device = profile.devices.get(name[0] if isinstance(name, list) and name else str(name))
    return device if device and device.kind == "gpu" else None


def _same_processor(wanted: Any, profiled: ProfiledEngine, profile: Profile) -> bool:
    """Timings on a card are not those on a CPU. An entry that names no device takes either."""
    if wanted == "cpu":
        return _card_of(profiled, profile) is None
    return wanted is None or profiled.costs.get("device") != "cpu"


def _placed(match: Match, devices: dict[str, Device], profile: Profile) -> Match:
    """A calibrated profile calls the cards cuda:0 and so on, and engines on the same one must share it."""

    def own_name(name: str) -> str:
        calibrated = f"cuda:{name.removeprefix('gpu') or 0}"
        return calibrated if calibrated in profile.devices else name

    named = {own_name(name): device for name, device in devices.items()}
    return replace(match, followed={"device": list(named)}, devices=named)


def _followed(entry: ResolvedEngine, scenario: Scenario) -> dict[str, Any]:
    own = dict(entry.checked_settings)
    if "sequences" in own:
        llm = LlmSettings(replicas=own.get("replicas", 1), sequences=own["sequences"])
        own["sequences"] = llm.sequences_for(Duty(calls=expected_calls(scenario)))
    if "prefix_cache" not in entry.settings:  # calibration found out what the engine really does
        own.pop("prefix_cache", None)
    return {FOLLOWED[key]: value for key, value in own.items() if key in FOLLOWED and value is not None}


def _lacking(entry: ResolvedEngine, profile: Profile) -> str:
    wanted, stage = describe(entry, None), entry.stage
    where = f" on {wanted['device']}" if "device" in wanted else ""
    known = [
        f"{name} ({engine.costs.get('model') or engine.describes.get('kind')})"
        for name, engine in profile.engines.items()
        if engine.costs["stage"] == stage
    ]
    has = f"Its {stage} engines are {', '.join(known)}: choose one with --{stage}, or" if known else "Either"
    measure = " calibrate with this engine, or" if entry.is_real else ""
    return (
        f"the profile {profile.name} has no timings for {wanted.get('model', entry.name)}{where}, "
        f"and names no `card` to estimate it on. {has}{measure} use a delay such as 400ms"
    )
