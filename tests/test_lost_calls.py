"""However a caller is lost, and wherever that is seen, the verdict and the gate count the same turns."""

import json
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import anyio
import pytest

from agentsim.agents.line import CallFailed
from agentsim.importers.importing import Import
from agentsim.importers.logs import read_logs
from agentsim.records.run import CallCounts
from agentsim.reports.answer import answer
from agentsim.reports.diff.regression import Margin
from agentsim.reports.diff.summary import summarise_diff
from agentsim.runtime.clocks import on_virtual_clock
from agentsim.scenarios.loading import Override
from tests.agents.calling import call
from tests.agents.test_replies import Scripted, speech
from tests.playing import play
from tests.results.records import codes, made_up, result_of

CALLS = 60
SLO = {"silence_p90": 2.0}
LIMIT = "slo.silence_p90=2s"
AT_THE_START = ("blocked", "refused", "ungreeted")


@dataclass(frozen=True)
class Traffic:
    turns: int  # of each call
    lost: frozenset[int]  # the calls that are, never the first
    way: str
    answered: int  # of a lost call's turns


def through_the_pipeline(traffic):
    """A blocked call comes while the one line is busy, and a lost greeting takes too long to make."""
    arrivals, dialogues = [], []
    for number in range(CALLS):
        way = traffic.way if number in traffic.lost else None
        arrivals.append(arrivals[-1] + 0.01 if way == "blocked" else 100 * number)
        turns = [{"caller": "Hello?", "agent": "Yes.", "duration": "1s"}] * traffic.turns
        dialogues.append({"greeting": "Welcome " * (200 if way == "ungreeted" else 1), "turns": turns})
    load = {"arrivals": [f"{seconds:.2f}s" for seconds in arrivals], "lines": 1}
    calls = {"order": "listed", "variants": 1, "dialogues": dialogues}
    return play(
        f"load={json.dumps(load)}", f"calls={json.dumps(calls)}", "turn_taking.timeout=2s", LIMIT
    ).typed


@cache
def dialled_call(turns, way, answered):
    async def script(agent):
        if way == "ungreeted":
            await agent.caller_is(True)  # too late for a greeting
        agent.say(speech(0.2))
        for turn in range(turns):
            await agent.after_the_caller(0.6)
            if turn == answered and way in ("dropped", "error", "given_up"):
                break
            agent.say(speech(0.2))
        if way == "error":
            raise CallFailed("the agent closed the socket with code 1011")
        return "hang up" if way == "dropped" else await anyio.sleep_forever()

    agent = Scripted(script, rings=60 if way == "refused" else 0)
    keys = {"kind": "pcm", "url": "ws://127.0.0.1/", "reply_ends_after": "300ms", "greeting_wait": "1s"}
    heard = on_virtual_clock(
        lambda: call(keys, turns=turns, timeout="2s", greets=True, connect=agent.connect)
    )
    return [*filter(None, [heard.greeting]), *heard.turns]


def through_a_dialled_line(traffic):
    run, turns = made_up(slo=SLO, calls=CallCounts(CALLS), scored_until=100 * CALLS), []
    for number in range(CALLS):
        run.stays.extend((100 * number, 100 * number + 20))
        way = traffic.way if number in traffic.lost else None
        for turn in dialled_call(traffic.turns, way, traffic.answered if way else 0):
            moved = {"due": turn.due + 100 * number, "audible": turn.audible and turn.audible + 100 * number}
            turns.append(replace(turn, call=number, scored=not turn.greeting, **moved))
    return result_of(turns, run)


def vapi_report(number, turns, way=None, answered=0):
    began, messages = datetime(2026, 3, 2) + timedelta(minutes=2 * number), []
    if way not in AT_THE_START:
        messages.append({"role": "bot", "message": "Welcome.", "secondsFromStart": 0.1, "duration": 500})
    for turn in range(answered if way else turns):
        said = {"role": "user", "message": "Hello?", "secondsFromStart": 1 + 4 * turn, "duration": 1000}
        messages += [said, said | {"role": "bot", "message": "Yes.", "secondsFromStart": 2.8 + 4 * turn}]
    if way == "given_up":
        messages.append({"role": "user", "message": "Hi?", "secondsFromStart": 40, "duration": 1000})
    reasons = {
        "blocked": "call.start.error-subscription-concurrency-limit-reached",
        "refused": "assistant-join-timed-out",
        "dropped": "worker-shutdown",
        "error": "pipeline-error-eleven-labs-voice-failed",
    }
    return {
        "id": f"call-{number}",
        "startedAt": f"{began.isoformat()}Z",
        "endedAt": f"{(began + timedelta(seconds=60)).isoformat()}Z",
        "endedReason": reasons.get(way, "customer-ended-call"),
        "artifact": {"messages": messages} | ({} if way in reasons else {"performanceMetrics": {}}),
    }


def import_of(reports, limit=LIMIT):
    with TemporaryDirectory() as folder:
        (log := Path(folder, "calls.jsonl")).write_text("\n".join(map(json.dumps, reports)))
        return Import(read_logs([log]), [Override.parse(limit)]).save(Path(folder))


