"""Puts words that mean nothing in the place of words that must not leave the building."""

import re
import unicodedata
from random import Random

from agentsim.readers.document import data_file

_WORDS = {length: words.split() for length, words in data_file(__file__, "filler.yaml").items()}
_WIDE = "天地山水日月花草"  # a character of Chinese, Japanese or Korean is a whole syllable


def filler(text: str) -> str:
    """Replaces a text's words with filler that has the same length, spaces, punctuation and capitals.

    It is drawn from that shape alone, so it tells nothing more of the text, and lines that differ mostly
    stay different, as a cache would find them.
    """
    shape = "".join(map(_shape, text))
    random = Random(shape)

    def fill(run: re.Match[str]) -> str:
        if run[0][0] in "0W":
            return "".join(random.choices("0123456789" if run[0][0] == "0" else _WIDE, k=len(run[0])))
        letters = ""
        while missing := len(run[0]) - len(letters):
            letters += random.choice(_WORDS[min(missing, len(_WORDS))])
        return "".join(new.upper() if old == "A" else new for old, new in zip(run[0], letters, strict=True))

    return re.sub(r"[Aa]+|0+|W+", fill, shape)


def filler_sentence(length: int) -> str:
    """Makes up a sentence for a line whose words the log lacks."""
    return filler(("Aaaa " + "aaa aaaaa aa aaaa " * (length // 18 + 1))[: max(2, length - 1)].rstrip() + ".")


def _shape(char: str) -> str:
    category = unicodedata.category(char)
    if category[0] in "PZ" or category in ("Sc", "Sm"):
        return char
    if category[0] == "N":
        return "0"
    if category[0] == "L" and unicodedata.east_asian_width(char) == "W":
        return "W"
    return "A" if char.isupper() else "a"
