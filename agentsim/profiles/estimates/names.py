"""Finds a name in a catalogue however it is spelt, and suggests others when it is not there."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

_SHORT_LIST = 8


def words(name: str) -> list[str]:
    """Splits a name into lower-case words. A point between digits is part of a word, as in 3.1."""
    return re.findall(r"[a-z0-9]+(?:(?<=\d)\.\d[a-z0-9]*)*", name.lower())


def words_of_model(name: str) -> list[str]:
    """Splits the last part of a hub id or a path into words."""
    return words(name.rstrip("/").rpartition("/")[2])


@lru_cache(maxsize=4096)
def squeezed(name: str) -> str:
    """Gives one key for `RTX 4090`, `rtx-4090` and `rtx4090`."""
    return "".join(words(name))


def find_name(name: str, known: Iterable[str]) -> str | None:
    wanted = squeezed(name)
    return next((spelling for spelling in known if squeezed(spelling) == wanted), None)


def nearest_names(name: str, known: Iterable[str]) -> str:
    """Suggests names, as the end of a sentence. A short list is given whole."""
    choices = {squeezed(choice.rpartition("/")[2]): choice for choice in known}
    if len(choices) <= _SHORT_LIST:
        return f"use one of: {', '.join(choices.values())}"
    wanted = squeezed(name.rpartition("/")[2])[:100]
    holding = [key for key in choices if wanted in key]
    nearest = list(dict.fromkeys([*holding, *get_close_matches(wanted, choices, n=4, cutoff=0)]))
    return f"the nearest are {', '.join(choices[key] for key in nearest[:4])}"
