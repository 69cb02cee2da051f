"""What every plan does again and again: change the scenario a little, and run it on one machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice
from typing import Any

from agentsim.engines.modelled.costs import Costs
from agentsim.engines.modelled.spec import ModelledSpec
from agentsim.engines.resolved import engine_refs, resolve
from agentsim.errors import BadInput
from agentsim.profiles.files import profile_argument
from agentsim.profiles.predict import Prediction, predicted_setup
from agentsim.profiles.schema import CostCase, Profile
from agentsim.readers.transcripts.files import MAX_TURNS
from agentsim.runtime.setup import RunSetup
from agentsim.scenarios.loading import Override, with_changes
from agentsim.scenarios.schema import Scenario, expected_seconds

MAX_CALL_TURNS = 1_000

_LOADING_SECONDS = 10
_BASELINE_SECONDS = 20
_STRETCH = 1.25  # times the most crowding that a calibration saw
_DRAINING = 1.2  # a run goes on until its last scored turn has ended


@dataclass(frozen=True)
class Experiment:
    """A scenario on a profile's machine, or with no profile, on this one."""

    scenario: Scenario
    profile: Profile | None = None
    draw: int = 0  # picks the luck of the profile's costs, and leaves the calls as they are
    end: CostCase | None = None  # the one end of the profile's range that is played, or else all three are

    def with_changes(self, changes: Mapping[str, Any], label: str = "--set") -> "Experiment":
        """Changes go by dotted key, and an error in one is blamed on `label`. Raises BadInput."""
        overrides = [Override.of(key, value, label) for key, value in changes.items()]
        devices = self.profile.devices if self.profile else None
        return replace(self, scenario=with_changes(self.scenario, overrides, devices))

    def at(self, case: CostCase) -> "Experiment":
        """Pins the profile to one end of its range, or its middle, so that only that one is played."""
        return replace(self, end=case)

    def with_calls_of(self, seconds: float | None) -> "Experiment":
        """Repeats or cuts each dialogue's turns to suit that mean length, since history has its cost."""
        dialogues, own = self.scenario.calls.dialogues, self.scenario.call_seconds
        lengths = [max(1, round(len(dialogue.turns) * (seconds or own) / own)) for dialogue in dialogues]
        if lengths == [len(dialogue.turns) for dialogue in dialogues]:
            return self
        if max(lengths) > MAX_CALL_TURNS:
            problem = f"means calls of {max(lengths):,} turns, over the limit of {MAX_CALL_TURNS:,}"
            raise BadInput(f"--call-length: {problem}; lower it")
        resized = []
        for dialogue, length in zip(dialogues[: MAX_TURNS // max(lengths)], lengths, strict=False):
            written = dialogue.model_dump(mode="json", exclude_none=True)
            resized.append(written | {"turns": [*islice(cycle(written["turns"]), length)]})
        return self.with_changes({"calls.dialogues": resized}, "--call-length")

    def with_twice_the_calls(self) -> "Experiment | None":
        """Returns None unless a number of calls or of bursts is what ends the load."""
        load = self.scenario.load
        if load.total_calls and load.kind in ("concurrency", "arrival_rate"):
            return self.with_changes({"load.total_calls": 2 * load.total_calls})
        if load.bursts and not load.total_calls:
            whole = {"duration": None, "turns": None}
            return self.with_changes({"load.bursts.count": 2 * load.bursts.count, **whole})
        return None

    def setup(self) -> RunSetup:
        """Checks every setting, and loads nothing. Raises BadInput."""
        if self.profile:
            return predicted_setup(self.scenario, self.profile, self.end, self.draw)
        return RunSetup.of(self.scenario)

    def check(self) -> RunSetup:
        """Refuses all that a run would and that takes no download, such as a prompt that is too long."""
        setup = self.setup()
        return setup if setup.on_wall_clock else setup.prepared()

    def check_has_engines(self, asker: str) -> None:
        if self.scenario.agent:
            problem = f"{asker} changes the engines, and a dialled agent has its own"
            fix = "compare its runs with `agentsim report`"
            raise self.scenario.origin.at("agent").error(f"{problem}; {fix}")

    @cached_property
    def on_wall_clock(self) -> bool:
        return not self.profile and self.setup().on_wall_clock

    @cached_property
    def has_uncertainty(self) -> bool:
        """True if its costs have a range, and it is not pinned to one end of that."""
        return bool(self.profile and not self.end and Prediction.of(self.scenario, self.profile).in_doubt)

    @cached_property
    def costs(self) -> dict[str, Costs]:
        """These are of the modelled engines that serve calls, by the names that the scenario has for them."""
        live = self.setup().stack.live.items()
        return {name: spec.costs for (_, name), spec in live if isinstance(spec, ModelledSpec)}

    @cached_property
    def cards(self) -> set[str]:
        """These are the cards that are in use."""
        devices = self.setup().scenario.devices
        return {name for costs in self.costs.values() for name in costs.device if devices[name].kind == "gpu"}

    @property
    def interference_is_known(self) -> bool:
        """An engine's threads can collapse once the cores are outnumbered, and only calibration sees that."""
        engines = self.costs.values()
        for costs in (costs for costs in engines if costs.threads > 1 and costs.crowding):
            busy = sum(other.threads * other.replicas for other in engines if other.device == costs.device)
            cores = sum(self.setup().scenario.devices[name].cores or 1 for name in costs.device)
            if busy > cores and busy - costs.threads > _STRETCH * max(costs.crowding):
                return False
        return True

    @property
    def profile_argument(self) -> str | None:
        """This is what --profile takes for its machine."""
        return profile_argument(self.profile) if self.profile else None

    @property
    def has_real_voice(self) -> bool:
        """True if a run makes speech that could be listened to."""
        if self.profile or self.scenario.agent:
            return not self.profile
        voices = [resolve(self.scenario, ref) for ref in engine_refs(self.scenario) if ref.stage == "tts"]
        return not any(voice.is_modelled for voice in voices)

    @property
    def is_steady(self) -> bool:
        """True if the load goes on alike for as long as it is played."""
        load = self.scenario.load
        return load.kind in ("concurrency", "arrival_rate") and not load.total_calls

    @property
    def slo(self) -> dict[str, float]:
        """These are the limits that are set, in seconds or as fractions."""
        return {name: limit for name, limit in self.scenario.slo if limit is not None}

    @property
    def seconds(self) -> float:
        """A run takes about this long on the wall clock, if it is not overloaded."""
        return _LOADING_SECONDS + _BASELINE_SECONDS * self.scenario.baseline + expected_seconds(self.scenario)

    def scoring_within(self, seconds: float) -> float:
        """Returns how long a measured run can score turns for, if it must end in that time."""
        return (seconds - self.with_changes({"duration": "1s"}).seconds) / _DRAINING


def check_can_lengthen(experiments: Sequence[Experiment]) -> None:
    """Refuses --until-decided where it could do nothing. Raises BadInput."""
    if all(experiment.on_wall_clock for experiment in experiments):
        raise BadInput("--until-decided: only predictions are lengthened; add --profile, or use --turns")
    if not any(experiment.slo for experiment in experiments):
        fix = "set one, as in --set slo.silence_p95=1.2s"
        raise BadInput(f"--until-decided: there is no SLO to decide; {fix}")
