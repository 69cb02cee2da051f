import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from agentsim import secrets

# Where scripts/ puts what the hub will not serve.
os.environ.setdefault("AGENTSIM_MODELS", str(Path(__file__).parents[1] / ".cache" / "models"))
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# A background job starts with Ctrl-C ignored, and nohup ignores hang-ups. The tests would inherit both.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI every part is installed, so a test that skips has found one missing."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="module", autouse=True)
def _no_earlier_secrets():
    """A process hides every secret that it has met, so one file's short ones would mask another's output."""
    secrets._everywhere.clear()
    secrets._in_errors.clear()
