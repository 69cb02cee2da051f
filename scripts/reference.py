"""Writes docs/reference from the code. reference.yaml, beside this file, has the words around the tables.

Options are described where they are declared, warnings in records/warnings.yaml, and keys and fields in the
two tables of agentsim/authoring.
"""

import dataclasses
import json
import re
from collections import defaultdict, deque
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from string import Formatter
from typing import get_type_hints

import typer
from pydantic import TypeAdapter
from pydantic_core import PydanticUndefined

from agentsim.authoring.json_schema import AsWritten, Described
from agentsim.cli.app import app
from agentsim.engines.kinds import BUILT_IN, KINDS, import_kind, plays_any_stage
from agentsim.readers.document import data_file
from agentsim.records import journal
from agentsim.records.facts import Sample
from agentsim.records.turn import RequestTiming, Turn
from agentsim.records.warnings import WARNINGS
from agentsim.scenarios.agent import AGENT_KINDS, AgentSettings
from agentsim.scenarios.turn_taking import PRESETS

FOLDER = Path(__file__).parents[1] / "docs/reference"
WORDS = data_file(__file__, "reference.yaml")
NOTICE = "<!-- `make reference` writes this page from the code. Do not edit it. -->"
TYPES = {"string": "text", "boolean": "true or false", "object": "mapping", "null": "", None: "value"}
BOUNDS = {"minimum": "from", "exclusiveMinimum": "over", "maximum": "to"}

CLASSES = {}  # every class whose schema has been built, by name
DESCRIBED = defaultdict(set)  # those classes and their keys, by the generator whose table describes them


class Undescribed(Exception):
    """Says what lacks a description, and where to add it."""


def named(path):
    return resolve_name(f"agentsim.{path}")


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def table(headers, rows):
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows)
    return "\n".join(
        [f"| {' | '.join(headers)} |", "|---" * len(headers) + "|", *(f"| {s} |" for s in lines)]
    )


def listed(words, conjunction="and"):
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def plural(type_in_words):
    return re.sub(r"^(number|integer|duration|mapping|list|value)\b", r"\1s", type_in_words)


def code(value):
    """Writes a value as YAML would have it, in a code span."""
    if isinstance(value, dict):
        return "`{" + ", ".join(f"{key}: {code(item)[1:-1]}" for key, item in value.items()) + "}`"
    if isinstance(value, list):
        return "`[" + ", ".join(code(item)[1:-1] for item in value) + "]`"
    return f"`{value if isinstance(value, str) else json.dumps(value).removesuffix('.0')}`"


@cache
def schema_of(record, generator):
    class Noting(generator):
        def sort(self, value, parent_key=None):
            return value

        def described(self, form, record):
            CLASSES[record.__name__] = record
            DESCRIBED[generator].add((record, tuple(form["properties"])))
            return super().described(form, record)

    mode = "validation" if generator is AsWritten else "serialization"
    return TypeAdapter(record).json_schema(mode=mode, schema_generator=Noting)


def written_default(record, key):
    """Gives a key's default as a file would write it, or nothing where it is empty or a whole section."""
    if key in schema_of(record, AsWritten).get("required", ()):
        return "required"
    if dataclasses.is_dataclass(record):
        default = getattr(record, key, None)
    elif (default := (field := record.model_fields[key]).default) not in (None, PydanticUndefined):
        adapter = TypeAdapter(field.rebuild_annotation())
        default = adapter.dump_python(default, mode="json", exclude_defaults=True, warnings=False)
    else:
        return ""
    return "" if default in (None, "", [], {}) else code(default)


@dataclasses.dataclass
class Section:
    """Holds a heading, and the class whose keys come under it."""

    heading: str
    record: type | None
    level: int = 2
    about: str = ""
    root: str = ""  # begins the headings of the sections within it
    path: str = ""


