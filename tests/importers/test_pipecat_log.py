"""Model-written DEBUG logs in Pipecat's words. Each caller's last word is 10 s in, and the reply at 14 s."""

from datetime import datetime, timedelta

import pytest

from agentsim.errors import BadInput
from tests.importers.importing import imported

VAD = (0, "Setting VAD params to: confidence=0.7 start_secs=0.2 stop_secs=0.2 min_volume=0.6")
STARTED, REPLY = (8, "User started speaking"), [(14, "Bot started speaking"), (16, "Bot stopped speaking")]
STOPPED = "LLMUserAggregator#0: User stopped speaking (strategy: TurnAnalyzerUserTurnStopStrategy#0)"
VAD_STOPPED = "SpeechTimeoutUserTurnStopStrategy#0 VADUserStoppedSpeakingFrame received"
GAVE_UP = "End of Turn complete due to stop_secs. Silence in ms: 3000.0"
ANSWERED = "End of Turn result: EndOfTurnState.INCOMPLETE"
PLAIN = [VAD, STARTED, (10.2, "User stopped speaking"), *REPLY]
DEFAULT = "{time} | {level:8} | pipecat.a:b:{line} - {text}"


def write(tmp_path, *calls, form=DEFAULT):
    """Takes each call as its start, its id and its events."""
    lines = sorted(
        ((start + at, name, text) for start, name, events in calls for at, text in events),
        key=lambda line: line[0],
    )
    (tmp_path / "bot.log").write_text(
        "\n".join(
            form.format(
                time=(datetime(2026, 3, 2, 23, 59, 48) + timedelta(seconds=at)).isoformat(
                    " ", "milliseconds"
                ),
                level="ERROR" if " error: " in text else "DEBUG",
                line=len(text),
                id=name,
                text=text,
            )
            for at, name, text in lines
        )
    )
    return tmp_path / "bot.log"


def one_turn(tmp_path, *events):
    return imported(tmp_path, write(tmp_path, (0, "", [VAD, STARTED, *events, *REPLY])))


DATED = {
    "the transport's VAD": [(10.2, "User stopped speaking")],
    "the tracer": [(13, STOPPED), (14.002, "Turn 1 user-bot latency: 4.000s")],
    "the time-out's VAD line": [(9, VAD_STOPPED), (10.2, VAD_STOPPED), (13, STOPPED)],
    "a VAD line that lags": [(11, "OpenAISTTService#0 TTFB: 1.000s"), (12, VAD_STOPPED), (13, STOPPED)],
    "a transcript that outlasts its turn": [
        (10.2, VAD_STOPPED),
        (11, "LLMUserAggregator#0: User stopped speaking (strategy: None)"),
        (12, "LLMUserAggregator#0: User started speaking (strategy: TranscriptionUserTurnStartStrategy#0)"),
        (13, STOPPED),
    ],
    "a VAD processor": [(10.2, "VADProcessor#0: User stopped speaking"), (13, STOPPED)],
    "a final transcript": [
        (9, "OpenAISTTService#0 TTFB: 0.500s"),
        (11.5, "OpenAISTTService#0 TTFB: 1.500s"),
        (13, STOPPED),
    ],
    "the STT's timer": [(11, STOPPED), (12.2, "GladiaSTTService#0 TTFB: 0.400s")],
    "the STT's timer in a long turn": [
        (10.5, ANSWERED),
        (12.2, "GladiaSTTService#0 TTFB: 0.400s"),
        (13, STOPPED),
    ],
    "a strategy's turn model": [
        (10.3, ANSWERED),
        (12.2, "GladiaSTTService#0 TTFB: 0.400s"),
        (13.2, GAVE_UP),
        (13.2, ANSWERED),
        (13.2, STOPPED),
    ],
    "the transport's turn model": [(13, GAVE_UP), (13, "User stopped speaking")],
}


@pytest.mark.parametrize("source", DATED)
def test_the_silence_begins_at_the_last_word_and_not_at_the_end_of_the_turn(tmp_path, source):
    done = one_turn(tmp_path, *DATED[source])
    assert done.silences == [pytest.approx(4000, abs=0.01)]
    assert "understated_silence" not in done.warnings


UNDATED = {
    "no metrics": (1200, [(13, STOPPED)]),
    "a turn model's answer": (3900, [(10.3, ANSWERED), (13, STOPPED)]),
    "an STT that ends turns": (3200, [(11, "GladiaSTTService#0 User stopped speaking")]),
    "an older TTFB": (3200, [(10.9, "DeepgramSTTService#0 TTFB: 2.9"), (11, STOPPED)]),
    "a report that the tracer forced": (
        3900,
        [(10.3, ANSWERED), (11, STOPPED), (11.002, "AWSSTTService#0 TTFB: 0.400s")],
    ),
    "a timer or a late transcript": (2700, [(11.9, STOPPED), (12.2, "AWSSTTService#0 TTFB: 0.900s")]),
}


@pytest.mark.parametrize("source", UNDATED)
def test_a_silence_with_no_known_beginning_is_the_least_that_it_can_be(tmp_path, source):
    least, events = UNDATED[source]
    done = one_turn(tmp_path, *events)
    assert done.silences == [pytest.approx(least, abs=0.01)]
    assert "understated_silence" in done.warnings


