"""What every transport must do, against agents on loopback. All the calls are made once, at the same time.

They run on a virtual clock, except for WebRTC and LiveKit, whose libraries keep time for themselves.
"""

import asyncio
import os
import selectors
from importlib import import_module
from unittest import mock

import pytest

from agentsim.audio.clips import KeyPresses
from agentsim.scenarios.agent import KEYPAD_KINDS
from tests.agents.answering import LIVEKIT_KEYS, LONG_REPLY, REPLY, SILENCE, WIRES, Exchange, free_port
from tests.agents.calling import Heard, call

QUICK = [*WIRES, "sip"]
SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("webrtc", "livekit")]
CALLS = {
    "answers": {},
    "greets": {"turns": 1},
    "rambles": {"cut_in": 0.3, "speech": 1.5},
    "mute": {"timeout": "1s"},
    "busy": {},
    "drops": {"turns": 3},
    "leaves": {"turns": 1},
    "keypad": {"speech": KeyPresses.of_keys("10*#")},
}
LATE = 1.0  # that a busy machine may make anything on the wall clock

each_protocol = pytest.mark.parametrize("protocol", QUICK + SLOW)


class SkipsWaits(selectors.DefaultSelector):
    """Jumps to the next timer when no socket is ready. Both ends are here, so nothing else is on its way."""

    now = 1000.0

    def select(self, timeout=None):
        ready = super().select(None if timeout is None else 0)
        self.now += 1e-6 + (0 if ready else timeout or 0)
        return ready


def loop_with_no_waits():
    loop = asyncio.SelectorEventLoop(selector := SkipsWaits())
    loop.time = lambda: selector.now
    return loop


class Made(dict):
    def __missing__(self, key):
        with mock.patch.dict(os.environ, LIVEKIT_KEYS):
            self.update(make_calls(QUICK if key[0] in QUICK else key[:1]))
        return self.get(key)


@pytest.fixture(scope="module")
def made():
    return Made()


def whole_reply(protocol):
    """LiveKit's jitter buffer stretches audio that comes unevenly, as it does on a busy machine."""
    return pytest.approx(REPLY, abs=0.25 if protocol == "livekit" else 0.03)


def latest(protocol, replied):
    return replied + (0.001 if protocol in QUICK else LATE)


def earliest(protocol, turn, replied):
    """An unbroken stream is excused the stalls of this process, which delay its agent too."""
    return replied if protocol in QUICK else turn.due + SILENCE


def make_calls(protocols):
    if protocols is not QUICK:
        import_module("tests.agents.rooms")  # now, since it would stall the calls
    lines = asyncio.Semaphore(1000 if protocols is QUICK else 2)  # both ends share this process

    async def make_all():
        async with Exchange().open() as exchange:

            async def make(protocol, behaviour):
                timing = {
                    "greeting_wait": "5s" if behaviour == "greets" else "0s",
                    "reply_ends_after": "700ms",
                }
                keys = exchange.agent(protocol, behaviour) | timing
                keys["headers"] = {} if protocol == "livekit" else {"X-Team": "blue"}  # its SDK sends none
                can_press = behaviour != "keypad" or keys["kind"] in KEYPAD_KINDS
                async with lines:
                    return (protocol, behaviour), await call(keys, **CALLS[behaviour]) if can_press else None

            heard = await asyncio.gather(*(make(one, behaviour) for one in protocols for behaviour in CALLS))
            await asyncio.sleep(0.5)  # for the hang-ups to arrive
        return {key: (one, exchange.calls[key][0]) for key, one in heard if one}

    with asyncio.Runner(loop_factory=loop_with_no_waits if protocols is QUICK else None) as runner:
        return runner.run(make_all())


@each_protocol
def test_the_silence_is_the_agents(made, protocol):
    heard, log = made[protocol, "answers"]
    assert heard.outcomes == ["answered", "answered"]
    for turn, replied in zip(heard.turns, log.replied, strict=True):
        assert turn.silence >= SILENCE
        assert earliest(protocol, turn, replied) <= turn.audible < latest(protocol, replied)
        assert turn.received == whole_reply(protocol)
    assert (heard.greeting, heard.lost) == (None, (0, 0))


@each_protocol
def test_frames_of_20_ms_are_sent_throughout_with_the_headers_and_then_the_caller_hangs_up(made, protocol):
    heard, log = made[protocol, "answers"]
    assert set(log.frames) == {0.02}
    assert sum(log.frames) > heard.turns[-1].ended - heard.turns[0].spoke - LATE
    headers = {name.lower(): value for name, value in log.headers.items()}
    assert headers.get("x-team") == (None if protocol == "livekit" else "blue")
    assert log.hung_up


@each_protocol
def test_a_greeting_is_timed_and_heard_out(made, protocol):
    heard, _ = made[protocol, "greets"]
    assert heard.greeting.outcome == "answered"
    assert heard.turns[0].spoke > heard.greeting.audible + REPLY
    assert heard.turns[0].silence >= SILENCE


