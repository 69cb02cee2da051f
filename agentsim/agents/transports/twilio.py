"""Calls a bot over Media Streams as Twilio would, or in the dialect of Telnyx, Plivo or Exotel."""

import hmac
import json
import math
import re
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4
from xml.etree import ElementTree

import anyio
from yarl import URL

from agentsim.agents.line import CallFailed, NotUnderstood
from agentsim.agents.playout import Playout
from agentsim.agents.transports.interface import FRAME_SECONDS, AnsweredCall, Destination
from agentsim.agents.transports.websocket import WebEndpoint, open_socket, understanding
from agentsim.audio.clips import PHONE_RATE, Encoding, Samples, encode
from agentsim.readers.document import data_file
from agentsim.text_length import speaking_seconds
from agentsim.waiting import clock
from agentsim.web import Socket, as_json

MAX_VERB_SECONDS = 120  # before a webhook's <Stream>

_FROM, _TO = "+12025550100", "+12025550199"  # numbers that are kept for fiction


@dataclass
class _PhoneCall:
    caller: str
    callee: str
    parameters: dict[str, str]
    account: str = "AC" + "0" * 32
    id: str = field(default_factory=lambda: f"CA{uuid4().hex}")
    stream: str = field(default_factory=lambda: f"MZ{uuid4().hex}")


@dataclass(frozen=True)
class _Dialect:
    name: str
    stream_key: str
    sequence_key: str
    events: list[str]  # that the carrier takes from an agent
    call_fields: dict[str, str]  # of the start message, each with the attribute of the call that it carries
    fixed_fields: dict[str, Any]  # the rest of that message
    dtmf_fields: dict[str, str]  # beside the digit
    implied: dict[str, str] = field(default_factory=dict)  # by a <Stream> that leaves these attributes out
    choices: dict[str, Any] = field(default_factory=dict)  # each attribute's values, and what they set here
    encoding: Encoding = "ULAW"
    reply_encoding: Encoding = "ULAW"
    rate: int = PHONE_RATE
    counts_in_text: bool = True
    needs_stream_key: bool = False  # in the agent's messages; one that is there must always be right

    def with_format(self, attributes: Mapping[str, str]) -> "_Dialect":
        """Applies the attributes that choose the audio's format. Raises NotUnderstood."""
        changes: dict[str, Any] = {}
        for name in sorted(self.choices.keys() & attributes.keys()):
            if (value := attributes[name].replace(" ", "")) not in (known := self.choices[name]):
                raise NotUnderstood(f"the stream has {name}={value!r}, and agentsim takes {', '.join(known)}")
            changes |= known[value]
        return replace(self, **changes)


_DIALECTS = {name: _Dialect(name, **keys) for name, keys in data_file(__file__, "twilio.yaml").items()}


@asynccontextmanager
async def connect(destination: Destination, playout: Playout) -> AsyncIterator[AnsweredCall]:
    settings, endpoint = destination.settings, WebEndpoint(destination)
    dialect, attributes = _DIALECTS[settings.dialect or "twilio"], settings.stream_attributes or {}
    if unknown := attributes.keys() - dialect.choices.keys():
        known = ", ".join(dialect.choices) or "none"
        raise NotUnderstood(f"agent.stream_attributes has {min(unknown)}, and {dialect.name} takes {known}")
    call = _PhoneCall(
        settings.from_number or _FROM, settings.to_number or _TO, dict(settings.parameters or {})
    )
    url, headers = endpoint.socket()
    if endpoint.is_webhook:
        tag = await _ask_webhook(destination, call, playout)
        attributes = dialect.implied | tag.attrib | attributes
        call.parameters |= [(each.get("name", ""), each.get("value", "")) for each in tag.iter("Parameter")]
        call.parameters |= re.findall(r"([^=,;]+)=([^,;]*)", tag.get("extraHeaders", ""))  # Plivo's
        offered = (tag.get("url") or tag.text or "").strip()  # Plivo's is the text; Twilio drops a query
        with understanding("TwiML with a <Stream> URL"):
            url, headers = endpoint.socket(offered.partition("?")[0] if dialect.name == "twilio" else offered)
    dialect = dialect.with_format({**url.query, **attributes} if dialect.name == "exotel" else attributes)
    signature = _signed(destination, url, {}) if endpoint.is_named(url) else {}
    async with open_socket(url, headers | signature) as socket:
        stream = _MediaStream(socket, playout, dialect, call)
        await stream.begin()
        socket.before_closing = stream.end
        yield stream


