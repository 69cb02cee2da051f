"""Slots such as `{name}`, `{amount}` and `{date2}` make one call's words differ from another's."""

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


class Slots:
    """Fills the built-in slots and the user's own. Braces that name neither stay as they are."""

    def __init__(self, own: Mapping[str, list[str]]) -> None:
        self._own = own

    def fill(self, text: str, values: dict[str, str], random: Random) -> str:
        """A slot that is not in `values` yet is drawn and added, so it keeps one value through a call."""
        parts = _split_at_slots(text).copy()
        for index in range(1, len(parts), 2):
            if (slot := parts[index]) not in values:
                values[slot] = self._draw(slot, random) or f"{{{slot}}}"
            parts[index] = values[slot]
        return "".join(parts)

    def _draw(self, slot: str, random: Random) -> str | None:
        kind = slot if slot in self._own else slot.rstrip("0123456789")
        if kind in self._own:
            return random.choice(self._own[kind])
        return _BUILT_IN[kind](random) if kind in _BUILT_IN else None
