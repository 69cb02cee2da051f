"""What a command prints last: its summary on stdout, and where its files are on stderr."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rich.console import Console

from agentsim.cli.options import OutputOptions
from agentsim.errors import CannotRun
from agentsim.records.files import as_json, to_plain
from agentsim.reports.answer import answer
from agentsim.reports.blocks import Block, Command
from agentsim.reports.junit import JunitCase, limit_cases, write_junit
from agentsim.reports.run_summary import run_blocks
from agentsim.reports.terminal import render_blocks
from agentsim.reports.wording import printable
from agentsim.results.model import Result


class _Screen(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit at once, and with a status that is not the verdict's


def say(line: str) -> None:
    print(printable(line), file=sys.stderr)


def show_result(
    result: Result, output: OutputOptions, saved: Path | None, step: Command | None = None
) -> None:
    """Shows a run's result, and writes its --junit file. Raises CannotRun."""
    show(result, run_blocks(result, step, output.details), output.json, saved)
    if output.junit:
        whole = JunitCase(result.name, "verdict", result.verdict, answer(result))
        write_junit(output.junit, whole, limit_cases(result, result.name))


def show(summary: Any, blocks: Iterable[Block], json: bool, saved: Path | None = None) -> None:
    """Prints a summary as JSON or in its blocks, and says where it is saved. Raises CannotRun."""
    try:
        if json:
            sys.stdout.write(as_json(summary if isinstance(summary, dict) else to_plain(summary)))
        else:
            _Screen().print(render_blocks(blocks), crop=False)
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` has all that it wanted
            kept = f"; it is saved in {saved}" if saved else ""
            raise CannotRun(f"cannot print the summary: {error.strerror}{kept}") from None
    if saved:
        say(f"\nSaved in {saved}")
