"""Reads transcripts such as `Caller: ...` and `Agent: ...`, with any times and headings around them."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile

from agentsim.readers.document import Place
from agentsim.readers.fields import one_line
from agentsim.readers.text import plain_name
from agentsim.readers.transcripts.utterances import FIELDS, Speakers, Transcript, Utterance

_DAY = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4},?[ T]"
_CLOCK = rf"(?:{_DAY})?\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?(?:Z|[-+]\d\d:\d\d| ?[AP]M)?"
_SPAN = rf"{_CLOCK}(?: ?(?:-+>?|\u2013) ?{_CLOCK})?"
_BRACKETED = rf"[\[(](?:{_SPAN}|\d+(?:\.\d+)? ?s|\d+\.\d+)[\])]"
_TIME = rf"(?:{_BRACKETED}|{_SPAN})"
_BULLET = r"(?:[^\w\s]{1,2}|\d+[.)]) "  # which may be an emoji
_NAME = r"[*_\[]{0,2}(?P<name>[^\W\d_][^:\uff1a*\[\]]{0,39}?)[*_\]]{0,2}"  # may be bold, or in brackets
_COLON = r"[*_]{0,2}[:\uff1a](?!(?<=\d:)\d\d|//)(?:\*\*|__)?"  # not that of a time or a URL

_LABELLED = re.compile(
    rf"(?:{_BULLET})?(?:{_TIME}[ |:\u2013-]*)?{_NAME} ?(?:{_TIME} ?)?{_COLON}"
    rf" ?(?:{_BRACKETED} ?)?(?P<text>.*)",
    re.IGNORECASE,
)
_NAME_ALONE = re.compile(rf"(?:{_TIME} )?{_NAME}(?<![.,?!])(?: +{_TIME})?", re.IGNORECASE)
_TIME_ALONE = re.compile(_TIME, re.IGNORECASE)
# A heading has a capital and no full stop, so that a wrapped line such as "call 911." stays speech.
_HEADING = r"(?=[A-Z])(?i:(?:call|conversation|dialogue|dialog|transcript)(?: id)?)"
_NEW_CALL = re.compile(
    rf"[-=*_~]{{3}}.*|#+ .*|{_HEADING}(?::.*| #?[\w-]{{0,40}}\d[\w-]{{0,40}}(?: ?[:(-].*)?)"
)
# Columns of text have no colon: `[00:04] CUSTOMER  Hello`, `[Agent] Hello` or `| Agent | Hello |`.
_PADDED = re.compile(
    rf"(?:\| )?(?P<time>{_TIME}[\s|\u2013-]+)?\[?(?P<name>[^\W\d_][\w ]{{0,30}}?)"
    r"(?:\] |> | +[-|\u2013\u2014] |\t|  |(?<=[A-Z]{4}) (?![A-Z]{2}|\d))(?P<text>.+?)(?: \|)?"
)
# What WebVTT and SRT put around the words: the header, notes, and each cue's id and times.
_CUE = re.compile(
    rf"(?m)(?:\A|(?<=\n\n))"
    rf"(?:(?:WEBVTT|NOTE|STYLE)\b.*(?:\n.+)*|(?:.+\n)?{_CLOCK} --> {_CLOCK}(?: \w+:\S+)* *$)"
)
_VOICE_TAG = re.compile(r"<v[.\w]* ([^<>]+)>")
_CUE_TAG = re.compile(r"</?(?:[vcibu]|lang|ruby|rt)\b[^<>]*>|<[\d:.]+>")
_NEXT_LABEL = re.compile(r"(?<=[.!?]) (?=([A-Z]\w*): )")
_FACT = re.compile(rf"(?:{_BULLET})?{_NAME}{_COLON} ?(?:\S+ ){{0,5}}\S*(?<![.?!])")
_FACTS_OF_A_CALL = ("date", "time", "duration", "queue", "phone", "started", "call_date", "call_duration")
_MOST_NAME_WORDS = 3


@dataclass(frozen=True, slots=True)
class _TextLine:
    text: str
    place: Place
    gap: int  # the empty lines above it


def read_cell(text: str, place: Place, speakers: Speakers) -> list[Transcript]:
    """Reads a whole call from one value, whose newlines may be escaped or lost."""
    text = re.sub(r"(\\r)?\\n|\n\s*\n", "\n", text).strip()
    if "\n" not in text:
        text = _NEXT_LABEL.sub(lambda label: "\n" if speakers.role(label[1]) else " ", text)
    calls = read_plain(text, lambda line: place, speakers)
    return calls if any(said.text for call in calls for said in call.utterances) else []


def read_plain(text: str, place_of: Callable[[int], Place], speakers: Speakers) -> list[Transcript]:
    """Reads the calls in a text, which are none where no line names a known speaker."""
    lines, subtitles = _lines(text)
    sections, gap = [list[_TextLine]()], 0
    for number, line in enumerate(lines, 1):
        if _NEW_CALL.fullmatch(line) and not subtitles:
            sections.append([])
        elif line:
            sections[-1].append(_TextLine(line, place_of(number), gap))
        gap = 0 if line or subtitles else gap + 1
    read = [_read(section, speakers) for section in sections]
    spoken = [(transcript, gaps) for transcript, gaps in read if transcript.utterances]
    unspoken = [transcript for transcript, _ in read if spoken and not transcript.utterances]
    return unspoken + (_parted_by_gaps(*spoken[0]) if len(spoken) == 1 else [call for call, _ in spoken])


def likely_speakers(text: str) -> list[str]:
    """Finds the two names that most lines begin with, for a user who must say who they are."""
    labels = (_LABELLED.fullmatch(line) or _NAME_ALONE.fullmatch(line) for line in _lines(text)[0])
    names = Counter(label["name"].strip() for label in labels if label)
    return [name for name, lines in names.most_common(2) if lines > 1]


def _lines(text: str) -> tuple[list[str], bool]:
    """Splits a text into lines, and says whether they are subtitles, whose cues become empty lines."""
    if subtitles := " --> " in text and any(" --> " in cue[0] for cue in _CUE.finditer(text)):
        text = _CUE.sub(lambda cue: "\n" * cue[0].count("\n"), text)
        text = _CUE_TAG.sub("", _VOICE_TAG.sub(r"\1: ", text))
    return list(map(str.strip, text.split("\n"))), subtitles


def _read(lines: list[_TextLine], speakers: Speakers) -> tuple[Transcript, list[int]]:
    """Reads one section's transcript, and the gap above each of its utterances."""
    transcript, gaps = Transcript(), []
    said, header = transcript.utterances, _header(lines)
    for number, line in enumerate(lines):
        awaited = bool(said) and not said[-1].text  # its speaker's name had a line to itself
        name, words = _label(line.text, speakers, awaited)
        # A third speaker's words must not be put in another's mouth.
        stranger = said and name and not name[0].islower() and len(name.split()) <= _MOST_NAME_WORDS
        if number >= header and ((role := speakers.role(name)) or (stranger and not awaited)):
            said.append(Utterance(name, role, words, line.place))
            gaps.append(line.gap)
        elif _TIME_ALONE.fullmatch(words) and not awaited:
            continue
        elif not said and plain_name(name) in FIELDS["kind"]:
            transcript.kind = words or None
        elif not said or (line.gap and not awaited):
            transcript.unread.append(line.place)
        else:
            said[-1].text = one_line(f"{said[-1].text} {line.text}")
    return transcript, gaps


