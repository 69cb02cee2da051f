"""Reads log files as calls, with a count of all that was left out."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_low
from typing import Any

from agentsim.errors import BadInput
from agentsim.importers import livekit, pipecat, pipecat_log, tabulated
from agentsim.importers.filler import filler
from agentsim.importers.log_lines import PREFIX, shipped
from agentsim.importers.logged import FRAMEWORKS, LONGEST_DELAY, AgentSpeech, LoggedCall
from agentsim.importers.named_field import LatencyField
from agentsim.importers.pairing import PATIENCE, count_losses, pair_turns
from agentsim.readers import turn_tables
from agentsim.readers.document import Document, data_file
from agentsim.readers.fields import Fields, as_fields, find, read_json, values_at
from agentsim.readers.text import files_under, read_text

MAX_LOG_BYTES = 250_000_000  # of one file, unpacked

REASONS = {name: text.format(patience=PATIENCE) for name, text in data_file(__file__, "skipped.yaml").items()}
_TABLES, _YAML = {".csv", ".tsv"}, {".yaml", ".yml"}
_SUFFIXES = {".json", ".jsonl", ".ndjson", ".log", ".txt", *_YAML}
_WANTED = (
    "name LiveKit's session reports or log, Pipecat's traces or DEBUG log, or call reports from Vapi, "
    "Retell, ElevenLabs, Dograh, Bolna or Home Assistant. For any other log, give --latency-field, and give "
    "a benchmark's results to `agentsim calibrate SCENARIO --from`"
)
_YAML_EVENTS = re.compile(r"(?m)^[- ]*events: *\n\s*- ")
_ALL_JSON = re.compile(r'[\s\[]*\{\s*"')
_YEARS_APART = 5 * 365 * 86400  # a call this far from the others was timed by a wrong clock


@dataclass(frozen=True)
class Logs:
    conversations: list[LoggedCall]  # paired, and in order of arrival
    files: int
    skipped: dict[str, int]
    redacted: bool


def read_logs(paths: Sequence[Path], redact: bool = False, latency_field: str | None = None) -> Logs:
    """Reads the calls in these files and folders, and pairs their turns. Raises BadInput."""
    logs = _Reader()
    if latency_field is None:
        for path in (files := _log_files(paths, _SUFFIXES)):
            logs.read(read_text(path, limit=MAX_LOG_BYTES), path)
    else:
        logs.read_field(LatencyField(latency_field), files := _log_files(paths, _SUFFIXES | _TABLES))
    skipped, calls = logs.skipped, logs.calls()
    everyone = [pair_turns(_redacted(call) if redact else call, skipped) for call in calls]
    count_losses(everyone)
    conversations = [call for call in everyone if call.exchanges]
    replies = [reply for call in conversations for reply in call.replies]
    skipped["no_turns"] = len(everyone) - len(conversations)
    skipped["no_latency"] = sum(reply.latency is None for reply in replies)
    counts = {reason: skipped[reason] for reason in REASONS if skipped[reason]}
    named = f"{paths[0]}{' and the rest' if paths[1:] else ''}"
    why = f" {describe_skipped(counts)}" if counts else ""
    if not conversations:
        fix = "; export whole calls" if calls else f", since no latency was found; {_WANTED}"
        raise BadInput(f"{named}: no turn can be scored{fix}.{why}")
    # Scoring only the unanswered turns would say that nobody ever got a reply.
    if replies and len(replies) == skipped["no_latency"]:
        fix = FRAMEWORKS[conversations[0].framework]["if_no_latency"]
        raise BadInput(f"{named}: no turn can be scored, since the log holds no latency. {fix}.{why}")
    return Logs(conversations, len(files), counts, redact)


def describe_skipped(skipped: dict[str, int]) -> str:
    return f"Skipped: {'; '.join(f'{REASONS[reason]} ({count:,})' for reason, count in skipped.items())}."


def _log_files(paths: Sequence[Path], suffixes: set[str]) -> list[Path]:
    """Lists each log file once, with folders opened."""
    found = []
    for path in paths:
        inside = (file for file in files_under(path) if suffixes & _suffixes(file))
        if not (files := sorted(inside) if path.is_dir() else [path]):
            raise BadInput(f"{path}: holds no {', '.join(sorted(suffixes))} file; name the logs themselves")
        found += files
    return list({path.absolute(): path for path in found}.values())


class _Reader:
    """Gathers calls across files, since a call's spans may lie in several and a report in more than one."""

    def __init__(self) -> None:
        self._calls: dict[object, LoggedCall] = {}
        self._spans: dict[str, pipecat.TraceSpan] = {}
        self._latest = 1.0  # the end of the calls so far
        self.skipped: Counter[str] = Counter()

    def read(self, text: str, path: Path) -> None:
        known = others = 0
        inner: list[str] = []
        damaged: list[int] = []
        for value in _values(text, path, damaged):
            # A list may be one call's messages.
            found = list(find(Fields(items=value) if isinstance(value, list) else value, _is_of_a_call))
            for record in found:
                self._add(record)
            known, others = known + len(found), others + (not found)
            inner += () if known else shipped(value)
        # An agent's own log quotes JSON now and then. A shipper's is all JSON, and most records hold a line.
        if not known and len(inner) > others / 2 and _ALL_JSON.match(text):
            self.read("\n".join(inner), path)
        elif not known and (
            calls := livekit.read_metrics_log(text) or pipecat_log.read_debug_log(text, str(path))
        ):
            for number, call in enumerate(calls):
                self._add_call((number, call.began, call.ended), call)
        else:
            self.skipped.update(damaged=len(damaged), not_a_log=others, empty_file=int(not known + others))

    def read_field(self, field: LatencyField, files: Sequence[Path]) -> None:
        records = []
        for path in files:
            text, damaged, suffixes = read_text(path, limit=MAX_LOG_BYTES), list[int](), _suffixes(path)
            values = [] if suffixes & _TABLES else list(_values(text, path, damaged, bool(suffixes & _YAML)))
            records.append([*(values_at(values, "") if values else field.rows_in(text, path))])
            self.skipped["damaged"] += len(damaged)
        for table in field.tables(records):
            call = tabulated.read_call(table, self._latest, field.path)
            # Reports of one call begin alike, and records that each hold a part of it do not.
            first = next(filter(None, (turn.number("latency") for turn in table.turns)), None)
            self._add_call((table.call.words("id") or object(), first), call)

    def calls(self) -> list[LoggedCall]:
        """Lists the calls in order of arrival, without those that a wrong clock timed."""
        calls = [*self._calls.values(), *pipecat.read_traces(self._spans.values(), self.skipped)]
        spoken = [call for call in calls if call.speech]
        middle = median_low([call.began for call in spoken or calls] or [0.0])
        for index, call in enumerate(calls):
            if call.failure and not call.speech and abs(call.began - middle) >= _YEARS_APART:
                calls[index] = replace(call, began=middle, ended=middle)  # it never began, so it has no date
        dated = [call for call in calls if abs(call.began - middle) < _YEARS_APART > abs(call.ended - middle)]
        self.skipped["impossible_time"] += len(calls) - len(dated)
        return sorted(map(self._possible, dated), key=lambda call: call.began)

    def _add(self, record: Fields) -> None:
        if table := turn_tables.tabulate(record):
            identity = table.call.words("id") or repr(record if "started" in table.call else table.turns)
            self._add_call((table.platform, identity), tabulated.read_report(table, record, self._latest))
        elif livekit.is_report(record):
            session = livekit.SessionReport(record, self.skipped)
            self._add_call(session.identity, session.call())
        elif (span := pipecat.read_span(record)) is None:
            self.skipped["no_times"] += 1
        elif span.name in pipecat.NAMES:
            self.skipped["duplicate"] += self._spans.setdefault(span.id, span) is not span

    def _add_call(self, identity: object, call: LoggedCall | None) -> None:
        if call is None:
            self.skipped["no_times"] += 1
            return
        self.skipped["duplicate"] += identity in self._calls
        self._calls[identity] = max(call, self._calls.get(identity, call), key=lambda copy: copy.ended)
        self._latest = max(self._latest, call.ended)

    def _possible(self, call: LoggedCall) -> LoggedCall:
        for index, said in enumerate(call.speech):
            if isinstance(said, AgentSpeech) and (said.latency or 0) >= LONGEST_DELAY:
                call.speech[index] = replace(said, latency=None)
                self.skipped["impossible_time"] += 1
        return call


def _values(text: str, path: Path, damaged: list[int], is_yaml: bool = False) -> Iterable[Any]:
    """Reads a log's JSON or YAML, and adds the line of each record that is not whole to `damaged`."""
    if is_yaml or _YAML_EVENTS.search(text):
        return [as_fields(Document.of_file(text, path).data)]
    return (value for _, value in read_json(PREFIX.sub("", text), str(path), damaged))


def _suffixes(path: Path) -> set[str]:
    return set(map(str.lower, path.suffixes))


def _is_of_a_call(record: Fields) -> bool:
    return pipecat.is_span(record) or livekit.is_report(record) or bool(turn_tables.platform_of(record))


def _redacted(call: LoggedCall) -> LoggedCall:
    """Replaces all of a call's words with filler, which is English whatever the call was."""
    speech = [replace(said, text=filler(said.text)) for said in call.speech]
    return replace(call, speech=speech, prompt=filler(call.prompt), language="")
