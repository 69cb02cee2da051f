"""On modelled engines and the virtual clock, where every figure can be worked out by hand."""

import signal
from dataclasses import replace
from io import StringIO

import pytest
from pytest import approx
from rich.console import Console

from agentsim.planning.bench.config import USUAL_TEXTS, BenchConfig, engines_alone
from agentsim.planning.bench.result import fixed_cost
from agentsim.planning.bench.search import BenchPlanner
from agentsim.planning.bench.streams import streams_run
from agentsim.planning.bench.timing import EngineTimings, time_texts
from agentsim.planning.executor import BUDGET_SPENT, Budget, RunExecutor
from agentsim.planning.report import as_blocks, as_page
from agentsim.planning.runner import report, run_plan
from agentsim.readers.bench_texts import read_texts
from agentsim.records.files import to_plain
from agentsim.reports.pages.markdown import as_markdown
from agentsim.reports.terminal import render_blocks
from agentsim.runtime.clocks import on_virtual_clock
from agentsim.stages.stage import Stage

TEXTS = read_texts(USUAL_TEXTS)
TWO_SECONDS = "This one is thirty characters."


def result_of(engines, settings="", say=lambda line: None, texts=TEXTS, **options):
    config = BenchConfig(texts, **options)
    planner = BenchPlanner(engines_alone(engines.split(), settings.split(), config), config)
    return run_plan(planner, RunExecutor(say=say), saving=False).plan


def summary_of(*arguments, **options):
    return to_plain(result_of(*arguments, **options))


def streams_of(engine, settings, *counts):
    summary = summary_of(engine, settings, texts=(TWO_SECONDS,), runs=1, streams=counts, duration=60)
    return summary["engines"][engine]


def test_one_stream_gives_back_the_engines_own_costs():
    summary = summary_of("80ms", "per_char=2ms leading_silence=100ms memory=300MB")
    engine, lengths = summary["engines"]["80ms"], [len(text) for text in TEXTS]
    times = [0.08 + 0.002 * length for length in lengths]
    rtfs = [time / (0.1 + length / 15) for time, length in zip(times, lengths, strict=True)]

    assert summary["basis"] == "predicted"
    assert (len(lengths), lengths[0], round(lengths[-1], -2)) == (6, 12, 1700)
    assert [text["rtf"] for text in engine["texts"]] == approx(rtfs, rel=1e-5)
    assert engine["rtf"] == approx(sum(rtfs) / 6, rel=1e-5)
    assert engine["chars_per_second"] == approx(sum(lengths) / sum(times), rel=1e-5)
    assert (engine["fixed_ms"], engine["fixed_error_ms"]) == (80, 0)
    assert engine["first_audio_ms"] == 80 + 2 * 48
    assert (engine["leading_silence_ms"], engine["peak_memory_mb"]) == (100, 300)
    assert engine["texts"][0]["times_ms"] == [104] * 5
    assert summary["warnings"] == []


def test_first_audio_is_the_first_chunk_and_time_is_the_last():
    summary = summary_of("100ms", "per_char=10ms chunk=1s", texts=(TWO_SECONDS,))
    (text,) = summary["engines"]["100ms"]["texts"]
    assert (text["first_audio_ms"], text["time_ms"], text["audio_ms"]) == (250, 400, 2000)


def test_engines_take_turns_on_each_text_and_each_goes_first_in_turn(monkeypatch):
    order, start = [], Stage.start

    def noting(stage, request, *rest):
        order.append(stage.engine.facts.name + request.text)
        return start(stage, request, *rest)

    monkeypatch.setattr(Stage, "start", noting)
    summary = summary_of("a=1ms b=1ms", texts=("1", "2"), runs=2)
    assert " ".join(order) == "a1 b1 a2 b2 " + "b1 a1 b2 a2 " + "a1 b1 a2 b2"
    assert len(summary["engines"]["a"]["texts"][0]["times_ms"]) == 2


def test_noise_in_the_longest_text_does_not_swamp_the_fixed_cost():
    lengths = [len(text) for text in TEXTS]
    times = [0.05 + 0.02 * length for length in lengths]
    times[-1] *= 1.05  # 1.7 s, which would take plain least squares below zero
    fixed, error = fixed_cost(lengths, times)
    assert fixed == approx(0.05, abs=0.005)
    assert 0 < error < 0.01


@pytest.mark.parametrize("lengths", [[], [40], [40, 40, 60]])
def test_texts_of_like_length_give_no_fixed_cost(lengths):
    assert fixed_cost(lengths, [1.0] * len(lengths)) == (None, None)


