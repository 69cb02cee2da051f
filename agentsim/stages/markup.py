"""Markdown and emoji are not spoken. LiveKit drops both by default, and some voices would read them out."""

import re
from functools import lru_cache

_EMOJI = "\u20e3\u231a-\u23ff\u2600-\u27bf\u2b00-\u2bff\ufe0f\U0001f000-\U0001faff\U000e0020-\U000e007f"

_MAY_HAVE_MARKUP = re.compile(rf"[*_`~\[{_EMOJI}]|^\s*[-+#>]", re.MULTILINE)
_LINK = re.compile(r"!?\[([^][]*)\]\([^()]*\)")
_UNSPOKEN = re.compile(
    rf"""
      ^[ \t]*(?:\#{{1,6}}|[-+*>])[ \t]+       # what begins a heading, a list's item or a quotation
    | ^[ \t]*[-*_]{{3,}}[ \t]*$               # a rule
    | ~~[^~]*~~ | ```\w* | `                  # struck-out words, and the marks around code
    | \*{{2,}} | (?<![\d\s])\* | \*(?![\d\s]) # emphasis, which may begin in another sentence; not 2 * 3
    | (?<![^\W_])_+ | _+(?![^\W_])            # emphasis again; not snake_case
    | [^\d\s]\ufe0f[\u200d{_EMOJI}]*           # any sign that asks to be drawn as an emoji, but for a digit
    | [{_EMOJI}][\u200d{_EMOJI}]*             # a joiner outside emoji belongs to Persian or Hindi
    """,
    re.MULTILINE | re.VERBOSE,
)


@lru_cache(maxsize=4096)  # scripted replies recur
def without_markup(sentence: str) -> str:
    """Returns an empty string if the sentence was nothing but markup."""
    if not _MAY_HAVE_MARKUP.search(sentence):
        return sentence
    return " ".join(_UNSPOKEN.sub("", _LINK.sub(r"\1", sentence)).split())