@each_protocol
def test_an_interrupted_reply_stops_and_the_next_is_timed(made, protocol):
    first, second = made[protocol, "rambles"][0].turns
    assert first.received < LONG_REPLY / 4
    assert first.barged_in is None or first.ended - first.barged_in < LATE
    assert second.silence >= SILENCE


@each_protocol
def test_an_unanswered_turn_times_out_and_ends_the_call(made, protocol):
    heard, log = made[protocol, "mute"]
    assert (heard.outcomes, heard.lost, log.hung_up) == (["timed_out"], (0, 0), True)


@pytest.mark.parametrize(
    "protocol", [name for name in QUICK if not name.startswith(("pcm", "realtime"))] + SLOW
)
def test_keys_are_pressed_in_order_and_the_silence_runs_from_the_last(made, protocol):
    heard, log = made[protocol, "keypad"]
    assert (log.keys, heard.outcomes) == ("10*#10*#", ["answered", "answered"])
    for turn, replied in zip(heard.turns, log.replied, strict=True):
        assert turn.due - turn.spoke == pytest.approx(0.8)
        assert turn.due + SILENCE <= replied
        assert earliest(protocol, turn, replied) <= turn.audible < latest(protocol, replied)


@each_protocol
def test_a_refused_call_is_one_failed_turn(made, protocol):
    heard, _ = made[protocol, "busy"]
    assert (heard.outcomes, heard.lost) == (["failed"], (1, 0))
    assert ("486" if protocol == "sip" else "503") in heard.turns[0].error


@each_protocol
def test_a_dropped_call_is_one_failed_turn(made, protocol):
    heard, _ = made[protocol, "drops"]
    assert (heard.outcomes, heard.lost) == (["answered", "failed"], (0, 1))
    assert heard.turns[1].error == "the agent hung up"


@each_protocol
def test_an_agent_may_hang_up_after_its_last_reply(made, protocol):
    heard, _ = made[protocol, "leaves"]
    assert (heard.outcomes, heard.lost) == (["answered"], (0, 0))
    assert heard.turns[0].received == whole_reply(protocol)


@pytest.mark.parametrize("kind", ["twilio", "pipecat", "realtime", "pcm", "sip", *SLOW])
def test_a_port_with_no_agent_refuses(kind):
    async def dial():
        url = {"sip": "sip:bot@", "webrtc": "http://"}.get(kind, "ws://") + f"127.0.0.1:{free_port()}"
        return await call({"kind": kind, "url": url}, speech=0.06, turns=1)

    with mock.patch.dict(os.environ, LIVEKIT_KEYS):
        error = asyncio.run(dial()).turns[0].error
    if kind == "livekit":  # in its SDK's words
        assert error.startswith("the room could not be joined: ") and "Connection refused" in error
    else:
        assert error == "the connection failed: Connection refused"


def test_a_refused_call_has_a_turn_open_at_every_moment(monkeypatch):
    """Otherwise a run could end between the greeting and the failed turn, and leave the call out."""

    def discard(heard, turn):
        asyncio.get_running_loop().call_soon(events.append, "another task")

    events = []
    monkeypatch.setattr(Heard, "open", lambda heard, turn: events.append(turn.turn))
    monkeypatch.setattr(Heard, "discard", discard)
    asyncio.run(call({"kind": "pcm", "url": f"ws://127.0.0.1:{free_port()}"}, speech=0.06, turns=1))
    assert events == [-1, 0, "another task"]


@pytest.mark.parametrize(
    ("protocol", "event"), [("twilio", "mark"), ("telnyx", "mark"), ("plivo", "playedStream")]
)
def test_a_mark_comes_back_once_the_audio_before_it_has_played(made, protocol, event):
    _, log = made[protocol, "answers"]
    marks = [message for message in log.messages if message["event"] == event]
    assert [mark.get("mark", mark)["name"] for mark in marks] == ["said", "said"]
    assert all(mark["at"] >= replied + REPLY for mark, replied in zip(marks, log.replied, strict=True))


def test_twilios_stream_opens_and_closes_as_its_manual_says(made):
    connected, start, *_, stop = made["twilio", "answers"][1].messages
    assert (connected["event"], start["event"], stop["event"]) == ("connected", "start", "stop")
    assert start["streamSid"] == start["start"]["streamSid"] == stop["streamSid"]
    assert (start["sequenceNumber"], start["start"]["mediaFormat"]["encoding"]) == ("1", "audio/x-mulaw")


@pytest.mark.parametrize("protocol", ["realtime", "realtime-beta"])
def test_a_realtime_server_is_told_the_format_in_its_own_dialect_and_how_much_was_heard(made, protocol):
    heard, log = made[protocol, "rambles"]
    update, truncate = log.messages
    # The beta's server already takes pcm16, and one such as Speaches would refuse to be told so.
    assert (update["session"] == {"output_audio_format": "pcm16"}) == (protocol == "realtime-beta")
    assert (truncate["type"], truncate["item_id"]) == ("conversation.item.truncate", "item_1")
    assert truncate["audio_end_ms"] == pytest.approx(1000 * heard.turns[0].received, abs=30)
