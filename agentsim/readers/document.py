"""Reads YAML and remembers where each value was written, so that any later check can name the line."""

import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from agentsim.errors import BadInput
from agentsim.readers.text import MAX_FILE_BYTES, read_text, unfenced

Key = tuple[str | int, ...]

MAX_DEPTH = 32
MAX_VALUES = 1_000_000  # keys included, and aliases expanded

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_ESCAPE = re.compile(r"(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\.", re.IGNORECASE)


@cache
def data_file(module_file: str, name: str) -> Any:
    """Reads a YAML table of agentsim's own, which lies beside the module that uses it."""
    return yaml.load(Path(module_file).with_name(name).read_bytes(), _LOADER)


class Bare(str):
    """Marks an unquoted scalar, which stays text until a schema asks, so `No` and `10:30` can be words."""


def typed(value: Any) -> Any:
    """Converts bare scalars to booleans and numbers as YAML 1.2 does, for values that have no schema."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, Bare):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if re.fullmatch(r"[-+]?\d{1,30}", value):
        return int(value)
    if re.fullmatch(r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d{1,2})?", value):
        return float(value)
    return str(value)


@dataclass(frozen=True)
class Place:
    label: str  # "callcenter.yaml:12", or the option that gave the value
    folder: Path  # what a path written there is relative to
    read: tuple[str, ...] = ()  # for the user: how a file was understood,
    notes: tuple[str, ...] = ()  # and what of it is not played
    within: "Origin | None" = field(default=None, repr=False)  # of its parts, where copies share those


@dataclass(frozen=True)
class Origin:
    """Says where the values at and under one key of a document were written."""

    places: dict[Key, Place] = field(default_factory=lambda: {(): Place("built-in", Path())})
    key: Key = ()

    def at(self, *key: str | int) -> "Origin":
        return Origin(self.places, self.key + key)

    @property
    def place(self) -> Place:
        """Finds where this key was written or, if it was left out, its nearest parent."""
        parents = (self.key[:length] for length in range(len(self.key), -1, -1))
        key = next(key for key in parents if key in self.places)
        place, inner = self.places[key], self.key[len(key) :]
        return place.within.at(*inner).place if place.within and inner else place

    def error(self, problem: str) -> BadInput:
        dotted = ".".join(map(str, self.key))
        return BadInput(": ".join(filter(None, (self.place.label, dotted, problem))))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Puts this place before the message of any BadInput that the block raises."""
        try:
            yield
        except BadInput as error:
            error.args = self.error(str(error)).args
            raise

    def path(self, written: str) -> Path:
        try:
            return (self.place.folder / Path(written).expanduser()).absolute()
        except RuntimeError:
            raise self.error(f"{written} is in a home folder that does not exist; check the path") from None

    def existing_file(self, written: str) -> Path:
        path = self.path(written)
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
            raise self.error(f"there is no file {path}; paths are relative to the file that names them")
        return path


class Document:
    """Holds plain dicts, lists and text, which other files and options can be written into."""

    def __init__(self, data: Any, origin: Origin, files_read: dict[str, Any] | None = None) -> None:
        self.data, self.origin = data, origin
        self.files_read = {} if files_read is None else files_read  # by this document and its copies

    def copy(self) -> "Document":
        return Document(deepcopy(self.data), Origin(dict(self.origin.places)), self.files_read)

    @classmethod
    def read(cls, path: Path) -> "Document":
        guesses: list[str] = []
        document = cls.of_file(read_text(path, guesses), path)
        document.origin.places[()] = replace(document.origin.place, read=tuple(guesses))
        return document

    @classmethod
    def of_file(cls, text: str, path: Path) -> "Document":
        return cls.parse(_as_typed(text), str(path), path.parent, numbered=True)

    @classmethod
    def parse(cls, text: str, name: str, folder: Path, *, numbered: bool = False) -> "Document":
        builder = _Builder(name, folder, numbered)
        return cls(builder.build(text), Origin(builder.places))

    @classmethod
    def scalar(cls, text: str, name: str) -> "Document":
        return cls(None if text in ("", "null", "~") else Bare(text), Origin({(): Place(name, Path())}))

    def set(self, key: Key, value: "Document") -> None:
        """Replaces what is at `key`, making the mappings above it as needed."""
        places, place = self.origin.places, value.origin.place
        parent, reached = self.data, Key()
        for depth, part in enumerate(key, 1):
            if isinstance(parent, list) and str(part).isdecimal() and int(part) < len(parent):
                part = int(part)
            elif not isinstance(parent, dict):
                raise BadInput(f"{place.label}: {'.'.join(map(str, reached))} has no entry {part!r}")
            reached += (part,)
            if depth == len(key):
                parent[part] = value.data
            elif isinstance(parent, dict) and not isinstance(parent.get(part), dict | list):
                parent[part], places[reached] = {}, place
            parent = parent[part]
        for stale in [old for old in places if old[: len(reached)] == reached]:
            del places[stale]
        places.update({reached + inner: where for inner, where in value.origin.places.items()})


