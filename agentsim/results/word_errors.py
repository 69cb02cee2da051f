"""How many words a transcript got wrong, once ways of writing the same speech are set aside."""

import re
import unicodedata
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice, product

from rapidfuzz.distance import Levenshtein
from unicode_rbnf import FormatPurpose, RbnfEngine

from agentsim.languages import base_language

_UNSPACED = {"zh", "yue", "ja", "th", "lo", "km", "my"}
_NOT_SPEECH = re.compile(r"\[[^\[\]]*\]|<[^<>]*>|\{[^{}]*\}")  # [inaudible], <unk>, {laugh}
_NUMBER = r"\d+(?:[.,:]\d+)*"
_ORDINAL_ENDING = re.compile(r"(?<=\d)(?:st|nd|rd|th|er|re|e|o|a)\b")
_SIGNS = re.compile(r"[$€£%]")
_SIGN_WORDS = {"dollar", "dollars", "euro", "euros", "pound", "pounds", "cent", "cents", "pence", "percent"}
_WITHIN_NUMBERS = {"and", "point", "oclock", "komma", "virgule", "coma", "punto", "uhr", "heures"}
_ENGLISH = [
    (re.compile(written), said)
    for written, said in {
        r"\bok\b": "okay",
        r"\balright\b": "all right",
        r"\bmr\b": "mister",
        r"\bdr\b": "doctor",
        r"\b([ap])\.m\b": r"\1m",
        r"\b(can't|cannot)\b": "can not",
        r"\bwon't\b": "will not",
        r"\b(it|that|what|there|here|he|she|who|where)'s\b": r"\1 is",
        r"n't\b": " not",
        r"'m\b": " am",
        r"'re\b": " are",
        r"'ve\b": " have",
        r"'ll\b": " will",
        r"'d\b": " would",
        r"\ba (hundred|thousand|million)\b": r"one \1",
        r"&": " and ",
    }.items()
]
_LONGEST_NUMBER = 15  # digits
_LONGEST_RUN = 24  # words that may stand for one
_MOST_READINGS = 500


def counts_characters(language: str) -> bool:
    """True for a language that is written without spaces."""
    return base_language(language) in _UNSPACED


@lru_cache(maxsize=4096)
def word_errors(said: str, heard: str, language: str) -> tuple[int, int]:
    """Counts the substitutions, deletions and insertions, and the words that were said."""
    code, signs = base_language(language), bool(_SIGNS.search(said + heard))
    reference, transcript = _words(said, code, signs), _words(heard, code, signs)
    count = len(reference)
    if reference != transcript:
        transcript = _written_like(reference, transcript, code)
        reference = _written_like(transcript, reference, code)
    return Levenshtein.distance(reference, transcript), count


def _words(text: str, language: str, signs: bool) -> list[str]:
    """Normalises text to words. With `signs` a currency is left out, since $5 is said in another order."""
    text = _NOT_SPEECH.sub(" ", unicodedata.normalize("NFKC", text).casefold()).replace("\u2019", "'")
    for written, said in _ENGLISH if language == "en" else ():
        text = written.sub(said, text)
    text = _ORDINAL_ENDING.sub("", text).replace("'", "")
    words: list[str] = []
    for index, part in enumerate(re.split(f"({_NUMBER})", text)):
        if index % 2:
            words.append(_plain_number(part))
            continue
        letters = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in part)
        words += letters.replace(" ", "") if language in _UNSPACED else letters.split()
    return [word for word in words if not (signs and word in _SIGN_WORDS)]


def _plain_number(written: str) -> str:
    """Writes a number with no thousands separators, a point for decimals, and 10:00 as 10."""
    if grouped := re.fullmatch(r"([1-9]\d{0,2}([.,])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d+)?", written):
        written = grouped[1].replace(grouped[2], "") + (grouped[3] or "")
    return re.sub(r"[.:]00$", "", written.replace(",", "."))


def _written_like(model: list[str], words: list[str], language: str) -> list[str]:
    """Replaces each run of `words` that is another way to write one of `model`'s by that one."""
    wanted = {reading: word for word in model for reading in _readings(word, language)}
    rewritten, start = [], 0
    while start < len(words):
        word, length = words[start], 1
        for end in range(min(len(words), start + _LONGEST_RUN), start, -1):
            run = words[start:end]
            found = next((wanted[form] for form in _forms(run, language) if form in wanted), None)
            if found and not _stands_in(run, model):
                word, length = found, len(run)
                break
        rewritten.append(word)
        start += length
    return rewritten


def _stands_in(run: list[str], words: list[str]) -> bool:
    return f" {' '.join(run)} " in f" {' '.join(words)} "


def _forms(run: list[str], language: str) -> tuple[str, ...]:
    """Joins a run of words into one: as it is, and with its digits spelt, as in `48 thousand 213`."""
    if run[0] in _WITHIN_NUMBERS or run[-1] in ("and", "point"):
        return ()
    kept = [word for word in run if word not in _WITHIN_NUMBERS]
    if len(run) == 1:
        return (run[0],)
    spelt = (_spellings(word, language)[0] if word.isdecimal() else word for word in kept)
    return "".join(run), "".join(kept), "".join(spelt), ".".join(kept)


@lru_cache(maxsize=4096)
def _readings(word: str, language: str) -> frozenset[str]:
    """Lists the ways to say a word, without spaces."""
    if not word[0].isdecimal() or len(word) > _LONGEST_NUMBER:
        return frozenset([word])
    parts = re.split("[.:]", word)
    groupings = [parts, list("".join(parts)), [parts[0], *"".join(parts[1:])]]
    if len(parts) == 1 and len(word) in (3, 4):
        groupings.append([word[:-2], word[-2:]])  # a year, a room or a time
    if parts[0] == "0":
        groupings.append(parts[1:])  # cents alone
    readings = {word, word.replace(":", "."), word.replace(":", "")}
    for groups in filter(None, groupings):
        ways = product(*(_spellings(group, language) for group in groups))
        readings.update(map("".join, islice(ways, _MOST_READINGS)))
        readings.add("".join(_spellings(group, language)[0] for group in groups).replace("zero", "oh"))
    return frozenset(readings)


@lru_cache(maxsize=4096)
def _spellings(digits: str, language: str) -> tuple[str, ...]:
    """Spells a number: the plain cardinal first, then its genders, cases and ordinals."""
    speller, spelt = _speller(language), []
    if speller is None or len(digits) > _LONGEST_NUMBER:
        return (digits,)
    for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL, FormatPurpose.YEAR):
        with suppress(Exception):  # its errors share no class, and each means that there is no such rule
            result = speller.format_number(int(digits), purpose)
            spelt += [result.text, *result.text_by_ruleset.values()]
    spoken = (_words(text.replace("\xad", ""), language, False) for text in spelt)
    joined = ["".join(word for word in words if word not in _WITHIN_NUMBERS) for words in spoken]
    if digits[0] == "0" and language == "en":
        joined.append("oh" + joined[0].removeprefix("zero"))
    return tuple(dict.fromkeys(joined)) or (digits,)


@cache
def _speller(language: str) -> RbnfEngine | None:
    """Finds Unicode's rules for spelling numbers, which some 80 languages have."""
    code = "no" if language == "nb" else language
    return RbnfEngine.for_language(code) if code in RbnfEngine.get_supported_languages() else None
