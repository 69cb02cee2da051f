"""Cuts an LLM's stream of text into requests for TTS and drops its markup, as the scenario's framework would.

A stop alone proves nothing ("$3." may become "$3.50"), so a sentence is released when the next non-space
character arrives, and no later: that wait is part of the caller's silence. Each decision sees that one
character and a bounded stretch of what came before, so it cannot depend on how the text was cut into tokens.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache

from agentsim.languages import base_language
from agentsim.readers.document import data_file
from agentsim.scenarios.schema import Scenario

MOST_PHRASES = 200  # that are found to be cached

_BARE_STOPS = "。！？｡।॥؟۔։።፧။។"  # these end a sentence with or without a space after them
_STOPS = ".!?…‼⁇⁈⁉．\u037e" + _BARE_STOPS
_CLOSERS = "\"')]}*_`”’»›」』）】》"
_TURNED_CLOSERS = "“‘«‹"  # they close a quotation in German, but after "。" they open one
_STOPS_AND_NEWLINE = frozenset(_STOPS + "\n")
_MARKS = re.escape(_STOPS + _CLOSERS)
# What may end a sentence: its stops and closing quotes, or none before a new line, and then white space.
_ENDING = re.compile(rf"([{_BARE_STOPS}][{_MARKS}]*|[{_STOPS}][{_MARKS}{_TURNED_CLOSERS}]*|(?=\n))(\s*)")
_WORD = re.compile(r"[\w.:,'’$€£#/-]+")
_DOTTED = re.compile(r"(?:[^\W\d]{1,2}\.)+[^\W\d]")  # "p.m", "U.S", "Ph.D"
_LOOK_BACK = 40  # characters: enough for an abbreviation and the word before it
_UNLISTED = re.compile(r"[^\W\d_aàåèéöøuя]|[b-df-hj-np-tv-xzčćłńřšśžźżþбвгджзклмнпрстфхцчшщ]{2,5}")

_TABLE = data_file(__file__, "abbreviations.yaml")
_LEADING, _HUMS, _TRAILING, _LABELLED, _DOTTED_ORDINALS = (
    frozenset[str](_TABLE[name].split())
    for name in ("leading", "hums", "trailing", "labelled", "dotted_ordinals")
)

_PAUSES = ",;:—–،"  # before a space, so that "1,200" and "10:30" stay whole
_BARE_PAUSES = "，、；："
_EMOJI = "\u20e3\u231a-\u23ff\u2600-\u27bf\u2b00-\u2bff\ufe0f\U0001f000-\U0001faff\U000e0020-\U000e007f"

_MAY_HAVE_MARKUP = re.compile(rf"[*_`~\[{_EMOJI}]|^\s*[-+#>]", re.MULTILINE)
_LINK = re.compile(r"!?\[([^][]*)\]\([^()]*\)")
_UNSPOKEN = re.compile(
    rf"""
      ^[ \t]*(?:\#{{1,6}}|[-+*>])[ \t]+       # what begins a heading, a list's item or a quotation
    | ^[ \t]*[-*_]{{3,}}[ \t]*$               # a rule
    | ~~[^~]*~~ | ```\w* | `                  # struck-out words, and the marks around code
    | \*{{2,}} | (?<![\d\s])\* | \*(?![\d\s]) # emphasis, which may begin in another sentence; not 2 * 3
    | (?<![^\W_])_+ | _+(?![^\W_])            # emphasis again; not snake_case
    | [^\d\s]\ufe0f[\u200d{_EMOJI}]*           # any sign that asks to be drawn as an emoji, but for a digit
    | [{_EMOJI}][\u200d{_EMOJI}]*             # a joiner outside emoji belongs to Persian or Hindi
    """,
    re.MULTILINE | re.VERBOSE,
)


@cache
def _abbreviations(language: str) -> frozenset[str]:
    """Returns each as it is written within a sentence, and as it is at the start of one."""
    listed = _TABLE["leading_by_language"].items()
    own = [word for languages, words in listed if language in languages.split() for word in words.split()]
    own += [] if language == "en" else ["dr", "prof"]
    return _LEADING | {form for word in own for form in (word, word.capitalize())}


class SentenceSplitter:
    """Takes a reply piece by piece. After `flush` it is ready for another.

    A sentence of under `shortest` characters waits, and goes with the next.
    """

    __slots__ = ("_held", "_language", "_shortest", "_text", "_undecided")

    def __init__(self, language: str, shortest: int = 0) -> None:
        self._language, self._shortest = language, shortest
        self._held = ""  # the sentences that were too short, each with a space after it
        self._text = ""  # the sentence so far
        self._undecided = 0  # how many of its last characters may turn out to have ended it

    def push(self, text: str) -> Sequence[str]:
        """Returns the sentences that this piece completes."""
        self._text += text
        if not self._undecided and _STOPS_AND_NEWLINE.isdisjoint(text):
            return ()
        sentences, self._text, self._undecided = _cut(self._language, self._text, self._undecided + len(text))
        released = []
        for sentence in sentences:
            if len(joined := self._held + sentence) < self._shortest:
                self._held = joined + " "
            else:
                self._held = ""
                released.append(joined)
        return released

    def flush(self) -> Sequence[str]:
        """Returns what is left when the stream ends."""
        rest = (self._held + self._text.strip()).rstrip()
        self._held, self._text, self._undecided = "", "", 0
        return (rest,) if rest else ()


@lru_cache(maxsize=8192)  # scripted replies recur
def _cut(language: str, text: str, unread: int) -> tuple[tuple[str, ...], str, int]:
    """Looks for endings in the last `unread` characters.

    Returns the whole sentences, the text after them, and how much of that is an ending still undecided.
    """
    sentences, begins, undecided = [], 0, 0
    for ending in _ENDING.finditer(text, len(text) - unread):
        start, end = ending.span()
        if end == len(text):
            undecided = end - start
        elif _ends(language, text[max(begins, start - _LOOK_BACK) : start], ending[1], ending[2], text[end]):
            sentences.append(text[begins:end].strip())
            begins = end
    return tuple(filter(None, sentences)), text[begins:], undecided


def _ends(language: str, before: str, marks: str, gap: str, following: str) -> bool:
    if "\n" in gap:
        return True
    if following in _STOPS or following in ",;:)]" or not before.strip():
        return False
    if marks[0] in _BARE_STOPS:
        return True
    if not gap:
        return unicodedata.category(following) == "So"  # an emoji needs no space before it
    if marks == "." and not before.endswith(". "):
        return _full_stop_ends(base_language(language), before, following)
    # "Well... maybe" and '"Why?" she asked' run on.
    return marks.strip("?!") == "" or not following.islower()


def _full_stop_ends(language: str, before: str, following: str) -> bool:
    leading = _abbreviations(language)
    if not before[-1].isalnum():  # which the vowel signs of Indian scripts are not
        return before[-1].isspace() or before.split()[-1] not in leading
    *earlier, word = _WORD.findall(before)
    previous = earlier[-1].lower() if earlier else None
    if word in leading or (following.islower() and before != before.lower()):
        return False  # whoever writes capitals begins a sentence with one
    if word.isdecimal() and len(word) <= 2:
        numbers_a_list = previous is None or (word == "1" and previous.endswith(":"))
        return not (numbers_a_list or language in _DOTTED_ORDINALS)
    if word in ("No", "no"):  # "order No. 5", unless it is the whole answer
        return previous is None or not following.isdecimal()
    if len(word) == 1 and word.isupper():
        return word == "I" or previous in _LABELLED
    if word == "St" and not (earlier and (earlier[-1][0].isupper() or earlier[-1][0].isdecimal())):
        return False  # "in St. Louis", unlike "on Main St. It"
    if word.lower() in _TRAILING or _DOTTED.fullmatch(word) or word.endswith("str"):  # "Hauptstr. 5"
        return following.isupper()
    return language == "en" or _unlisted_word_ends(word, previous, following)


def _unlisted_word_ends(word: str, previous: str | None, following: str) -> bool:
    if word.islower() and word not in _HUMS and _UNLISTED.fullmatch(word):
        # After a number it is a unit, as in "200 kr.", and may come last.
        return following.isupper() and previous is not None and previous[-1].isdecimal()
    # So is any short word before a number or a small letter: "Nr. 5", "ok. godziny".
    goes_on = following.isdecimal() or (following.islower() and previous is not None)
    return not (goes_on and len(word) <= 4 and word.isalpha() and word.lower() != word.upper())


class FirstClauseSplitter(SentenceSplitter):
    """Releases a reply's opening at its first pause, such as a comma, after `first_clause` characters."""

    def __init__(self, language: str, shortest: int, first_clause: int | None) -> None:
        super().__init__(language, shortest)
        self._first_clause = first_clause  # None once the opening has gone
        self._opening = ""

    def push(self, text: str) -> Sequence[str]:
        pieces: list[str] = []
        while text and self._first_clause:
            # A character at a time, so that the cut cannot depend on where the tokens end.
            char, text = text[0], text[1:]
            if not char.isspace() and self._at_a_pause(self._first_clause):
                pieces += self.flush()
            self._opening += char
            pieces += super().push(char)
            if pieces:
                self._first_clause = None
        return [*pieces, *super().push(text)]

    def _at_a_pause(self, fewest: int) -> bool:
        clause = self._opening.strip()
        if len(clause) < fewest:
            return False
        return clause[-1] in _BARE_PAUSES or (clause[-1] in _PAUSES and self._opening[-1].isspace())


def splitter_for(scenario: Scenario) -> SentenceSplitter:
    """Makes a splitter for one reply."""
    rules = scenario.turn_taking
    if rules.first_clause:
        return FirstClauseSplitter(scenario.language, rules.shortest_sentence, rules.first_clause)
    return SentenceSplitter(scenario.language, rules.shortest_sentence)


def as_spoken(scenario: Scenario, reply: str) -> list[str]:
    """Returns the requests that TTS gets for a whole reply."""
    splitter = splitter_for(scenario)
    return list(filter(None, map(without_markup, [*splitter.push(reply), *splitter.flush()])))


def set_phrases(scenario: Scenario) -> list[str]:
    """Lists those that the agent is sure to say word for word, since no LLM writes them."""
    filler = as_spoken(scenario, scenario.turn_taking.tool_calls.filler or "")
    return [text for text in (*greetings(scenario), *filler) if "{" not in text]


def greetings(scenario: Scenario) -> list[str]:
    """Lists them as the sentences that TTS is asked for."""
    said = Counter(call.greeting or scenario.turn_taking.greeting or "" for call in scenario.calls.dialogues)
    return [text for greeting, _ in said.most_common(MOST_PHRASES) for text in as_spoken(scenario, greeting)]


@lru_cache(maxsize=4096)  # scripted replies recur
def without_markup(sentence: str) -> str:
    """Drops Markdown and emoji, which some voices would read out, as LiveKit does. Nothing may be left."""
    if not _MAY_HAVE_MARKUP.search(sentence):
        return sentence
    return " ".join(_UNSPOKEN.sub("", _LINK.sub(r"\1", sentence)).split())