class Tables:
    """Lays out classes as tables. A class within another gets a section, named by its shortest path."""

    def __init__(self, generator, sections, elsewhere):
        self._generator, self.sections = generator, []
        self._links = dict(elsewhere)
        for section in sections:
            if section.record:
                self._link(section)
        self._bases = {section.record for section in sections}
        for section in sections:
            self.sections += self._with_parts(section)

    def _link(self, section):
        self._links.setdefault(section.record.__name__, f"[{section.heading}](#{anchor(section.heading)})")

    def _with_parts(self, top):
        found, waiting = [], deque([top])
        while waiting:
            found.append(section := waiting.popleft())
            for key, form in self._own(section).items():
                for name, suffix in self._references(form):
                    if name not in self._links:
                        path = f"{section.path}.{key}{suffix}".lstrip(".")
                        part = Section(f"{top.root}`{path}`", CLASSES[name], top.level + 1, path=path)
                        self._links[name] = f"[`{path}`](#{anchor(part.heading)})"
                        self._bases.add(part.record)
                        waiting.append(part)
        order = {section.path: place for place, section in enumerate(found)}

        def under_its_parent(section):
            return [place for path, place in order.items() if f"{section.path}.".startswith(f"{path}.")]

        return [top, *sorted(found[1:], key=under_its_parent)]

    def _references(self, form, suffix=""):
        if "$ref" in form:
            yield form["$ref"].rpartition("/")[2], suffix
        for choice in form.get("anyOf", ()):
            yield from self._references(choice, suffix)
        for key, mark in (("items", "[]"), ("additionalProperties", ".NAME")):
            if isinstance(form.get(key), dict):
                yield from self._references(form[key], suffix + mark)

    def _inherited(self, record):
        """Gives the nearest bases that have sections of their own."""
        bases = [base for base in record.__mro__[1:] if base in self._bases]
        return [base for base in bases if not any(base in other.__mro__[1:] for other in bases)]

    def _own(self, section):
        if not section.record:
            return {}
        bases = [schema_of(base, self._generator)["properties"] for base in self._inherited(section.record)]
        forms = schema_of(section.record, self._generator)["properties"]
        return {
            key: form
            for key, form in forms.items()
            if not any(self._same(form, base.get(key)) for base in bases)
            or (key == "options" and getattr(section.record, "option_names", None))
        }

    @staticmethod
    def _same(form, inherited):
        return inherited and form | {"default": None} == inherited | {"default": None}

    def _type(self, form):
        if "$anchor" in form:
            return form["$anchor"]
        if "$ref" in form:
            return self._links[form["$ref"].rpartition("/")[2]]
        if "enum" in form or "const" in form:
            choices = [choice for choice in form.get("enum", [form.get("const")]) if choice is not None]
            return listed([*map(code, choices)], "or")
        if choices := form.get("anyOf"):
            choices = choices[:1] if choices[0] == {"type": "boolean"} else choices  # and its other spellings
            words = [*filter(None, dict.fromkeys(map(self._type, choices)))]
            return "number" if words == ["integer", "number"] else " or ".join(words)
        kind = "string" if isinstance(form.get("type"), list) else form.get("type")
        if kind == "array":
            return f"list of {plural(self._type(form.get('items') or form.get('prefixItems', [{}])[0]))}"
        if "median" in form.get("properties", ()):
            return "spread"
        if isinstance(values := form.get("additionalProperties"), dict):
            return f"mapping of {plural(self._type(values))}"
        bounds = [f"{word} {form[key]:,.15g}" for key, word in BOUNDS.items() if key in form]
        return " ".join([TYPES.get(kind, kind), *bounds])

    def _type_at(self, path, form):
        """Words a key's type, and marks a section that is named for another key."""
        words = self._type(form)
        return (
            words if f"[`{path}" in words else words.replace("[`", "objects like [`").removeprefix("objects ")
        )

    def _description(self, record, key, form):
        if "description" not in form:
            file = "keys" if self._generator is AsWritten else "fields"
            raise Undescribed(f"describe {record.__name__}.{key} in agentsim/authoring/{file}.yaml")
        if key == "options" and (names := getattr(record, "option_names", None)):
            return f"{form['description']} It takes {listed([*map(code, sorted(names))])}."
        if record is AgentSettings and (kinds := [n for n, kind in AGENT_KINDS.items() if key in kind.keys]):
            return f"{form['description']} It is only for {listed([*map(code, kinds)])}."
        return form["description"]

    def blocks(self):
        are_keys = self._generator is AsWritten
        noun = "key" if are_keys else "field"
        for section in self.sections:
            yield f"{'#' * section.level} {section.heading}"
            record, own, about = section.record, self._own(section), section.about
            if bases := record and [self._links[base.__name__] for base in self._inherited(record)]:
                about += f" It has the {noun}s under {listed(bases)}{', and these' if own else ''}."
            yield about.strip()
            rows = [
                [
                    f"`{key}`",
                    self._type_at(f"{section.path}.{key}".lstrip("."), form),
                    *([written_default(record, key)] if are_keys else []),
                    self._description(record, key, form),
                ]
                for key, form in own.items()
            ]
            if rows:
                yield table([noun, "type", *(["default"] if are_keys else []), "meaning"], rows)


