"""Speaks SIP over UDP with G.711 in RTP. aiosipua keeps the dialog, and each call has two sockets.

The audio skips the library's jitter buffer, whose delay would be counted as the agent's.
"""

import asyncio
import random
import struct
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

import aiosipua
import anyio
from aiosipua import SdpMessage, SipRequest, SipResponse

from agentsim.agents.line import CallFailed, NotUnderstood
from agentsim.agents.playout import Playout
from agentsim.agents.transports.interface import AnsweredCall, Destination, is_stale
from agentsim.audio.clips import PHONE_RATE, Encoding, Samples, encode
from agentsim.scenarios.agent import SIP_URL
from agentsim.scenarios.dialogues import KEYPAD
from agentsim.sockets import connection_failure

_ENCODINGS: dict[int, Encoding] = {0: "ULAW", 8: "ALAW"}  # by RTP payload type
_RTP_HEADER = struct.Struct("!BBHII")
_KEY_EVENT, _KEY_VOLUME, _KEY_SAMPLES = struct.Struct("!BBH"), 10, 800  # -10 dBm0 for 100 ms
_ON_HOLD = "0.0.0.0"  # as an address in SDP
_FIRST_RESEND = 0.5  # RFC 3261's T1, which doubles each time
_HANG_UP_SECONDS = 2.0
_STRAGGLING_SECONDS = 0.1


@asynccontextmanager
async def connect(destination: Destination, playout: Playout) -> AsyncIterator[AnsweredCall]:
    settings, password = destination.settings, destination.secret
    parts = SIP_URL.fullmatch(settings.url)
    assert parts
    async with AsyncExitStack() as stack:
        media = _Media(playout, settings.media_host)
        call = _Signalling(destination.headers, media)
        peer = (parts["host"].strip("[]"), int(parts["port"] or 5060))
        await _open_socket(stack, call, remote_addr=peer)
        media.dialled = call.peer[0]
        await _open_socket(stack, media, local_addr=(call.local_addr[0], 0))
        stack.push_async_callback(call.hang_up)
        user = settings.from_number or settings.username or "agentsim"
        login = aiosipua.SipDigestAuth(settings.username or user, password) if password else None
        offer = _offer(*media.socket.get_extra_info("sockname")[:2])
        media.agree(await call.invite(f"sip:{user}@{parts['host']}", settings.url, offer, login))
        media.answered = True
        yield media


def _offer(host: str, port: int) -> SdpMessage:
    offer = aiosipua.build_sdp(host, port, 0, "PCMU")
    assert offer.audio
    offer.audio.formats.insert(1, "8")
    offer.audio.attributes["rtpmap"].insert(1, "8 PCMA/8000")
    return offer