def _header(lines: list[_TextLine]) -> int:
    """Counts the first lines that only describe the call, as `Date: 2 March` and `Agent: Dana` do."""
    block = [*lines[:1], *takewhile(lambda line: not line.gap, lines[1:])]
    facts = [fact for line in block if (fact := _FACT.fullmatch(line.text))]
    names = {plain_name(fact["name"]) for fact in facts}
    return len(block) if len(names) == len(block) and not names.isdisjoint(_FACTS_OF_A_CALL) else 0


def _label(written: str, speakers: Speakers, awaited: bool) -> tuple[str, str]:
    """Splits a line into the name that it begins with, if any, and its words."""
    line = one_line(written)
    if (labelled := _LABELLED.fullmatch(line)) and speakers.role(labelled["name"]):
        return labelled["name"], labelled["text"]
    padded = _PADDED.fullmatch(written)
    if padded and (speakers.role(name := padded["name"]) or (name.isupper() and f"{name}  " in written)):
        words = one_line(padded["text"])
        return name, "" if _TIME_ALONE.fullmatch(words) and not padded["time"] else words
    if not awaited and (alone := _NAME_ALONE.fullmatch(line)) and speakers.role(alone["name"]):
        return alone["name"], ""
    return (labelled["name"], labelled["text"]) if labelled else ("", line)


def _parted_by_gaps(whole: Transcript, gaps: list[int]) -> list[Transcript]:
    """Splits a text with no headings into calls, at each gap wider than usual that parts no turn."""
    usual, calls = min(gaps[1:], default=0), [replace(whole, utterances=[])]
    for said, gap in zip(whole.utterances, gaps, strict=True):
        roles = [earlier.role for earlier in calls[-1].utterances] if gap > usual else []
        answers = roles[-1:] == ["caller"] and said.role == "agent" and roles[0] != "agent"
        if "caller" in roles and "agent" in roles[roles.index("caller") :] and not answers:
            calls.append(Transcript(kind=whole.kind))
        calls[-1].utterances.append(said)
    return calls
