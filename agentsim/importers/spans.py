"""OpenTelemetry spans, as OTLP, the Python SDK's console exporter or Jaeger writes them in JSON."""

import base64
import binascii
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from agentsim.readers.fields import Fields


@dataclass(frozen=True, slots=True)
class Span:
    name: str
    id: str  # with its trace's, as `parent` is
    parent: str
    began: float
    ended: float
    failed: bool
    attributes: Fields


def is_span(record: Fields) -> bool:
    """A line of a log may name its span too."""
    return "span_id" in (record.part("context") or record) and record.keys().isdisjoint(("message", "msg"))


def read_span(span: Fields, wanted: Collection[str]) -> Span | None:
    """With only the `wanted` attributes. None where it has no times."""
    began = span.moment("start_time_unix_nano", "start_time")
    ended = span.moment("end_time_unix_nano", "end_time")
    if began and "duration" in span:  # Jaeger's, in microseconds
        ended = ended or began + (span.number("duration") or 0) / 1e6
    if began is None or ended is None:
        return None
    attributes = span.part("attributes") or Fields.of(
        (one.words("key"), next(iter(one.part("value").values()), one.get("value")))
        for one in span.parts("attributes", "tags")
    )
    context, reference = span.part("context") or span, next(iter(span.parts("references")), Fields())
    parent = span.words("parent_span_id", "parent_id") or reference.words("span_id")
    trace, own, parent = map(_plain_id, (context.words("trace_id"), context.words("span_id"), parent))
    status = span.part("status").words("code", "status_code")
    failed = status in ("2", "ERROR", "STATUS_CODE_ERROR") or attributes.get("error") is True
    kept = Fields({name: attributes[name] for name in attributes.keys() & wanted})
    name = span.words("name", "operation_name")
    return Span(name, f"{trace}/{own}", f"{trace}/{parent}", began, ended, failed, kept)


def _plain_id(text: str) -> str:
    """The same in every form, so that a span exported twice is known again."""
    if text.endswith("="):  # protobuf's own JSON, where OTLP asks for hex
        with suppress(binascii.Error):
            text = base64.b64decode(text.encode()).hex()
    return text.lower().removeprefix("0x").lstrip("0")
