"""Cuts a reply into requests for TTS, as the scenario's framework would."""

from collections.abc import Sequence

from agentsim.scenarios.schema import Scenario
from agentsim.stages.markup import without_markup
from agentsim.stages.sentences import SentenceSplitter

_PAUSES = ",;:—–،"  # before a space, so that "1,200" and "10:30" stay whole
_BARE_PAUSES = "，、；："


class FirstClauseSplitter(SentenceSplitter):
    """Releases a reply's opening at its first pause, such as a comma, after `first_clause` characters."""

    def __init__(self, language: str, shortest: int, first_clause: int | None) -> None:
        super().__init__(language, shortest)
        self._first_clause = first_clause  # None once the opening has gone
        self._opening = ""

    def push(self, text: str) -> Sequence[str]:
        pieces: list[str] = []
        while text and self._first_clause:
            # A character at a time, so that the cut cannot depend on where the tokens end.
            char, text = text[0], text[1:]
            if not char.isspace() and self._at_a_pause(self._first_clause):
                pieces += self.flush()
            self._opening += char
            pieces += super().push(char)
            if pieces:
                self._first_clause = None
        return [*pieces, *super().push(text)]

    def _at_a_pause(self, fewest: int) -> bool:
        clause = self._opening.strip()
        if len(clause) < fewest:
            return False
        return clause[-1] in _BARE_PAUSES or (clause[-1] in _PAUSES and self._opening[-1].isspace())


def splitter_for(scenario: Scenario) -> SentenceSplitter:
    """Makes a splitter for one reply."""
    rules = scenario.turn_taking
    if rules.first_clause:
        return FirstClauseSplitter(scenario.language, rules.shortest_sentence, rules.first_clause)
    return SentenceSplitter(scenario.language, rules.shortest_sentence)


def as_spoken(scenario: Scenario, reply: str) -> list[str]:
    """Returns the requests that TTS gets for a whole reply."""
    splitter = splitter_for(scenario)
    return list(filter(None, map(without_markup, [*splitter.push(reply), *splitter.flush()])))
