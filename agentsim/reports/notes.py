"""Chooses the few warnings that a summary shows. The rest are notes, for --details and the page's fold."""

from collections.abc import Iterable, Sequence

from agentsim.records.warnings import RunWarning

MOST_WARNINGS = 3

# These leave the verdict as it is, and still change what the reader does. The gravest is first.
_CALLING_FOR_ACTION = (
    "run_failed",
    "server_lost",
    "worker_lost",
    "failed_turns",
    "lost_greetings",
    "replies_failed",
    "text_failed",
    "worker_restarted",
    "not_saved",
    "call_not_saved",
    "non_commercial",
    "file_incomplete",
    "card_unused",
    "inaudible",
    "high_word_error_rate",
    "skipped_records",
    "oversubscribed",
    "memory_growth",
)


def sort_warnings(
    warnings: Sequence[RunWarning], deciding: Iterable[RunWarning]
) -> tuple[list[str], list[str]]:
    """Returns the messages to show, the likeliest to change a decision first, and then the notes."""
    acting = [warning for code in _CALLING_FOR_ACTION for warning in warnings if warning.code == code]
    buying = [warning for warning in warnings if warning.audience == "buyer"]
    pressing = [*dict.fromkeys([*acting[:1], *deciding, *buying, *acting])]
    messages = [warning.message for warning in dict.fromkeys([*pressing, *warnings])]
    shown = min(MOST_WARNINGS, len(pressing))
    return messages[:shown], messages[shown:]
