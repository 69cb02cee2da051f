"""How long a text is to say, and to generate, in any script.

Paces and costs are stated for English characters. A Chinese character is a whole syllable and a whole token,
so counting it as one letter would make Chinese three times too quick to say and five times too cheap.
"""

import re
from functools import cache, lru_cache

CHARS_PER_SECOND = 15  # of English, at an ordinary pace

_HAN = "\u2e80-\u2fdf\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_KANA = "\u3041-\u30ff\uff66-\uff9f"
_HANGUL = "\uac00-\ud7af"
_ETHIOPIC = "\u1200-\u135a"
_HEBREW_AND_ARABIC = "\u05d0-\u05ea\u0620-\u064a\u066e-\u06d3"
_CYRILLIC = "\u0400-\u052f"
_GREEK_AND_CAUCASIAN = "\u0370-\u03ff\u0531-\u0587\u10a0-\u10ff"
_SOUTH_ASIAN = "\u0900-\u109f\u1780-\u17ff"  # Devanagari to Thai, Burmese and Khmer, with their vowel signs

# The English characters that take as long to say as one character of these scripts.
_SPOKEN_AS = {
    f"[{_HAN}]": 3.2,  # 4.7 syllables a second
    f"[{_HANGUL}]": 2.2,
    f"[{_KANA}{_ETHIOPIC}]": 2.0,
    f"[{_HEBREW_AND_ARABIC}]": 1.35,  # their short vowels are not written
}
# The most characters of these scripts that make one token, in a multilingual tokenizer.
_IN_A_TOKEN = {
    _HAN + _KANA + _HANGUL + _ETHIOPIC: 1,
    _SOUTH_ASIAN + _GREEK_AND_CAUCASIAN: 2,
    _CYRILLIC + _HEBREW_AND_ARABIC: 4,
}


def has_words(text: str) -> bool:
    """A line with no letter or digit, such as "...", makes no sound."""
    return any(map(str.isalnum, text))


def spoken_length(text: str) -> float:
    """Counts the English characters that take as long to say as this text."""
    if text.isascii():
        return len(text)
    extra = ((length - 1) * len(re.findall(script, text)) for script, length in _SPOKEN_AS.items())
    return len(text) + sum(extra)


def speaking_seconds(text: str, chars_per_second: float = CHARS_PER_SECOND) -> float:
    return spoken_length(text) / chars_per_second


def shortest_speech(text: str) -> float:
    """Returns seconds. No voice says 50 letters a second, so shorter audio has left words out."""
    return spoken_length(" ".join(re.findall(r"[^\W_]+", text))) / 50


def longest_speech(text: str) -> float:
    """Returns seconds that no voice exceeds, though it pauses and spells out digits, capitals and signs."""
    spelt_out = len(re.findall(r"[\dA-Z$€£%&@#/+=]", text))
    return 3 + 4 * speaking_seconds(text) + 0.5 * spelt_out


@lru_cache(maxsize=8192)
def split_tokens(text: str, letters: int | None = None) -> tuple[str, ...]:
    """Cuts text into pieces of about a token, which join back into it.

    In the Latin script a token is a word. With `letters` it is closer to a real tokenizer's: a digit, a
    punctuation mark, or up to that many letters.
    """
    return tuple(_token(letters, text.isascii()).findall(text))


@cache
def _token(letters: int | None, plain_ascii: bool) -> re.Pattern[str]:
    in_a_token = {} if plain_ascii else _IN_A_TOKEN  # those scripts make it slow to compile and to match
    others = "".join(in_a_token)
    latin = rf"[^\s{others}]+" if letters is None else rf"[^\W\d{others}]{{1,{letters}}}|\S"
    token = "|".join([*(f"[{scripts}]{{1,{most}}}" for scripts, most in in_a_token.items()), latin])
    return re.compile(rf"\s*(?:{token})(?:\s+$)?")
