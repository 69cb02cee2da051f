"""Finds a name in a catalogue however it is spelt, suggests others, and reads what a user adds to one."""

import math
import os
import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from agentsim.readers.document import Document
from agentsim.readers.text import read_text
from agentsim.scenarios.checking import Section, check

Entry = TypeVar("Entry", bound=Section)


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
    """Suggests names, as the end of a sentence."""
    choices = {squeezed(choice.rpartition("/")[2]): choice for choice in known}
    wanted, sizes = squeezed(name.rpartition("/")[2])[:100], stated_sizes(name)

    def distance(key: str) -> float:
        """A model of the same size is a better stand-in than one whose name is alike."""
        pairs = zip(sizes, stated_sizes(choices[key]), strict=False)
        apart = sum(abs(math.log1p(own) - math.log1p(other)) for own, other in pairs)
        return apart / 2 - (wanted in key) - SequenceMatcher(None, key, wanted).ratio()

    return f"the nearest are {', '.join(choices[key] for key in sorted(choices, key=distance)[:4])}"


def stated_sizes(name: str) -> list[float]:
    """Gives the millions of all the parameters that a name states, and of the active ones."""
    stated = re.findall(r"(?:^| )[ae]?(\d{1,4}(?:\.\d+)?)([bm])\b", " ".join(words_of_model(name)))
    return [float(n) * (1000 if unit == "b" else 1) for n, unit in stated[:1] + stated[-1:]]


def own_entries(variable: str, entry: type[Entry]) -> dict[str, Entry]:
    """Reads the file that an environment variable names, if it is set. Raises BadInput."""
    path = os.environ.get(variable)
    return _parse(read_text(Path(path)), Path(path), entry) if path else {}


@lru_cache(maxsize=4)
def _parse(text: str, path: Path, entry: type[Entry]) -> dict[str, Entry]:
    document, noun = Document.of_file(text, path), entry.__name__.lower()
    if not isinstance(document.data, dict):
        raise document.origin.error(f"should be a mapping from each {noun}'s name to its figures")
    return {name: check(entry, keys, document.origin.at(name)) for name, keys in document.data.items()}
