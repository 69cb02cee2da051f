"""The few figures of a turn by which runs of the same calls are set side by side."""

from typing import NamedTuple

from agentsim.records.files import ms
from agentsim.records.turn import STAGES, RequestTiming, Turn, Work
from agentsim.results.breakdown import breakdown


class TurnFigures(NamedTuple):
    """Times are in ms. It is a tuple so that a kept run spends one short row on each turn."""

    call: int
    turn: int
    scored: bool
    silence: float | None  # None for a turn with no reply
    stages: tuple[float, ...]  # each stage's part of that, with the wait in its queue
    first_audio: float | None  # from when the first sentence was sent to the TTS
    given_up: bool  # whether that sentence ended with no audio
    running: float  # the TTS's time, over the sentences that it finished
    audio: float  # and the speech that they made

    @property
    def key(self) -> tuple[int, int]:
        """This is the same in every run of the scenario, whatever the engines and the load."""
        return self.call, self.turn


def turn_figures(turn: Turn) -> TurnFigures:
    parts = {} if turn.silence is None else breakdown(turn)
    sentences = sentences_of(turn)
    first, work = next(iter(sentences), None), finished_work(sentences)
    waited = None if first is None or first.first_chunk is None else first.first_chunk - first.queued
    return TurnFigures(
        turn.call,
        turn.turn,
        turn.scored,
        ms(turn.silence),
        tuple(ms(parts.get(stage, 0.0) + parts.get(f"{stage}_queue", 0.0)) or 0.0 for stage in STAGES),
        ms(waited),
        first is not None and waited is None and not is_finished(first),
        ms(work.running) or 0.0,
        ms(work.audio) or 0.0,
    )


def sentences_of(turn: Turn) -> list[RequestTiming]:
    return [job for job in turn.jobs if job.stage == "tts"]


def is_finished(job: RequestTiming) -> bool:
    return not job.cancelled and job.error is None and job.ended is not None


def finished_work(jobs: list[RequestTiming]) -> Work:
    work = Work()
    for job in filter(is_finished, jobs):
        work.add(job)
    return work
