"""A page as one HTML file, which fetches nothing and runs no script but its own."""

import base64
import hashlib
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from agentsim.errors import CannotRun
from agentsim.reports.pages.page import Chart, Page
from agentsim.reports.wording import printable

_ASSETS = Path(__file__).with_name("assets")


def as_html(page: Page) -> str:
    scripts = _scripts() if any(isinstance(block, Chart) for block in page.body) else {}
    return _template().render(page=page, scripts=scripts)


@cache
def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup, a subclass, is our own.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")


@cache
def _scripts() -> dict[str, str]:
    """Loads the page's scripts, keyed by the digests that its security policy lists."""
    sources = [path.read_text(encoding="utf-8") for path in (_plotly_js(), _ASSETS / "page.js")]
    return {base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(): text for text in sources}


def _plotly_js() -> Path:
    """Finds plotly's script without importing its Python, which is slow and which no chart needs."""
    spec = PathFinder.find_spec("plotly")
    if spec is None or spec.origin is None:
        raise CannotRun("report.html needs plotly; run `pip install plotly`, then `agentsim report`")
    return Path(spec.origin).with_name("package_data") / "plotly.min.js"
