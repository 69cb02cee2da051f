"""Reports in a terminal. Everything is added as Text, so users' names are never read as markup."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table
from rich.text import Text

from agentsim.reports import blocks
from agentsim.reports.wording import one_line, printable

_BADGE_STYLES = {"pass": "green", "fail": "red", "does not fit": "red"}


def render_blocks(report: Iterable[blocks.Block]) -> Group:
    return Group(*[line for part in _render_blocks(report) for line in (Text(), part)])


def _table(table: blocks.Table) -> Table:
    grid = Table(box=None, padding=(0, 1), pad_edge=False, header_style="dim", show_header=any(table.headers))
    for index, header in enumerate(table.headers):
        words = index in table.labels
        grid.add_column(Text(printable(header)), justify="left" if words else "right", overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(one_line(cell)) for cell in row))
    return grid


def _render_blocks(report: Iterable[blocks.Block]) -> Iterator[RenderableType]:
    above: list[RenderableType] = []  # a heading sits directly on what it heads
    for (kind, headed), alike in groupby(report, lambda block: (type(block), _is_headed_table(block))):
        parts = [*map(_render_block, alike)]
        if kind is blocks.Heading:
            above = parts
            continue
        if kind is blocks.Warnings:
            parts = [Group(*parts)]
        elif headed and parts[1:]:  # they stand side by side where there is room
            parts = [Columns(parts, padding=(1, 3))]
        yield from (Group(*above, parts[0]), *parts[1:])
        above = []


def _is_headed_table(block: blocks.Block) -> bool:
    return isinstance(block, blocks.Table) and any(block.headers)


def _render_block(block: blocks.Block) -> RenderableType:
    match block:
        case blocks.Answer() if block.badge:
            badge = block.badge.upper(), f"bold {_BADGE_STYLES.get(block.badge, 'yellow')}"
            return Text.assemble(badge, "  ", (one_line(block.text), "bold"))
        case blocks.Answer() | blocks.Heading():
            return Text(one_line(block.text), style="bold")
        case blocks.Paragraph():
            return Text(printable(block.text))
        case blocks.Command():
            return Group(Text(f"{one_line(block.purpose)}:"), _to_paste("", block.text))
        case blocks.Options():
            return Group(*_options(block))
        case blocks.Table():
            return _table(block)
        case blocks.Warnings():
            return _warnings(block.messages)


def _options(table: blocks.Options) -> Iterator[RenderableType]:
    """Puts each remark under its option, which may need the whole line."""
    width = max(len(row[0]) for row in table.rows)
    yield Text(f"{table.headers[0]:>{width}}  {', '.join(table.headers[1:])}", style="dim")
    for figure, option, remark in table.rows:
        yield from (_to_paste(figure.rjust(width), option), Text(f"{'':{width}}  {one_line(remark)}"))


def _to_paste(before: str, text: str) -> Segments:
    """Leaves the line for the terminal to wrap, so that no line break is copied with it."""
    return Segments([Segment(f"{before}  "), Segment(one_line(text), Style(color="cyan")), Segment.line()])


def _warnings(messages: Sequence[str]) -> Table:
    notes = Table.grid(padding=(0, 1))
    notes.add_column(style="yellow")
    notes.add_column(overflow="fold")
    for message in messages:
        notes.add_row("!", Text(one_line(message)))
    return notes