def _as_typed(text: str) -> str:
    """Undoes what pasting from a page adds: a code fence, and no-break spaces where YAML needs plain ones."""
    if text.lstrip().startswith(("{", "[")):
        # JSON writes an emoji as two escapes, which YAML refuses.
        text = _ESCAPE.sub(lambda match: json.loads(f'"{match[0]}"') if match[1] else match[0], text)
    text = unfenced(text)
    return re.sub(r"(?m)^[- \xa0]*(?:\w+:\xa0+)?", lambda match: match[0].replace("\xa0", " "), text)


class _Builder:
    def __init__(self, name: str, folder: Path, numbered: bool) -> None:
        self._name, self._folder, self._numbered = name, folder, numbered
        self.places: dict[Key, Place] = {(): self._place(0)}

    def build(self, text: str) -> Any:
        try:
            self._check_size(text)
            root = yaml.compose(text, _LOADER)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line if error.problem_mark else 0
            fix = "indent with spaces, and put quotes around text that has a colon or starts with a bracket"
            raise self._error(line, f"not valid YAML ({error.problem}); {fix}") from None
        except yaml.reader.ReaderError as error:
            line = text.encode()[: error.position].count(b"\n")
            raise self._error(line, "holds a control character; remove it") from None
        return None if root is None else self._value(root, ())

    def _check_size(self, text: str) -> None:
        """Enforces the limits before composing, which recurses in C and would crash on too deep a file."""
        values, characters = 0.0, 0.0
        sizes: dict[str | None, tuple[float, float]] = {}  # of what each anchor stands for
        # Each open collection's anchor, and the sums when it opened.
        entered: list[tuple[str | None, float, float]] = []
        for event in yaml.parse(text, _LOADER):
            added = 1.0, 0.0
            if isinstance(event, yaml.CollectionStartEvent):
                entered.append((event.anchor, values, characters))
                sizes[event.anchor] = math.inf, 0  # for an alias inside its own anchor
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, values_before, characters_before = entered.pop()
                sizes[anchor] = values - values_before, characters - characters_before
            elif isinstance(event, yaml.ScalarEvent):
                added = sizes[event.anchor] = 1, len(event.value)
            elif isinstance(event, yaml.AliasEvent):
                added = sizes.get(event.anchor, added)
            values, characters = values + added[0], characters + added[1]
            if len(entered) > MAX_DEPTH or values > MAX_VALUES or characters > MAX_FILE_BYTES:
                raise self._too_large(event.start_mark.line if event.start_mark else 0)

    def _too_large(self, line: int) -> BadInput:
        limits = f"{MAX_FILE_BYTES // 10**6} MB, {MAX_VALUES:,} values or {MAX_DEPTH} levels"
        return self._error(line, f"with any aliases expanded, this is over the limit of {limits}")

    def _value(self, node: yaml.Node, key: Key) -> Any:
        if len(key) > MAX_DEPTH:
            raise self._too_large(node.start_mark.line)
        if isinstance(node, yaml.ScalarNode):
            if node.tag.endswith(":null"):
                return None
            return str(node.value) if node.style else Bare(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self._child(item, item, (*key, index)) for index, item in enumerate(node.value)]
        pairs = self._pairs(node, MAX_DEPTH)
        return {name: self._child(label, item, (*key, name)) for name, (label, item) in pairs.items()}

    def _child(self, label: yaml.Node, node: yaml.Node, key: Key) -> Any:
        self.places[key] = self._place(label.start_mark.line)
        return self._value(node, key)

    def _pairs(self, node: yaml.Node, merges_left: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        if not isinstance(node, yaml.MappingNode) or not merges_left:
            raise self._error(node.start_mark.line, "<< takes the alias of one other mapping")
        pairs: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for label, item in node.value:
            line = label.start_mark.line
            if not isinstance(label, yaml.ScalarNode):
                raise self._error(line, "a key must be a word; put quotes around text that starts with {")
            if label.value in pairs:
                raise self._error(line, f"{label.value} is given twice; remove one")
            pairs[label.value] = label, item
        merged = pairs.pop("<<", None)
        return self._pairs(merged[1], merges_left - 1) | pairs if merged else pairs

    def _place(self, line: int) -> Place:
        return Place(f"{self._name}:{line + 1}" if self._numbered else self._name, self._folder)

    def _error(self, line: int, problem: str) -> BadInput:
        return BadInput(f"{self._place(line).label}: {problem}")
