"""A scenario's work as single requests, timed outside any call for a baseline, calibration or a bench."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import anyio

from agentsim.audio.clips import Audio
from agentsim.callers.call import Speech
from agentsim.callers.listening import Playback
from agentsim.engines.interface import Chunk, Generate, Request, Speak, Transcribe
from agentsim.pipeline.turn import History
from agentsim.records.turn import STAGES, RequestTiming, StageName
from agentsim.scenarios.calls import Call, CallScripts
from agentsim.scenarios.schema import Scenario
from agentsim.stages.phrasing import as_spoken
from agentsim.stages.stage import RequestFailed, Stage

# What is spoken where replies are generated and the dialogues give none.
_STAND_IN = "Sure. I can help you with that today. It should only take a moment, so please stay on the line."
_MOST_CALLS = 48
_MOST_TURNS = 200  # of a call, since each turn's request holds all the turns before it


@dataclass
class TimedRequest:
    request: Request
    timing: RequestTiming
    previous: Request | None = None  # in its call, and so what an LLM may still have in its cache
    chunks: list[tuple[float, float]] = field(default_factory=list)  # when each came, and its audio's length
    playback: Playback = field(default_factory=Playback)
    error: str | None = None


async def time_request(
    stage: Stage,
    request: Request,
    patience: float | None = None,
    recording: list[Audio] | None = None,
    queued: float | None = None,
) -> TimedRequest:
    """Times one request. If it fails, or takes longer than `patience`, it comes back with an `error`.

    Its audio is added to `recording`. `queued` is for speech that is sent as it is spoken: when it will end.
    """
    timed = TimedRequest(request, stage.job(queued=queued))

    def take(chunk: Chunk) -> None:
        timed.chunks.append((anyio.current_time(), chunk.seconds if isinstance(chunk, Audio) else 0.0))
        if isinstance(chunk, Audio):
            timed.playback.add(chunk, anyio.current_time())
            if recording is not None:
                recording.append(chunk)

    try:
        with anyio.fail_after(patience):
            await stage.serve(request, timed.timing, take)
    except TimeoutError:
        timed.error = f"not finished after {patience:g} s"
    except RequestFailed:
        timed.error = timed.timing.error
    return timed


def requests_by_call(scenario: Scenario, speech: Speech) -> dict[StageName, list[list[Request]]]:
    """Gives each stage's requests in a deal of calls with negative numbers, which no run plays."""
    scripts = CallScripts(scenario)
    numbers = range(-min(_MOST_CALLS, len(scenario.calls.dialogues)), 0)
    calls = [_requests(scenario, speech, scripts.call(number)) for number in numbers]
    return {stage: [call[stage] for call in calls] for stage in STAGES}


def at_sizes(calls: Iterable[Iterable[Request]], *fractions: float) -> list[Request]:
    """Picks the requests at those fractions of the way from the smallest to the largest."""
    ranked = sorted((request for call in calls for request in call), key=_size)
    return [ranked[round(fraction * (len(ranked) - 1))] for fraction in fractions]


def _requests(scenario: Scenario, speech: Speech, call: Call) -> dict[StageName, list[Request]]:
    requests: dict[StageName, list[Request]] = {stage: [] for stage in STAGES}
    history = History(scenario.calls.system_prompt)
    speaks = not all(turn.line.keys for turn in call.turns[:_MOST_TURNS])
    for number, turn in enumerate(call.turns[:_MOST_TURNS]):
        reply = turn.reply or _STAND_IN
        history.add("user", turn.line.text)
        if not (turn.line.keys and speaks):  # an ASR needs something to be timed on
            requests["asr"].append(Transcribe(call.number, speech[turn.line], turn.line.text))
        requests["llm"].append(Generate(call.number, history.prompt(call.number, number), reply))
        requests["tts"] += (Speak(call.number, text) for text in as_spoken(scenario, reply))
        history.add("assistant", reply)
    return requests


def _size(request: Request) -> float:
    match request:
        case Transcribe():
            return request.audio.seconds
        case Generate():
            return len(request.script or "")
        case Speak():
            return len(request.text)
