"""Pairs utterances into turns. Whatever cannot be played is counted, so that the report can say so."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from agentsim.errors import BadInput
from agentsim.readers.document import Document, Key, Origin, Place
from agentsim.readers.transcripts.utterances import Speakers, Transcript, Utterance
from agentsim.text_length import has_words

_LONG_CALL = 200  # turns
_NOTE = re.compile(
    r"\[[^\[\]]*\]|</?[A-Za-z][^<>]*>"  # [noise] or <unk>
    # Round brackets may hold speech, so only (coughs), and what stands between sentences.
    r"|^\([^()]*\)$|(?<!\S)\([a-z]+\)|(?:^|(?<=[.?!] ))\([^()\d]*\)"
)
_OF_A_REPLY = ("think", "tool", "interrupt_after")
_OF_A_TURN = ("audio_start", "audio_end", "duration", *_OF_A_REPLY)
_ONE_SIDED = "calls in which the caller never spoke or was never answered"


def without_notes(text: str) -> str:
    return _NOTE.sub("", text)


class Pairing:
    """Pairs the utterances of a scenario's transcripts into turns, and gathers their system prompts."""

    def __init__(self, speakers: Speakers, keep_brackets: bool) -> None:
        self._speakers, self._keep_brackets = speakers, keep_brackets
        self.names: defaultdict[str, set[str]] = defaultdict(set)  # that each side went by
        self.left_out: defaultdict[str, list[Place]] = defaultdict(list)  # by what a user is told
        self._prompts: Counter[str] = Counter()
        self.unanswered: list[Document] = []  # with a turn for each line, in case no call has a reply
        self._long: Place | None = None

    @property
    def prompt(self) -> str | None:
        """Gives the commonest system prompt."""
        return max(self._prompts, key=self._prompts.__getitem__, default=None)

    def dialogue(self, transcript: Transcript) -> Document | None:
        spoken = list(self._spoken(transcript))
        runs = [list(run) for _, run in groupby(spoken, key=lambda said: said.role == "caller")]
        opening = runs.pop(0) if runs and runs[0][0].role != "caller" else []
        pairs = list(zip(runs[::2], runs[1::2], strict=False))
        if not pairs:
            self.left_out[_ONE_SIDED] += [said.place for said in spoken[:1]]
            if runs:
                self.unanswered.append(_dialogue(transcript, opening, [([said], []) for said in runs[0]]))
            return None
        if len(runs) % 2:
            self.left_out["callers' last words that got no reply"].append(runs[-1][0].place)
        if len(pairs) > _LONG_CALL:
            self._long = spoken[0].place
        return _dialogue(transcript, opening, pairs)

    def notes(self, prompt: object, callers_alone: bool) -> Iterator[str]:
        """Says what will not be played. `prompt` is the system prompt that will be used."""
        parts = [
            f"{what} ({len(places):,}, first at {places[0].label})"
            for what, places in self.left_out.items()
            if places and not (callers_alone and what == _ONE_SIDED)
        ]
        if parts:
            yield f"Not played from the transcripts: {'; '.join(parts)}."
        if others := sum(count for text, count in self._prompts.items() if text != prompt):
            yield (
                f"Every call has the same system prompt, which differs from that in {others:,} of the "
                "transcripts. Its length costs LLM time, so set calls.system_prompt to a typical one."
            )
        if self._long:
            yield (
                f"The call at {self._long.label} has over {_LONG_CALL} turns. If it is several calls, add a "
                "call_id column or key, or in text a line of --- between them."
            )

    def _spoken(self, transcript: Transcript) -> Iterator[Utterance]:
        """Yields the two sides' words, with each tool's use marked on the reply that it belongs to."""
        self.left_out["lines that are nobody's words"] += transcript.unread
        prompt, last, tool = [], None, None
        for said in self._with_roles(transcript.utterances):
            if said.role in ("caller", "agent"):
                self.names[said.role].add(self._speakers.known_as(said.speaker))
                self._leave_only_speech(said)
            if said.role == "system" and last is None:
                prompt.append(said.text)
            elif said.role == "system":
                self.left_out["system messages in the middle of a call"].append(said.place)
            elif said.role == "tool":
                tool = Utterance("", "tool", "", said.place)  # what it returned is not spoken
            elif has_words(said.text) or said.audio:
                last = said
                if tool and said.role == "agent":
                    yield tool
                tool = None
                yield said
            elif not said.not_text:
                self.left_out["empty utterances"].append(said.place)
        if any(prompt):
            self._prompts["\n\n".join(prompt)] += 1

    def _with_roles(self, utterances: list[Utterance]) -> list[Utterance]:
        if unknown := [said for said in utterances if said.role is None and said.text]:
            if not unknown[0].speaker:
                raise BadInput(f"{unknown[0].place.label}: names no speaker; write caller or agent")
            first, *others = dict.fromkeys(said.speaker for said in unknown)
            free = [side for side in ("caller", "agent") if all(said.role != side for said in utterances)]
            sides = zip([first, *others[:1]], [*free, "nobody", "nobody"], strict=False)
            example = ", ".join(f"{name!r}: {side}" for name, side in sides)
            raise BadInput(
                f"{unknown[0].place.label}: cannot tell whether {first!r} is the caller, the agent or "
                f"nobody; say which in the scenario, like calls.speakers: {{{example}}}"
            )
        roles = [said.role for said in utterances]
        if "agent" not in roles and "caller" in roles and "system" in roles[roles.index("caller") :]:
            for said in utterances:  # dialogue corpora call the agent the system
                said.role = "agent" if said.role == "system" else said.role
        return [said for said in utterances if said.role not in (None, "nobody")]

    def _leave_only_speech(self, said: Utterance) -> None:
        if said.not_text:
            self.left_out["parts of messages that are not text"].append(said.place)
        if not self._keep_brackets and _NOTE.search(said.text):
            self.left_out["notes in brackets, which calls.keep_brackets would speak"].append(said.place)
            said.text, said.not_text = without_notes(said.text), True


