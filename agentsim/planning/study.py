"""What every plan does again and again: change the scenario a little, and run it on one machine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from agentsim.engines.resolved import engine_refs, resolve
from agentsim.profiles.predict import has_uncertainty, predicted_setup
from agentsim.profiles.schema import CostCase, Profile
from agentsim.records.folders import new_folder
from agentsim.results.model import Result
from agentsim.runtime.run import play
from agentsim.runtime.setup import RunObserver, RunSetup
from agentsim.scenarios.loading import Override, with_changes
from agentsim.scenarios.schema import Scenario, expected_seconds

_LOADING_SECONDS = 10
_BASELINE_SECONDS = 20


@dataclass(frozen=True)
class Study:
    """A scenario on a machine: a profile's, or with none, this one."""

    scenario: Scenario
    profile: Profile | None = None

    def with_changes(self, changes: Mapping[str, Any], label: str = "--set") -> "Study":
        """`changes` are by dotted key, and an error in one is blamed on `label`. Raises BadInput."""
        overrides = [Override.of(key, value, label) for key, value in changes.items()]
        devices = self.profile.devices if self.profile else None
        return replace(self, scenario=with_changes(self.scenario, overrides, devices))

    def at(self, end: CostCase) -> "Study":
        """On a machine at one end of the profile's range, so that it is played once and not at all three."""
        return replace(self, profile=self.profile and self.profile.at(end))

    def lengthened(self, times: float, turns: int) -> "Study | None":
        """That many times as long as a run that scored `turns`. None for a load that follows a timetable."""
        load = self.scenario.load
        if load.total_calls and load.kind in ("concurrency", "arrival_rate"):
            return self.with_changes({"load.total_calls": math.ceil(times * load.total_calls)})
        if load.bursts and not (load.total_calls or self.scenario.duration or self.scenario.turns):
            return self.with_changes({"load.bursts.count": math.ceil(times * load.bursts.count)})
        return self.with_changes({"turns": round(times * turns)}) if self.is_steady else None

    def setup(self) -> RunSetup:
        """Checks every setting, and loads nothing. Raises BadInput."""
        return predicted_setup(self.scenario, self.profile) if self.profile else RunSetup.of(self.scenario)

    def check(self) -> RunSetup:
        """All that a run would refuse and that takes no download, such as a prompt that is too long."""
        setup = self.setup()
        return setup if setup.on_wall_clock else setup.prepared()

    def check_has_engines(self, asker: str) -> None:
        if self.scenario.agent:
            problem = f"{asker} changes the engines, and a dialled agent has its own"
            raise self.scenario.origin.at("agent").error(
                f"{problem}; compare its runs with `agentsim report`"
            )

    def run(self, folder: Path | None = None, observer: RunObserver | None = None) -> Result:
        """Raises BadInput and CannotRun."""
        setup = self.setup().prepared()
        return play(setup, folder and new_folder(folder, self.scenario.name), observer).result

    @cached_property
    def on_wall_clock(self) -> bool:
        return not self.profile and self.setup().on_wall_clock

    @property
    def has_uncertainty(self) -> bool:
        return (
            self.profile is not None and not self.profile.end and has_uncertainty(self.scenario, self.profile)
        )

    @property
    def has_real_voice(self) -> bool:
        """Whether a run makes speech that could be listened to."""
        if self.profile or self.scenario.agent:
            return not self.profile
        voices = [resolve(self.scenario, ref) for ref in engine_refs(self.scenario) if ref.stage == "tts"]
        return all(not voice.is_modelled for voice in voices)

    @property
    def is_steady(self) -> bool:
        """Whether the load goes on alike for as long as it is played."""
        load = self.scenario.load
        return load.kind in ("concurrency", "arrival_rate") and not load.total_calls

    @property
    def slo(self) -> dict[str, float]:
        """The limits that are set, in seconds or as fractions."""
        return {name: limit for name, limit in self.scenario.slo if limit is not None}

    @property
    def seconds(self) -> float:
        """About how long a run takes on the wall clock, if it is not overloaded."""
        return _LOADING_SECONDS + _BASELINE_SECONDS * self.scenario.baseline + expected_seconds(self.scenario)
