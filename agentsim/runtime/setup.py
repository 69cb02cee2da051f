"""All that is settled before a run begins: its engines, its callers, and whether it fits."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from agentsim.agents.transports.interface import Destination
from agentsim.callers.call import Speech
from agentsim.engines.forwarded import scenario_summary
from agentsim.engines.hardware import describe_machine, usable_cores
from agentsim.engines.interface import Duty
from agentsim.engines.stack import Stack, stack_of
from agentsim.records.facts import MemoryPool
from agentsim.records.run import Basis, Progress, Run
from agentsim.records.summaries import ProfileSummary
from agentsim.records.turn import Turn
from agentsim.records.warnings import RunWarning, warn
from agentsim.results.model import Result
from agentsim.results.tally import Tally
from agentsim.runtime.caller_speech import (
    accent_warnings,
    caller_scripts,
    dialogue_warnings,
    plan_voices,
    recorded_speech,
    synthesised_speech,
)
from agentsim.runtime.dialling import destination_of
from agentsim.runtime.sequential import SequentialTest
from agentsim.scenarios.calls import CallScripts
from agentsim.scenarios.schema import Scenario

_STRETCH = 1.25  # how far past the calibrated range a fit is still trusted
_FAR_BEYOND = 2  # and how far before it is too doubtful for a pass
_UNITS = {"asr": "seconds of speech", "llm": "tokens", "tts": "characters"}


@dataclass(frozen=True)
class KnownRange:
    """Holds the largest request, and the most at once, for which an engine's costs were measured."""

    most_work: float | None
    most_at_once: int | None


@dataclass(frozen=True)
class RunObserver:
    """Holds the callbacks that hear about a run as it goes."""

    on_turn: Callable[[Turn], object] = lambda turn: None
    on_progress: Callable[[Progress], object] = lambda progress: None
    # Asked twice a second, or in a prediction after each batch of turns. A run so ended cannot pass.
    cancelled: Callable[[], bool] = lambda: False

    def beside(self, other: "RunObserver | None") -> Self:
        """Returns an observer that tells the other one too."""
        if other is None:
            return self
        return replace(
            self,
            on_turn=lambda turn: (self.on_turn(turn), other.on_turn(turn)),
            on_progress=lambda progress: (self.on_progress(progress), other.on_progress(progress)),
        )


@dataclass(frozen=True)
class RunSetup:
    """A setup serves only one run, since its modelled devices hold state."""

    scenario: Scenario  # as it is played
    written: Scenario  # as the result gives it: before a profile changed its engines
    basis: Basis
    stack: Stack
    scripts: CallScripts
    speech: Speech
    memory: tuple[MemoryPool, ...]
    warnings: tuple[RunWarning, ...]
    destination: Destination | None = None  # a running agent, which answers in place of the pipeline
    profile: ProfileSummary | None = None  # where the costs came from
    known_ranges: Mapping[str, KnownRange] = field(default_factory=dict)  # by engine
    # Plays the ends of a prediction's range, and adds them to the result of its middle.
    with_range: Callable[[Result, RunObserver, SequentialTest], Result] | None = None
    test: SequentialTest = field(default_factory=SequentialTest)

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        """Checks every setting, and fetches and loads nothing. Raises BadInput."""
        destination = destination_of(scenario)
        piped = destination is None
        stack = stack_of(scenario) if piped else Stack({}, Duty())
        heard, generated = bool(destination) or stack.is_real("asr"), scenario.calls.replies == "generated"
        stood_in = piped and generated and not stack.is_real("llm")
        scripts = caller_scripts(scenario, scripted=piped and (stood_in or not generated), heard=heard)
        speech = recorded_speech(scripts.lines)
        if heard and any(line.needs_a_voice for line in scripts.lines):
            plan_voices(scenario)
        warnings = (*([warn("scripted_stand_in")] if stood_in else []), *dialogue_warnings(scenario, heard))
        memory = tuple(stack.modelled_memory(scenario.devices))
        basis: Basis = "measured" if destination else stack.basis
        return cls(scenario, scenario, basis, stack, scripts, speech, memory, warnings, destination)

    def prepared(self) -> Self:
        """Fetches the models and synthesises the callers. Raises CannotRun, and BadInput for an option.

        A stack that cannot fit is no error: `fits` is then false, and playing it loads nothing.
        """
        self.stack.prepare()
        weighed = replace(self, memory=(*self.memory, *self.stack.overfull_memory()))
        if not (weighed.fits and (self.destination or self.stack.is_real("asr"))):
            return weighed
        synthesised = synthesised_speech(self.scenario, self.scripts.lines)
        warnings = (*self.warnings, *accent_warnings(self.scenario, synthesised))
        return replace(weighed, speech={**self.speech, **synthesised}, warnings=warnings)

    @property
    def fits(self) -> bool:
        return all(pool.fits for pool in self.memory)

    @property
    def on_wall_clock(self) -> bool:
        return self.basis != "predicted"

    def blank_record(self) -> Run:
        return Run(
            basis=self.basis,
            scenario=scenario_summary(self.written),
            machine=describe_machine() if self.on_wall_clock else None,
            slo={name: limit for name, limit in self.scenario.slo if limit is not None},
            capacity={name: device.cores or 1.0 for name, device in self.scenario.devices.items()},
            alpha=self.test.alpha,
            cores=usable_cores() if self.on_wall_clock else None,
            memory=list(self.memory),
            profile=self.profile,
            call_lengths=Counter(len(dialogue.turns) for dialogue in self.scenario.calls.dialogues),
            warnings=list(self.warnings),
        )


def range_warnings(ranges: Mapping[str, KnownRange], run: Run, tally: Tally) -> Iterator[RunWarning]:
    """Warns of each engine that met more in a finished run than its costs were measured for."""
    for engine in run.engines:
        if (known := ranges.get(engine.name)) is None:
            continue
        work, at_once, beyond = tally.engines[engine.name].most_work, run.most_at_once[engine.name], []
        if known.most_work and work > _STRETCH * known.most_work:
            beyond.append(
                f"{work:.0f} {_UNITS[engine.stage]} where the profile goes up to {known.most_work:.0f}"
            )
        if known.most_at_once and at_once > _STRETCH * known.most_at_once:
            beyond.append(f"{at_once} requests at once where the profile goes up to {known.most_at_once}")
        if beyond:
            message = f"{engine.name} met {' and '.join(beyond)}, so its costs are extrapolated."
            warning = warn("outside_calibration", problem=f"{message} Calibrate with this scenario.")
            # A batch beyond the calibrated sizes is priced with no further gain, which cannot flatter.
            yield warning if work > _FAR_BEYOND * (known.most_work or work) else warning.as_note()
