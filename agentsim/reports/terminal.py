"""Reports in a terminal. Everything is added as Text, so users' names are never read as markup."""

from collections.abc import Iterable, Iterator, Sequence

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table
from rich.text import Text

from agentsim.reports import blocks
from agentsim.reports.answer import answer, deciding_warnings
from agentsim.reports.provenance import provenance
from agentsim.reports.sections import breakdown_table, engine_table, heard_table, sections
from agentsim.reports.wording import counted, one_line, printable
from agentsim.results.model import Result

_FILES_READ = "files_read"  # it is part of the basis, and no reason for doubt
_VERDICT_STYLES = {"pass": "green", "fail": "red", "does_not_fit": "red", "inconclusive": "yellow"}


def render_result(result: Result, next_step: blocks.Command | None = None) -> Group:
    """Lays out a run with its answer, its basis and the next command first, and the figures after them."""
    deciding = deciding_warnings(result)
    lead = Group(_answer(result), _warnings([warning.message for warning in deciding]), _basis(result))
    parts: list[RenderableType] = [lead]
    if result.saturation.sentence not in answer(result):
        parts.append(Text(one_line(result.saturation.sentence)))
    if next_step:
        parts.append(_render_block(next_step))
    if result.turns.scored:
        beside = heard_table(result).without("limit", "SLO"), breakdown_table(result).without("median turns")
        parts.append(Columns([_render_block(side) for side in beside if side.rows], padding=(0, 3)))
        engines = [engine_table(result, narrow=True)] if result.engines else []
        parts += _render_blocks([*engines, *sections(result)])
    notes = [note.message for note in result.warnings if note not in deciding and note.code != _FILES_READ]
    return _spaced([*parts, _warnings(notes)] if notes else parts)


def render_blocks(report: Iterable[blocks.Block]) -> Group:
    return _spaced(_render_blocks(report))


def _table(table: blocks.Table) -> Table:
    grid = Table(box=None, padding=(0, 1), pad_edge=False, header_style="dim", show_header=any(table.headers))
    for index, header in enumerate(table.headers):
        words = index in table.labels
        grid.add_column(Text(printable(header)), justify="left" if words else "right", overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(one_line(cell)) for cell in row))
    return grid


def _answer(result: Result) -> Text:
    sentence = Text(one_line(answer(result)), style="bold")
    if result.verdict is None:
        return sentence
    word = result.verdict.replace("_", " ").upper()
    return Text.assemble((word, f"bold {_VERDICT_STYLES[result.verdict]}"), "  ", sentence)


def _basis(result: Result) -> Text:
    turns = result.turns
    outcomes = {"timed out": turns.timed_out, "failed": turns.failed}
    lost = [f"{count:,} {outcome}" for outcome, count in outcomes.items() if count]
    scored = counted(turns.scored, "turn") + (f", of which {' and '.join(lost)}" if lost else "")
    read = [warning.message for warning in result.warnings if warning.code == _FILES_READ]
    return Text(one_line(" ".join([provenance([result]), f"The figures rest on {scored}.", *read])))


def _spaced(parts: Iterable[RenderableType]) -> Group:
    return Group(*[line for part in parts for line in (Text(), part)])


def _render_blocks(report: Iterable[blocks.Block]) -> Iterator[RenderableType]:
    above: list[RenderableType] = []  # a heading sits directly on what it heads
    for block in report:
        above.append(_render_block(block))
        if not isinstance(block, blocks.Heading):
            yield Group(*above)
            above = []


def _render_block(block: blocks.Block) -> RenderableType:
    match block:
        case blocks.Answer() | blocks.Heading():
            return Text(one_line(block.text), style="bold")
        case blocks.Paragraph():
            return Text(printable(block.text))
        case blocks.Command():  # it is left for the terminal to wrap, so that it can be pasted
            command = Segment(f"  {one_line(block.text)}", Style(color="cyan"))
            return Group(Text(f"{one_line(block.purpose)}:"), Segments([command, Segment.line()]))
        case blocks.Table():
            return _table(block)
        case blocks.Warnings():
            return _warnings(block.messages)


def _warnings(messages: Sequence[str]) -> Table:
    notes = Table.grid(padding=(0, 1))
    notes.add_column(style="yellow")
    notes.add_column(overflow="fold")
    for message in messages:
        notes.add_row("!", Text(one_line(message)))
    return notes
