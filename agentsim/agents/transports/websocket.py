"""Opens the WebSocket transports' sockets. It goes only where the scenario says, and follows no redirect."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any

from yarl import URL

from agentsim.agents.line import CallFailed, NotUnderstood
from agentsim.agents.transports.interface import Destination
from agentsim.scenarios.endpoints import Address
from agentsim.sockets import ServerFault
from agentsim.web import Http, Socket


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
        async with _client({**self._headers, **headers}, "the webhook answered") as client:
            return await client.fetch(self.url, **body)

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
    async with _client(headers, "the socket's answer was") as client, client.websocket(url) as socket:
        yield socket


@asynccontextmanager
async def _client(headers: Mapping[str, str], answered: str) -> AsyncIterator[Http]:
    """Leaves a refusal's own words out of its failure, so that calls that fail alike are counted together."""
    try:
        async with aclosing(Http(headers)) as client:
            yield client
    except ServerFault as fault:
        if fault.status in range(300, 400):
            raise NotUnderstood(f"it redirects (HTTP {fault.status}); give the final URL") from None
        raise CallFailed(f"{answered} HTTP {fault.status}" if fault.status else str(fault)) from None