def _dialogue(
    transcript: Transcript, opening: list[Utterance], pairs: list[tuple[list[Utterance], list[Utterance]]]
) -> Document:
    places: dict[Key, Place] = {(): transcript.utterances[0].place}
    for index, (caller, agent) in enumerate(pairs):
        places["turns", index], places["turns", index, "agent"] = caller[0].place, (agent or caller)[0].place
    turns = [_turn(caller, agent) for caller, agent in pairs]
    return Document(_given(kind=transcript.kind, greeting=_joined(opening), turns=turns), Origin(places))


def _turn(caller: list[Utterance], agent: list[Utterance]) -> dict[str, Any]:
    details = {key: value for said in (*caller, *agent) for key, value in _details(said).items()}
    if len(caller) > 1:
        details.pop("duration", None)  # of one of the lines only
    return details | _given(
        caller=_joined(caller),
        agent=_joined(agent),
        calls_tool=any(said.role == "tool" for said in agent),
        **_audio(caller),
    )


def _details(said: Utterance) -> dict[str, str]:
    """Reads a turn's optional keys. A `duration` or a `tool` needs a unit, as exports have their own."""
    names = said.fields.keys() & (_OF_A_TURN if said.role == "caller" else _OF_A_REPLY)
    return {
        name: re.sub(r",(?=\d\d?(?!\d))", ".", text)
        for name in names
        if re.fullmatch(r"(?i)[\d.,]+ ?m?s", text := said.fields.words(name)) or (text and "audio" in name)
    }


def _audio(caller: list[Utterance]) -> dict[str, Any]:
    """Joins the recordings of lines that ran on: their files in turn, or a stretch of the one they share."""
    files = [said.audio for said in caller]
    if any(files) and not all(files):
        place = caller[files.index("")].place
        raise BadInput(f"{place.label}: has no audio, and the line that it joins has; give both or neither")
    if len(set(files)) > 1:
        return {"audio": files}
    return {"audio": files[0], "audio_start": caller[0].fields.words("audio_start")}


def _joined(run: list[Utterance]) -> str:
    """Joins the lines' words, and undoes the &amp; that subtitles and chat exports write."""
    text = " ".join(said.text for said in run)
    return " ".join(re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text).split())


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
