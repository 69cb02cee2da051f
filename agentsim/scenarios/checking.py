"""Checks written values against a schema, words each fault, and tells a JSON Schema their written forms."""

import dataclasses
import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    StringConstraints,
    TypeAdapter,
    ValidationError,
)
from pydantic_core import ErrorDetails

from agentsim.errors import BadInput, BadSetting
from agentsim.readers.document import Document, Key, Origin, typed

T = TypeVar("T")

MAX_CHARACTERS = 20_000  # of a line of dialogue

Options = Annotated[dict[str, Any], BeforeValidator(typed)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_CHARACTERS)]

_MOST_FAULTS = 5
Form = dict[str, Any]  # a JSON Schema. One with an `$anchor` is defined once, under that name.

# The loader takes any unquoted scalar as text where it wants text: `caller: 42`, `agent: True`.
TEXT: Form = {"type": ["string", "number", "boolean"]}
NAME: Form = {"type": "string", "minLength": 1}  # or a path


class Section(BaseModel):
    """Checks a mapping in a file, in which unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def check(schema: type[T], data: Any, origin: Origin) -> T:
    """Validates `data` as a `schema`, which is a Section or a flat dataclass. Raises BadInput."""
    if dataclasses.is_dataclass(schema) and isinstance(data, dict):
        known = _fields(schema)
        for key in data:
            if key not in known:
                raise origin.at(key).error(f"unknown key; {suggest(key, known)}")
        data = {key: typed(value) if isinstance(value, dict) else value for key, value in data.items()}
    try:
        checked: T = _adapter(schema).validate_python(data)  # type: ignore[arg-type]
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the misspelling is the news.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        lines = [str(_explain(fault, schema, origin)) for fault in faults[:_MOST_FAULTS]]
        raise BadInput("\n".join(lines)) from None
    return checked


def suggest(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    listed = f"use one of: {', '.join(choices)}" if choices else "none is defined"
    return f"did you mean {close[0]}? Otherwise {listed}" if close else listed


@cache
def _adapter(schema: type) -> TypeAdapter[Any]:
    return TypeAdapter(schema)


def _explain(fault: ErrorDetails, schema: type, origin: Origin) -> BadInput:
    key, cause = fault["loc"], fault.get("ctx", {}).get("error")
    if isinstance(cause, BadSetting):
        return origin.at(*key, cause.key).error(str(cause))
    match fault["type"]:
        case "extra_forbidden":
            problem = f"unknown key; {suggest(str(key[-1]), fields_at(schema, key[:-1]))}"
        case "missing":
            problem = "is missing; add it"
        case "value_error":
            problem = str(cause)
        case _ if fault["input"] is None:
            problem = "is empty; give it a value, or remove it"
        case "model_type" | "dict_type" | "dataclass_type":
            problem = "should be a mapping of keys to values"
        case "string_type" if isinstance(fault["input"], dict | list):
            problem = "should be text; put quotes around it"
        case _:
            found = f", not {fault['input']}" if isinstance(fault["input"], str | int | float) else ""
            problem = fault["msg"].removeprefix("Input ").replace(" after validation", "") + found
    return origin.at(*key).error(problem)


def _fields(schema: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(schema):
        hints = get_type_hints(schema)
        return {field.name: hints[field.name] for field in dataclasses.fields(schema)}
    return {name: field.annotation for name, field in getattr(schema, "model_fields", {}).items()}


def fields_at(schema: Any, key: Key) -> dict[str, Any]:
    """Gives the type of each key of the section that lies at `key`."""
    for part in key:
        schema = (
            get_args(schema)[-1] if get_origin(schema) in (list, dict) else _fields(schema).get(str(part))
        )
        if type(None) in get_args(schema):
            schema = get_args(schema)[0]
    return _fields(schema)


@dataclass(frozen=True, eq=False)
class OrWrittenAs:
    """Annotates a type with a short form, which the loader turns into that type."""

    form: Form

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Form:
        return {"anyOf": [handler(schema), self.form]}


def mapping(**required: Form) -> Form:
    return {"type": "object", "properties": required, "required": [*required], "additionalProperties": False}


def needs_one_of(*choices: list[str]) -> Form:
    """Makes a section require all the keys of any one choice."""
    return {"required": [], "anyOf": [{"required": keys} for keys in choices]}


def check_option(unit: Any, written: str, flag: str) -> float:
    """Reads an option's value as a scenario's key of that unit would be read. Raises BadInput."""
    return float(check(unit, written, Document.scalar(written, flag).origin))


def quantity(name: str, units: Iterable[str], example: str) -> Form:
    """Describes a number followed by one of these units, in either case. Zero needs no unit."""
    spelt = (
        "".join(f"[{c}{c.upper()}]" if c.isascii() and c.isalpha() else c for c in unit) for unit in units
    )
    number, unit = r"(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", "|".join(spelt).replace("/", "/ *")
    with_unit = {
        "type": "string",
        "pattern": rf"^ *\+?({number} *({unit})|0\.?0*) *$",
        "description": f"With its unit, like {example}.",
        "patternErrorMessage": f"Write it like {example}.",
    }
    return {"$anchor": name, "anyOf": [with_unit, {"const": 0}]}
