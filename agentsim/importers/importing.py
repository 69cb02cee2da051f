"""Writes imported calls to a folder: the result that a run would leave, and a scenario that replays them."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
import yaml

from agentsim.engines.forwarded import scenario_summary
from agentsim.importers.filler import filler_sentence
from agentsim.importers.logged import LoggedCall, LoggedTurn
from agentsim.importers.logs import Logs, describe_skipped
from agentsim.importers.pairing import PATIENCE, turns_of
from agentsim.languages import base_language
from agentsim.readers.document import Document
from agentsim.records import journal
from agentsim.records.facts import EngineFacts
from agentsim.records.files import write_json, write_text
from agentsim.records.journal import append_turns, begin_turn_log
from agentsim.records.run import Run
from agentsim.records.turn import STAGES, Turn
from agentsim.records.warnings import RunWarning, warn
from agentsim.reports.saved import save_result
from agentsim.results.model import Result
from agentsim.results.summary import summarise
from agentsim.results.tally import Tally
from agentsim.scenarios.loading import Override, build_scenario
from agentsim.scenarios.turn_taking import TurnTaking
from agentsim.scenarios.units import format_duration
from agentsim.scenarios.voices import usual_voices
from agentsim.text_length import CHARS_PER_SECOND, has_words

_LINES_AT_ONCE = 256
SCENARIO = "scenario.yaml"

_FEW = 0.1  # of the turns: with more of them untimed, the rest cannot stand for all
_VERY_FEW = 0.01  # of the turns: with more of them timed short, the figures themselves flatter
_HEADING = """\
# The calls that `agentsim import` read, as they arrived. Its engines take as long as the log's did, at any
# load. To see what more traffic does, name your own servers or engines as asr, llm and tts.
"""
# Past any of these, the scenario holds the busiest hour. They keep its file within a scenario's own limits.
MAX_REPLAYED_TURNS = 20_000
MAX_REPLAYED_BYTES = 10_000_000  # of words
MAX_REPLAYED_DAYS = 31

_HOUR = 3600.0
_DIALOGUE_TOKENS = 1024  # half of the default context
_USUAL_LINE, _USUAL_REPLY = 22, 48  # characters, where a log has no words to go by
_LONGEST_LINE = 60.0  # seconds of filler


class Import:
    """Checks the logs' scenario when it is made, and writes nothing before `save`. Raises BadInput."""

    def __init__(self, logs: Logs, overrides: Sequence[Override] = ()) -> None:
        self._logs = logs
        self._replayed = replayable(logs.conversations)
        keys = scenario_keys(self._replayed)
        self.scenario = build_scenario(Document.of_file(_as_yaml(keys), Path(SCENARIO)), overrides)
        self._resolved = self.scenario.resolved()
        changed = {str(override.key[0]) for override in overrides} & self._resolved.keys()
        self._keys = keys | {key: self._resolved[key] for key in sorted(changed)}

    def save(self, folder: Path) -> Result:
        calls = self._logs.conversations
        turns = turns_of(calls)
        run = self._record(turns)
        tally = _tallied(run, turns)
        begin_turn_log(folder).close()
        for first in range(0, len(turns), _LINES_AT_ONCE):
            append_turns(folder, turns[first : first + _LINES_AT_ONCE], run.origin)
        run.warnings += self._warnings(tally)
        result = summarise(run, tally)
        # A pass must hold even if the replies that the log does not time in full were the slowest.
        doubtful = sum(reply.doubtful for call in calls for reply in call.replies)
        if result.verdict == "pass" and doubtful:
            at_worst = _tallied(run, turns_of(calls, at_worst=True))
            if summarise(run, at_worst).verdict != "pass":
                run.warnings.append(warn("untimed_tail", count=doubtful, turns=at_worst.scored))
                result = summarise(run, tally)
        write_text(folder / SCENARIO, _as_yaml(self._keys))
        write_json(folder / journal.SCENARIO, self._resolved)
        save_result(folder, result, tally)
        return result

    def _record(self, turns: list[Turn]) -> Run:
        logs, calls = self._logs, self._logs.conversations
        stays = [(call.began - calls[0].began, call.ended - calls[0].began) for call in calls]
        ended = max(turns[-1].due, *(until for _, until in stays))
        stages = {job.engine: job.stage for turn in turns for job in turn.jobs}
        run = Run(
            basis="imported",
            scenario=scenario_summary(self.scenario),
            machine=None,
            slo={name: limit for name, limit in self.scenario.slo if limit is not None},
            capacity={},
            imported={
                "frameworks": sorted({call.framework for call in calls}),
                "files": logs.files,
                "calls": len(calls),
                "calls_in_scenario": len(self._replayed),
                "redacted": logs.redacted,
                "skipped": logs.skipped,
            },
            engines=[
                EngineFacts(name, stage, "imported", model=name.partition(" ")[2] or None, server=True)
                for name, stage in sorted(stages.items())
            ],
            scored_until=ended,
            ended=ended,
            calls_started=len(stays),
            mean_calls=sum(until - began for began, until in stays) / ended if ended else None,
        )
        for stay in stays:
            run.stays.extend(stay)
        return run

    def _warnings(self, tally: Tally) -> Iterator[RunWarning]:
        calls, skipped = self._logs.conversations, self._logs.skipped
        for kind, count in Counter(call.read_as for call in calls).items():
            yield warn("files_read", note=f"Read {count:,} call{'s' * (count > 1)} from {kind}.")
        yield warn("logged_silence")
        if unanswered := tally.outcomes["timed_out"]:
            advice = (
                f"In a log, that is no reply for {PATIENCE:g} s before the caller spoke again or hung up."
            )
            yield warn("timed_out_turns", count=unanswered, turns=tally.scored, advice=advice)
        if (share := skipped.get("no_latency", 0) / sum(len(call.exchanges) for call in calls)) > _FEW:
            yield warn("untimed_replies", share=share)
        understated = [
            call.framework for call in calls for reply in call.replies if reply.latency and reply.understated
        ]
        if (share := len(understated) / max(1, tally.scored)) > _VERY_FEW:
            yield warn(f"understated_silence:{_commonest(understated)}", share=share)
        if skipped:
            yield warn("skipped_records", skipped=describe_skipped(skipped))
        if len(self._replayed) < len(calls):
            yield warn("part_replayed", calls=len(calls), replayed=len(self._replayed))


