"""The callers' speech: recordings as they are, and the other lines synthesised once and cached."""

import math
import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

import anyio
import numpy as np

from agentsim.audio.audibility import up_to_last_speech
from agentsim.audio.clips import CALLER_RATE, Audio, KeyPresses, Samples
from agentsim.callers.call import Speech
from agentsim.callers.recordings import at_caller_rate, read_recording
from agentsim.engines.hardware import usable_cores
from agentsim.engines.interface import Duty, EngineSpec
from agentsim.engines.local.models.cache import cached
from agentsim.engines.resolved import listed_engine
from agentsim.errors import CannotRun
from agentsim.languages import base_language
from agentsim.records.warnings import RunWarning, warn
from agentsim.runtime.clocks import on_wall_clock
from agentsim.scenarios.calls import CallerUtterance, CallScripts
from agentsim.scenarios.schema import Scenario, expected_calls, expected_seconds
from agentsim.scenarios.voices import caller_voices, usual_voices
from agentsim.stages.router import render
from agentsim.stages.stage import Stage

_MOST_WORKERS = 4
_SPARE = 1.25  # calls with audio, over those that a run is expected to start


def caller_scripts(scenario: Scenario, scripted: bool, heard: bool) -> CallScripts:
    """Scripts the calls, and where they need audio, which is slow, only those that can be played.

    `heard` is whether a real ASR listens to them. Raises BadInput.
    """
    if scripted:
        _require_scripts(scenario)
    recorded = any(turn.audio for dialogue in scenario.calls.dialogues for turn in dialogue.turns)
    if not heard and not recorded:
        return CallScripts(scenario, scripted)
    quickest = CallScripts(scenario, scripted).typical_seconds(silence=scenario.turn_taking.endpointing)
    calls = expected_calls(scenario) * (2 + expected_seconds(scenario) / quickest)
    reach = math.ceil(_SPARE * min(calls, scenario.load.traffic.planned_calls or calls))
    return CallScripts(scenario, scripted, min(reach, scenario.load.total_calls or reach))


def recorded_speech(lines: Sequence[CallerUtterance]) -> Speech:
    """Lines with no recording get a length and no samples. Raises BadInput."""
    recordings = dict.fromkeys(line.recording for line in lines)
    heard = {recording: read_recording(recording) for recording in recordings if recording}
    speech = {line: heard[line.recording] if line.recording else Audio(line.seconds) for line in lines}
    return speech | {line: KeyPresses.of_keys(line.keys) for line in lines if line.keys}


def plan_voices(scenario: Scenario) -> list[EngineSpec]:
    """Checks the Piper engines that speak for the callers. Raises BadInput."""
    replicas = max(1, min(_MOST_WORKERS, int(usable_cores())))
    origin = scenario.origin.at("calls", "voices")
    return [
        listed_engine("piper", {"voice": voice, "replicas": replicas}, origin).spec()
        for voice in caller_voices(scenario)
    ]


def synthesised_speech(scenario: Scenario, lines: Sequence[CallerUtterance]) -> Speech:
    """Synthesises the lines that have no recording. Raises CannotRun."""
    if not any(line.needs_a_voice for line in lines):
        return {}
    names, plans = caller_voices(scenario), plan_voices(scenario)
    speech = {}
    for index, (name, plan) in enumerate(zip(names, plans, strict=True)):
        own = [line for line in lines if line.needs_a_voice and line.speaker % len(plans) == index]
        folder = _voice_folder(scenario, name)
        files = {line.text: folder / f"{sha256(line.text.encode()).hexdigest()[:32]}.wav" for line in own}
        if missing := {text: file for text, file in files.items() if not file.exists()}:
            _synthesise(plan, name, missing)
        clips = {text: _read_clip(file) for text, file in files.items()}
        speech.update({line: clips[line.text] for line in own})
    return speech


