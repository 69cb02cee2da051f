"""Many listeners at once, each spoken to without a break: an ordinary run whose callers never pause."""

import math
from collections import Counter
from dataclasses import dataclass
from random import Random

from agentsim.errors import CannotRun
from agentsim.planning.bench.config import BenchConfig, BenchEngine
from agentsim.records.files import ms
from agentsim.records.turn import Turn
from agentsim.records.warnings import RunWarning, warn
from agentsim.results.statistics import ratio
from agentsim.runtime.run import play
from agentsim.runtime.setup import RunObserver, RunSetup
from agentsim.scenarios.loading import Override, with_changes
from agentsim.text_length import speaking_seconds

_SENTENCES_PER_REPLY = 3
_DIALOGUES, _REPLIES_PER_DIALOGUE = 32, 16
_PATIENCE = 30.0  # seconds, for a reply's first sound and for each later one
_ABOUT_THE_MACHINE = ("other_load", "cpu_steal", "generator_lag", "worker_restarted")  # not about an SLO


@dataclass(frozen=True, kw_only=True)
class Streams:
    """An engine at one number of streams, as bench.json holds it."""

    concurrency: int
    replies: int
    stuttered: int
    failed: int
    errors: dict[str, int]
    first_audio_ms: dict[str, float | None]
    longest_underrun_ms: float | None
    audio_per_second: float | None
    peak_memory_mb: float | None
    peak_gpu_memory_mb: float | None

    @property
    def smooth(self) -> bool:
        return self.replies > 0 and not (self.stuttered or self.failed)


def play_streams(
    engine: BenchEngine, config: BenchConfig, count: int, seconds_per_char: float
) -> tuple[Streams, list[RunWarning]]:
    """`seconds_per_char` is its cost alone. Raises CannotRun, and KeyboardInterrupt."""
    random, alone = Random(config.seed), _reply_seconds(config, 1, 0)

    def exchange() -> dict[str, str]:
        reply = "\n".join(random.choices(config.sentences, k=_SENTENCES_PER_REPLY))
        return {"caller": "Go", "duration": "0.001ms", "agent": reply}

    dialogues = [{"turns": [exchange() for _ in range(_REPLIES_PER_DIALOGUE)]} for _ in range(_DIALOGUES)]
    long_enough = config.duration > _reply_seconds(config, count, seconds_per_char)
    changes = {
        "load": {"concurrency": count, "ramp": f"{alone:.3f}s"},
        "warmup": f"{alone:.3f}s",
        **({"duration": f"{config.duration}s"} if long_enough else {"turns": count}),
        "calls": {"dialogues": dialogues, "think_time": 0},
        "turn_taking": {"endpointing": 0, "timeout": f"{_PATIENCE}s", "stall_timeout": f"{_PATIENCE}s"},
    }
    scenario = with_changes(
        engine.setup.scenario, [Override.of(*change, "bench") for change in changes.items()]
    )
    turns: list[Turn] = []
    result = play(RunSetup.of(scenario).prepared(), observer=RunObserver(turns.append)).result
    if result.interrupted:
        raise KeyboardInterrupt
    if engine.name not in result.engines:
        raise CannotRun(f"it does not fit in memory at {count} streams")

    scored, usage = [turn for turn in turns if turn.scored], result.engines[engine.name]
    errors = Counter(
        turn.error or f"silent for {_PATIENCE:g} s" for turn in scored if turn.outcome != "answered"
    )
    # A reply with no audio ranks above all the others, so a figure that lands on one has no value.
    waits = sorted(map(_first_audio, scored)) or [math.inf]
    streams = Streams(
        concurrency=count,
        replies=len(scored),
        stuttered=sum(bool(turn.underruns) for turn in scored),
        failed=errors.total(),
        errors=dict(errors),
        first_audio_ms={"p50": ms(waits[(len(waits) - 1) // 2]), "max": ms(waits[-1])},
        longest_underrun_ms=ms(max((gap for turn in scored for gap in turn.underruns), default=None)),
        audio_per_second=ratio(
            count * sum(turn.received for turn in scored),
            sum(turn.ended - turn.due for turn in scored if turn.ended is not None),
        ),
        peak_memory_mb=usage.peak_memory_mb,
        peak_gpu_memory_mb=usage.peak_gpu_memory_mb,
    )
    warnings = [one for one in result.warnings if one.code in _ABOUT_THE_MACHINE]
    if errors:
        counts = {"streams": count, "failed": streams.failed, "replies": streams.replies}
        warnings.append(warn("replies_failed", engine=engine.name, cause=next(iter(errors)), **counts))
    return streams, warnings


def streams_seconds(config: BenchConfig, count: int, seconds_per_char: float) -> float:
    """Roughly how long `play_streams` takes."""
    reply = _reply_seconds(config, count, seconds_per_char)
    return _reply_seconds(config, 1, 0) + max(config.duration, reply) + reply


def _reply_seconds(config: BenchConfig, count: int, seconds_per_char: float) -> float:
    """From one reply to the next, on an engine that serves one request at a time."""
    text, replies = " ".join(config.sentences), len(config.sentences) / _SENTENCES_PER_REPLY
    making = min(count * seconds_per_char * len(text) / replies, _SENTENCES_PER_REPLY * _PATIENCE)
    return max(speaking_seconds(text) / replies, making)


def _first_audio(turn: Turn) -> float:
    return (
        min((job.first_chunk for job in turn.jobs if job.first_chunk is not None), default=math.inf)
        - turn.due
    )
