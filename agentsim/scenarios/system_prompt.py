"""A system prompt may hold `{time}`, which changes every turn, and `{call}`, which changes every call."""

import re
from functools import lru_cache

_SLOT = re.compile(r"(?<!\{)\{(time|call)\}")  # {{time}} is some other program's template

_split_at_slots = lru_cache(maxsize=16)(_SLOT.split)  # into text and slots' names, by turns

_DAY = 86_400
_CALLS_APART, _TURNS_APART = 7_919, 3_671  # over an hour each, so that the very first digits differ


def shared_part(prompt: str) -> str:
    """Returns what every request begins with, which is all that a prompt cache can share between calls."""
    return _split_at_slots(prompt)[0]


def filled(prompt: str, call: int, turn: int) -> str:
    """The time is made up, so that the same turn has the same prompt on any engine."""
    if len(parts := _split_at_slots(prompt)) == 1:
        return prompt
    minutes, seconds = divmod((call * _CALLS_APART + turn * _TURNS_APART) % _DAY, 60)
    values = {"time": f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}", "call": str(call)}
    return "".join([values[part] if index % 2 else part for index, part in enumerate(parts)])