def _require_scripts(scenario: Scenario) -> None:
    why = "replies are scripted; add it, or set calls.replies to generated"
    if scenario.calls.replies == "generated":
        why = "only a real LLM can generate replies; add a line to stand in for one"
    for number, dialogue in enumerate(scenario.calls.dialogues):
        for index, turn in enumerate(dialogue.turns):
            if turn.agent is None:
                origin = scenario.origin.at("calls", "dialogues", number, "turns", index, "agent")
                raise origin.error(f"is missing, and {why}")


def _voice_folder(scenario: Scenario, voice: str) -> Path:
    """Gives a voice's cache, with a file for each line so that a longer run adds only the new ones."""
    own_file = scenario.origin.at("calls", "voices").path(voice)
    version = f" {own_file} {own_file.stat().st_mtime_ns}" if own_file.is_file() else ""
    return cached(f"callers {voice}{version}", lambda folder: None)


def _synthesise(plan: EngineSpec, voice: str, files: dict[str, Path]) -> None:
    from rich.console import Console  # slow to import, and a prediction has no use for it
    from rich.markup import escape
    from rich.progress import Progress

    async def say(stage: Stage, text: str) -> None:
        chunks = await render(stage, text, patience=math.inf)
        parts = [at_caller_rate(chunk.samples, chunk.rate) for chunk in chunks if chunk.samples is not None]
        _write_clip(files[text], np.concatenate(parts or [np.zeros(CALLER_RATE // 2, np.int16)]))
        progress.advance(progress.task_ids[0])

    async def say_all() -> None:
        async with plan.open(Duty()) as engine, anyio.create_task_group() as tasks:
            stage = Stage(engine)
            for text in files:
                tasks.start_soon(say, stage, text)

    try:
        plan.prepare(Duty())
        with Progress(console=Console(stderr=True)) as progress:
            progress.add_task(f"Synthesising callers once, in {escape(Path(voice).stem)}", total=len(files))
            on_wall_clock(say_all)
    except CannotRun as error:
        raise CannotRun(
            f"the callers' voice {voice}, which calls.voices or recordings can replace: {error}"
        ) from None


def _write_clip(path: Path, samples: Samples) -> None:
    """Writes a clip whole or not at all, though another run may be writing the same line."""
    import soundfile

    draft = path.with_suffix(f".{uuid4().hex}.draft")
    try:
        soundfile.write(draft, samples, CALLER_RATE, format="WAV")
        draft.replace(path)
    except (OSError, soundfile.LibsndfileError):
        fix = "Make room there, or set AGENTSIM_CACHE to another folder."
        raise CannotRun(f"cannot write the callers' speech in {path.parent}. {fix}") from None
    finally:
        draft.unlink(missing_ok=True)


def _read_clip(path: Path) -> Audio:
    import soundfile

    try:
        samples, rate = soundfile.read(path, dtype="int16")
    except soundfile.LibsndfileError:
        raise CannotRun(f"{path} is damaged. Delete it, and it will be synthesised again.") from None
    return Audio.of(up_to_last_speech(samples, rate), rate)


def dialogue_warnings(scenario: Scenario, heard: bool) -> list[RunWarning]:
    """Warns of whatever in the user's dialogues is not played as it was written."""
    places = scenario.origin.places.values()
    read = dict.fromkeys(note for place in places for note in place.read)
    warnings = [warn("files_read", note=note) for note in read]
    warnings += [warn("transcripts", note=note) for place in places for note in place.notes]
    turns = (turn for dialogue in scenario.calls.dialogues for turn in dialogue.turns)
    if not heard and any(turn.audio and not turn.caller for turn in turns):
        warnings.append(warn("no_caller_text"))
    return warnings


def accent_warnings(scenario: Scenario, speech: Speech) -> list[RunWarning]:
    language = base_language(scenario.language)
    foreign = [
        voice
        for voice in scenario.calls.voices or ()
        if (named := re.match(r"([a-z]+)_[A-Z]+-", Path(voice).name))
        and named[1] != usual_voices().get(language, (language,))[0].partition("_")[0]
    ]
    if not speech or not foreign:
        return []
    return [warn("caller_language", voice=Path(foreign[0]).stem, language=scenario.language)]