async def _ask_webhook(destination: Destination, call: _PhoneCall, playout: Playout) -> ElementTree.Element:
    """Asks the webhook for its TwiML, waits out the verbs before its <Stream>, and returns that."""
    form = {"CallSid": call.id, "AccountSid": call.account, "From": call.caller, "To": call.callee}
    form |= {"CallStatus": "ringing", "Direction": "inbound", "ApiVersion": "2010-04-01"}
    endpoint = WebEndpoint(destination)
    answer = await endpoint.post(_signed(destination, endpoint.url, form), data=form)
    try:
        twiml = ElementTree.fromstring(answer.strip())
    except ElementTree.ParseError:
        raise NotUnderstood("the webhook's answer is not TwiML; for a socket, use ws:// or wss://") from None
    seconds = 0.0
    for verb in twiml:
        stream = verb.find("Stream") if verb.tag == "Connect" else verb  # Plivo has no <Connect>
        if stream is not None and stream.tag == "Stream":
            playout.hold(seconds)
            await anyio.sleep(seconds)
            return stream
        if verb.tag in ("Reject", "Hangup", "Redirect", "Dial"):
            raise CallFailed(f"the webhook's TwiML has no <Connect><Stream> before its <{verb.tag}>")
        with understanding("TwiML with numbers for its lengths and loops"):
            seconds += _verb_seconds(verb)
        if not 0 <= seconds <= MAX_VERB_SECONDS:
            raise CallFailed(f"the webhook's TwiML waits over {MAX_VERB_SECONDS} s before its <Stream>")
        playout.note("verbs_before_stream", verb.tag[:40])
    raise CallFailed("the webhook's TwiML has no <Connect><Stream>")


def _verb_seconds(verb: ElementTree.Element) -> float:
    """Gives the time that a verb takes if the caller only listens. A <Play>'s file is not fetched."""
    match verb.tag:
        case "Say" | "Speak" | "Play" if int(verb.get("loop", 1)) == 0:  # until the caller hangs up
            return math.inf
        case "Say" | "Speak":
            return speaking_seconds("".join(verb.itertext()).strip()) * int(verb.get("loop", 1))
        case "Pause" | "Wait":
            return float(verb.get("length", 1))
        case "Gather":
            return sum(map(_verb_seconds, verb)) + float(verb.get("timeout", 5))
    return 0.0


def _signed(destination: Destination, url: URL, form: Mapping[str, str]) -> dict[str, str]:
    if not destination.secret:
        return {}
    seen = f"{url.origin()}{url.raw_path_qs}"  # by the server, to which an empty path is a slash
    signed = seen + "".join(name + value for name, value in sorted(form.items()))
    signature = hmac.digest(destination.secret.encode(), signed.encode(), "sha1")
    return {"X-Twilio-Signature": b64encode(signature).decode()}


