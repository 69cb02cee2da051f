"""Opens the WebSocket transports' sockets. It goes only where the scenario says, and follows no redirect."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import aiohttp
import anyio
from aiohttp import WSMsgType
from yarl import URL

from agentsim.agents.line import CallFailed, NotUnderstood
from agentsim.agents.transports.interface import Destination
from agentsim.scenarios.endpoints import Address
from agentsim.sockets import connection_failure

_LONGEST_MESSAGE = 32 << 20
_LONGEST_ANSWER = 1 << 20
_GOOD_ORDER = (0, 1000, 1005)  # close codes: none given, and "normal"
_HANG_UP_SECONDS = 1.0


class Socket:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self.before_hanging_up: Callable[[], Awaitable[None]] | None = None

    async def send(self, message: str | bytes) -> None:
        """Sends a message, and leaves a socket that has closed for `messages` to explain."""
        with suppress(OSError, aiohttp.ClientError):
            if isinstance(message, str):
                await self._socket.send_str(message)
            else:
                await self._socket.send_bytes(message)

    async def messages(self) -> AsyncIterator[str | bytes]:
        """Yields messages until the socket closes. Raises CallFailed unless that is in good order."""
        while (message := await self._socket.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            yield message.data
        if message.type != WSMsgType.CLOSE:
            raise CallFailed("the connection broke")
        if message.data not in _GOOD_ORDER:
            raise CallFailed(f"the agent closed the socket with code {message.data} {message.extra}".strip())

    async def hang_up(self) -> None:
        with anyio.move_on_after(_HANG_UP_SECONDS, shield=True):
            if self.before_hanging_up:
                await self.before_hanging_up()
            await self._socket.close()


@contextmanager
def understanding(protocol: str) -> Iterator[None]:
    """Turns an error in reading the agent's messages into NotUnderstood."""
    try:
        yield
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise NotUnderstood(f"the agent sent a message that is not {protocol}") from None


class WebEndpoint:
    """Reaches an agent's socket or webhook. Secrets go only to the scenario's host and port."""

    def __init__(self, destination: Destination) -> None:
        settings = destination.settings
        self.is_webhook, self._pinned = settings.url.lower().startswith("http"), bool(settings.stream_url)
        self.url, self._headers = _with_headers(settings.url, destination)
        self._stream, self._stream_headers = _with_headers(settings.stream_url or settings.url, destination)

    def is_named(self, url: URL) -> bool:
        """True if the scenario names that socket's host and port."""
        return (url.host, url.port) == (self._stream.host, self._stream.port)

    async def post(self, headers: Mapping[str, str] = {}, **body: Any) -> bytes:
        """Asks the webhook. `body` is aiohttp's `data` or `json`."""
        sent = {**self._headers, **headers}
        async with _client() as client, client.post(self.url, headers=sent, **body) as answer:
            if answer.status >= 300:
                raise CallFailed(f"the webhook answered HTTP {answer.status}")
            text = b""
            while len(text) < _LONGEST_ANSWER and (more := await answer.content.readany()):
                text += more
            return text

    def socket(self, offered: str | None = None) -> tuple[URL, dict[str, str]]:
        """Returns the socket's URL and the headers that may go to it. `offered` is the webhook's answer."""
        given = self._stream
        if offered is None or self._pinned:
            return given, self._stream_headers
        url = URL(offered)
        if url.host != given.host or url.scheme not in ("ws", "wss"):
            raise NotUnderstood(
                f"the webhook sends calls to {Address(offered)}, and only the host in agent.url is dialled. "
                "Set agent.stream_url to the socket that should take them"
            )
        if not self.is_named(url):
            return url, {}
        # One listener cannot differ in its encryption, though a bot behind no proxy may say that it does.
        return url.with_scheme(given.scheme.replace("http", "ws")).with_port(given.port), self._stream_headers


def _with_headers(written: str, destination: Destination) -> tuple[URL, dict[str, str]]:
    """Moves a URL's login into the headers that go with it."""
    return URL(written).with_user(None).with_fragment(None), Address(written).headers | destination.headers


@asynccontextmanager
async def open_socket(url: URL, headers: Mapping[str, str]) -> AsyncIterator[Socket]:
    async with _client() as client:
        socket = Socket(await client.ws_connect(url, headers=headers, max_msg_size=_LONGEST_MESSAGE))
        try:
            yield socket
        finally:
            await socket.hang_up()


def as_json(message: Any) -> str:
    return json.dumps(message, separators=(",", ":"))


@asynccontextmanager
async def _client() -> AsyncIterator[aiohttp.ClientSession]:
    async def stay(_: Any, __: Any, redirect: aiohttp.TraceRequestRedirectParams) -> None:
        redirect.response.close()
        raise NotUnderstood(f"it redirects (HTTP {redirect.response.status}); give the final URL")

    no_redirects = aiohttp.TraceConfig()
    no_redirects.on_request_redirect.append(stay)
    client = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(), trace_configs=[no_redirects])
    try:
        yield client
    except aiohttp.WSServerHandshakeError as error:
        raise CallFailed(f"the answer was HTTP {error.status}, and not a WebSocket") from None
    except aiohttp.ClientConnectorError as error:
        raise CallFailed(connection_failure(error.os_error)) from None
    except (aiohttp.ClientError, OSError):
        raise CallFailed("the connection broke before the call was answered") from None
    finally:
        with anyio.CancelScope(shield=True):
            await client.close()