def sections_of(page):
    for heading, entry in WORDS[page]["sections"].items():
        record = entry.get("class") and (LINES.get(entry["class"]) or named(entry["class"]))
        level, root = entry.get("level", 2), entry.get("root", f"{heading}: ")
        yield Section(heading, record, level, entry.get("about", ""), root)


def line_of(record, keys, **added):
    """Makes a class with the fields that a record has in a file of JSON lines."""
    hints = get_type_hints(record)
    fields = {key: hints[name] for name, key in keys.items()} | added
    line = dataclasses.make_dataclass(record.__name__, fields.items())
    line.__module__ = record.__module__
    return line


LINES = {
    "Turn": line_of(
        Turn,
        journal.TURN.keys | {"underruns": "underruns_ms"},
        jobs=list[line_of(RequestTiming, journal.JOB.keys)],
        silence_ms=float,
    ),
    "Sample": line_of(
        Sample, {name: name for name in get_type_hints(Sample) if name != "readings"} | {"at": "at_ms"}
    ),
}


def scenario_page():
    yield from Tables(AsWritten, [*sections_of("scenario")], WORDS["scenario"]["elsewhere"]).blocks()
    yield "## Presets"
    yield WORDS["scenario"]["presets"]
    presets = [dict(flattened(preset)) for preset in PRESETS.values()]
    keys = dict.fromkeys(key for preset in presets for key in preset)
    rows = [[code(key), *(code(preset[key]) if key in preset else "" for preset in presets)] for key in keys]
    yield table(["key", *map(code, PRESETS)], rows)


def flattened(mapping, prefix=""):
    for key, value in mapping.items():
        yield from flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def engines_page():
    kinds = defaultdict(list)
    for kind in KINDS:
        engine = import_kind(kind)
        if plays_any_stage(engine):
            kinds[kind] += [
                Section(f"{kind} {stage.upper()}", keys, 3) for stage, keys in engine.Settings.items()
            ]
        else:
            # A subclass gives it a section of its own, though other kinds may have the same keys.
            keys = type(kind, (engine.Settings,), {}) if engine.runs == "server" else engine.Settings
            kinds[engine.runs].append(Section(kind, keys, 3, f"This is {WORDS['stages'][engine.stage]}."))
    sections = []
    for section in sections_of("engines"):
        sections += [section, *kinds.pop(WORDS["engines"]["sections"][section.heading].get("kinds"), [])]
    if kinds:
        raise Undescribed(f"give the {listed([*kinds])} kinds a section in scripts/reference.yaml")
    yield from Tables(AsWritten, sections, WORDS["engines"]["elsewhere"]).blocks()
    yield "## Built-in names"
    yield WORDS["engines"]["built_in"]
    yield table(["name", "entry"], [[code(name), code(entry)] for name, entry in BUILT_IN.items()])


