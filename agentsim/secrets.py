"""Keeps keys, tokens and passwords out of every output.

A forwarded file holds only the settings whose type is `Public`. That cannot serve for an error, which quotes
what was written, or for a saved scenario, which must play again. So settings also pass through `conceal` as
they are read, which notes the secrets in them, and every file and message passes through `hide`.
"""

import json
import re
from functools import lru_cache
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qsl, quote, unquote

HIDDEN = "***"

T = TypeVar("T")
PUBLIC_MARK = object()
# It marks a setting that may be in a forwarded file. scenarios/visibility.py reads it.
Public = Annotated[T, PUBLIC_MARK]

_SECRET_NAME = re.compile(
    r"(?!(.*_)?(per|first|eos|bos|stop)_)"  # per_token is a cost, and eos_token a word
    r".*(key|token|secret|passw(or)?d|passphrase|credentials?|authorization|signature|cookie)s?(?<!tokens)"
    r"|(.*_)?(auth|bearer|jwt|pass|pwd|sig)",
    re.IGNORECASE,
)
_SECRET_SHAPE = re.compile(
    r"(Bearer|Basic|Token) \S+|((sk|hf|gsk|nvapi|xai)[-_]|AIza|eyJ)\S*[A-Za-z\d]{16}\S*"
)
# A server may call its key anything, so a long run of letters and digits in `options` is taken for one.
_OPAQUE = re.compile(r"(?<![A-Za-z\d])(?=[A-Za-z\d]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{12}", re.ASCII)
_PUBLIC_NAME = re.compile("model|voice|speaker|revision|version|prompt|path", re.IGNORECASE)
_VARIABLE_NAME = re.compile(r"(?![A-Z0-9]{20,}$)[A-Z_][A-Z0-9_]*")  # a key may be in capitals too
_URL = re.compile(
    r"(?s)(?P<scheme>(\w+:)?\w+://|sips?:[^:@]*)?((?P<login>.*)@)?(?P<place>[^?#]*)(?P<query>.*)"
)
# A part of a URL's path that is made of these, like v1 or gpt-4o-mini, is no token.
_PLAIN_WORD = re.compile(r"([A-Z]?[a-z]{0,15}|[A-Z]{1,4})\d{0,2}|\d{1,4}[A-Za-z]?|v\d[a-z]+\d?")
# What could stand in a result by chance: replacing the password "timeouts" everywhere would damage the file.
_ORDINARY = re.compile(r"(?s).{0,7}|[A-Za-z][a-z_.-]{0,15}|[\d.]+")

# Each secret as JSON and URLs spell it, longest first.
_everywhere: list[str] = []
_in_errors: list[str] = []


def remember(secret: str, *, certain: bool = True) -> None:
    """One that is not `certain`, such as a value in a URL's query, is hidden only by `hide_in_error`."""
    escaped = json.dumps(secret)[1:-1]
    spellings = {secret, escaped, escaped.replace("/", "\\/")}
    spellings |= {quote(secret, safe, errors="replace") for safe in ("/", "")}
    known = _everywhere if certain and not _ORDINARY.fullmatch(secret) else _in_errors
    if secret and secret not in known:
        known[:] = sorted({*known, *spellings}, key=len, reverse=True)
    if scheme := re.match("(Bearer|Basic|Token) ", secret):
        remember(secret[scheme.end() :])


def hide(text: str) -> str:
    for spelling in _everywhere:
        text = text.replace(spelling, HIDDEN)
    return text


def hide_in_error(text: str) -> str:
    """For text that may quote a request or a setting, as a server's error does: short secrets go too."""
    text = hide(text)
    for spelling in _in_errors:
        text = re.sub(rf"(?<![\w.]){re.escape(spelling)}(?!\w|\.\w)", HIDDEN, text)
    return text


def conceal(value: Any, *keys: str) -> Any:
    """A copy of an engine's or agent's settings that is fit to be shown. It remembers what it leaves out.

    `keys` lead from those settings down to `value`, where that is only a part of them.
    """
    if isinstance(value, dict):
        return {key: conceal(item, *keys, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [conceal(item, *keys) for item in value]
    if value is None or isinstance(value, bool):
        return value
    text, name = str(value), keys[-1] if keys else ""
    if name in ("env", "api_key_env"):
        # Anything but a conventional name may be the key itself, pasted where its variable belongs.
        return value if _VARIABLE_NAME.fullmatch(text) else _hidden(text)
    if _SECRET_SHAPE.fullmatch(text) or any(map(_names_a_secret, keys)):
        return _hidden(text)
    if "headers" in keys or ("options" in keys and _OPAQUE.search(text) and not _PUBLIC_NAME.search(name)):
        return _hidden(text, certain=False)
    return _bare_url(text) if name == "url" or re.match(r"(\w+:)?\w+://|sips?:", text) else value


@lru_cache(maxsize=1024)
def _names_a_secret(key: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(key.replace("-", "_")))


def _hidden(secret: str, certain: bool = True) -> str:
    remember(secret, certain=certain)
    return HIDDEN


def _bare_url(url: str) -> str:
    """Drops its login, its query and any token in its path. A mistyped URL has those too."""
    parts = _URL.fullmatch(url)
    assert parts
    scheme, login, query = parts["scheme"] or "", parts["login"], parts["query"][1:]
    user, _, password = (login or "").partition(":")
    for secret in (password, unquote(password)):
        remember(secret)
    for secret in (unquote(user), query):
        remember(secret, certain=False)
    for name, value in parse_qsl(query):
        remember(conceal(value, name), certain=False)
    # sip:bot@host names who is called.
    callee = "@" if scheme and not scheme.endswith("/") and login is not None else ""
    host, *path = parts["place"].split("/")
    if host and re.fullmatch(r"((\w+:)?(http|ws)s?://)?", scheme, re.IGNORECASE):
        path = [part if _is_plain(part) else _hidden(part, bool(_OPAQUE.search(part))) for part in path]
    return scheme + callee + "/".join([host, *path])


def _is_plain(part: str) -> bool:
    return part == HIDDEN or all(map(_PLAIN_WORD.fullmatch, re.split(r"[-_.]", part)))
