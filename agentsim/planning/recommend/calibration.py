"""With no profile to search by, this machine is measured into one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

from agentsim.engines.hardware import usable_cores
from agentsim.errors import AgentsimError
from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.planning.recommend.ratings import Requirements
from agentsim.planning.recommend.voices import VoiceOption
from agentsim.profiles.files import load_profile
from agentsim.records.files import write_json
from agentsim.records.turn import STAGES
from agentsim.runtime.clocks import on_signals

_SHARE = 0.7  # of a budget
_SECONDS = 120  # less than `calibrate` takes, since there are several voices to get through


def try_fetching(
    experiment: Experiment, voices: Sequence[VoiceOption], needs: Requirements
) -> list[VoiceOption]:
    """One that cannot run here gets the reason, and one that the requirements bar is never fetched."""
    experiment.with_changes({"tts": "0ms"}).setup().prepared()  # a fault of the ASR or the LLM is no voice's
    fetched = []
    for voice in voices:
        problem = f"{voice.name} was not calibrated" if needs.bars(voice.name, voice.traits) else None
        try:
            voiced = experiment.with_changes({"tts": {"engine": voice.name}}, "--tts")
            if problem is None and not voiced.setup().prepared().fits:
                problem = f"{voice.name} does not fit in this machine's memory"
        except AgentsimError as error:
            problem = str(error).rstrip(".")
        fetched.append(replace(voice, problem=problem))
    return fetched


def calibrated(executor: RunExecutor, experiment: Experiment, voices: Sequence[VoiceOption]) -> Experiment:
    """Calibrates on one thread, and on a stage's share of the cores or else two. Raises Stopped."""
    from agentsim.profiles.calibration.rounds import calibrate  # here, since its SciPy is slow to import

    assert executor.folder
    executor.check()
    names = [voice.name for voice in voices if not voice.problem]
    if background := experiment.scenario.tts.background:
        names.append(background.engine)
    scenarios = [experiment.with_changes({"tts": {"engine": name}}, "--tts").scenario for name in names]
    cores = max(1, int(usable_cores()))
    threads = sorted({1, min(cores, max(2, cores // len(STAGES)))})
    path, within = executor.folder / "profile.json", _SHARE * executor.budget.left
    with on_signals(_interrupt):
        profile = calibrate(scenarios, "the calibrated machine", _SECONDS, executor.say, threads, within)
        write_json(path, profile)
    executor.say(f"Next time, skip this with --profile {path}")
    return replace(experiment, profile=load_profile(path))


def _interrupt() -> NoReturn:
    raise KeyboardInterrupt
