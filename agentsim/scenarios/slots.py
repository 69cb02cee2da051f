"""Slots such as `{name}`, `{amount}` and `{date2}` make one call's words differ from another's.

A system prompt has slots of its own: `{time}` changes on every turn, and `{call}` on every call.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from random import Random

_SLOT = re.compile(r"(?<!\{)\{(\w+)\}")  # {{name}} is some other program's template

_FIRST_NAMES = "Anna Ben Carlos Dana Elena Frank Grace Hassan Irene James Karen Luis Maria Nina Omar Paul"
_SURNAMES = "Adams Baker Chen Davis Evans Fisher Garcia Hill Jones Kim Lopez Miller Novak Patel Reed Walker"
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday"
_split_at_slots = lru_cache(maxsize=4096)(_SLOT.split)  # into text and slots' names, by turns
# In a system prompt, {{time}} is some other program's template.
_split_prompt = lru_cache(maxsize=16)(re.compile(r"(?<!\{)\{(time|call)\}").split)
_CALLS_APART, _TURNS_APART = 7_919, 3_671  # over an hour each, so that the very first digits differ


def _date(random: Random) -> str:
    day = random.randint(1, 28)
    suffix = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd"}.get(day, "th")
    return f"{random.choice(_MONTHS.split())} {day}{suffix}"


_BUILT_IN: dict[str, Callable[[Random], str]] = {
    "name": lambda random: f"{random.choice(_FIRST_NAMES.split())} {random.choice(_SURNAMES.split())}",
    "amount": lambda random: f"${random.randint(500, 19_999) / 100:.2f}",
    "date": _date,
    "day": lambda random: random.choice(_DAYS.split()),
    "time": lambda random: f"{random.randint(1, 11)}:{random.choice(['15', '30', '45'])}",
    "number": lambda random: str(random.randint(10_000, 99_999)),
}


def fill_slots(text: str, own: Mapping[str, list[str]], values: dict[str, str], random: Random) -> str:
    """Fills the built-in slots and the user's `own`. Braces that name neither stay as they are.

    A slot that is not in `values` yet is drawn and added, so it keeps one value through a call.
    """
    parts = _split_at_slots(text).copy()
    for index in range(1, len(parts), 2):
        if (slot := parts[index]) not in values:
            kind = slot if slot in own else slot.rstrip("0123456789")
            if kind in own:
                values[slot] = random.choice(own[kind])
            elif kind in _BUILT_IN:
                values[slot] = _BUILT_IN[kind](random)
        parts[index] = values.get(slot, f"{{{slot}}}")
    return "".join(parts)


def shared_part(prompt: str) -> str:
    """Returns what every request begins with, which is all that a prompt cache can share between calls."""
    return _split_prompt(prompt)[0]


def filled(prompt: str, call: int, turn: int) -> str:
    """Fills a system prompt. The time is made up, so that the same turn has the same prompt on any engine."""
    if len(parts := _split_prompt(prompt)) == 1:
        return prompt
    minutes, seconds = divmod((call * _CALLS_APART + turn * _TURNS_APART) % 86_400, 60)
    values = {"time": f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}", "call": str(call)}
    return "".join([values[part] if index % 2 else part for index, part in enumerate(parts)])