def json_page():
    yield from Tables(Described, [*sections_of("json")], WORDS["json"]["elsewhere"]).blocks()


def options_page():
    commands = typer.main.get_command(app).commands
    rows = [[f"[`{name}`](#{name})", command.help] for name, command in commands.items()]
    yield table(["command", "what it does"], rows)
    for name, command in commands.items():
        arguments = [given.metavar for given in command.params if given.param_type_name == "argument"]
        yield f"## {name}"
        yield f"`{' '.join(['agentsim', name, *arguments])} [OPTIONS]`"
        yield command.help
        yield table(["option", "default", "meaning"], [option_row(name, given) for given in command.params])


def option_row(command, option):
    if not option.help:
        raise Undescribed(f"give {option.opts[0]} of `{command}` its help")
    names = option.opts if option.param_type_name == "option" else []
    default = "" if option.default is None or option.default is False else code(str(option.default))
    meaning = re.sub(r"(?<![\w`])--[a-z-]+", r"`\g<0>`", option.help)
    if option.min is not None and option.max is not None:
        meaning += f" It may be from {option.min:,} to {option.max:,}."
    return [
        code(" ".join([*names, option.metavar or ""]).strip()),
        "required" * option.required or default,
        meaning,
    ]


def warnings_page():
    for effect, (heading, about) in WORDS["warnings"]["effects"].items():
        messages = defaultdict(list)
        for (its_effect, _), wordings in WARNINGS.items():
            for key, wording in wordings.items() if its_effect == effect else ():
                messages[key.partition(":")[0]].append(wording)
        yield f"## {heading}"
        yield about
        yield table(["code", "meaning"], [warning_row(*entry) for entry in sorted(messages.items())])


def warning_row(warning, wordings):
    """Quotes each wording that is more than a blank to fill, with the names of its values in italics."""
    messages = []
    for wording in wordings:
        parts = [(text.replace("<", "&lt;"), name) for text, name, _, _ in Formatter().parse(wording)]
        if any(text for text, _ in parts):
            filled = (f"{text}<i>{name.replace('_', ' ')}</i>" if name else text for text, name in parts)
            messages.append("“" + re.sub(r"\.(<i>[^<]*</i>)$", r". \1", "".join(filled)) + "”")
    when = WORDS["warnings"]["when"].get(warning)
    if not (when or messages):
        raise Undescribed(f"say when {warning} is given, in scripts/reference.yaml")
    return [code(warning), "<br>".join([*filter(None, [when]), *messages])]


def limits_page():
    rows = []
    for constant, (what, unit) in WORDS["limits"]["rows"].items():
        value = named(":".join(constant.rsplit(".", 1)))
        rows.append([what, f"{value // 10**6 if unit == 'MB' else value:,} {unit}".strip()])
    yield table(["what", "at most"], rows)


def index_page():
    pages = {f"{name}.md": WORDS[name] for name in PAGES if name != "README"}
    yield table(["page", "holds"], [[f"[{w['title']}]({file})", w["holds"]] for file, w in pages.items()])


PAGES = {
    "README": index_page,
    "options": options_page,
    "scenario": scenario_page,
    "engines": engines_page,
    "json": json_page,
    "warnings": warnings_page,
    "limits": limits_page,
}


def pages():
    """Gives the text of each page, by its file's name. Raises Undescribed."""
    return {
        f"{name}.md": "\n\n".join(
            filter(None, [NOTICE, f"# {WORDS[name]['title']}", WORDS[name]["about"].strip(), *blocks()])
        )
        + "\n"
        for name, blocks in PAGES.items()
    }


if __name__ == "__main__":
    try:
        for file, text in pages().items():
            (FOLDER / file).write_text(text, encoding="utf-8")
    except Undescribed as error:
        raise SystemExit(f"error: {error}") from None
