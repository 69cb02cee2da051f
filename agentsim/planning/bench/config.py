"""Says what a bench is asked to do, and reads its engines as the command line names them."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from agentsim.engines.resolved import EngineRef, ResolvedEngine, unlisted_engine
from agentsim.errors import BadInput
from agentsim.planning.experiment import Experiment
from agentsim.readers.document import Document, Origin, Place
from agentsim.scenarios.endpoints import Address
from agentsim.scenarios.loading import Override, build_scenario
from agentsim.stages.phrasing import SentenceSplitter

# Model-written. Numbers are spelt out, so that every engine has the same amount to say, and sentences are of
# like length throughout, so that a longer text is more work of the same kind.
USUAL_TEXTS = Path(__file__).with_name("texts.txt")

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


def engines_alone(words: Sequence[str], assignments: Sequence[str], config: BenchConfig) -> list[Experiment]:
    """Each word is ENGINE or NAME=ENGINE, each assignment key=value or NAME.key=value. Raises BadInput."""
    engines: dict[str, ResolvedEngine] = {}
    for engine in map(_engine, words):
        if engine.name in engines:
            raise BadInput(f"{engine.name} is given twice; name each one, like a=piper b=piper")
        engines[engine.name] = engine
    overrides = [*map(Override.parse, assignments)]
    return [
        _alone(engine, _overrides_for(name, overrides, engines), config) for name, engine in engines.items()
    ]


def _alone(engine: ResolvedEngine, overrides: list[Override], config: BenchConfig) -> Experiment:
    """The scenario has no other engine, so this one has all the cores."""
    stack = {"asr": "none", "llm": "none", "tts": engine.name}
    engines = {engine.name: {"kind": engine.kind} | engine.settings}
    calls = {"dialogues": [{"turns": [{"caller": "Go", "agent": config.texts[0]}]}]}
    run = {"name": "tts", "language": config.language, "seed": config.seed, "baseline": False}
    document = Document(run | stack | {"engines": engines, "calls": calls}, _COMMAND_LINE)
    return Experiment(build_scenario(document, overrides))


def _engine(word: str) -> ResolvedEngine:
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


def _overrides_for(name: str, overrides: Sequence[Override], names: Container[str]) -> list[Override]:
    """Lists those for every engine and then those for this one, so that its own win."""
    shared, own = list[Override](), list[Override]()
    for override in overrides:
        key = tuple(map(str, override.key))
        # A name may have dots of its own, as 127.0.0.1:8000 does.
        cut = next((cut for cut in range(len(key) - 1, 0, -1) if ".".join(key[:cut]) in names), 0)
        if not cut or ".".join(key[:cut]) == name:
            (own if cut else shared).append(replace(override, key=("engines", name, *key[cut:])))
    return shared + own
