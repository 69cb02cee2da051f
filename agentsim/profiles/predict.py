"""A prediction is an ordinary run of a scenario whose real engines have been replaced by a profile's.

Where those have a range, the same calls are played again at each end of it.
"""

import math
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

from agentsim.engines.kinds import BUILT_IN
from agentsim.engines.resolved import engine_refs, per_call_engines, resolve
from agentsim.engines.stack import check_listed
from agentsim.profiles.doubts import Reach, Sensitivity, design_point, sensitivities, stage_doubts
from agentsim.profiles.estimates.cards import find_card
from agentsim.profiles.estimates.runtimes import vllm_memory_flags
from agentsim.profiles.matching import Match, is_own_name, match_engines
from agentsim.profiles.schema import CostCase, Profile
from agentsim.readers.document import typed
from agentsim.records.facts import HOST_DEVICE, Provenance, model_names
from agentsim.records.run import Progress
from agentsim.records.summaries import ProfileSummary
from agentsim.records.turn import StageName
from agentsim.records.warnings import RunWarning, warn
from agentsim.results.judge import wants_more_turns, with_ends
from agentsim.results.model import Result, TopUncertainty
from agentsim.runtime.run import play
from agentsim.runtime.sequential import SequentialTest
from agentsim.runtime.setup import KnownRange, RunObserver, RunSetup
from agentsim.scenarios.loading import as_argument
from agentsim.scenarios.loads.schema import Load
from agentsim.scenarios.schema import Device, Scenario, expected_calls

_WEAKEST_FIRST: tuple[Provenance, ...] = ("assumed", "estimated", "published", "calibrated", "measured")
# The same calls with the same luck are played at the middle and the slow end, to weigh each stage's doubt.
_WEIGHING = {
    "load": Load(concurrency=1),
    "seed": 0,
    "warmup": 0.0,
    "duration": None,
    "turns": 16,
    "baseline": False,
}
_SAMPLE_TURNS, _SAMPLE_SECONDS = 2000, 60.0  # an end of a long run is first played for the longer of these
_SAMPLE_SHARE = 1 / 3  # of the run; a larger sample would waste too much where it settles nothing
_WEIGHED: dict[bytes, dict[str, Sensitivity]] = {}  # by a digest of the runs that showed them
_BENCHMARK = {
    "llm": "save the results of `vllm bench serve`, guidellm or AIPerf for it",
    "tts": "serve it on such a machine, time it with `agentsim bench {}=URL`",
    "again": "benchmark it at one stream and at this load, on prompts this long",
}


def predicted_setup(
    scenario: Scenario, profile: Profile, end: CostCase | None = None, draw: int = 0
) -> RunSetup:
    """Sets up a prediction of one `end` of the range, or else of all three. Raises BadInput."""
    prediction = Prediction.of(scenario, profile, draw)
    setup = prediction.setup(end or "middle", prediction.reach if end in ("fast", "slow") else {})
    return replace(setup, with_range=prediction.with_range) if prediction.in_doubt and not end else setup


