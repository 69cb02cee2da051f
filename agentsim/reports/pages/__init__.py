"""The files that people pass on: report.html, report.md and silence.hlog. docs/reports.md describes them."""

from collections.abc import Iterable
from pathlib import Path

from agentsim.records.facts import Sample
from agentsim.records.files import write_text
from agentsim.reports.pages.histogram_log import as_histogram_log
from agentsim.reports.pages.html import as_html
from agentsim.reports.pages.markdown import as_markdown
from agentsim.reports.pages.page import Page
from agentsim.reports.pages.run_page import run_page
from agentsim.results.model import Result
from agentsim.results.tally import Tally


def write_run_pages(
    folder: Path, result: Result, tally: Tally, samples: Iterable[Sample], quote: bool
) -> None:
    write_page(folder, run_page(result, tally, samples, quote=quote))
    if tally.scored:
        write_text(folder / "silence.hlog", as_histogram_log(*tally.silences_over_time()))


def write_page(folder: Path, page: Page) -> None:
    write_text(folder / "report.html", as_html(page))
    write_text(folder / "report.md", as_markdown(page))
