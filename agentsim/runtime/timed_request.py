"""One request timed outside any call, for a run's baseline, for calibration and for `agentsim bench`."""

from dataclasses import dataclass, field

import anyio

from agentsim.audio.clips import Audio
from agentsim.callers.playback import Playback
from agentsim.engines.interface import Chunk, Request
from agentsim.records.turn import RequestTiming
from agentsim.stages.stage import RequestFailed, Stage


@dataclass
class TimedRequest:
    request: Request
    timing: RequestTiming
    previous: Request | None = None  # in its call, and so what an LLM may still have in its cache
    chunks: list[tuple[float, float]] = field(
        default_factory=list
    )  # when each came, and its seconds of audio
    playback: Playback = field(default_factory=Playback)
    error: str | None = None


async def time_request(
    stage: Stage,
    request: Request,
    patience: float | None = None,
    recording: list[Audio] | None = None,
    queued: float | None = None,
) -> TimedRequest:
    """A request that fails, or takes longer than `patience`, comes back with an `error`.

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