class _Signalling(aiosipua.SipTransport, asyncio.DatagramProtocol):
    """Adds what aiosipua leaves out: resending, the ACK of a refusal, and the route that an answer gives."""

    def __init__(self, headers: Mapping[str, str], media: "_Media") -> None:
        super().__init__()
        self._media, self._agent_hung_up = media, False
        self._headers, self._uac = headers, aiosipua.SipUAC(self)
        self._uas = aiosipua.SipUAS(self, uac=self._uac, retransmit_2xx=False)
        self._uas.on_bye = self._on_bye
        self._call: aiosipua.OutgoingCall | None = None
        self._resending: asyncio.TimerHandle | None = None
        self._settled = asyncio.Event()  # the latest request has its final response
        self._refusal: str | None = None
        self._descriptions: dict[str, SdpMessage] = {}  # the latest SDP of each fork, by its tag

    def connection_made(self, socket: Any) -> None:
        self._socket, self.peer = socket, socket.get_extra_info("peername")[:2]
        self.local_addr = socket.get_extra_info("sockname")[:2]

    async def invite(
        self, caller: str, callee: str, offer: SdpMessage, login: aiosipua.SipDigestAuth | None
    ) -> SdpMessage | None:
        await self._uas.start()
        self._uas.on_reinvite = lambda refresh: refresh.accept(offer)
        self._call = self._uac.send_invite(
            caller, callee, self.peer, offer, user_agent="agentsim", auth=login
        )
        while not self._settled.is_set():  # a challenge settles one INVITE, and at once begins another
            await self._settled.wait()
        if self._refusal:
            raise CallFailed(self._refusal)
        return self._descriptions.get(self._call.dialog.remote_tag)

    async def hang_up(self) -> None:
        call = self._call
        with anyio.move_on_after(_HANG_UP_SECONDS, shield=True):
            if call and not self._refusal and not self._agent_hung_up:
                if call.cancel(self._uac):
                    await self._settled.wait()  # by a refusal, or by an answer that crossed the CANCEL
                if call.hangup(self._uac):
                    await self._settled.wait()
        self._stop_resending()
        self._uac.close()

    def datagram_received(self, data: bytes, addr: Any) -> None:
        self._dispatch(data, self.peer)

    def error_received(self, error: Any) -> None:
        self._refusal = connection_failure(error)
        self._settled.set()

    def _on_bye(self, *_: Any) -> None:
        self._agent_hung_up = True
        self._media.over.set()

    # What aiosipua asks of a transport.

    async def start(self) -> None:
        self._for_the_dialog, self.on_message = self.on_message, self._on_message

    def send(self, message: SipRequest | SipResponse, addr: tuple[str, int]) -> None:
        if not isinstance(message, SipRequest) or message.method not in ("INVITE", "CANCEL", "BYE"):
            self._socket.sendto(bytes(message))
            return
        for name, value in self._headers.items():
            message.set_header(name, value)
        self._settled.clear()
        self._stop_resending()
        self._keep_sending(bytes(message), _FIRST_RESEND)

    def _keep_sending(self, data: bytes, wait: float) -> None:
        self._socket.sendto(data)
        self._resending = asyncio.get_running_loop().call_later(wait, self._keep_sending, data, 2 * wait)

    def _stop_resending(self) -> None:
        if self._resending:
            self._resending.cancel()

    def _on_message(self, message: SipRequest | SipResponse, addr: tuple[str, int]) -> None:
        call, is_final = self._call, isinstance(message, SipResponse) and message.status_code >= 200
        if call and message.body and message.content_type == "application/sdp":
            self._describe(call, message)
        if call and isinstance(message, SipResponse) and message.cseq:
            if message.cseq.method == "INVITE" and message.cseq != call.invite.cseq:
                return  # a challenge, sent again
            self._stop_resending()
            if is_final and message.cseq.method in ("INVITE", "BYE"):
                self._settled.set()
            if message.cseq.method == "INVITE" and message.status_code >= 300:
                self._acknowledge_refusal(call, message)
            elif message.cseq.method == "INVITE" and call.dialog.state == aiosipua.DialogState.EARLY:
                self._follow(call.dialog, message)
        assert self._for_the_dialog
        self._for_the_dialog(message, addr)
        if not self._settled.is_set():
            self._refusal = None  # it was a challenge, and has been answered

    def _describe(self, call: aiosipua.OutgoingCall, message: SipRequest | SipResponse) -> None:
        """Takes the SDP of a 183 or a 200, or of a re-INVITE or its ACK, which moves the audio."""
        party = message.to_addr if isinstance(message, SipResponse) else message.from_addr
        self._descriptions[tag := (party and party.tag) or ""] = sdp = aiosipua.parse_sdp(message.text)
        if isinstance(message, SipRequest) and message.method != "UPDATE" and tag == call.dialog.remote_tag:
            self._media.move(sdp)

    def _follow(self, dialog: aiosipua.Dialog, response: SipResponse) -> None:
        """Addresses the next PRACK, ACK or BYE to the fork that sent this response."""
        if response.status_code > 100 and response.to_addr:
            dialog.remote_tag = response.to_addr.tag or ""
            dialog.route_set = response.get_header_values("record-route")[::-1]
            if contact := response.get_header("contact"):
                dialog.remote_target = contact.partition("<")[2].partition(">")[0] or contact

    def _acknowledge_refusal(self, call: aiosipua.OutgoingCall, response: SipResponse) -> None:
        self._refusal = f"the answer was SIP {response.status_code} {response.reason_phrase}"
        ack = SipRequest(method="ACK", uri=call.invite.uri)
        for name in ("Via", "From", "To", "Call-ID", "CSeq", "Max-Forwards"):
            value = (response if name == "To" else call.invite).get_header(name) or ""
            ack.set_header(name, value.replace("INVITE", "ACK") if name == "CSeq" else value)
        self.send(ack, self.peer)


