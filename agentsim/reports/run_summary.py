"""A run's summary for the terminal: the answer, the reason, its figures and the next step."""

import re

from agentsim.reports.answer import answer, badge, deciding_warnings, reason
from agentsim.reports.blocks import Answer, Block, Command, Paragraph, Warnings
from agentsim.reports.provenance import provenance, toy_sized
from agentsim.reports.screenful import (
    PLAN_WORDS,
    RUN_WORDS,
    sort_warnings,
    with_fewer_rows,
    within_words,
    word_count,
)
from agentsim.reports.sections import (
    breakdown_table,
    calls_lost,
    contention_table,
    engines_section,
    heard_table,
    sections,
    what_if,
)
from agentsim.reports.wording import counted
from agentsim.results.machine import FRAMEWORK_FIRST
from agentsim.results.model import Result

_FILES_READ = "files_read"  # it is part of the basis, and no reason for doubt
_SENTENCE_END = re.compile(r"(?<=\.) ")


def run_blocks(result: Result, next_step: Command | None = None, details: bool = False) -> list[Block]:
    """Gives the summary or the details, with the sentences that follow each other as one paragraph."""
    joined: list[Block] = []
    for block in filter(word_count, (run_details if details else run_summary)(result, next_step)):
        if isinstance(block, Paragraph) and isinstance(joined[-1], Paragraph):
            joined[-1] = Paragraph(f"{joined[-1].text} {block.text}")
        else:
            joined.append(block)
    return joined


def run_summary(result: Result, next_step: Command | None = None) -> list[Block]:
    """Leaves out what matters least until it fits a screen."""
    cause, *limit = (Paragraph(words) for words in _SENTENCE_END.split(reason(result), maxsplit=1))
    heard = [heard_table(result, brief=True)] if result.turns.scored else []
    contention = [contention_table(result)] if result.turns.answered else []
    warnings = [Warnings([message]) for message in _warnings(result)[0]]
    lost, read, toy = [*calls_lost(result)], _files_read(result), Paragraph(toy_sized([result]))
    said: list[Block] = [_answer(result), cause, *limit, *lost, *heard, *contention]
    said += [_basis(result), *read, toy, *warnings, *filter(None, [next_step])]
    spare: list[Block] = [*heard, *contention, cause, *lost, toy, *warnings[1:], *read]
    spare += [] if result.turns.timed_out and FRAMEWORK_FIRST in reason(result) else limit
    if ranked := [*what_if(result)]:  # which take the place of the other tables
        said = [_answer(result), cause, *ranked, _basis(result), *warnings[:1]]
        return within_words(PLAN_WORDS, with_fewer_rows(PLAN_WORDS, [*said, *filter(None, [next_step])]), [])
    return within_words(RUN_WORDS, said, spare)


def run_details(result: Result, next_step: Command | None = None) -> list[Block]:
    said: list[Block] = [_answer(result), Paragraph(reason(result)), *what_if(result)]
    if result.turns.scored:
        said += [heard_table(result).without("SLO"), breakdown_table(result).without("median turns")]
    said += [*engines_section(result), *(sections(result) if result.turns.scored else ())]
    warnings, notes = _warnings(result)
    said += [_basis(result), *_files_read(result), Paragraph(toy_sized([result]))]
    return [*said, Warnings([*warnings, *notes]), *filter(None, [next_step])]


def _answer(result: Result) -> Answer:
    return Answer(answer(result), badge(result))


def _warnings(result: Result) -> tuple[list[str], list[str]]:
    doubts = [warning for warning in result.warnings if warning.code != _FILES_READ]
    return sort_warnings(doubts, deciding_warnings(result))


def _files_read(result: Result) -> list[Paragraph]:
    return [Paragraph(warning.message) for warning in result.warnings if warning.code == _FILES_READ]


def _basis(result: Result) -> Paragraph:
    turns = result.turns
    outcomes = {"timed out": turns.timed_out, "failed": turns.failed}
    lost = [f"{count:,} {outcome}" for outcome, count in outcomes.items() if count]
    scored = counted(turns.scored, "turn") + (f", of which {' and '.join(lost)}" if lost else "")
    return Paragraph(f"{provenance([result])} The figures rest on {scored}.")
