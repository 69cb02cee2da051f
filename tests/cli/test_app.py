import subprocess
import sys
from importlib.metadata import version

from typer.testing import CliRunner

from agentsim.cli.app import app

HELP_OF_EVERY_COMMAND = """
import sys
from typer.main import get_command
from agentsim.cli.app import app

for command in ([], *([name] for name in get_command(app).commands)):
    app([*command, "--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""


def test_help_imports_no_library_but_the_command_lines_own():
    done = subprocess.run([sys.executable, "-c", HELP_OF_EVERY_COMMAND], capture_output=True, text=True)
    assert "--scheduler" in done.stdout, done.stderr
    heavy = {"numpy", "scipy", "anyio", "asyncio", "yaml", "rich", "jinja2", "plotly", "aiohttp"}
    assert not heavy & set(done.stderr.split())
    ours = {name.split(".")[1] for name in done.stderr.split() if name.startswith("agentsim.")}
    assert ours == {"cli", "errors", "secrets"}


def test_the_version_is_the_installed_one():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"agentsim {version('agentsim')}\n"


def test_help_has_room_for_what_each_command_does():
    listed = CliRunner().invoke(app, ["--help"], terminal_width=78).stdout.partition("Commands:")[2]
    assert "recommend" in listed and "..." not in listed
