"""Gathers the engines of one run, with their checked settings and their memory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from agentsim.engines.hardware import performance_cores
from agentsim.engines.interface import Duty, EngineSpec, Generate, Message, Needs, opening
from agentsim.engines.libraries import require_together
from agentsim.engines.local.memory import memory_pools, overfull_pools
from agentsim.engines.modelled.spec import Hardware
from agentsim.engines.resolved import engine_refs, listed_engines, per_call_engines, resolve
from agentsim.readers.document import Origin
from agentsim.records.facts import MemoryPool
from agentsim.records.run import Basis
from agentsim.records.turn import StageName
from agentsim.scenarios.calls import CallScripts
from agentsim.scenarios.checking import suggest
from agentsim.scenarios.schema import Device, Scenario, expected_calls
from agentsim.scenarios.slots import filled, shared_part


@dataclass(frozen=True)
class Stack:
    """Holds the engines of one run. It cannot serve another, since its modelled devices hold state."""

    specs: dict[tuple[StageName, str], EngineSpec]  # by stage and name, in the order of `engine_refs`
    duty: Duty
    per_call: frozenset[str] = frozenset()  # the engines that keep a replica for each call
    renderer: str | None = None  # a TTS engine that only renders phrases, and is gone before the others load
    hardware: Hardware = field(default_factory=Hardware)

    def spec(self, stage: StageName) -> EngineSpec | None:
        """Gives a stage's main engine, or None for a stage that is left out."""
        return next((spec for spec in self.specs.values() if spec.stage == stage), None)

    @property
    def live(self) -> dict[tuple[StageName, str], EngineSpec]:
        """Gives the engines that are loaded while calls come in."""
        return {key: spec for key, spec in self.specs.items() if key != ("tts", self.renderer)}

    @property
    def basis(self) -> Basis:
        real = [spec.is_real for spec in self.specs.values()]
        return "predicted" if not any(real) else "measured" if all(real) else "mixed"

    def is_real(self, stage: StageName) -> bool:
        spec = self.spec(stage)
        return spec is not None and spec.is_real

    def prepare(self) -> None:
        """Fetches the models. Raises CannotRun, and before any download, BadInput for a library's option."""
        require_together(spec.libraries for spec in self.specs.values() if spec.libraries)
        for spec in self.specs.values():
            spec.check(self.duty)
        for spec in self.specs.values():
            spec.prepare(self.duty)

    def overfull_memory(self) -> list[MemoryPool]:
        """Lists the pools that real engines overfill, after `prepare`. A renderer is checked later."""
        real = [spec for spec in self.live.values() if spec.is_real]
        return overfull_pools(spec.least_memory(self.duty) for spec in real)

    def modelled_memory(self, devices: Mapping[str, Device]) -> list[MemoryPool]:
        def pools(specs: Iterable[EngineSpec], duty: Duty, *others: Needs) -> list[MemoryPool]:
            needs = (spec.least_memory(duty) for spec in specs if not spec.is_real)
            return memory_pools([*needs, *others], lambda name: devices[name].memory)

        early = [spec for key, spec in self.specs.items() if key not in self.live]
        alone = pools(early, replace(self.duty, calls=1))
        return [
            *pools(self.live.values(), self.duty, self.hardware.framework),
            *(replace(pool, name=f"{pool.name} before the run") for pool in alone),
        ]


def stack_of(scenario: Scenario) -> Stack:
    """Checks every engine's settings and loads nothing. Raises BadInput."""
    check_listed(scenario, scenario.devices)
    hardware, renderer = Hardware(scenario.devices), scenario.tts.only_before_the_run
    specs = {(ref.stage, ref.name): resolve(scenario, ref).spec(hardware) for ref in engine_refs(scenario)}
    live = [spec for spec in specs.values() if spec.name != renderer]
    local = sum(spec.processes for spec in live)
    served = any(spec.stage == "llm" and spec.runs == "server" for spec in live)
    duty = Duty(
        language=scenario.language,
        system_prompt=shared_part(scenario.calls.system_prompt),
        calls=expected_calls(scenario),
        threads=threads_each(performance_cores(), local) if local else 1,
        seed=scenario.seed,
        scripts=_scripts(scenario) if served else (),
        longest_turn=scenario.memoised(_longest_turn),
    )
    hardware.framework = hardware.on_host("framework", scenario.turn_taking.framework.megabytes(duty.calls))
    return Stack(specs, duty, per_call_engines(scenario), renderer, hardware)


def threads_each(cores: float, replicas: int) -> int:
    """Gives each replica an equal share of the cores, since each library left to itself takes them all."""
    return max(1, int(cores) // max(1, replicas))


def check_listed(scenario: Scenario, devices: Mapping[str, Device]) -> None:
    """Checks the keys of every engine. Only those in use need their code, files and API keys."""
    if scenario.agent:
        problem = "is dialled, so there are no engines to predict or choose; use run, capacity or sweep"
        raise scenario.origin.at("agent").error(f"{problem} without --profile, or add --set agent=null")
    check_shared_memory(devices, scenario.origin)
    for engine in listed_engines(scenario).values():
        engine.check_without_importing()


def check_shared_memory(devices: Mapping[str, Device], origin: Origin) -> None:
    pools = [name for name, device in devices.items() if not device.shares_memory_with]
    for name, device in devices.items():
        if (pool := device.shares_memory_with) and pool not in pools:
            problem = f"{pool!r} is not a device with memory of its own; {suggest(pool, pools)}"
            raise origin.at("devices", name, "shares_memory_with").error(problem)


def _scripts(scenario: Scenario) -> tuple[str, ...]:
    """Lists what the LLM is made to say in a call of each dialogue. A tool's request is always scripted."""
    scripts = CallScripts(scenario, scripted=scenario.calls.replies == "scripted")
    turns = [turn for number in range(len(scenario.calls.dialogues)) for turn in scripts.call(number).turns]
    tools = scenario.turn_taking.tool_calls
    requests = [tools.request] if tools.share or any(turn.tool is not None for turn in turns) else []
    return (*requests, *(turn.reply for turn in turns if turn.reply))


def _longest_turn(scenario: Scenario) -> Generate | None:
    calls = scenario.calls
    said = [(turn.caller or "", turn.agent) for dialogue in calls.dialogues for turn in dialogue.turns]
    turns = [(words, reply if calls.replies == "scripted" else None) for words, reply in said]
    words, script = max(turns, key=lambda turn: len(turn[0]) + len(turn[1] or ""), default=("", None))
    system = opening(filled(calls.system_prompt, call=0, turn=0))
    return Generate(0, (*system, Message("user", words)), script)