@dataclass(frozen=True)
class Prediction:
    scenario: Scenario
    profile: Profile
    matches: dict[str, Match]
    draw: int  # reseeds the modelled costs, and not the calls

    @classmethod
    def of(cls, scenario: Scenario, profile: Profile, draw: int = 0) -> "Prediction":
        matches = {} if scenario.agent else match_engines(scenario, profile)
        check_listed(scenario, profile.devices | scenario.devices)  # which refuses a dialled agent
        return cls(scenario, profile, matches, draw)

    @property
    def in_doubt(self) -> list[str]:
        return [name for name, match in self.matches.items() if match.profiled.fast or match.profiled.slow]

    @property
    def source(self) -> Provenance:
        """Gives the weakest source of costs among the engines in use."""
        sources = (match.source for match in self.matches.values())
        return min(sources, key=_WEAKEST_FIRST.index, default="assumed")

    @cached_property
    def _sensitivities(self) -> dict[str, Sensitivity]:
        """A search asks at every load, and the load seldom changes the runs of one call, so they are kept."""
        alone = Prediction(self.scenario.model_copy(update=_WEIGHING), self.profile, self.matches, draw=0)
        middle, slow = alone.setup("middle", {}), alone.setup("slow", {})
        lengths = [audio.seconds for audio in slow.speech.values()]  # since a recording's file may change
        inputs = middle.scenario.model_dump_json(), slow.scenario.engines, slow.stack.per_call, lengths
        if (key := sha256(repr(inputs).encode()).digest()) not in _WEIGHED:
            _WEIGHED[key] = sensitivities(_result(middle, RunObserver()), _result(slow, RunObserver()))
        return _WEIGHED[key]

    @property
    def _doubts(self) -> dict[StageName, float]:
        return stage_doubts(self._sensitivities.values(), expected_calls(self.scenario))

    @cached_property
    def reach(self) -> Reach:
        """Only estimates stop short of their ends. A calibration's range is all the machine's."""
        if len(self.in_doubt) < 2 or all(match.source != "estimated" for match in self.matches.values()):
            return {}
        # Whether a streaming voice runs dry is a question about that voice alone.
        streams = any(match.profiled.costs.get("chunk") for match in self.matches.values())
        alone: Reach = {"tts": 1.0} if streams and self.scenario.slo.underrun_rate is not None else {}
        return {**design_point(self._doubts), **alone}

    def setup(self, end: CostCase, reach: Reach) -> RunSetup:
        """Sets up a run at that end, to which a stage goes all the way unless `reach` says otherwise."""
        scenario, calls = self.scenario, self.scenario.calls
        pace = self.profile.caller_chars_per_second
        if pace and "chars_per_second" not in calls.model_fields_set:
            calls = calls.model_copy(update={"chars_per_second": pace})
        written = scenario.model_copy(update={"calls": calls})
        engines = {name: match.settings(end, reach) for name, match in self.matches.items()}
        setup = RunSetup.of(
            written.model_copy(update={"engines": scenario.engines | engines, "devices": self._devices})
        )
        duty = replace(setup.stack.duty, seed=scenario.seed + (self.draw << 32))
        return replace(
            setup,
            written=written,
            stack=replace(setup.stack, duty=duty, per_call=per_call_engines(scenario)),
            warnings=(*setup.warnings, *self._warnings(setup)),
            profile=self._described(),
            known_ranges={
                name: KnownRange(match.profiled.most_work, match.profiled.most_at_once)
                for name, match in self.matches.items()
            },
        )

    def with_range(self, middle: Result, observer: RunObserver, test: SequentialTest) -> Result:
        """Plays both ends, and adds them to the middle. A run that was cut off cannot pass, and gets none."""
        if middle.interrupted or middle.stopped_early or not middle.turns.scored:
            return middle
        watcher = RunObserver(
            on_progress=lambda _: observer.on_progress(Progress("range")), cancelled=observer.cancelled
        )
        # A miss at the middle is one at the slow end too, but a pass has yet to be shown.
        unproven = replace(middle, verdict="inconclusive" if middle.verdict == "pass" else middle.verdict)
        try:
            # Only the slow end has anything left to decide, and only if the middle has not denied a pass.
            fast = self._play_end("fast", middle, watcher, SequentialTest())
            slow = self._play_end("slow", middle, watcher, test if _may_pass(middle) else SequentialTest())
            if fast.stopped_early or slow.stopped_early:
                return replace(unproven, stopped_early=True)
            return with_ends(middle, fast=fast, slow=slow, doubt=self.biggest_doubt())
        except KeyboardInterrupt:
            return replace(unproven, interrupted=True)

    def biggest_doubt(self) -> TopUncertainty | None:
        """Finds the engine whose range matters most at this scenario's load, if any has a range."""
        if not (names := self.in_doubt):
            return None

        def weight(name: str) -> tuple[float, float]:
            own = self._sensitivities.get(name)  # a voice that only renders phrases has none
            return self._doubts[self.matches[name].stage], own.own_ms if own else 0

        return self._remedy(max(names, key=weight) if names[1:] else names[0])

    def _play_end(self, end: CostCase, middle: Result, observer: RunObserver, test: SequentialTest) -> Result:
        """Plays an end as long as the middle, unless the load is steady and its first turns settle it."""
        scenario, load = self.scenario, self.scenario.load
        scored_for = (middle.clock.scored_until_ms - middle.clock.scored_from_ms) / 1000
        extended = middle.turns.scored > (scenario.turns or math.inf)
        extended |= scored_for > (scenario.scored_for or math.inf) + 0.01
        seconds = max(_SAMPLE_SECONDS, scored_for * _SAMPLE_TURNS / middle.turns.scored)
        if seconds <= _SAMPLE_SHARE * scored_for and not (load.traffic.steps or load.last_call):
            sample = self._play(end, observer, SequentialTest(), duration=seconds, turns=None)
            if _settles(end, sample, middle) or (extended and not _may_pass(middle)):
                return sample
        length = {"duration": None, "turns": middle.turns.scored} if extended else {}
        return self._play(end, observer, test, **length)

    def _play(self, end: CostCase, observer: RunObserver, test: SequentialTest, **keys: object) -> Result:
        """Plays the scenario with those keys changed."""
        changed = replace(self, scenario=self.scenario.model_copy(update=keys))
        return _result(replace(changed.setup(end, self.reach), test=test), observer)

    def _remedy(self, name: str) -> TopUncertainty:
        """Says what would narrow that engine's range, in words and as a command."""
        scenario, profile, source = self.scenario, self.profile, self.matches[name].source
        ref = next(ref for ref in engine_refs(scenario) if ref.name == name)
        listed, tools = not is_own_name(name, scenario, profile), self.matches[name].profiled.tools
        chosen = [f"--{ref.stage}", name] if listed and ref.origin.place.label.startswith("--") else []
        options = ["--card", profile.card] if profile.card else []
        if not tools and source == "calibrated":
            advice = "To narrow it, calibrate for longer while the machine runs nothing else"
            options = ["--duration", "10min"]
        elif not tools and listed and resolve(scenario, ref).is_real:
            advice = "To measure them, run this on such a machine, and predict with that profile"
        elif not tools and ref.stage == "asr":
            serving = f"serve it on such a machine, give {name} that server's kind and url in the scenario"
            advice = f"To measure them, {serving}, and run"
        else:
            advice = f"To narrow it, {_BENCHMARK['again' if tools else ref.stage].format(name)}, and run"
            options = ["--from", "bench.json", *options]
            if any(engine.tools for engine in profile.engines.values()):
                advice += ", with a --from for each earlier file too"
        model = model_names({name: self.matches[name].profiled.costs.get("model")})[name]
        telling = name.lower() in model.lower() or name in BUILT_IN
        engine = name if telling else f"{model} ({name} in the scenario)"
        sentence = f"The engine that widens this range most is {engine}, whose costs are {source}. {advice}:"
        command = shlex.join(["agentsim", "calibrate", as_argument(scenario), *chosen, *options])
        return TopUncertainty(name, source, sentence, f"{command} --out measured.json")

    @cached_property
    def _devices(self) -> dict[str, Device]:
        placed = {name: device for match in self.matches.values() for name, device in match.devices.items()}
        profile = self.profile
        cards = sum(device.kind == "gpu" for device in (placed | profile.devices).values())
        # A catalogue's card is rented with a share of a host, so more cards come with more of it.
        grown = cards > 1 and profile.card and profile.is_estimated
        host = {HOST_DEVICE: find_card(profile.card or "")[1].host_device(cards)} if grown else {}
        return placed | profile.devices | host | self.scenario.devices

    def _described(self) -> ProfileSummary:
        profile = self.profile
        return {
            "name": profile.name,
            "date": profile.date,
            "card": profile.card,
            "machine": profile.machine,
            "devices": {name: device.summary() for name, device in self._devices.items()},
            "engines": {
                name: {"name": match.profiled_as, **typed(match.profiled.model_dump(mode="python"))}
                for name, match in self.matches.items()
            },
        }

    def _warnings(self, setup: RunSetup) -> Iterator[RunWarning]:
        profile = self.profile

        def models(*sources: Provenance) -> str:
            return "; ".join(
                f"{name} is {match.profiled.costs.get('model', name)}"
                for name, match in self.matches.items()
                if match.source in sources
            )

        if estimated := models("estimated"):
            yield warn("estimated_costs", card=profile.card or "an assumed CPU", models=estimated)
        for name in (name for name, match in self.matches.items() if match.unmeasured):
            yield warn("unmeasured_voice", engine=name)
        if published := models("published", "assumed"):
            yield warn("single_stream_profile", profile=profile.name, models=published)
        differences = {name: ", ".join(match.differences) for name, match in self.matches.items()}
        if differing := "; ".join(f"{name} has {words}" for name, words in differences.items() if words):
            yield warn("engine_differs", differences=differing)
        for name, device in profile.devices.items():
            used = self._devices[name]
            if not profile.is_estimated and (used.cores, used.sharing) != (device.cores, device.sharing):
                problem = f"The costs and the crowding are those of the profile's {name}, which was changed."
                yield warn("outside_calibration", problem=f"{problem} Calibrate on such a machine.")
        notes = [*profile.notes, *(note for match in self.matches.values() for note in match.notes)]
        yield from (warn("profile_note", note=note) for note in dict.fromkeys(notes))
        on_vllm = {
            name: setup.scenario.engines[name]
            for name, match in self.matches.items()
            if match.source == "estimated" and match.profiled.describes.get("runtime") == "vllm"
        }
        if flags := ", and ".join(dict.fromkeys(vllm_memory_flags(on_vllm, setup.memory))):
            yield warn("shared_card_memory", flags=flags)


def _result(setup: RunSetup, observer: RunObserver) -> Result:
    result = play(setup.prepared(), observer=observer).result
    if result.interrupted:
        raise KeyboardInterrupt
    return result


def _may_pass(middle: Result) -> bool:
    return middle.verdict in ("pass", None)


def _settles(end: CostCase, sample: Result, middle: Result) -> bool:
    """True if more of this end would add nothing. A pass always rests on the whole of the slow end."""
    if end == "slow":
        answered = sample.verdict == "fail" if sample.slo else not wants_more_turns(sample)
        return answered and _plainly_quicker(middle, sample)
    rising = any(warning.code == "still_rising" for warning in sample.warnings)
    return _plainly_quicker(sample, middle) and not rising


def _plainly_quicker(result: Result, other: Result) -> bool:
    bounds, silence = result.silence_bounds_ms, other.silence_ms
    pairs = (bounds["p50"].high, silence.p50), (bounds["p95"].high, silence.p95)
    return all((at_most or math.inf) <= (theirs or math.inf) for at_most, theirs in pairs)
