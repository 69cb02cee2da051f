"""Works out from a schema's types which of its settings a forwarded file may hold.

Text is private unless its type is `Public`, so a new key is private until someone decides otherwise. Numbers,
quantities and a `Literal`'s choices are public.
"""

import dataclasses
import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from agentsim.scenarios.checking import NAME, Form, OrWrittenAs
from agentsim.secrets import HIDDEN, PUBLIC_MARK

FINGERPRINT = re.compile(r"[\d,]+ characters #[\da-f]{8}")

# Where there is no type to mark, as in `options`, these keys are public. Each chooses a model or how it runs.
_CHOICES = (
    *("model", "file", "voice", "speaker", "language", "lang"),
    *("runtime", "quantisation", "compute_type", "type_k", "type_v", "reasoning_effort"),
)


def fingerprint(value: Any) -> Any:
    """Gives a private value's length and checksum, for files in which two values must be told apart."""
    if not value or (text := str(value)) == HIDDEN or FINGERPRINT.fullmatch(text):
        return value
    return f"{len(text):,} characters #{zlib.crc32(text.encode()):08x}"


@dataclass(frozen=True, eq=False)
class Visibility:
    """Says which parts of a written value are public."""

    whole: bool = False
    untyped: bool = False  # its numbers are public, and its text is not
    keys: Mapping[str, "Visibility"] = field(default_factory=dict)
    other_keys: "Visibility | None" = None  # None unless it is a mapping whose keys are public
    short_form: Form = field(default_factory=dict)  # a name or a path, which may be written in its place

    @cached_property
    def private_keys(self) -> list[str]:
        return [key for key, part in self.keys.items() if not (part.whole or part.untyped or part.other_keys)]

    def at(self, key: str) -> "Visibility":
        return self.keys.get(key) or self.other_keys or (self if self.whole or self.untyped else PRIVATE)

    def with_keys(self, keys: Mapping[str, "Visibility"]) -> "Visibility":
        return replace(self, keys={**self.keys, **keys})

    def shown(self, value: Any, stand_in: Callable[[Any], Any] | None = None) -> Any:
        """Copies the public parts of a value.

        `stand_in` gives what takes a private part's place. Without it, a private key of a section is left
        out, and other private text is starred.
        """
        if self.whole or value is None or (self.short_form and _is_written_as(self.short_form, value)):
            return value
        if isinstance(value, dict) and (self.other_keys or self.untyped):
            left_out = () if stand_in else self.private_keys
            return {
                key: self.at(key).shown(part, stand_in) for key, part in value.items() if key not in left_out
            }
        if self.untyped and isinstance(value, list):
            return [self.shown(part, stand_in) for part in value]
        if self.untyped and isinstance(value, int | float):
            return value
        return stand_in(value) if stand_in else HIDDEN


PUBLIC, PRIVATE = Visibility(whole=True), Visibility()
CHOICES = dict.fromkeys(_CHOICES, Visibility(untyped=True, short_form=NAME))
UNTYPED = Visibility(untyped=True, keys=CHOICES)


@cache
def visibility_of(schema: Any) -> Visibility:
    """Reads the marks in a Section or a dataclass. A key that it lacks may be a later release's."""
    if hasattr(schema, "model_fields"):
        hints = {name: declared.rebuild_annotation() for name, declared in schema.model_fields.items()}
    else:
        declared_types = get_type_hints(schema, include_extras=True)
        hints = {declared.name: declared_types[declared.name] for declared in dataclasses.fields(schema)}
    keys = {name: _of_type(hint) for name, hint in hints.items()}
    return PUBLIC if all(part.whole for part in keys.values()) else Visibility(keys=keys, other_keys=UNTYPED)


def _of_type(hint: Any) -> Visibility:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        if any(mark is PUBLIC_MARK for mark in arguments):
            return PUBLIC
        forms = [mark.form for mark in arguments if isinstance(mark, OrWrittenAs)]
        return replace(_of_type(arguments[0]), short_form={"anyOf": forms} if forms else {})
    if origin is Literal or hint in (bool, int, float, datetime, NoneType, ...):
        return PUBLIC
    if hint is Any:
        return UNTYPED
    if origin is None:
        has_fields = dataclasses.is_dataclass(hint) or hasattr(hint, "model_fields")
        return visibility_of(hint) if has_fields else PRIVATE
    parts = [*map(_of_type, arguments)]
    if all(part.whole for part in parts):
        return PUBLIC
    if origin in (Union, UnionType):
        return next((part for part in parts if part.other_keys or part.untyped), PRIVATE)
    if origin is dict and parts[0].whole:
        return Visibility(other_keys=parts[1])
    return UNTYPED if parts[-1].untyped else PRIVATE


def _is_written_as(form: Form, value: Any) -> bool:
    if "anyOf" in form:
        return any(_is_written_as(choice, value) for choice in form["anyOf"])
    if "required" in form:
        return isinstance(value, dict) and value.keys() == {*form["required"]}
    return form.get("type") == "string" and isinstance(value, str)
