"""Finds the calls in JSON, YAML or a table's rows, wherever they sit and whichever vendor wrote them."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from typing import Any

from agentsim.readers.document import Document, Key, Origin, Place
from agentsim.readers.fields import Fields, as_fields, one_line, read_json
from agentsim.readers.text import plain_name
from agentsim.readers.transcripts.plain import read_cell
from agentsim.readers.transcripts.utterances import FIELDS, HOLDERS, Role, Speakers, Transcript, Utterance
from agentsim.readers.turn_tables import tabulate

Found = Transcript | Document  # the second is a dialogue as a scenario writes it
PlaceOf = Callable[[Key], Place]

LOOKS_LIKE_JSON = re.compile(r'\s*(\[\s*)*[{\[]\s*"')

_MAY_NAME_A_CALL = re.compile(
    r"(call|conv\w*|contact|dialog\w*|session|interaction|recording|file|room|ticket|case)"
    r"_?(id|sid|uuid|no|num|number|name|ref)|id|file|room"
)
_TOOL_PARTS = {"tool_use", "tool_result", "tool_calls", "function_call", "function_response"}
PlacedRecord = tuple[Fields, Place]

_LONGEST_CALL = (12, 2)  # in minutes, or in hours; a clock could show more
_PAUSE = 0.8  # seconds between two words that end a phrase


class Finder:
    """Finds calls in parsed data. `fields` are the user's own field names, in place of the usual ones."""

    def __init__(self, speakers: Speakers, fields: Mapping[Any, str]) -> None:
        self._speakers = speakers
        self._spellings = FIELDS | {field: (plain_name(name),) for field, name in fields.items()}
        self._present: dict[tuple[str, ...], dict[str, list[str]]] = {}
        self.used: defaultdict[str, set[str]] = defaultdict(set)  # the names that each field was read from

    @property
    def keys(self) -> list[str]:
        """Lists the first few keys that were met, for a user who must name the right ones."""
        met = dict.fromkeys(name for names in self._present for name in names if name.isidentifier())
        return list(met)[:12]

    def is_header(self, cells: Sequence[str]) -> bool:
        names = tuple(map(plain_name, cells))
        if any(name[:1].isdigit() for name in names):
            return False  # a row of data, though it may hold the word caller
        enough = [{"speaker", "text"}, {"caller", "agent"}, {"caller", "call"}, {"audio"}]
        found = {field for field, present in self._among(names).items() if present}
        return any(map(found.issuperset, enough))

    def is_header_of_calls(self, cells: Sequence[str]) -> bool:
        """True if a cell under this header may hold a whole call."""
        return not {*HOLDERS, *self._spellings["text"]}.isdisjoint(map(plain_name, cells))

    def fields_among(self, names: tuple[str, ...]) -> list[str]:
        return [present[0] for present in self._among(names).values() if present]

    def calls_in(self, value: Any, place_of: PlaceOf, key: Key = ()) -> list[Found]:
        if isinstance(value, list):
            return self._in_list(value, place_of, key)
        if not isinstance(value, Fields):
            return []
        if self._is_dialogue(value):
            return [_as_written(value, place_of, key)]
        calls = _tabulated(value, place_of, key) or self._in_object(value, place_of, key)
        roles = {
            party.words("participant_id"): party.words("participant_role")
            for party in value.parts("participants")
        }
        for call in calls:
            if isinstance(call, Transcript):
                for said in call.utterances if roles else ():
                    said.role = said.role or self._speakers.role(roles.get(said.speaker, ""))
                call.kind = value.words(*self._names(value, "kind")) or call.kind
                call.id = (
                    call.id or value.words(*self._names(value, "call")) or value.part("call").words("id")
                )
                if isinstance(prompt := value.first(*self._names(value, "system")), str):
                    call.utterances.insert(0, Utterance("system", "system", prompt.strip(), place_of(key)))
        return calls

    def _in_object(self, record: Fields, place_of: PlaceOf, key: Key) -> list[Found]:
        """Takes the first usual key, as those repeat one call, or else all the keys, which may be ids."""
        speaker, texts = self._speaker(record), self._names(record, "text")
        own_words = () if speaker is None else texts if self._speakers.role(speaker) else ("words",)
        for name in (*HOLDERS, *texts):
            if not (held := record.get(name)) or name in own_words:
                continue
            if isinstance(held, str) and (speaker is None or name in HOLDERS):
                calls = self._in_text(held, place_of(key))
            else:
                calls = self.calls_in(held, place_of, (*key, name))
            if calls:
                return calls
        if speaker is not None and texts:
            return []
        if len(channels := record.parts("channels")) > 1 and (utterances := _across_channels(channels)):
            return self._in_list(utterances, lambda inner: place_of((*key, "channels")), key)
        others = (name for name in record if name not in HOLDERS and name not in texts)
        return [call for name in others for call in self.calls_in(record[name], place_of, (*key, name))]

    def _in_text(self, text: str, place: Place) -> list[Found]:
        if LOOKS_LIKE_JSON.match(text):
            values = [value for _, value in read_json(text, place.label, damaged=[])]
            return self.calls_in(values, lambda key: place)
        if text.startswith("[{'"):  # as pandas saves a list
            with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
                return self.calls_in(as_fields(ast.literal_eval(text)), lambda key: place)
        return list(read_cell(text, place, self._speakers))

    def _in_list(self, items: list[Any], place_of: PlaceOf, key: Key) -> list[Found]:
        if items and all(isinstance(item, str) for item in items):
            texts = items if any("\n" in item for item in items) else ["\n".join(items)]
            return [call for text in texts if ":" in text for call in self._in_text(text, place_of(key))]
        if all(map(_is_pair, items)) and any(self._speakers.role(item[0]) for item in items):
            items = [Fields(speaker=speaker, text=text) for speaker, text in items]
        calls: list[Found] = []
        rows: list[PlacedRecord] = []
        for index, item in enumerate(items):
            if inner := self.calls_in(item, place_of, (*key, index)):
                calls += inner
            elif isinstance(item, Fields) and not _is_interim(record := self._unwrapped(item)):
                rows.append((record, place_of((*key, index))))
        if any(self._is_speech(record) for record, _ in rows):
            return [*calls, *map(self._transcript, self._by_call(rows))]
        return [*calls, Transcript(unread=[place for _, place in rows])] if calls and rows else calls

    def _unwrapped(self, record: Fields) -> Fields:
        """Takes an utterance out of its event, as in {"type": "said", "message": {"role": ...}}."""
        inner = (value for value in record.values() if isinstance(value, Fields) and self._speaker(value))
        return record if self._speaker(record) else next(filter(self._is_speech, inner), record)

    def _by_call(self, rows: list[PlacedRecord]) -> Iterator[list[PlacedRecord]]:
        """Groups the rows by call. One with no id goes with the row above, as under a merged cell."""
        calls, call, bare_id = defaultdict[str, list[PlacedRecord]](list), "", _repeated_id(rows)
        for record, place in rows:
            names = self._names(record, "call") or bare_id
            if self._speakers.role(self._speaker(record) or "") != "tool":  # whose call_id is its own
                call = record.words(*names) or call
            calls[call].append((record, place))
        if call:
            self.used["call"].update((self._names(rows[0][0], "call") or bare_id)[:1])
        for call, own in calls.items():
            self._prefer_channels([record for record, _ in own])
            side_by_side = len(list(groupby(self._speaker(record) for record, _ in own))) == 2
            yield _in_order(own, self._names(own[0][0], "order"), one_call=bool(call) or side_by_side)

    def _prefer_channels(self, records: list[Fields]) -> None:
        """Lets the channel say who spoke, since speakers are numbered afresh in each one."""
        if (
            "channel" in self._spellings["speaker"]
            and len({record.words("channel") for record in records}) > 1
        ):
            for record in records:
                if record.words("channel").isdecimal() and record.words("speaker").isdecimal():
                    del record["speaker"]

    def _transcript(self, rows: list[PlacedRecord]) -> Transcript:
        transcript = Transcript()
        for record, place in rows:
            transcript.kind = transcript.kind or record.words(*self._names(record, "kind")) or None
            if (speaker := self._speaker(record)) is not None:
                transcript.utterances += self._one_side(record, speaker, place)
            elif self._is_speech(record) or record.words(*self._names(record, "agent")):
                transcript.utterances += self._both_sides(record, place)
            else:
                transcript.unread.append(place)
        return transcript

    def _one_side(self, record: Fields, speaker: str, place: Place) -> Iterator[Utterance]:
        content = self._take(record, "text")
        said = self._said(speaker, self._speakers.role(speaker), content, record, place)
        names = self._names(record, "speaker") or self._names(record, "maybe_speaker")
        self.used["speaker"].update([name for name in names if record[name] == speaker][:1])
        uses_tool = record.first(*self._names(record, "tool")) or any(map(_is_tool, _parts(content)))
        if said.text or said.audio or not uses_tool:
            yield said
        if uses_tool:
            yield Utterance("tool", "tool", "", place, record)

    def _both_sides(self, record: Fields, place: Place) -> Iterator[Utterance]:
        """Splits a row that has both sides' words. Either may be blank, where the other spoke twice."""
        words = self._take(record, "caller" if self._names(record, "caller") else "text")
        caller = self._said("", "caller", words, record, place)
        agent = self._said("", "agent", self._take(record, "agent"), record, place)
        if caller.text or caller.audio or not agent.text:
            yield caller
        if agent.text:
            yield agent

    def _said(self, speaker: str, role: Role | None, content: Any, record: Fields, place: Place) -> Utterance:
        words = [_words(part) for part in _parts(content) if not _is_tool(part)]
        text = " ".join(filter(None, words))
        text = "\n".join(map(one_line, text.strip().split("\n"))) if role == "system" else one_line(text)
        # A run makes the agent's speech itself.
        audio = record.words(*self._names(record, "audio")) if role == "caller" else ""
        return Utterance(speaker, role, text, place, record, audio, not_text=None in words)

    def _speaker(self, record: Fields) -> str | None:
        """Finds who spoke, or returns None where the record is not one speaker's."""
        names, has_text = self._names(record, "speaker"), bool(self._names(record, "text"))
        if not has_text and self._names(record, "caller") and self._names(record, "agent"):
            return None  # its `from` is a phone number
        for name in names + self._names(record, "maybe_speaker"):
            role = self._speakers.role(written) if isinstance(written := record[name], str) else None
            if role and (name in names or has_text or (name == "type" and role in ("tool", "nobody"))):
                return str(written)
        if has_text and not self._names(record, "agent"):
            names = names or [name for name in self._names(record, "caller") if name == "user"]
        return record.words(*names) if any(isinstance(record[name], str) for name in names) else None

    def _is_speech(self, record: Fields) -> bool:
        if self._speaker(record) is None:
            return bool(record.words(*self._names(record, "caller"), *self._names(record, "audio")))
        return bool(self._names(record, "text") or self._names(record, "audio"))

    def _is_dialogue(self, record: Fields) -> bool:
        """True if the record is in a scenario's own form, where a misspelt key is an error."""
        turns = record.parts("turns")
        if not turns:
            return False
        names = self._among({name for turn in turns for name in turn})
        return not names["speaker"] and not names["text"] and names["caller"] in ([], ["caller"])

    def _take(self, record: Fields, field: str) -> Any:
        name = next(filter(record.get, self._names(record, field)), "")
        self.used[field].add(name)
        return record.get(name) if name else None

    def _names(self, record: Fields, field: str) -> list[str]:
        if (names := tuple(record)) not in self._present:
            self._present[names] = self._among(names)
        return self._present[names][field]

    def _among(self, names: Collection[str]) -> dict[str, list[str]]:
        """Lists the names that may hold each field, the likeliest first."""
        return {field: [name for name in usual if name in names] for field, usual in self._spellings.items()}


