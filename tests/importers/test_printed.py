"""Model-written logs, in the words of livekit-agents' `log_metrics` and of Pipecat's DEBUG messages."""

import json

import pytest

from agentsim.errors import BadInput
from tests.importers.importing import imported

METRICS = [
    (1, "TTS", {"ttfb": 0.3, "audio_duration": 2.0}),  # the greeting
    (5, "EOU", {"end_of_utterance_delay": 0.6, "transcription_delay": 0.3}),
    (6, "LLM", {"ttft": 0.4}),
    (7, "TTS", {"ttfb": 0.2, "audio_duration": 2.0}),
    (12, "EOU", {"end_of_utterance_delay": 0.7}),
    (13, "LLM", {"ttft": 0.5}),
    (13, "TTS", {"ttfb": 0.3, "audio_duration": 1.0}),
]


def developers(second, stage, values):
    heading = f"2026-03-02 09:00:{second:02},000 - \x1b[32mINFO\x1b[0m livekit.agents"
    return f"{heading} - {stage} metrics {json.dumps(values)}"


def older(second, stage, values):
    return f"09:00:{second:02} INFO {stage} metrics: " + ", ".join(
        f"{key}={one}" for key, one in values.items()
    )


def console(second, stage, values):
    clock = "" if (second, stage) == (13, "TTS") else f"09:00:{second:02}"
    return f"{clock:>12} INFO   livekit.agents   {stage} metrics {json.dumps(values, indent=40)}"


def production(second, stage, values):
    return json.dumps(
        {"message": f"{stage} metrics", **values, "timestamp": f"2026-03-02T09:00:{second:02}Z"}
    )


def json_logger(second, stage, values):
    return json.dumps(
        {"message": f"{stage} metrics", **values, "asctime": f"2026-03-02 09:00:{second:02},000"}
    )


def node(second, stage, values):
    in_ms = {key.title().replace("_", "") + "Ms": 1000 * one for key, one in values.items()}
    return json.dumps(
        {"level": 30, "time": 1790000000000 + 1000 * second, **in_ms, "msg": f"{stage} metrics"}
    )


def log(tmp_path, lines):
    (tmp_path / "agent.log").write_text("\n".join(lines))
    return imported(tmp_path, tmp_path / "agent.log")


@pytest.mark.parametrize("form", [developers, older, console, production, json_logger, node])
def test_livekits_metrics_lines_add_up_to_each_silence(tmp_path, form):
    done = log(tmp_path, [form(*line) for line in METRICS])
    assert (done.silences, done.skipped) == (pytest.approx([1200, 1500], abs=0.01), {})
    assert done.scenario["calls"]["dialogues"][0]["turns"][0]["think"] == "3.7s"


def test_jobs_that_overlap_are_kept_apart(tmp_path):
    lines = [production(at, stage, values | {"job_id": job}) for at, stage, values in METRICS for job in "ab"]
    assert log(tmp_path, lines).silences == pytest.approx([1200, 1500] * 2, abs=0.01)


def test_an_early_start_shortens_the_silence_and_a_tool_lengthens_it(tmp_path):
    lines = [developers(*line) for line in METRICS]
    lines.insert(6, developers(16, "LLM", {"ttft": 0.5, "completion_tokens": 20, "tokens_per_second": 20}))
    lines.insert(
        1, '2026-03-02 09:00:05,000 - DEBUG - using preemptive generation {"preemptive_lead_time": 0.3}'
    )
    assert log(tmp_path, lines).silences == pytest.approx([900, 700 + 3000 + 500 + 300], abs=0.01)


