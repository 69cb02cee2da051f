"""What a bench is asked to do: its texts, and its engines as the command line names them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from agentsim.engines.resolved import EngineRef, ResolvedEngine, unlisted_engine
from agentsim.errors import BadInput
from agentsim.readers.document import Document, Origin, Place, typed
from agentsim.readers.text import read_text
from agentsim.runtime.setup import RunSetup
from agentsim.scenarios.endpoints import Address
from agentsim.scenarios.loading import Override, build_scenario
from agentsim.secrets import conceal
from agentsim.stages.sentences import SentenceSplitter

# Model-written. Numbers are spelt out, so that every engine has the same amount to say, and sentences are of
# like length throughout, so that a longer text is more work of the same kind.
USUAL_TEXTS = Path(__file__).with_name("texts.txt")
MOST_TEXTS, MOST_CHARACTERS = 200, 10_000

_NAMED = re.compile(r"([\w-]+)=(.+)")
_URL_EXAMPLES = "http://127.0.0.1:8000/v1 or tcp://127.0.0.1:10200"
_COMMAND_LINE = Origin({(): Place("", Path())})


@dataclass(frozen=True)
class BenchConfig:
    texts: tuple[str, ...]  # shortest first
    runs: int = 5
    streams: tuple[int, ...] = ()  # ascending
    duration: float = 20.0  # of the scoring at each number of streams
    language: str = "en"
    seed: int = 0

    def text_nearest(self, characters: int) -> str:
        return min(self.texts, key=lambda text: abs(len(text) - characters))

    @cached_property
    def sentences(self) -> list[str]:
        splitter = SentenceSplitter(self.language)
        return [sentence for text in self.texts for sentence in (*splitter.push(text), *splitter.flush())]


@dataclass(frozen=True)
class BenchEngine:
    name: str
    setup: RunSetup  # of a scenario with no other engine, so it has all the cores
    settings: dict[str, Any]  # as given, and fit to be shown


def plan_engines(words: Sequence[str], assignments: Sequence[str], config: BenchConfig) -> list[BenchEngine]:
    """Each word is ENGINE or NAME=ENGINE, each assignment key=value or NAME.key=value. Raises BadInput."""
    entries: dict[str, ResolvedEngine] = {}
    for entry in map(_entry, words):
        if entry.name in entries:
            raise BadInput(f"{entry.name} is given twice; name each one, like a=piper b=piper")
        entries[entry.name] = entry
    overrides = _addressed([Override.parse(each) for each in assignments], list(entries))
    return [
        _alone(entry, [one for one in overrides if one.key[0] == name], config)
        for name, entry in entries.items()
    ]


def read_texts(path: Path) -> tuple[str, ...]:
    """One text a line, shortest first. Blank lines and repeats are left out."""
    texts: dict[str, None] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not (text := _as_seen(line)):
            continue
        if not any(char.isalnum() for char in text):
            raise BadInput(f"{path}:{number}: has nothing to pronounce; remove the line")
        if len(text) > MOST_CHARACTERS:
            raise BadInput(f"{path}:{number}: over the limit of {MOST_CHARACTERS:,} characters; shorten it")
        texts[text] = None
    if not 0 < len(texts) <= MOST_TEXTS:
        raise BadInput(f"{path}: has {len(texts):,} texts; give 1 to {MOST_TEXTS}, one on each line")
    return tuple(sorted(texts, key=len))


def _as_seen(line: str) -> str:
    """Characters are the unit of work, so those that an editor does not show must not be counted."""
    line = re.sub(r"\x1b\[[\d;]*m", "", line)  # the colours of text that was saved from a terminal
    line = " ".join(unicodedata.normalize("NFC", line).split())
    shown = (char for char in line if unicodedata.category(char) != "Cc" and char not in "\ufeff\u200b\xad")
    return "".join(shown).strip()


def _alone(entry: ResolvedEngine, overrides: list[Override], config: BenchConfig) -> BenchEngine:
    stack = {
        "asr": "none",
        "llm": "none",
        "tts": entry.name,
        "engines": {entry.name: {"kind": entry.kind} | entry.settings},
    }
    calls = {"dialogues": [{"turns": [{"caller": "Go", "agent": config.texts[0]}]}]}
    run = {"language": config.language, "seed": config.seed, "baseline": False, "calls": calls}
    changes = [replace(one, key=("engines", *one.key)) for one in overrides]
    scenario = build_scenario(Document(run | stack, _COMMAND_LINE), changes)
    settings = {key: value for key, value in typed(scenario.engines[entry.name]).items() if key != "kind"}
    return BenchEngine(entry.name, RunSetup.of(scenario), conceal(settings))


def _entry(word: str) -> ResolvedEngine:
    name, engine = named.groups() if (named := _NAMED.fullmatch(word)) else (None, word)
    if "://" in engine:
        address = _address(engine)
        kind = "wyoming-tts" if address.scheme in ("tcp", "unix") else "openai-tts"
        place = str(address).partition("://")[2].partition("/")[0]
        return ResolvedEngine(name or place or "server", kind, {"url": engine})
    if re.search(r":\d+([/?]|$)|@", engine):
        raise BadInput(f"a server's URL needs its scheme; write it like {_URL_EXAMPLES}")
    return replace(unlisted_engine(EngineRef("tts", engine, _COMMAND_LINE)), name=name or engine)


def _address(url: str) -> Address:
    try:
        return Address(url)
    except ValueError as error:
        raise BadInput(f"a server's URL: {error}; write it like {_URL_EXAMPLES}") from None


def _addressed(overrides: Sequence[Override], names: Sequence[str]) -> list[Override]:
    """Each with an engine's name as its first key. Those for one engine come last, so that they win."""
    for_all, for_one = [], []
    for override in overrides:
        key = tuple(map(str, override.key))
        # A name may have dots of its own, as 127.0.0.1:8000 does.
        cut = next((cut for cut in range(len(key) - 1, 0, -1) if ".".join(key[:cut]) in names), None)
        if cut is None:
            for_all += [replace(override, key=(name, *key)) for name in names]
        else:
            for_one.append(replace(override, key=(".".join(key[:cut]), *key[cut:])))
    return for_all + for_one