def each_call_once(found: list[Found]) -> list[Found]:
    """Keeps the fullest copy of each call, which a log of webhooks repeats at every event."""
    calls: dict[object, Found] = {}
    for index, call in enumerate(found):
        key: object = index
        if isinstance(call, Transcript) and call.id:
            opening = next((said.text for said in call.utterances if said.role == "caller"), None)
            key = call.id, opening
            if isinstance(known := calls.get(key), Transcript):
                call = max(known, call, key=lambda copy: len(copy.utterances))
        calls[key] = call
    return list(calls.values())


def _tabulated(report: Fields, place_of: PlaceOf, key: Key) -> list[Found]:
    """Reads the call in a known platform's report, if its events hold both sides' words."""
    if (table := tabulate(report)) is None or not any("agent" in turn for turn in table.turns):
        return []
    columns: dict[Role, str] = {"caller": "caller", "tool": "called", "agent": "agent"}
    utterances = [
        Utterance(role, role, turn.words(column), place_of(key))
        for turn in table.turns
        for role, column in columns.items()
        if column in turn
    ]
    return [Transcript(utterances, id=table.call.words("id"))]


def _as_written(dialogue: Fields, place_of: PlaceOf, key: Key) -> Document:
    inner: list[Key] = [(), *((name,) for name in dialogue)]
    for index, turn in enumerate(dialogue["turns"]):
        names = turn if isinstance(turn, dict) else ()
        inner += [("turns", index), *(("turns", index, name) for name in names)]
    return Document(dialogue, Origin({at: place_of(key + at) for at in inner}))


