"""Loads a checked scenario from a path and the command line's changes."""

import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from agentsim.errors import BadInput
from agentsim.readers.document import Document, Key, Origin
from agentsim.scenarios.checking import check, fields_at
from agentsim.scenarios.dialogues import open_dialogues, read_in_calls
from agentsim.scenarios.entry import is_spread
from agentsim.scenarios.loads.schema import ADJUSTMENTS, KINDS, read_in_counts
from agentsim.scenarios.schema import DEFAULT_TTS, Device, Scenario
from agentsim.secrets import conceal

# Setting one of a group from the command line replaces the others.
_RIVALS: list[list[Key]] = [[("duration",), ("turns",)], [("load", kind) for kind in KINDS]]
# These loads have a length of their own, which the file's timing, made for another load, would cut short.
_SELF_TIMED = [kind for kind in KINDS if kind not in ("concurrency", "arrival_rate")]
# Where text stands for a mapping with this one key.
_SHORTHANDS: dict[Key, str] = {("tts",): "engine", ("load", "counts"): "file"}
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:''|[^'])*'"""
# As in YAML, a quote counts only where a value begins, so that the one in "it's" is a letter.
_TOKEN = re.compile(rf"(?:^|(?<=[\[{{,:]))\s*(?:{_QUOTED})|.", re.DOTALL)


@dataclass(frozen=True)
class Override:
    """Changes one value from outside the file."""

    key: Key
    value: str  # YAML
    label: str  # the option, for messages

    @classmethod
    def parse(cls, assignment: str) -> "Override":
        dotted, equals, value = assignment.partition("=")
        key = tuple(dotted.strip().split("."))
        if not equals or not all(key):
            named = dotted.strip().partition(" ")[0]  # what follows may be a secret, typed without its =
            raise BadInput(f"--set {named}: write it as dotted.key=value, like load.concurrency=20")
        return cls(key, value, "--set")

    @classmethod
    def of(cls, dotted: str, value: Any, label: str) -> "Override":
        """Takes text as --set would, and any other value as JSON."""
        written = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return cls(tuple(dotted.split(".")), written, label)

    def document(self) -> Document:
        """Parses the value as YAML if it opens with a bracket or a quote, and otherwise as one scalar."""
        written = self.value.strip()
        if written.startswith(("{", "[", '"', "'")):
            return Document.parse(written, self.label, Path())
        return Document.scalar(written, self.label)


def split_values(written: str) -> list[str]:
    """Splits at each comma that is outside quotes and brackets."""
    values: list[list[str]] = [[]]
    depth = 0
    for token in _TOKEN.findall(written):
        if token == "," and not depth:
            values.append([])
        else:
            depth = max(0, depth + (token in ("{", "[")) - (token in ("}", "]")))
            values[-1].append(token)
    return ["".join(tokens).strip() for tokens in values]


def bundled_folder() -> Path:
    """Finds scenarios/, which a wheel carries inside the package and a checkout has at the top."""
    in_wheel = Path(__file__).parent / "bundled"
    return in_wheel if in_wheel.is_dir() else Path(__file__).parents[2] / "scenarios"


def load_scenario(
    name: str | Path, overrides: Sequence[Override] = (), devices: Mapping[str, Device] | None = None
) -> Scenario:
    """Reads and checks a scenario, whose devices take their defaults from a profile's `devices`."""
    path = _find(Path(name))
    document = Document.read(path)
    if not isinstance(document.data, dict):
        raise document.origin.error("a scenario is a mapping of keys such as calls, load and tts")
    document.data.setdefault("name", path.stem)
    return build_scenario(document, overrides, devices)


def as_argument(scenario: Scenario) -> str:
    """Names its file for a command that is run in this folder, and keeps the user's name out of that."""
    path = Path(re.sub(r":\d+$", "", scenario.origin.place.label))
    if path.parent == bundled_folder():
        return path.stem
    for folder, written in ((Path.cwd(), Path()), (Path.home(), Path("~"))):
        if path.is_relative_to(folder) and folder != folder.parent:
            return str(written / path.relative_to(folder))
    return str(path)


def with_changes(
    scenario: Scenario, overrides: Sequence[Override], devices: Mapping[str, Device] | None = None
) -> Scenario:
    """Applies more overrides to a scenario, without reading its files again."""
    changed = build_scenario(scenario._document.copy(), overrides, devices)
    changed._memo = scenario._memo
    return changed


def build_scenario(
    document: Document, overrides: Sequence[Override], devices: Mapping[str, Device] | None = None
) -> Scenario:
    for override in overrides:
        _apply(override, document, given={other.key for other in overrides})
    _remember_secrets(document.data)
    if isinstance(calls := document.data.get("calls"), dict):
        read_in_calls(calls, document)
    if isinstance(load := document.data.get("load"), dict):
        read_in_counts(load, document)
    if isinstance(own := document.data.get("devices"), dict):
        for key, device in (devices or {}).items():
            if isinstance(own.get(key), dict) and own[key].get("kind", device.kind) == device.kind:
                own[key] = device.model_dump(mode="json", exclude_none=True) | own[key]
    scenario = check(Scenario, document.data, document.origin)
    scenario._document = document
    return scenario


def _remember_secrets(written: dict[str, Any]) -> None:
    """Notes secrets before a message can repeat one, such as a URL given in place of an engine's name."""
    engines = written.get("engines")
    conceal(list(engines.values()) if isinstance(engines, dict) else engines)
    conceal([written.get("agent"), *(str(written.get(stage)) for stage in ("asr", "llm", "tts"))])


def _find(path: Path) -> Path:
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if path.is_file() or (path.exists() and not path.is_dir()):
        return path
    bundled = {file.stem: file for file in sorted(bundled_folder().glob("*.yaml"))}
    if str(path.parent) in (".", "scenarios") and (name := path.name.removesuffix(".yaml")) in bundled:
        return bundled[name]
    raise BadInput(f"{path}: no such scenario file; give a path, or one of: {', '.join(bundled)}")


def _apply(override: Override, document: Document, given: Collection[Key]) -> None:
    """`given` has the keys of all the overrides that come with this one."""
    value, calls = override.document(), document.data.get("calls")
    if override.key[:2] == ("calls", "dialogues") and override.key[2:] and isinstance(calls, dict):
        open_dialogues(calls, document)
    for key, main in _SHORTHANDS.items():
        if override.key[: len(key)] == key and override.key[len(key) :]:
            _write_in_full(key, main, document)
    document.set(override.key, value)
    if value.data is None:
        _unset(override.key, value.origin, document)
        return
    replaced: dict[Key, int | None] = dict.fromkeys(_rivals_of(override.key))
    timing = _timing_after(override.key, value.data)
    for name in timing:  # only the file's timing gives way
        if (name,) not in given and (name == "extend_to" or not _is_an_option(document.origin.at(name))):
            replaced[name,] = timing[name]
    for key, data in replaced.items():
        document.set(key, Document(data, value.origin))


def _unset(key: Key, origin: Origin, document: Document) -> None:
    """Removes a key that cannot be null, so that it has its default or its preset's value."""
    section, declared = _written_at(key[:-1], document), fields_at(Scenario, key[:-1]).get(str(key[-1]))
    if key == ("turn_taking", "long_wait"):  # whoever unsets this wants none, and not the preset's
        document.set(key, Document({"share": "0%"}, origin))
    elif isinstance(section, dict) and declared and type(None) not in get_args(declared):
        del section[key[-1]]


def _written_at(key: Key, document: Document) -> Any:
    written = document.data
    for part in key:
        written = written.get(part) if isinstance(written, dict) else None
    return written


def _write_in_full(key: Key, main: str, document: Document) -> None:
    written = _written_at(key, document)
    if written is None and key == ("tts",):
        written = DEFAULT_TTS
    if isinstance(written, str) or is_spread(written):
        document.set(key, Document({main: written}, Origin({(): document.origin.at(*key).place})))


def _is_an_option(origin: Origin) -> bool:
    return origin.place.label.startswith("--")


def _rivals_of(key: Key) -> list[Key]:
    rivals = [rival for group in _RIVALS if key in group for rival in group if rival != key]
    if key == ("load", "concurrency"):  # N calls must mean N, whatever the file scaled or capped its own by
        rivals += [("load", name) for name in ADJUSTMENTS]
    return rivals


def _timing_after(key: Key, value: Any) -> dict[str, int | None]:
    """Gives what becomes of the scenario's timing when that key is set from outside."""
    if key in (("duration",), ("turns",)):  # a length that is asked for is exact
        return {"extend_to": 0 if key == ("duration",) else None}
    written = value if key == ("load",) and isinstance(value, dict) else {key[-1]: value}
    if key[0] == "load" and len(key) <= 2 and any(written.get(kind) is not None for kind in _SELF_TIMED):
        return dict.fromkeys(("warmup", "duration", "turns"))
    return {}
