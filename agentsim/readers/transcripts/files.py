"""Reads files and folders of transcripts or recordings as dialogues, in the form that a scenario has."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from agentsim.errors import BadInput
from agentsim.readers.document import Document, Key, Origin, Place
from agentsim.readers.fields import Fields, as_fields, read_json
from agentsim.readers.tables import read_table
from agentsim.readers.text import MAX_FILE_BYTES, files_under, read_text, unfenced
from agentsim.readers.transcripts.finding import LOOKS_LIKE_JSON, Finder, Found, each_call_once
from agentsim.readers.transcripts.pairing import Pairing
from agentsim.readers.transcripts.plain import likely_speakers, read_plain
from agentsim.readers.transcripts.utterances import Role, Speakers, Transcript, Utterance

MAX_TURNS = 100_000  # of all the dialogues together
MAX_FILES = 20_000
MAX_LINES = 250_000  # of a file with an utterance on each, so that too many are refused before they are read

# The encoding of a recording that is bare 8 kHz samples, by its suffix.
HEADERLESS = (
    dict.fromkeys((".ulaw", ".mulaw", ".ul", ".pcmu"), "ULAW")
    | dict.fromkeys((".alaw", ".al", ".pcma"), "ALAW")
    | {".sln": "PCM_16"}
)
# What a folder of recordings is searched for. A turn's `audio` may have any suffix.
_CONTAINERS = ".wav .flac .mp3 .ogg .oga .opus .au .aiff .m4a .mp4 .aac .webm .mka .amr .gsm .g722 .wma .caf"
RECORDINGS = {*_CONTAINERS.split(), *HEADERLESS}

_TABLES, _JSON, _YAML = {".csv", ".tsv"}, {".json", ".jsonl", ".ndjson"}, {".yaml", ".yml"}
_TRANSCRIPTS = _TABLES | _JSON | _YAML | {".txt", ".md", ".vtt", ".srt"}
_OFFICE = {".xlsx", ".xls", ".ods", ".numbers", ".docx", ".doc", ".pdf", ".rtf"}
_NO_CALL = "files that hold no call"
_PHONE_NUMBERS = re.compile(r"[\d ()+.-]{7,}")


class TranscriptReader:
    """Reads one scenario's transcripts. The arguments are the keys of `calls` that say how."""

    def __init__(self, speakers: Mapping[str, Role], fields: Mapping[Any, str], keep_brackets: bool) -> None:
        self._speakers = Speakers(speakers)
        self._finder = Finder(self._speakers, fields)
        self._pairing = Pairing(self._speakers, keep_brackets)
        self._encodings: list[str] = []
        self._strangers: list[str] = []  # who speak in a text that names nobody known

    def read(self, names: Document, prompt: Any) -> tuple[Document, str | None]:
        """Returns the dialogues and their own system prompt. `prompt` is the scenario's, if it has one."""
        pairing, dialogues, turns = self._pairing, [], 0
        for found in self._found(names):
            if dialogue := pairing.dialogue(found) if isinstance(found, Transcript) else found:
                dialogues.append(dialogue)
                turns += len(dialogue.data["turns"])
            if turns > MAX_TURNS:
                raise names.origin.error(f"is over the limit of {MAX_TURNS:,} turns; use a sample of them")
        left_out = tuple(pairing.notes(pairing.prompt if prompt is None else prompt, not dialogues))
        if not (dialogues := dialogues or pairing.unanswered):
            if len(self._strangers) == 2:
                raise names.origin.error(
                    "cannot tell who is the caller in {}; say which in the scenario, like "
                    "calls.speakers: {{{!r}: agent, {!r}: caller}}".format(names.data, *self._strangers)
                )
            keys = f" Its keys are {', '.join(self._finder.keys)}." if self._finder.keys else ""
            raise names.origin.error(
                f"found no caller's line in {names.data}.{keys} Start lines with Caller: and Agent:, or give "
                "records a speaker and a text. Other names go in calls.speakers and calls.fields"
            )
        lines = (turn.get("caller", "") for dialogue in dialogues for turn in dialogue.data["turns"])
        if pairing.names and all(map(_PHONE_NUMBERS.fullmatch, lines)):
            raise names.origin.error(
                f"every caller's line in {names.data} is a phone number, so it seems to list calls and not "
                "their words. If another column has the words, name it in calls.fields"
            )
        read, root = (*self._described(dialogues), *self._encodings[:1]), names.origin.key
        places = {root: replace(names.origin.place, read=read, notes=left_out)}
        for index, dialogue in enumerate(dialogues):
            places |= {(*root, index, *key): place for key, place in dialogue.origin.places.items()}
        return Document([dialogue.data for dialogue in dialogues], Origin(places, root)), pairing.prompt

    def _described(self, dialogues: list[Document]) -> Iterator[str]:
        """Says what was read, unless the dialogues were in a scenario's own form."""
        if not self._pairing.names:
            return
        turns = sum(len(dialogue.data["turns"]) for dialogue in dialogues)
        sides = [f"{side} as {names}" for side, names in _listed(self._pairing.names)]
        fields = [f"{field}: {names}" for field, names in _listed(self._finder.used)]
        yield (
            f"The transcripts gave {len(dialogues):,} call{'s' * (len(dialogues) > 1)} and "
            f"{turns:,} turn{'s' * (turns > 1)}."
            + (f" They name the {', and the '.join(sides)}." if sides else "")
            + (f" The fields read were {{{', '.join(fields)}}}." if fields else "")
        )

    def _found(self, names: Document) -> Iterator[Found]:
        files: list[Path] = []
        for index, name in enumerate(names.data if isinstance(names.data, list) else [names.data]):
            origin = names.origin.at(index) if isinstance(names.data, list) else names.origin
            if not isinstance(name, str):
                raise origin.error("is a dialogue among paths; move it to a file, and list that")
            if Path(name).suffix.lower() in _OFFICE:
                raise origin.error(f"cannot read {name}; save it as CSV or as plain text")
            is_folder = os.path.isdir(origin.path(name))  # noqa: PTH112 (Path.is_dir raises for a long name)
            files += self._in_folder(origin.path(name), origin) if is_folder else [origin.existing_file(name)]
        size = sum(file.stat().st_size for file in files if file.suffix.lower() not in RECORDINGS)
        if size > MAX_FILE_BYTES or len(files) > MAX_FILES:
            limit = f"{MAX_FILE_BYTES // 10**6} MB" if size > MAX_FILE_BYTES else f"{MAX_FILES:,} files"
            raise names.origin.error(f"is over the limit of {limit}; use a sample of the calls")
        for file in files:
            if not (found := self._in_file(file)):
                self._pairing.left_out[_NO_CALL].append(Place(str(file), file.parent))
            yield from found

    def _in_folder(self, folder: Path, origin: Origin) -> list[Path]:
        """Lists a folder's transcripts or, if it has none, its recordings, each of which is a call."""
        files = list(islice(files_under(folder), MAX_FILES + MAX_TURNS + 1))  # a recording for each turn
        if len(files) > MAX_FILES + MAX_TURNS:
            raise origin.error(f"is over the limit of {MAX_FILES:,} files; use a sample of the calls")
        files.sort(key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), str(file)))
        others = (file for file in files if file.suffix.lower() not in _TRANSCRIPTS | RECORDINGS)
        self._pairing.left_out[_NO_CALL] += (Place(str(file), folder) for file in others)
        for kinds in (_TRANSCRIPTS, RECORDINGS):
            if chosen := [file for file in files if file.suffix.lower() in kinds]:
                return chosen
        endings = ", ".join(sorted(_TRANSCRIPTS))
        raise origin.error(f"{folder} holds no recording and no file that ends in {endings}")

    def _in_file(self, path: Path) -> list[Found]:
        """Reads a file by its content too, since a table may be named .txt and JSON may go by any name."""
        suffix, folder, finder = path.suffix.lower(), path.parent, self._finder
        if suffix in RECORDINGS:
            return [Transcript([Utterance("", "caller", "", Place(str(path), folder), audio=path.name)])]
        text = unfenced(read_text(path, self._encodings))
        if suffix in _YAML or re.search(r"(?m)^[- ]*turns:", text):
            document = Document.of_file(text, path)
            return finder.calls_in(as_fields(document.data), lambda key: document.origin.at(*key).place)
        if suffix != ".json" and sum(map(bool, text.split("\n"))) > MAX_LINES:
            raise BadInput(f"{path}: over the limit of {MAX_LINES:,} lines; use a sample of the calls")
        top = [re.split(r"[\t;,]", line) for line in text[:2000].split("\n")[:3] if ":" not in line]
        if suffix in _JSON or (suffix not in _TABLES and LOOKS_LIKE_JSON.match(text)):
            records = list(read_json(text, str(path)))
        elif suffix in _TABLES or any(
            row[1:] and (finder.is_header(row) or "transcript" in map(str.lower, row)) for row in top
        ):
            tests = finder.is_header, finder.is_header_of_calls
            wanted = "speaker and text, or caller and agent; or give its own names in calls.fields"
            table = read_table(path, text, wanted, *tests)
            table.refuse_twins(finder.fields_among(table.names))
            records = [(row.line, Fields(zip(table.names, row.cells, strict=True))) for row in table.rows]
        else:
            if not (calls := read_plain(text, lambda line: Place(f"{path}:{line}", folder), self._speakers)):
                self._strangers = likely_speakers(text) or self._strangers
            return list(calls)

        def place_of(key: Key) -> Place:
            line = f"{path}:{records[int(key[0])][0]}" if key else str(path)
            return Place(f"{line} (at {'.'.join(map(str, key[1:]))})" if key[1:] else line, folder)

        return each_call_once(finder.calls_in([record for _, record in records], place_of))


def _listed(found: Mapping[str, set[str]]) -> list[tuple[str, str]]:
    return [(what, " or ".join(sorted(names - {""}))) for what, names in found.items() if names - {""}]
