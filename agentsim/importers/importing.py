"""Writes imported calls to a folder: the result that a run would leave, and a scenario."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import yaml

from agentsim.importers.logs import Logs, describe_skipped
from agentsim.importers.pairing import PATIENCE, turns_of
from agentsim.importers.replay import replayable, scenario_keys
from agentsim.readers.document import Document
from agentsim.records import journal
from agentsim.records.facts import EngineFacts
from agentsim.records.files import write_json, write_text
from agentsim.records.run import Run
from agentsim.records.turn import Turn
from agentsim.records.turn_log import TurnLog
from agentsim.records.warnings import RunWarning, warn
from agentsim.reports.saved import save_result
from agentsim.results.model import Result
from agentsim.results.summary import summarise
from agentsim.results.tally import Tally
from agentsim.scenarios.loading import Override, build_scenario

SCENARIO = "scenario.yaml"

_FEW = 0.1  # of the turns: with more of them untimed, the rest cannot stand for all
_HEADING = """\
# The calls that `agentsim import` read, as they arrived. Its engines take as long as the log's did, at any
# load. To see what more traffic does, name your own servers or engines as asr, llm and tts.
"""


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
        conversations = self._logs.conversations
        origin = conversations[0].call.began
        turns = [
            turn for number, paired in enumerate(conversations) for turn in turns_of(number, paired, origin)
        ]
        turns.sort(key=lambda turn: turn.due)
        run = self._record(turns, origin)
        tally = Tally(run, drawn=True)
        with closing(TurnLog(folder)) as log:
            for turn in turns:
                tally.add(turn)
                log.write(turn, run.origin)
        run.warnings += self._warnings(tally)
        result = summarise(run, tally)
        write_text(folder / SCENARIO, _as_yaml(self._keys))
        write_json(folder / journal.SCENARIO, self._resolved)
        save_result(folder, result, tally)
        return result

    def _record(self, turns: list[Turn], origin: float) -> Run:
        stays = [
            (paired.call.began - origin, paired.call.ended - origin) for paired in self._logs.conversations
        ]
        ended = max(turns[-1].due, *(until for _, until in stays))
        stages = {job.engine: job.stage for turn in turns for job in turn.jobs}
        run = Run(
            basis="imported",
            scenario=self.scenario.summary(),
            machine=None,
            slo={name: limit for name, limit in self.scenario.slo if limit is not None},
            capacity={},
            imported=self._describe(),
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

    def _describe(self) -> dict[str, Any]:
        logs = self._logs
        return {
            "frameworks": sorted({paired.call.framework for paired in logs.conversations}),
            "files": logs.files,
            "calls": len(logs.conversations),
            "calls_in_scenario": len(self._replayed),
            "redacted": logs.redacted,
            "skipped": logs.skipped,
        }

    def _warnings(self, tally: Tally) -> Iterator[RunWarning]:
        logs = self._logs
        yield from (warn("files_read", note=note) for note in logs.read_as)
        yield warn("logged_silence")
        if unanswered := tally.outcomes["timed_out"]:
            advice = (
                f"In a log, that is no reply for {PATIENCE:g} s before the caller spoke again or hung up."
            )
            yield warn("timed_out_turns", count=unanswered, turns=tally.scored, advice=advice)
        if logs.untimed_share > _FEW:
            yield warn("untimed_replies", share=logs.untimed_share)
        if logs.skipped:
            yield warn("skipped_records", skipped=describe_skipped(logs.skipped))
        if len(self._replayed) < (calls := len(logs.conversations)):
            yield warn("part_replayed", calls=calls, replayed=len(self._replayed))


def _as_yaml(keys: dict[str, Any]) -> str:
    """Writes the scenario with its calls last, below all that a person would edit."""
    ordered = dict(sorted(keys.items(), key=lambda item: item[0] in ("load", "calls")))
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return _HEADING + yaml.dump(ordered, Dumper=dumper, sort_keys=False, allow_unicode=True, width=110)
