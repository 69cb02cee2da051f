import io

from rich.console import Console

from agentsim.records.run import Progress
from agentsim.records.turn import Turn
from agentsim.reports.live import LiveView


def test_progress_away_from_a_terminal_is_one_plain_line_for_each_phase():
    log = io.StringIO()
    with LiveView(Console(file=log, force_terminal=False)) as view:
        view.progress(Progress("warm-up", 2.0, calls=1))
        view.turn(Turn(0, 0, True, "", 0, 1, "answered", audible=1.5))
        view.turn(Turn(1, 0, True, "", 0, 1, "timed_out"))
        view.progress(Progress("scoring", 150.2, 0.25, 6, 3, {"[voice]": (4, 1)}, blocked=2))
    assert log.getvalue().splitlines() == [
        "2 s, warm-up, 1 call; no turn scored yet",
        "2 min 30 s, scoring 25%, 6 calls, 2 blocked; silence so far: p50 500 ms, p95 no reply "
        "(2 turns, 3 more open); [voice] 1 running, 4 waiting",
    ]


def test_a_plan_has_a_bar_only_on_a_terminal():
    logs = {terminal: io.StringIO() for terminal in (True, False)}
    for terminal, log in logs.items():
        with LiveView(Console(file=log, force_terminal=terminal, _environ={"TERM": "xterm"})) as view:
            view.plan_progress("[red]4 calls", 0.5)
    assert "█" * 12 + "░" * 12 in logs[True].getvalue() and "[red]4 calls" in logs[True].getvalue()
    assert logs[False].getvalue() == ""