def _tallied(run: Run, turns: list[Turn]) -> Tally:
    tally = Tally(run)
    for turn in turns:
        tally.add(turn)
    return tally


def _as_yaml(keys: dict[str, Any]) -> str:
    """Writes the scenario with its calls last, below all that a person would edit."""
    ordered = dict(sorted(keys.items(), key=lambda item: item[0] in ("load", "calls")))
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return _HEADING + yaml.dump(ordered, Dumper=dumper, sort_keys=False, allow_unicode=True, width=110)


def replayable(calls: Sequence[LoggedCall]) -> Sequence[LoggedCall]:
    """Keeps all the calls, which are in order of arrival, or else as much of the busiest hour as fits."""
    starts = [call.began for call in calls]
    if _fitting(calls) == len(calls) and starts[-1] - starts[0] <= MAX_REPLAYED_DAYS * 86400:
        return calls
    turns = [0, *accumulate(len(call.exchanges) for call in calls)]
    hours = ((first, bisect_left(starts, start + _HOUR)) for first, start in enumerate(starts))
    first, last = max(hours, key=lambda hour: turns[hour[1]] - turns[hour[0]])
    return calls[first : first + max(1, _fitting(calls[first:last]))]


def scenario_keys(calls: Sequence[LoggedCall]) -> dict[str, Any]:
    usual = _commonest(repr(call.turn_taking) for call in calls)
    turn_taking = dict(next(call.turn_taking for call in calls if repr(call.turn_taking) == usual))
    if "preset" in turn_taking:  # the logged delays hold the long waits, and whatever the framework lagged
        turn_taking |= {"long_wait": {"share": "0%"}, "framework": {"processes": "per_call"}}
    greetings = [call.greeting for call in calls if call.greeting]
    if len(greetings) > len(calls) / 2:
        turn_taking["greeting"] = _commonest(greetings)
    language = base_language(_commonest(call.language for call in calls))
    prompt = _commonest(call.prompt for call in calls)
    lengths = [len(reply.text) for call in calls for reply in call.replies if reply.text]
    stand_in = filler_sentence(median_low(lengths or [_USUAL_REPLY]))
    return {
        "name": "imported",
        "language": language if language in usual_voices() else "en",
        **{stage: f"logged-{stage}" for stage in STAGES},
        "engines": _logged_engines(calls, TurnTaking.model_validate(turn_taking)) | _room_for(prompt),
        "turn_taking": turn_taking,
        "load": {"arrivals": [_rounded(call.began - calls[0].began) for call in calls]},
        "calls": {
            "order": "listed",
            "variants": 1,
            "system_prompt": prompt,
            "dialogues": [{"turns": [_turn(turn, stand_in) for turn in call.exchanges]} for call in calls],
        },
    }


