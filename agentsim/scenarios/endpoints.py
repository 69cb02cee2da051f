"""Says where a server or a dialled agent is, and the headers that go with each request to it."""

import base64
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit, urlunsplit

from pydantic import BeforeValidator

from agentsim.errors import BadSetting
from agentsim.readers.document import Origin
from agentsim.scenarios.checking import Section
from agentsim.secrets import HIDDEN, Public, conceal, remember


class FromEnvironment(Section):
    """Names a secret, and is written `{env: NAME}`."""

    env: Public[str]


def _checked_headers(headers: Any) -> Any:
    for name, value in headers.items() if isinstance(headers, dict) else ():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError("a header's name has only letters, digits and hyphens; write `Name: value`")
        text = value["env"] if isinstance(value, dict) and value.keys() == {"env"} else value
        if not isinstance(text, str | FromEnvironment):
            raise BadSetting(name, "should be text, or {env: NAME} for a secret in the environment")
        if isinstance(text, str) and not (text.isascii() and text.isprintable()):
            raise BadSetting(name, "should be one line of ASCII text")
    return headers


Headers = Annotated[dict[Public[str], str | FromEnvironment], BeforeValidator(_checked_headers)]


def _id_or_name(written: Any) -> Any:
    if type(written) is bool or not isinstance(written, int | str) or not written:
        raise ValueError("should be one process's id or name")
    return int(written) if isinstance(written, str) and written.isdecimal() else written


# It is the server's or the agent's, on this machine.
Process = Annotated[Public[int | str], BeforeValidator(_id_or_name)]


def read_headers(headers: Mapping[str, str | FromEnvironment], origin: Origin) -> dict[str, str]:
    """Fills in the headers' secrets. `origin` is that of the `headers` key. Raises BadInput."""
    return {
        name: read_secret(value.env, origin.at(name)) if isinstance(value, FromEnvironment) else value
        for name, value in headers.items()
    }


def read_secret(variable: str, origin: Origin) -> str:
    """Reads an environment variable, and hides its value from all later output. Raises BadInput."""
    secret = os.environ.get(variable, "").strip()
    named = "that this names" if not secret and conceal(variable, "env") == HIDDEN else variable
    if not secret:
        raise origin.error(
            f"the environment variable {named} is not set; export it with the key as its value"
        )
    remember(secret)
    if not (secret.isascii() and secret.isprintable()):
        raise origin.error(f"the environment variable {named} holds more than a key; set it to the key alone")
    return secret


class Address:
    """Holds a URL that prints without its secrets. Raises ValueError, which does not repeat the URL."""

    def __init__(self, url: str) -> None:
        self._shown: str = conceal(url, "url")
        try:
            parts = urlsplit(url)
            self.scheme, self.host, self.port = parts.scheme, parts.hostname or "", parts.port
            self.host.encode("idna")
        except ValueError:
            raise ValueError("its host or port cannot be read") from None
        if "@" in parts.path + parts.query + parts.fragment:
            raise ValueError("has an @ after its host; percent-encode any / ? # or @ in a password or query")
        if HIDDEN in parts.path.split("/"):
            raise ValueError(f"has {HIDDEN} where a token was left out of a saved scenario, so put that back")
        if re.search(r"[\s\0]", url):
            raise ValueError("has a space in it")
        self.path, self.query = parts.path.rstrip("/"), parts.query
        self._netloc = parts.netloc.rpartition("@")[2]
        self.headers: dict[str, str] = {}  # the URL's login, as HTTP sends it
        if parts.username or parts.password:
            login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
            self.headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
            remember(self.headers["Authorization"])

    def __str__(self) -> str:
        return self._shown.rstrip("/")

    def url(self, path: str) -> str:
        """Builds a request's URL, which must never be shown, since it has the query."""
        return urlunsplit((self.scheme, self._netloc, path, self.query, ""))