def test_streams_are_smooth_until_the_engine_is_full():
    # Half a second for two seconds of audio, one at a time: it can feed four streams and no more.
    engine = streams_of("500ms", "slots=1", 1, 2, 8)
    one, two, eight = engine["streams"]

    assert one["first_audio_ms"] == {"p50": 500, "max": 500}
    assert (one["replies"], one["stuttered"], one["longest_underrun_ms"]) == (10, 0, None)
    assert one["audio_per_second"] == approx(6 / 6.5, abs=1e-3)
    assert two["stuttered"] == 0
    assert eight["stuttered"] == eight["replies"] > 8
    assert eight["audio_per_second"] == approx(4, rel=0.05)
    assert engine["smooth_streams"] == 2


def test_an_engine_slower_than_speech_stutters_by_the_difference():
    engine = streams_of("2500ms", "", 1)
    (point,) = engine["streams"]
    assert (point["stuttered"], point["longest_underrun_ms"]) == (point["replies"], 500)
    assert engine["smooth_streams"] == 0


def test_replies_that_never_come_are_failures_with_no_first_audio():
    engine = streams_of("40s", "", 2)
    (point,) = engine["streams"]
    assert point["errors"] == {"silent for 30 s": point["replies"]}
    assert point["first_audio_ms"] == {"p50": None, "max": None}
    assert (point["audio_per_second"], engine["smooth_streams"]) == (0, 0)


def test_a_duration_shorter_than_a_reply_still_scores_one_for_each_stream():
    summary = summary_of("100ms", texts=(TWO_SECONDS,), runs=1, streams=(3,), duration=0.001)
    assert summary["engines"]["100ms"]["streams"][0]["replies"] == 3


def test_ctrl_c_during_the_streams_keeps_those_that_had_finished():
    def say(line):
        if "concurrency 2" in line:
            signal.raise_signal(signal.SIGINT)

    summary = summary_of("80ms", say=say, runs=1, streams=(1, 2, 4))
    assert summary["interrupted"]
    assert [load["concurrency"] for load in summary["engines"]["80ms"]["streams"]] == [1]


def test_every_engine_gets_the_same_streams():
    engines = summary_of("a=80ms b=80ms", "per_char=9ms slots=1", runs=1, streams=(6,))["engines"]
    assert engines["a"]["streams"] == engines["b"]["streams"]


def test_an_engine_that_hangs_is_left_out_and_the_others_finish():
    engines = summary_of("1h 10ms", runs=1)["engines"]
    assert "not finished after" in engines["1h"]["error"]
    assert engines["1h"]["rtf"] is None
    assert engines["10ms"]["fixed_ms"] == 10


def test_ctrl_c_keeps_the_runs_that_had_finished():
    def say(line):
        if line.startswith("Run 3"):
            signal.raise_signal(signal.SIGINT)

    summary = summary_of("80ms", say=say)
    assert summary["interrupted"]
    assert [warning["code"] for warning in summary["warnings"]] == ["interrupted"]
    assert summary["engines"]["80ms"]["texts"][-1]["times_ms"] == [80, 80]


def test_the_tables_fit_80_columns_and_show_names_as_they_are():
    settings = "per_char=30ms slots=1 jitter=20% memory=12GB"
    timed = result_of("a=1234ms b=9ms", settings, runs=2, streams=(1, 16))
    names = ("[bold]a|b", "speech.internal.example.com:8880")
    summary = replace(timed, engines=dict(zip(names, timed.engines.values(), strict=True)))
    screen = StringIO()
    Console(file=screen, width=80).print(render_blocks(as_blocks(summary, report(summary))))

    assert "…" not in screen.getvalue()
    assert screen.getvalue().count("12.0 GB") == 2
    assert "[bold]a|b" in screen.getvalue()
    assert "| \\[bold\\]a\\|b | modelled |" in as_markdown(as_page(summary, report(summary)))


def test_each_engine_has_an_equal_share_of_a_budget():
    config, executor = BenchConfig(("a" * 10, "b" * 20, "c" * 1000), runs=5), RunExecutor(Budget(100))
    costs = ["quick.per_char=1ms", "slow.per_char=400ms"]
    engines = [*map(EngineTimings, engines_alone(["quick=0ms", "slow=0ms"], costs, config))]
    on_virtual_clock(lambda: time_texts(executor, engines, config, []))
    runs = {engine.name: [len(engine.trials.get(text, ())) for text in config.texts] for engine in engines}
    assert runs == {"quick": [5, 5, 5], "slow": [3, 3, 0]}
    assert [*executor.endings] == [BUDGET_SPENT]


@pytest.mark.parametrize(("budget", "least", "most"), [(1000, 60, 60), (70, 20, 50), (1, 5, 5)])
def test_a_short_budget_shortens_the_streams_and_says_so(budget, least, most):
    config, executor = BenchConfig(("Yes.",), duration=60), RunExecutor(Budget(budget))
    (engine,) = map(EngineTimings, engines_alone(["80ms"], [], config))
    assert least <= streams_run(executor, engine, config, 2).experiment.scenario.duration <= most
    assert (BUDGET_SPENT in executor.endings) == (most < 60)