def through_an_import(traffic):
    ways = [traffic.way if number in traffic.lost else None for number in range(CALLS)]
    return import_of(
        vapi_report(number, traffic.turns, way, traffic.answered) for number, way in enumerate(ways)
    )


# A pipeline's caller stays after a turn that failed, and a dialled agent's busy signal is a refusal.
WAYS = {
    through_the_pipeline: ("blocked", "ungreeted"),
    through_a_dialled_line: ("refused", "ungreeted", "dropped", "given_up", "error"),
    through_an_import: ("blocked", "refused", "ungreeted", "dropped", "given_up", "error"),
}


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("path", "way"), [(path, way) for path, ways in WAYS.items() for way in ways])
def test_a_lost_call_counts_as_all_the_turns_that_it_did_not_get(path, way, seed):
    random = Random(f"{seed}/{way}")
    turns, lost = random.randint(4, 9), frozenset(random.sample(range(1, CALLS), random.randint(18, 24)))
    traffic = Traffic(turns, lost, way, 0 if way in AT_THE_START else random.randint(0, 1))
    whole, lossy = path(replace(traffic, lost=frozenset())), path(traffic)
    assert (whole.verdict, whole.lost_calls, lossy.verdict) == ("pass", None, "fail")

    account = lossy.lost_calls
    assert (account.calls, sum(account.causes.values())) == (CALLS, len(lost))
    blocked = account.causes.get("blocked", 0) * turns
    assert account.turns + blocked == CALLS * turns
    assert account.unanswered + blocked == len(lost) * (turns - traffic.answered)
    assert f"{len(lost) / CALLS:.0%} of calls" in answer(lossy)

    gate = summarise_diff([(Path("whole"), whole), (Path("lossy"), lossy)], Margin(0.1))
    regressed = {change.figure for change in gate.changes if change.regression}
    assert gate.verdict == "fail" and regressed & {"unanswered_rate", "blocked_rate"}


@pytest.mark.parametrize("reason", ["customer-did-not-answer", "twilio-failed-to-connect-call", "voicemail"])
def test_a_logged_call_that_reached_nobody_is_no_loss(reason):
    unreached = vapi_report(9, 0, "ungreeted") | {"endedReason": reason}
    result = import_of([vapi_report(0, 3), unreached])
    assert (result.lost_calls, result.imported["skipped"]) == (None, {"no_turns": 1})


@pytest.mark.parametrize(
    "report",
    [
        {
            "call_id": "b",
            "disconnection_reason": "concurrency_limit_reached",
            "start_timestamp": 1772409900000,
        },
        {"conversation_id": "b", "status": "failed", "metadata": {"start_time_unix_secs": 1772409900}},
    ],
)
def test_a_failed_call_with_no_transcript_is_lost(report):
    account = import_of([vapi_report(0, 3), report]).lost_calls
    assert (account.causes, account.turns, account.unanswered) == ({"failed": 1}, 6, 3)


def turned_away(number):
    """Retell gives no start time to a call that never began."""
    return {"call_id": f"r{number}", "disconnection_reason": "concurrency_limit_reached"}


@pytest.mark.parametrize("lost", [1, 3])
@pytest.mark.parametrize("step", [1, -1], ids=["last", "first"])
def test_a_failed_call_with_no_start_time_is_lost_wherever_it_is_listed(lost, step):
    result = import_of([vapi_report(0, 3), *map(turned_away, range(lost))][::step])
    assert (result.turns.answered, result.imported["skipped"]) == (3, {})
    assert result.lost_calls.causes == {"failed": lost}


def test_a_log_of_calls_that_were_turned_away_does_not_meet_a_limit_on_blocking():
    reports = [*(vapi_report(number, 3) for number in range(80)), *map(turned_away, range(20))]
    result = import_of(reports, "slo.blocked_rate=5%")
    assert (result.slo["blocked_rate"].verdict, result.verdict) == ("inconclusive", "inconclusive")


@pytest.mark.parametrize(("limit", "verdict"), [("1s", "inconclusive"), ("500ms", "fail")])
def test_a_log_can_miss_a_limit_on_the_answer_but_not_meet_it(limit, verdict):
    result = import_of([vapi_report(number, 5) for number in range(30)], f"slo.answer_p95={limit}")
    assert (result.slo["answer_p95"].verdict, result.verdict) == (verdict, verdict)


@pytest.mark.parametrize(
    ("name", "seen", "unseen"),
    [
        ("underrun_rate", {"padded_share": 0.001}, {"padded_share": 0.5}),
        ("blocked_rate", {"calls": CallCounts(400)}, {"calls": CallCounts(400, refused=100)}),
    ],
)
def test_a_dialled_run_does_not_meet_a_limit_that_it_could_not_observe(name, seen, unseen):
    (reply,) = dialled_call(1, None, 0)[1:]
    turns = [replace(reply, call=number, scored=True) for number in range(400)]
    met, doubted = (result_of(turns, slo={name: 0.05}, scored_until=400, **facts) for facts in (seen, unseen))
    assert (met.verdict, doubted.slo[name].verdict) == ("pass", "inconclusive")
    assert "unseen_limit" in codes(doubted) - codes(met)
    assert "cannot observe" in answer(doubted) and "correlated_turns" not in codes(doubted)