@pytest.mark.parametrize(("events", "limit", "status"), [(PLAIN, 5, 0), (PLAIN[1:], 5, 4), (PLAIN[1:], 3, 3)])
def test_a_log_that_lacks_a_part_of_the_silence_can_fail_but_not_pass(tmp_path, events, limit, status):
    log = write(tmp_path, *((20 * number, "", events) for number in range(40)))
    assert imported(tmp_path, log, "--check", "--set", f"slo.silence_p50={limit}s").status == status


@pytest.mark.parametrize("voice", ["CartesiaTTSService", "XTTSService", "GPTSoVITSTTSService", "KokoroTTS"])
def test_each_service_is_booked_to_its_own_stage(tmp_path, voice):
    ttfbs = [(11, "OpenAISTTService", 1), (12, "OpenAILLMService", 1), (14, voice, 1.5)]
    done = one_turn(
        tmp_path, *((at, f"{name}#0 TTFB: {ttfb:.3f}s") for at, name, ttfb in ttfbs), (11, STOPPED)
    )
    assert set(done.result["engines"]) == {"asr OpenAISTTService", "llm OpenAILLMService", f"tts {voice}"}
    parts = [done.result["breakdown_ms"][part] for part in ("endpointing", "asr", "llm", "tts")]
    assert parts == pytest.approx([200, 800, 1500, 1500], abs=0.01)


def test_a_caller_who_gives_up_before_pipecat_ends_the_turn_is_counted(tmp_path):
    stuck = [*PLAIN, (18, STARTED[1]), (19, ANSWERED), (23, "Cancelling pipeline worker")]
    done = imported(tmp_path, write(tmp_path, (0, "", stuck)))
    assert [turn["outcome"] for turn in done.turns] == ["answered", "timed_out"]


def test_a_services_error_fails_its_turn_though_the_call_ends_at_once(tmp_path):
    crashed = [*PLAIN, (18, STARTED[1]), (19, STOPPED), (19.5, "OpenAILLMService#0 error: no connection")]
    done = imported(tmp_path, write(tmp_path, (0, "", crashed)))
    assert [turn["outcome"] for turn in done.turns][:2] == ["answered", "failed"]


@pytest.mark.parametrize("apart", [1, 3])
@pytest.mark.parametrize(
    "form",
    [
        "{time} | {level:8} | pipecat.a:b:{line} | 5f0c-{id} - {text}",
        "{time} | {level} | [run_id={id}] | base_output.py:{line} | {text}",
        "{time} {level} {id} {line} {text}",
    ],
)
def test_calls_are_told_apart_by_an_id_in_any_column(tmp_path, form, apart):
    dead = [*PLAIN[:3], (20, "Cancelling pipeline worker")]
    log = write(tmp_path, (0, 1, PLAIN), (apart, 2, PLAIN), (4, 3, dead), (0, "-", [(9, "Idle")]), form=form)
    done = imported(tmp_path, log)
    assert done.silences[:3] == [pytest.approx(4000, abs=0.01)] * 2 + [None]
    assert (done.result["import"]["calls"], done.skipped) == (3, {})


def newer(number):
    runner, keeper = f"WorkerRunner 'runner-{number}':", f"LLMUserAggregator#{number}:"
    turn = [(8, f"{keeper} User started speaking"), (10.2, f"{keeper} User stopped speaking"), *REPLY]
    twice = [(at + later, text) for later in (0, 10) for at, text in turn]
    return [(0, f"{runner} started running"), VAD, *twice, (27, f"{runner} finished running")]


def older(number):
    runner = f"Runner PipelineRunner#{number}"
    return [(0, f"{runner} started running a task"), *PLAIN, (17, f"{runner} finished running a task")]


@pytest.mark.parametrize("version", [newer, older])
def test_calls_with_no_id_may_follow_each_other_but_not_overlap_even_between_replies(tmp_path, version):
    done = imported(tmp_path, write(tmp_path, (0, "", version(0)), (30, "", version(1))))
    assert (done.result["import"]["calls"], {round(silence) for silence in done.silences}) == (2, {4000})
    with pytest.raises(BadInput, match="mixes calls that overlap"):
        imported(tmp_path, write(tmp_path, (0, "", version(0)), (3, "", version(1))))


@pytest.mark.parametrize(
    ("events", "outcome"),
    [
        ([*PLAIN[:3], (20, "Cancelling pipeline worker")], "timed_out"),
        ([older(1)[0], (1, "CartesiaTTSService#0 error: no connection"), older(1)[-1]], "failed"),
    ],
    ids=["the caller spoke", "nobody spoke"],
)
def test_a_calls_own_log_is_read_though_its_bot_never_spoke(tmp_path, events, outcome):
    dead = write(tmp_path, (30, "", events)).rename(tmp_path / "dead.log")
    done = imported(tmp_path, write(tmp_path, (0, "", PLAIN)), dead)
    assert [turn["outcome"] for turn in done.turns] == ["answered", outcome]


def test_a_bot_that_nobody_called_lost_no_call(tmp_path):
    done = imported(tmp_path, write(tmp_path, (0, "", older(0)), (30, "", [older(1)[0], older(1)[-1]])))
    assert [turn["outcome"] for turn in done.turns] == ["answered"]