DEBUG = [
    (0.0, "Setting VAD params to: confidence=0.7 start_secs=0.2 stop_secs=0.8 min_volume=0.6"),
    (2.0, "User started speaking"),
    (4.0, "User stopped speaking"),
    (4.0, "OpenAILLMService#0: Generating chat from context [{'role': 'user', 'content': 'Is it ready?'}]"),
    (4.3, "OpenAILLMService#0 TTFB: 0.3"),
    (4.4, "CartesiaTTSService#0: Generating TTS [Yes, it is.]"),
    (4.6, "CartesiaTTSService#0 TTFB: 0.200s"),
    (4.6, "Bot started speaking"),
    (6.0, "Bot stopped speaking based on TTSStoppedFrame"),
    (6.0, "Bot stopped speaking"),
    (7.0, "LLMUserAggregator#0: User started speaking (strategy: VADUserTurnStartStrategy#0)"),
    (8.0, "LLMUserAggregator#0: User stopped speaking (strategy: TurnAnalyzerUserTurnStopStrategy#0)"),
    (20.0, "Runner PipelineRunner#0 finished running PipelineTask#0"),
]


def debug(events, prefix=""):
    return [f"{prefix}2026-03-02 09:00:{at:06.3f} | DEBUG    | pipecat.a:b:1 - {text}" for at, text in events]


def test_pipecats_debug_log_gives_silences_words_and_lost_turns(tmp_path):
    done = log(tmp_path, debug(DEBUG))
    assert done.silences == [pytest.approx(1400, abs=0.01), None]
    assert (done.turns[0]["caller_text"], done.turns[0]["reply"]) == ("Is it ready?", "Yes, it is.")
    assert done.result["breakdown_ms"]["endpointing"] == pytest.approx(800, abs=0.01)
    assert "stop_secs of 0.8 s" in " ".join(done.printed.split())


def test_calls_that_overlap_need_a_prefix_to_tell_them_apart(tmp_path):
    both = [
        line for pair in zip(debug(DEBUG, "a-1  | "), debug(DEBUG, "b-1  | "), strict=True) for line in pair
    ]
    assert log(tmp_path, both).result["import"]["calls"] == 2
    with pytest.raises(BadInput, match="mixes calls that overlap"):
        log(tmp_path, [line[7:] for line in both])


SHIPPERS = {
    "Docker": lambda lines: [json.dumps({"log": f"{line}\n", "stream": "stderr"}) for line in lines],
    "CloudWatch": lambda lines: [json.dumps({"events": [{"message": line} for line in lines]}, indent=1)],
    "newest first": lambda lines: [json.dumps([{"textPayload": line} for line in reversed(lines)])],
    "a host's own time": lambda lines: [f"2026-03-02T09:00:00Z app[1e] ams [info]{line}" for line in lines],
}


@pytest.mark.parametrize("shipper", SHIPPERS)
def test_a_shipped_log_gives_the_same_silences(tmp_path, shipper):
    ship = SHIPPERS[shipper]
    assert log(tmp_path, ship(debug(DEBUG))).silences == [pytest.approx(1400, abs=0.01), None]
    lines = [developers(*line) for line in METRICS]
    assert log(tmp_path, ship(lines)).silences == pytest.approx([1200, 1500], abs=0.01)


def test_an_llm_that_ends_after_its_first_sentence_was_spoken_still_counts(tmp_path):
    lines = [developers(*line) for line in METRICS]
    lines[5:] = lines[:4:-1]
    assert log(tmp_path, lines).silences == pytest.approx([1200, 1500], abs=0.01)


def test_a_delay_that_counts_from_an_earlier_line_is_left_out(tmp_path):
    done = log(tmp_path, [developers(*line).replace("0.7", "9.7") for line in METRICS])
    assert (done.silences, done.skipped) == ([pytest.approx(1200, abs=0.01)], {"no_latency": 1})


def test_an_impossible_delay_costs_only_its_own_turn(tmp_path):
    done = log(tmp_path, [developers(*line).replace("0.6", "1772442000.6") for line in METRICS])
    assert (done.silences, done.skipped["impossible_time"]) == ([pytest.approx(1500, abs=0.01)], 1)