def _logged_engines(calls: Sequence[LoggedCall], rules: TurnTaking) -> dict[str, Any]:
    """Fits modelled engines whose delays add up to the log's silence, at the median and at p95.

    Draws for three stages would not keep the tail, since real stages are slow together. So the ASR and the
    TTS take their medians, and the LLM takes the rest with all of the spread.
    """
    answered = [(turn.said, turn.reply) for call in calls for turn in call.exchanges if turn.reply]
    heard = [said.transcribed - said.ended - rules.asr_waits for said, _ in answered if said.transcribed]
    asr = max(0.0, median_low(heard or [0.0]))
    tts = max(0.0, median_low([reply.began - reply.tts.began for _, reply in answered if reply.tts] or [0.0]))
    llm_starts = max(rules.asr_waits + asr, 0.0 if rules.early_llm else rules.endpointing)
    passes = [
        (reply.latency - llm_starts - tts - (reply.tool or 0.0)) / (2 if reply.tool else 1)
        for _, reply in answered
        if reply.latency
    ]
    usual, slow = (_rounded(max(0.001, seconds)) for seconds in np.percentile(passes or [0], [50, 95]))
    delays = {"asr": _rounded(asr), "llm": {"median": usual, "p95": slow}, "tts": _rounded(tts)}
    modelled = {"kind": "modelled", "source": "calibrated"}
    return {f"logged-{stage}": modelled | {"stage": stage, "fixed": delays[stage]} for stage in STAGES}


def _room_for(prompt: str) -> dict[str, Any]:
    """Widens the built-in LLM's context for a long prompt, at 3 bytes or more to a token."""
    tokens = len(prompt.encode()) // 3
    if tokens <= _DIALOGUE_TOKENS:
        return {}
    return {"smollm": {"kind": "llama-cpp", "context": tokens + _DIALOGUE_TOKENS}}


def _turn(exchange: LoggedTurn, stand_in: str) -> dict[str, str]:
    """Writes one turn, with filler for words that the log lacks and for a reply that never came."""
    said, reply = exchange.said, exchange.reply
    length = round(min(said.seconds, _LONGEST_LINE) * CHARS_PER_SECOND) or _USUAL_LINE
    if reply and reply.ended and reply.ended - reply.began > 0.5:
        stand_in = filler_sentence(round(min(reply.ended - reply.began, _LONGEST_LINE) * CHARS_PER_SECOND))
    times = {
        "duration": said.seconds if said.began and said.seconds >= 0.001 else None,
        "tool": reply.tool if reply else None,
        "think": exchange.think,
        "interrupt_after": exchange.interrupt_after,
    }
    return {
        "caller": said.text or filler_sentence(length),
        "agent": reply.text.strip() if reply and has_words(reply.text) else stand_in,
        **{key: _rounded(seconds) for key, seconds in times.items() if seconds is not None},
    }


def _fitting(calls: Sequence[LoggedCall]) -> int:
    """Counts the calls, from the first, that one scenario holds."""
    turns = accumulate(len(call.exchanges) for call in calls)
    sizes = accumulate(sum(len(said.text.encode()) for said in call.speech) for call in calls)
    return min(bisect_right([*turns], MAX_REPLAYED_TURNS), bisect_right([*sizes], MAX_REPLAYED_BYTES))


def _commonest(texts: Iterable[str]) -> str:
    return next((text for text, _ in Counter(filter(None, texts)).most_common(1)), "")


def _rounded(seconds: float) -> str:
    return format_duration(round(seconds, 3))
