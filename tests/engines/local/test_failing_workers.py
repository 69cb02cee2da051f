import signal

import pytest

from agentsim.engines.interface import Speak
from agentsim.engines.local import process
from tests.engines.asking import Answer, ask, opened
from tests.running import HUMMER, Running, reported, run, turns_in, written

FOR_EVER = 3600
LOUD = "яя"  # Hummer's samples are a word's first character


@pytest.fixture
def impatient(monkeypatch):
    def shorten(awaited, idle=FOR_EVER, busy=FOR_EVER):
        monkeypatch.setattr(process, "CHECK_SECONDS", 0.02)
        monkeypatch.setitem(process.PATIENCE, awaited, (idle, busy))

    return shorten


def test_a_worker_that_hangs_while_loading_ends_the_run(tmp_path, impatient):
    impatient("to load", idle=0.5)
    ended = run(written(tmp_path, HUMMER | {"voice": "sleepy"}))
    assert (ended.status, ended.stdout) == (1, "")
    assert "voice: while loading, its worker hung and was killed" in ended.stderr


def test_a_worker_that_hangs_in_mid_request_gives_its_slot_to_the_next_turn(tmp_path, impatient):
    impatient("to drop a cancelled request", busy=0.1)
    path = written(tmp_path, HUMMER, [LOUD, f"{LOUD} HANG", LOUD], duration=None)
    ended = run(
        path, "--set", "load={concurrency: 1, total_calls: 1}", "--set", "turn_taking.stall_timeout=1s"
    )
    assert (ended.status, ended.result["turns"]) == (
        0,
        {"scored": 3, "answered": 2, "timed_out": 0, "failed": 1},
    )
    assert (
        "failed to drop a cancelled request in 0.1 s, and was restarted" in ended.warnings["worker_restarted"]
    )


@pytest.mark.anyio
async def test_a_stopped_worker_is_replaced_though_nothing_cancels_its_request(impatient):
    impatient("to answer", idle=0.5)
    async with opened(HUMMER["kind"]) as engine:
        stuck = Answer(engine, Speak(0, "one STOP"))
        await stuck.ended.wait()
        assert "failed to answer and used no CPU" in stuck.report.error
        assert (await ask(engine, Speak(0, "one"))).report.error is None


@pytest.mark.anyio
async def test_a_worker_that_is_only_slow_is_left_to_finish(impatient):
    impatient("to answer", idle=0.6)
    async with opened(HUMMER["kind"]) as engine:
        assert (await ask(engine, Speak(0, "BURN:0.9"))).report.error is None


def test_an_engine_that_keeps_crashing_ends_the_run_with_the_turns_so_far(tmp_path):
    ended = run(written(tmp_path, HUMMER, [LOUD, "CRASH", "CRASH", "CRASH"], calls=1))
    assert (ended.status, ended.result["stopped_early"]) == (1, True)
    assert (
        "error: voice's worker crashed 3 times in a row" in ended.stderr and "out of breath" in ended.stderr
    )
    turns = reported(tmp_path / "out").result["turns"]
    assert (turns["answered"], turns["scored"]) == (1, turns_in(tmp_path / "out"))


@pytest.mark.slow
def test_a_killed_worker_fails_only_its_turn_and_is_restarted(tmp_path):
    with Running(written(tmp_path, calls=8, duration=None, turns=60)) as running:
        running.wait_for_turns(3)
        running.workers[0].send_signal(signal.SIGKILL)
        ended = running.ended()
    assert ended.status == 0 and "worker_restarted" in ended.warnings
    assert ended.result["turns"]["answered"] >= 59 and ended.result["turns"]["timed_out"] == 0
