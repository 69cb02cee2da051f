"""Plays continuous streams, as an ordinary run whose callers never pause."""

import math
from collections import Counter
from random import Random
from typing import Any

from agentsim.errors import CannotRun
from agentsim.planning.bench.config import BenchConfig
from agentsim.planning.bench.result import StreamFigures
from agentsim.planning.bench.timing import EngineTimings
from agentsim.planning.executor import BUDGET_SPENT, RunExecutor
from agentsim.planning.run_spec import RunOutcome, RunSpec
from agentsim.records.files import ms
from agentsim.records.turn import Turn
from agentsim.results.statistics import ratio
from agentsim.text_length import speaking_seconds

_SENTENCES_PER_REPLY = 3
_DIALOGUES, _REPLIES_PER_DIALOGUE = 32, 16
_SHORTEST_SCORING = 5.0  # seconds that a budget may cut it to
_TIMEOUT = 30.0  # seconds, for a reply's first sound and for each later one


def streams_run(executor: RunExecutor, engine: EngineTimings, config: BenchConfig, count: int) -> RunSpec:
    """It is scored for less than --duration if the budget is short, but for one reply a stream at least."""
    random = Random(config.seed)

    def exchange() -> dict[str, str]:
        reply = "\n".join(random.choices(config.sentences, k=_SENTENCES_PER_REPLY))
        return {"caller": "Go", "duration": "0.001ms", "agent": reply}

    dialogues = [{"turns": [exchange() for _ in range(_REPLIES_PER_DIALOGUE)]} for _ in range(_DIALOGUES)]
    text, replies = " ".join(config.sentences), len(config.sentences) / _SENTENCES_PER_REPLY
    spoken = speaking_seconds(text) / replies
    changes = {
        "load": {"concurrency": count, "ramp": f"{spoken:.3f}s", "exact_gaps": True},
        "warmup": f"{spoken:.3f}s",
        "calls": {"dialogues": dialogues, "think_time": 0},
        "turn_taking": {"endpointing": 0, "timeout": f"{_TIMEOUT}s", "stall_timeout": f"{_TIMEOUT}s"},
    }
    streams = engine.experiment.with_changes(changes, "bench")
    seconds = min(config.duration, max(streams.scoring_within(executor.budget.seconds), _SHORTEST_SCORING))
    if seconds < config.duration:
        executor.endings[BUDGET_SPENT] = None
    # A reply takes this long to make on an engine that serves one request at a time.
    made = min(count * engine.seconds_per_char * len(text) / replies, _SENTENCES_PER_REPLY * _TIMEOUT)
    length: dict[str, Any] = (
        {"duration": f"{seconds:.3f}s"} if seconds > max(spoken, made) else {"turns": count}
    )
    name = f"{engine.name} at concurrency {count}"
    return RunSpec(streams.with_changes(length, "bench"), name, keeps_turns=True, allows_errors=True)


def stream_figures(outcome: RunOutcome, count: int) -> StreamFigures:
    """Raises CannotRun if the engine was never loaded."""
    if not (usage := next(iter(outcome.result.engines.values()), None)):
        raise CannotRun(f"it does not fit in memory at {count} streams")
    scored = [turn for turn in outcome.turns if turn.scored]
    errors = Counter(
        turn.error or f"silent for {_TIMEOUT:g} s" for turn in scored if turn.outcome != "answered"
    )
    # A reply with no audio ranks above all the others, so a figure that lands on one has no value.
    waits = sorted(map(_first_audio, scored)) or [math.inf]
    listened = sum(turn.ended - turn.due for turn in scored if turn.ended is not None)
    return StreamFigures(
        concurrency=count,
        replies=len(scored),
        stuttered=sum(bool(turn.underruns) for turn in scored),
        failed=errors.total(),
        errors=dict(errors),
        first_audio_ms={"p50": ms(waits[(len(waits) - 1) // 2]), "max": ms(waits[-1])},
        longest_underrun_ms=ms(max((gap for turn in scored for gap in turn.underruns), default=None)),
        audio_per_second=ratio(count * sum(turn.received for turn in scored), listened),
        peak_memory_mb=usage.peak_memory_mb,
        peak_gpu_memory_mb=usage.peak_gpu_memory_mb,
    )


def _first_audio(turn: Turn) -> float:
    chunks = (job.first_chunk for job in turn.jobs if job.first_chunk is not None)
    return min(chunks, default=math.inf) - turn.due