class _Media(asyncio.DatagramProtocol):
    rate = PHONE_RATE
    dialled: str  # the address of the host in agent.url

    def __init__(self, playout: Playout, media_host: str | None) -> None:
        self._playout, self._media_host, self.over = playout, media_host, asyncio.Event()
        self._source, self._sent, self._timestamp = random.getrandbits(32), 0, 0
        self._latest: tuple[int, int] | None = None  # the source and number of the agent's last packet
        self.answered = False
        self._failure: CallFailed | None = None

    def connection_made(self, socket: Any) -> None:
        self.socket = socket

    def move(self, description: SdpMessage) -> None:
        """Follows the SDP of a re-INVITE."""
        with self._failing_the_call():
            self.agree(description)

    def agree(self, sdp: SdpMessage | None) -> None:
        """Reads where the caller's audio goes, and the payload types of audio and keys."""
        if not (sdp and sdp.audio and sdp.rtp_address and 0 < sdp.rtp_address[1] < 65536):
            raise NotUnderstood("the agent answered with no audio stream")
        host, port = sdp.rtp_address
        if host not in (self.dialled, _ON_HOLD) and not self._media_host:
            raise NotUnderstood(
                f"the agent wants its audio at {host}, and only the host in agent.url is dialled. "
                "Set agent.media_host to the address that should get it"
            )
        if not (usable := [int(kind) for kind in sdp.audio.formats if kind in map(str, _ENCODINGS)]):
            raise NotUnderstood("the agent takes neither PCMU nor PCMA audio")
        named = {(codec.encoding_name.lower(), codec.clock_rate): codec for codec in sdp.audio.codecs}
        self._payload_type, self._events = usable[0], named.get(("telephone-event", PHONE_RATE))
        self._peer = None if host == _ON_HOLD else (self._media_host or host, port)

    async def send(self, frame: Samples) -> None:
        self._send(self._payload_type, encode(frame, _ENCODINGS[self._payload_type]))
        self._timestamp += frame.size

    async def press(self, key: str) -> None:
        """Sends RFC 4733's first packet, and its last three times, so the agent learns of the key now."""
        if not self._events:
            raise NotUnderstood("the agent's SDP has no telephone-event, so it takes no key presses")
        code, kind = KEYPAD.index(key), self._events.payload_type & 0x7F
        self._send(0x80 | kind, _KEY_EVENT.pack(code, _KEY_VOLUME, _KEY_SAMPLES // 5))
        for _ in range(3):
            self._send(kind, _KEY_EVENT.pack(code, 0x80 | _KEY_VOLUME, _KEY_SAMPLES))

    def _send(self, kind: int, payload: bytes) -> None:
        if self._peer:
            header = _RTP_HEADER.pack(0x80, kind, self._sent % 2**16, self._timestamp % 2**32, self._source)
            self.socket.sendto(header + payload, self._peer)
            self._sent += 1

    async def receive(self) -> None:
        await self.over.wait()
        with anyio.move_on_after(_HANG_UP_SECONDS):  # a BYE can overtake the last of the audio
            before: object = ()
            while self._latest != before:
                before = self._latest
                await anyio.sleep(_STRAGGLING_SECONDS)
        if self._failure:
            raise self._failure

    def datagram_received(self, packet: bytes, addr: Any) -> None:
        """Plays an RTP packet, unless it is ringing, a tone, comfort noise or out of order."""
        if len(packet) <= _RTP_HEADER.size or not self.answered:
            return
        flags, kind, number, _, source = _RTP_HEADER.unpack_from(packet)
        stale = self._latest and self._latest[0] == source and is_stale(number, self._latest[1])
        if stale or flags >> 6 != 2 or not (encoding := _ENCODINGS.get(kind & 0x7F)):
            return
        self._latest, start = (source, number), _RTP_HEADER.size + 4 * (flags & 0x0F)
        if flags & 0x10:  # an extension
            start += 4 + 4 * int.from_bytes(packet[start + 2 : start + 4])
        padding = packet[-1] if flags & 0x20 else 0
        with self._failing_the_call():
            self._playout.play(packet[start : len(packet) - padding], encoding, PHONE_RATE)

    @contextmanager
    def _failing_the_call(self) -> Iterator[None]:
        """Carries a failure out of a socket's callback, to `receive`."""
        try:
            yield
        except CallFailed as failure:
            self._failure = failure
            self.over.set()


async def _open_socket(stack: AsyncExitStack, protocol: asyncio.DatagramProtocol, **address: Any) -> None:
    try:
        socket, _ = await asyncio.get_running_loop().create_datagram_endpoint(lambda: protocol, **address)
    except OSError as error:
        raise CallFailed(connection_failure(error)) from None
    stack.callback(socket.close)
