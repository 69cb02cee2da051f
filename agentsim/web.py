"""Makes POST requests and WebSockets, with nothing hidden: no limit, retry, redirect or time-out.

Imported only when an engine opens or a dialler starts, since aiohttp is slow to import.
"""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import aiohttp
import anyio
from aiohttp import WSMsgType
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from agentsim.sockets import ServerFault, error_message

# uvicorn and llama-server close a connection after 5 idle seconds. A request sent on it at that moment
# would fail through no fault of theirs.
_IDLE_SECONDS = 4.0
_CLOSING_SECONDS = 1.0
_LONGEST_BODY, _LONGEST_MESSAGE = 4 << 20, 32 << 20
_GOOD_ORDER = (0, 1000, 1005)  # close codes: none given, and "normal"


class Socket:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self.before_closing: Callable[[], Awaitable[None]] | None = None

    async def send(self, message: str | bytes | dict[str, Any]) -> None:
        """Sends a message, and leaves a socket that has closed for `messages` to explain."""
        with suppress(OSError, aiohttp.ClientError):
            if isinstance(message, bytes):
                await self._socket.send_bytes(message)
            else:
                await self._socket.send_str(message if isinstance(message, str) else as_json(message))

    async def messages(self) -> AsyncIterator[str | bytes]:
        """Yields messages until the socket closes. Raises ServerFault unless that is in good order."""
        while (message := await self._socket.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            yield message.data
        if message.type != WSMsgType.CLOSE:
            raise ServerFault("the stream broke off before its end")
        if message.data not in _GOOD_ORDER:
            raise ServerFault(
                f"the server closed the socket with code {message.data} {message.extra}".strip()
            )


class Http:
    """Sends the same headers with each request. Its methods raise ServerFault."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        headers = {name: value for name, value in headers.items() if name != "Content-Type"}  # the body's own
        self._kept = self._session(headers, keepalive_timeout=_IDLE_SECONDS)
        self._single_use = self._session(headers, force_close=True)
        self.versions: dict[str, str] = {}

    @asynccontextmanager
    async def post(self, url: str | URL, **body: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        """Posts aiohttp's `json` or `data`. Leaving before the answer's end hangs up.

        aiohttp sends a request again when a kept connection drops, but only if its method is idempotent.
        That is why there is no `get`.
        """
        # llama-server promises to keep a connection and drops it after a stream, under the next request.
        session = self._single_use if self.versions.get("server") == "llama.cpp" else self._kept
        with _as_server_faults():
            async with session.post(url, **body) as answer:
                yield answer

    @asynccontextmanager
    async def websocket(self, url: str | URL, query: Iterable[tuple[str, str]] = ()) -> AsyncIterator[Socket]:
        """Opens a socket, with what `query` has and the URL's own lacks."""
        url = URL(url)
        url = url.extend_query([(name, value) for name, value in query if name not in url.query])
        with _as_server_faults():
            socket = Socket(opened := await self._kept.ws_connect(url, max_msg_size=_LONGEST_MESSAGE))
            try:
                yield socket
            finally:
                with anyio.move_on_after(_CLOSING_SECONDS, shield=True):
                    if socket.before_closing:
                        await socket.before_closing()
                    await opened.close()

    async def fetch(self, url: str | URL, **body: Any) -> bytes:
        """Posts a request, and reads its whole answer."""
        async with self.post(url, **body) as response:
            return await _read_body(response)

    async def complaint(self, response: aiohttp.ClientResponse) -> str:
        """Reads the words of an answer that is not what was asked for."""
        if "Location" in response.headers:
            return f"moved to {response.headers['Location']}"
        text = (await _read_body(response)).decode(errors="replace")
        try:
            return error_message(json.loads(text))
        except (ValueError, RecursionError):
            return text or response.reason or ""

    async def drain(self, response: aiohttp.ClientResponse) -> None:
        """Waits briefly for the end of a body that has said all it had to, so as to keep its connection."""
        if not response.content.is_eof():
            with (
                anyio.move_on_after(_CLOSING_SECONDS),
                suppress(aiohttp.ClientError, HttpProcessingError, OSError),
            ):
                await response.content.wait_eof()

    async def aclose(self) -> None:
        with anyio.move_on_after(_CLOSING_SECONDS, shield=True):
            await self._kept.close()
            await self._single_use.close()

    def _session(self, headers: Mapping[str, str], **reuse: Any) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ttl_dns_cache=None, **reuse),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=None),
            cookie_jar=aiohttp.DummyCookieJar(),  # a balancer's cookie would tie every call to one backend
            headers={"Accept-Encoding": "identity", **headers},  # a compressor holds chunks back
            middlewares=[self._check_status],
        )

    async def _check_status(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Sees each answer before aiohttp would follow a redirect, and take the key there."""
        response = await send(request)
        if response.status >= 300:
            async with response:
                complaint = await self.complaint(response)
            raise ServerFault(f"HTTP {response.status}: {complaint}", response.status)
        if not self.versions and "Server" in response.headers:
            self.versions["server"] = response.headers["Server"]
        return response


@contextmanager
def _as_server_faults() -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientConnectorError as error:
        raise ServerFault.of_connection(error.os_error) from None
    except aiohttp.ServerDisconnectedError:
        raise ServerFault("the server closed the connection without answering") from None
    except (aiohttp.ClientPayloadError, HttpProcessingError):
        raise ServerFault("the stream broke off before its end") from None
    except aiohttp.WSServerHandshakeError:
        raise ServerFault("the answer is not a WebSocket") from None
    except aiohttp.ClientResponseError:
        raise ServerFault("the answer is not HTTP") from None
    except (aiohttp.ClientError, OSError) as error:
        raise ServerFault(f"the connection failed: {error}") from None


def as_json(message: Any) -> str:
    return json.dumps(message, separators=(",", ":"))


async def _read_body(response: aiohttp.ClientResponse) -> bytes:
    body = b""
    while len(body) < _LONGEST_BODY and (data := await response.content.readany()):
        body += data
    return body