class _MediaStream:
    def __init__(self, socket: Socket, playout: Playout, dialect: _Dialect, call: _PhoneCall) -> None:
        self._socket, self._playout, self._call, self._now = socket, playout, call, clock()
        self._dialect, self.rate = dialect, dialect.rate
        self._sequence = self._frames = 0
        self._marks: deque[tuple[float, str, dict[str, Any]]] = deque()  # when to send which event
        self._media = self._media_template()
        self._frame: Samples | None = None  # the latest

    async def begin(self) -> None:
        about = {key: getattr(self._call, name) for key, name in self._dialect.call_fields.items()}
        fields: dict[str, Any] = {"start": about | self._dialect.fixed_fields}
        if self._dialect.name == "plivo":
            fields["extra_headers"] = ";".join(map("=".join, self._call.parameters.items()))
        else:
            await self._socket.send({"event": "connected", "protocol": "Call", "version": "1.0.0"})
        await self._send("start", **fields)

    async def send(self, frame: Samples) -> None:
        while self._marks and self._marks[0][0] <= self._now():
            _, event, fields = self._marks.popleft()
            await self._send(event, **fields)
        self._sequence, self._frames = self._sequence + 1, self._frames + 1
        began = round((self._frames - 1) * FRAME_SECONDS * 1000)
        if frame is not self._frame:  # as silence always is
            self._frame, self._payload = frame, b64encode(encode(frame, self._dialect.encoding)).decode()
        await self._socket.send(self._media % (self._sequence, self._frames, began, self._payload))

    async def press(self, key: str) -> None:
        await self._send("dtmf", dtmf={"digit": key} | self._dialect.dtmf_fields)

    async def receive(self) -> None:
        """Ignores a message that breaks the protocol, as the carrier does, and tells the user."""
        async for text in self._socket.messages():
            try:
                fault = self._take(json.loads(text)) if isinstance(text, str) else "binary messages"
            except KeyError as missing:
                fault = f"messages with no {missing.args[0]}"
            except (ValueError, TypeError, AttributeError, RecursionError):
                fault = "messages that are not the stream's JSON"
            if fault:
                self._playout.note("ignored_messages", fault)

    def _take(self, message: dict[str, Any]) -> str | None:
        """Acts on a message, or says what is wrong with it."""
        dialect, event = self._dialect, message["event"]
        if event not in dialect.events:
            return f"events other than {', '.join(dialect.events)}"
        stream = message.get(dialect.stream_key)
        if stream != self._call.stream and (stream or dialect.needs_stream_key):
            return f"{event} events with {'the wrong' if stream else 'no'} {dialect.stream_key}"
        match event:
            case "media":
                self._playout.play(b64decode(message["media"]["payload"]), dialect.reply_encoding, self.rate)
            case "playAudio":
                self._play_as_stated(message["media"])
            case "mark":
                self._marks.append((self._playout.ends, "mark", {"mark": {"name": message["mark"]["name"]}}))
            case "checkpoint":
                self._marks.append((self._playout.ends, "playedStream", {"name": message["name"]}))
            case "clear":  # every pending mark comes back
                self._playout.clear()
                self._marks = deque((0.0, event, fields) for _, event, fields in self._marks)
            case "clearAudio":  # no pending checkpoint does
                self._playout.clear()
                self._marks = deque([(0.0, "clearedAudio", {})])
        return None

    async def end(self) -> None:
        await self._send("stop", stop={"accountSid": self._call.account, "callSid": self._call.id})

    def _play_as_stated(self, media: dict[str, Any]) -> None:
        encoding: Encoding = "PCM_16" if "l16" in media.get("contentType", "") else "ULAW"
        rate = max(PHONE_RATE, int(media.get("sampleRate", PHONE_RATE)))
        self._playout.play(b64decode(media["payload"]), encoding, rate)

    async def _send(self, event: str, **fields: Any) -> None:
        self._sequence += 1
        sequence = str(self._sequence) if self._dialect.counts_in_text else self._sequence
        await self._socket.send(self._message(event, sequence, fields))

    def _message(self, event: str, sequence: str | int, fields: dict[str, Any]) -> str:
        dialect = self._dialect
        return as_json(
            {"event": event, dialect.sequence_key: sequence, dialect.stream_key: self._call.stream, **fields}
        )

    def _media_template(self) -> str:
        """Makes a frame's JSON as a template, which is filled in five times as fast as it is dumped."""
        media = {"track": "inbound", "chunk": "%d", "timestamp": "%s", "payload": "%s"}
        template = self._message("media", "%d", {"media": media})
        return template if self._dialect.counts_in_text else template.replace('"%d"', "%d")
