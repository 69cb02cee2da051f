"""Keeps a summary to a screenful, with few warnings. --details and the page have what is left out."""

from collections.abc import Sequence
from dataclasses import replace

from agentsim.records.warnings import CALLING_FOR_ACTION, RunWarning
from agentsim.reports.blocks import Answer, Block, Command, Paragraph, Table, Warnings
from agentsim.reports.wording import counted

RUN_WORDS, PLAN_WORDS = 160, 280
MOST_WARNINGS = 3

_FEWEST_ROWS = 4
_LEFT_OUT = "The table has {}."
_MORE = Paragraph("--details prints the rest.")


def sort_warnings(
    warnings: Sequence[RunWarning], deciding: Sequence[RunWarning]
) -> tuple[list[str], list[str]]:
    """Returns the messages to show, the likeliest to change a decision first, and then the notes."""
    acting = [warning for code in CALLING_FOR_ACTION for warning in warnings if warning.code == code]
    buying = [warning for warning in warnings if warning.audience == "buyer"]
    pressing = [*dict.fromkeys([*deciding, *acting[:1], *buying, *acting])]
    messages = [warning.message for warning in dict.fromkeys([*pressing, *warnings])]
    shown = min(MOST_WARNINGS, len(pressing))
    return messages[:shown], messages[shown:]


def sort_doubts(warnings: Sequence[RunWarning], first: str) -> tuple[list[str], list[str]]:
    """Sorts the warnings of several runs, of which those whose codes begin with `first` matter most."""
    foremost = [warning for warning in warnings if warning.code.startswith(first)]
    return sort_warnings(warnings, [*foremost, *(doubt for doubt in warnings if doubt.effect != "note")])


def within_words(most: int, blocks: Sequence[Block], spare: Sequence[Block]) -> list[Block]:
    """Keeps the `spare` blocks that there is room for, the first of them first, and all the others."""
    room = most - sum(map(word_count, [_MORE, *(block for block in blocks if block not in spare)]))
    left_out = []
    for block in spare:
        if (words := word_count(block)) <= room:
            room -= words
        else:
            left_out.append(block)
    return [*(block for block in blocks if block not in left_out), _MORE]


def with_fewer_rows(most: int, blocks: Sequence[Block]) -> list[Block]:
    """Cuts the last rows from a table that is too long for the summary, and says how many."""
    shown, over = [*blocks], sum(map(word_count, [_MORE, *blocks])) - most
    tables = [block for block in blocks if isinstance(block, Table) and any(block.headers)]
    if over <= 0 or not tables or len((table := max(tables, key=word_count)).rows) <= _FEWEST_ROWS:
        return shown
    rows, over = dict(enumerate(table.rows)), over + len(_LEFT_OUT.format("0 more rows").split())
    for place in reversed(range(len(rows))):
        if over > 0 and len(rows) > _FEWEST_ROWS and place not in table.cited:
            over -= len(" ".join(rows.pop(place)).split())
    at, more = shown.index(table), counted(len(table.rows) - len(rows), "more row")
    shown[at : at + 1] = replace(table, rows=[*rows.values()]), Paragraph(_LEFT_OUT.format(more))
    return shown


def word_count(block: Block) -> int:
    """Counts all that stands between spaces, so a figure and its unit are two words."""
    match block:
        case Answer():
            texts = [block.badge, block.text]
        case Command():
            texts = [block.purpose, block.text]
        case Table():
            texts = [*block.headers, *(cell for row in block.rows for cell in row)]
        case Warnings():
            texts = [f"! {message}" for message in block.messages]
        case _:
            texts = [block.text]
    return len(" ".join(texts).split())
