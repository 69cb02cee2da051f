"""What a report says, apart from how it is drawn: the terminal, Markdown and HTML each take these.

Every string is plain text, and figures are already worded.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentsim.reports.wording import NO_VALUE


@dataclass(frozen=True)
class Answer:
    """A report leads with this sentence."""

    text: str
    badge: str = ""  # its verdict, such as "likely to pass"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Command:
    """Holds a command to paste into a shell, and what it is for."""

    purpose: str
    text: str


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: Sequence[int] = (0,)  # the columns that hold words; the others hold figures
    cited: Sequence[int] = ()  # the rows that the answer names, which a shortened table keeps

    def less_empty_columns(self) -> "Table":
        columns = range(len(self.headers))
        return self._only([at for at in columns if any(row[at] not in ("", NO_VALUE) for row in self.rows)])

    def without(self, *headers: str) -> "Table":
        return self._only([column for column, header in enumerate(self.headers) if header not in headers])

    def _only(self, kept: list[int]) -> "Table":
        return replace(
            self,
            headers=[self.headers[column] for column in kept],
            rows=[[row[column] for column in kept] for row in self.rows],
            labels=[place for place, column in enumerate(kept) if column in self.labels],
        )


class Options(Table):
    """Holds in each row a figure, an option to paste, and a remark."""


@dataclass(frozen=True)
class Warnings:
    messages: Sequence[str]


Block = Answer | Heading | Paragraph | Command | Table | Warnings
