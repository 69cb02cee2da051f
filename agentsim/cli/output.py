"""What a command prints last: its summary on stdout, and where its files are on stderr."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType

from agentsim.errors import CannotRun
from agentsim.records.files import as_json, to_plain
from agentsim.reports.wording import printable


class _Screen(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit at once, and with a status that is not the verdict's


def say(line: str) -> None:
    print(printable(line), file=sys.stderr)


def show(summary: Any, render: Callable[[Any], RenderableType], json: bool, saved: Path | None) -> None:
    """Prints a summary, which is a dataclass or plain data, and where it is saved. Raises CannotRun."""
    try:
        if json:
            sys.stdout.write(as_json(summary if isinstance(summary, dict) else to_plain(summary)))
        else:
            _Screen().print(render(summary), crop=False)
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` has all that it wanted
            kept = f"; it is saved in {saved}" if saved else ""
            raise CannotRun(f"cannot print the summary: {error.strerror}{kept}") from None
    if saved:
        say(f"\nSaved in {saved}")