def _is_interim(record: Fields) -> bool:
    """True for a streaming ASR's guess, which a later record repeats in full."""
    partial = record.get("is_partial") is True or record.get("transcript_type") == "partial"
    return partial or record.get("is_final") is False


def _repeated_id(rows: list[PlacedRecord]) -> list[str]:
    """Finds a field such as `id` or `file` that stays the same for runs of rows, and so names a call."""
    for name in filter(_MAY_NAME_A_CALL.fullmatch, rows[0][0]):
        runs = [value for value, _ in groupby(record.words(name) for record, _ in rows)]
        if all(runs) and len(set(runs)) == len(runs) <= len(rows) / 2:
            return [name]
    return []


def _is_pair(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2 and all(isinstance(part, str) for part in item)


def _parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [] if content is None else [content]


def _is_tool(part: Any) -> bool:
    return isinstance(part, Fields) and not _TOOL_PARTS.isdisjoint({part.words("type"), *part})


def _words(part: Any) -> str | None:
    if isinstance(part, Fields) and part.get("thought") is not True:
        part = part.first("text", "transcript", "refusal", "punctuated_word", "word")
    return part if isinstance(part, str) else None


def _in_order(rows: list[PlacedRecord], names: list[str], *, one_call: bool) -> list[PlacedRecord]:
    """Sorts a call's rows by the first of these fields that shows their order.

    Only numbers, times from the call's start and ISO dates are sorted, since a call may cross midnight, and
    only in what is surely `one_call`, since times may start again with each. Others are at most turned round.
    """
    for name in names:
        written = [record.words(name) for record, _ in rows]
        for read in (_elapsed, _moment) if one_call else ():
            with suppress(ValueError, OverflowError):
                keys = list(map(read, written))
                # Ties keep the file's order, so one that runs backwards is turned round first.
                backwards = keys[0] > keys[-1] and keys == sorted(keys, reverse=True)
                indices = range(len(keys))[:: -1 if backwards else 1]
                return [rows[index] for index in sorted(indices, key=keys.__getitem__)]
        # A clock falls back once at noon or midnight, and never twice running.
        numbers = [tuple(map(float, re.findall(r"\d+(?:\.\d+)?", text))) for text in written]
        if len(set(numbers)) > 2 and numbers == sorted(numbers, reverse=True):
            return rows[::-1]
    return rows


def _across_channels(channels: list[Fields]) -> list[Fields]:
    """Builds utterances from each channel's timed words. A phrase stays whole if the other side cuts in."""
    phrases = [
        Fields(
            channel=str(number),
            text=" ".join(word.words("punctuated_word", "word") for word in phrase),
            start=phrase[0].get("start"),
        )
        for number, channel in enumerate(channels)
        for best in channel.parts("alternatives")[:1]
        for phrase in _phrases(best.parts("words"))
    ]
    return sorted(phrases, key=lambda phrase: phrase.number("start") or 0)


def _phrases(words: list[Fields]) -> Iterator[list[Fields]]:
    first = 0
    for index, word in enumerate(words, 1):
        if index == len(words) or (words[index].number("start") or 0) - (word.number("end") or 0) > _PAUSE:
            yield words[first:index]
            first = index


def _elapsed(text: str) -> float:
    """Parses a number, or 1:05 or 00:01:05 as seconds, and refuses what is more likely a time of day."""
    parts = [float(part) for part in text.replace(",", ".").split(":")]
    if len(parts) > 1 and parts[0] >= _LONGEST_CALL[len(parts) > 2]:
        raise ValueError(text)
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))


def _moment(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
