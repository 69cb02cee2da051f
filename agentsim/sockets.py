"""Servers' clients and dialled calls both need many sockets, and words for the ways in which one fails."""

import errno
import json
import os
import resource
import ssl
from contextlib import suppress
from typing import Any


class ServerFault(Exception):
    """A request failed. The message is its cause, and may still hold secrets."""

    def __init__(self, cause: str, status: int | None = None, refused: bool = False) -> None:
        super().__init__(cause)
        self.status = status
        self.refused = refused  # nothing listens at its address

    @classmethod
    def of_connection(cls, error: OSError) -> "ServerFault":
        return cls(connection_failure(error), refused=error.errno in (errno.ECONNREFUSED, errno.ENOENT))


def allow_many_sockets() -> None:
    """The usual soft limit, 1,024 or 256 open files, would pass for the other end's refusal."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (hard, 1 << 16, 10_240):  # macOS refuses its own hard limit
        with suppress(ValueError, OSError):
            if soft != resource.RLIM_INFINITY and (wanted == resource.RLIM_INFINITY or wanted > soft):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return


def connection_failure(error: OSError) -> str:
    """With no address in it, so that connections that fail alike can be counted together."""
    if isinstance(error, ssl.SSLError):
        cause = f"TLS said {error.reason}"
    elif error.errno and error.errno > 0:  # asyncio words every failure alike, and leaves the reason to this
        cause = os.strerror(error.errno)
    else:
        cause = error.strerror or str(error)
    return f"the connection failed: {cause}"


def error_message(body: Any) -> str:
    """Finds the words in an error's JSON, wherever this server keeps them."""
    keys = ("error", "message", "detail")
    while isinstance(body, dict) and (inner := next(filter(None, map(body.get, keys)), None)):
        body = inner
    return body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
