"""Cuts text that is too long for one pass through a model, where a speaker would pause."""

import re
from collections.abc import Callable, Iterator

from agentsim.text_length import has_words

# Best first. Chinese and Japanese put no space after their punctuation.
PAUSES = (
    re.compile(r"""[.!?…।؟]["'”’)]*\s|[。！？\n]"""),
    re.compile(r"[,;:—،]\s|[、，；：]"),
    re.compile(r"\s"),
)


def passes(text: str, limit: int, fits: Callable[[str], bool] = lambda _: True) -> Iterator[str]:
    """Cuts text into pieces of at most `limit` characters, less those with nothing to pronounce.

    `fits` is for a model whose real limit is on something else, such as the text with its numbers spelt out.
    """
    text = text.strip()
    while text:
        end = _last_pause(text, limit)
        while end > 1 and not fits(text[:end]):
            end = _last_pause(text, end // 2)
        piece, text = text[:end].rstrip(), text[end:].lstrip()
        if has_words(piece):
            yield piece


def _last_pause(text: str, limit: int) -> int:
    if len(text) <= limit:
        return len(text)
    for pause in PAUSES:
        if ends := [match.end() for match in pause.finditer(text, 0, limit)]:
            return ends[-1]
    return limit
