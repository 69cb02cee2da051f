"""Summaries of generated scenarios are short, agree with themselves, and can be acted on."""

import json
import random
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from agentsim.records.facts import model_names
from agentsim.records.run import CallCounts
from agentsim.records.warnings import warn
from agentsim.reports.answer import answer, badge
from agentsim.reports.blocks import Table, Warnings
from agentsim.reports.provenance import toy_sized
from agentsim.reports.run_summary import run_details, run_summary
from agentsim.reports.saved import load_result
from agentsim.reports.screenful import word_count
from agentsim.reports.sections import heard_table, sections
from tests.playing import EXAMPLE, play
from tests.reports.saving import command

STORED = Path(__file__).parents[1] / "formats" / "1"
LOADS = (
    "{{concurrency: {calls}, ramp: 2s}}",
    "{{arrival_rate: {calls}0/min, lines: 4}}",
    "{{steps: [{{duration: 40s, concurrency: 2}}, {{duration: 40s, concurrency: {calls}}}]}}",
)
FINDINGS = {
    "pass": "met",
    "fail": "missed",
    "likely to pass": "likely met",
    "likely to fail": "likely missed",
}


@pytest.fixture(autouse=True)
def _in_a_users_folder(tmp_path, monkeypatch):
    """The scenario is not in the folder that the user is in, and its path needs quotes."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my plans").mkdir()
    (tmp_path / "my plans/shop.yaml").write_text(EXAMPLE)


def generated(seed):
    """Every other scenario has a profile, whose costs have a range."""
    draw = random.Random(seed)
    limits = {f"silence_{draw.choice(['p50', 'p90', 'p95'])}": f"{draw.choice([700, 900, 1200, 3000])}ms"}
    limits |= draw.sample([{}, {"underrun_rate": "10%"}, {"answer_p95": "2s"}, {"silence_p99": "4s"}], 1)[0]
    settings = [f"load={LOADS[seed % 3].format(calls=draw.randint(1, 14))}", f"slo={json.dumps(limits)}"]
    stack = ["callcenter", "--profile", "m5-max"]
    if seed % 2:
        stack = ["my plans/shop.yaml"]
        settings += ["engines.voice.slots=1", f"engines.voice.fixed={draw.randint(50, 400)}ms"]
    length = [] if seed % 3 == 2 else ["--turns", draw.choice([20, 70])]
    return [*stack, *(word for setting in settings for word in ("--set", setting)), *length, "--seed", seed]


def suggested(screen):
    return [shlex.split(line)[1:] for line in screen.splitlines() if line.startswith("  agentsim ")]


def worst(findings):
    return max(findings, key=["met", "likely met", "likely missed", "missed"].index)


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.slow] * (n % 2 == 0)) for n in range(10)]
)
def test_a_runs_summary_is_short_agrees_with_its_table_and_suggests_what_runs(seed):
    screen = command("run", *generated(seed), "--out", "out").stdout
    result = load_result(Path("out"))
    assert len(screen.split()) <= 160 and screen.count("\n! ") <= 3
    assert screen.split("  ")[0].strip() == badge(result).upper()

    table = heard_table(result)
    findings = [row[table.headers.index("SLO")] for row in table.rows]
    doubted = "a warning puts that in doubt" in answer(result)
    expected = FINDINGS[badge(result)]
    assert worst(filter(None, findings)) == (expected.removeprefix("likely ") if doubted else expected)
    cells = {cell for row in heard_table(result, brief=True).rows for cell in row}
    quoted = re.findall(r"(?:within|limit) ([\d.]+(?: m?s|%))|([\d.]+ m?s) at the slow end", answer(result))
    assert {"".join(figure) for figure in quoted} <= cells
    if result.worst_span:
        steps = next(block for block in sections(result) if "from" in getattr(block, "headers", ()))
        assert worst(row[-1] for row in steps.rows) == FINDINGS[badge(result)]

    for words in suggested(screen):
        brief = ["--ceiling", "1", "--turns", "20", "--workers", "1"] if words[0] == "capacity" else []
        then = json.loads(command(*words, *brief, "--json").stdout)
        assert words[0] == "capacity" or then["turns"]["scored"] > result.turns.scored


@pytest.mark.parametrize("seed", [pytest.param(n, marks=[pytest.mark.slow] * (n > 1)) for n in (1, 3, 6)])
def test_a_sweeps_summary_is_short_agrees_with_its_table_and_suggests_what_runs(seed):
    varied = "--vary", "endpointing=100ms,400ms,900ms", "--workers", "1"
    screen = command("sweep", *generated(seed), *varied, "--out", "my sweep").stdout
    plan = json.loads(Path("my sweep/sweep.json").read_text())
    rows = re.findall(r"^(\d+ms) .*  ((?:likely )?(?:met|missed))", screen, re.MULTILINE)
    assert len(screen.split()) <= 280 and len(rows) == 3
    for word, said in {"met": "is met", "likely met": "to be met", "likely missed": "to be missed"}.items():
        counted = re.search(rf"{said} at (\d+)", plan["answer"])
        assert int(counted[1] if counted else 0) == sum(found == word for _, found in rows)
    named = dict(rows)[re.search(r"endpointing=(\d+ms)", plan["answer"])[1]]
    assert named.endswith("met") == any(found.endswith("met") for _, found in rows)

    (gate,) = suggested(screen)
    held = command(*["my sweep" if word == "NEW" else word for word in gate], "--json")
    assert held.exit_code in (0, 4) and len(json.loads(held.stdout)["sweep"]) == 3


def test_a_row_shows_the_slow_end_figure_that_kept_it_from_passing():
    busy = "callcenter", "--profile", "m5-max", "--turns", "60", "--set", "slo={silence_p50: 600ms}"
    screen = command("sweep", *busy, "--vary", "concurrency=2", "--workers", "1", "--out", "out").stdout
    (point,) = json.loads(Path("out/sweep.json").read_text())["points"]
    slow = point["ends"]["slow"]["silence_ms"]["p50"]
    assert point["silence_ms"]["p50"] < 600 < slow
    assert f"likely met (slow-end p50 {slow:.0f} ms)" in " ".join(screen.split())


def test_a_long_sweep_keeps_the_row_that_its_answer_names_and_details_has_them_all():
    waits = ",".join(f"{wait}ms" for wait in range(600, 100, -10))
    screen = command(
        "sweep", "my plans/shop.yaml", "--vary", f"endpointing={waits}", "--workers", "1", "--out", "o"
    )
    rows = re.findall(r"^(\d+ms) ", screen.stdout, re.MULTILINE)
    assert len(screen.stdout.split()) <= 280 and rows[-1] == "110ms"
    assert f"The table has {50 - len(rows)} more rows." in screen.stdout
    assert len({*re.findall(r"^(\d+ms) ", command("report", "o", "--details").stdout, re.MULTILINE)}) == 50


def test_the_fix_that_a_warning_suggests_removes_it():
    filling = "run", "my plans/shop.yaml", "--set", "load={arrival_rate: 1/s}", "--set", "slo.silence_p50=1s"
    warmup = re.search(r"Set warmup to (\d+s)", " ".join(command(*filling).stdout.split()))[1]
    assert command(*filling, "--set", f"warmup={warmup}").stdout.split()[0] == "PASS"


@pytest.mark.parametrize("name", [path.name for path in sorted(STORED.iterdir()) if path.is_dir()])
def test_every_kind_of_summary_is_short_says_a_thing_once_and_grows_with_details(name):
    short, whole = (
        command("report", STORED / name, "--out", "pages", "--overwrite", *more).stdout
        for more in ([], ["--details"])
    )
    is_a_run = (STORED / name / "turns.jsonl").exists()
    assert len(short.split()) <= (160 if is_a_run else 280) and short.count("\n! ") <= 3
    assert whole.count("toy-sized") <= 1
    if name == "validation":  # which has nothing more, and so must not offer it
        assert short == whole and "--details" not in short
    else:
        assert name == "diff" or len(short.split()) < len(whole.split())


def test_of_many_warnings_the_deciding_one_is_shown_and_details_has_every_one():
    deciding = warn("short_warmup", sign="it was", needed=9)
    notes = [warn("single_chunk", share=1), warn("oversubscribed", threads=8, cores=2), warn("not_saved")]
    played = play("load={concurrency: 1}", "turns=60", "slo.silence_p95=1s").typed
    result = replace(played, verdict="inconclusive", warnings=[*notes, warn("still_rising"), deciding])
    shown, every = (
        [message for block in blocks if isinstance(block, Warnings) for message in block.messages]
        for blocks in (run_summary(result), run_details(result))
    )
    assert shown[0] == warn("still_rising").message and deciding.message in shown
    assert len(shown) <= 3 and notes[0].message not in shown and len(every) == 5
    assert sum(map(word_count, run_summary(result))) <= 160


def test_a_summary_names_the_models_and_says_when_they_are_toys():
    large, small = (
        play("turns=20", "load.concurrency=2", bundled=name, profile="l4").typed
        for name in ("callcenter-vllm", "callcenter")
    )
    _, engines = (block for block in run_summary(large) if isinstance(block, Table))
    assert [row[1] for row in engines.rows] == ["parakeet-tdt-0.6b-v2", "Llama-3.1-8B", "kokoro"]
    assert engines.headers[2:] == ["queue", "slowdown"]
    assert "Llama-3.1-8B" in large.saturation.sentence and "brain" not in large.saturation.sentence
    assert toy_sized([large]) == ""
    assert toy_sized([small]).startswith("whisper-tiny and SmolLM2-135M are toy-sized")


def test_engines_that_share_a_model_or_have_none_keep_their_keys():
    models = {"a": "kokoro f32 on torch", "b": "kokoro f16 on onnx", "c": None, "d": "Chirp 2"}
    assert model_names(models) == {"a": "a", "b": "b", "c": "c", "d": "Chirp 2"}


def test_a_run_in_progress_leaves_out_the_calls_that_are_not_counted_yet():
    unfinished = [warn("unfinished:in_progress")]
    result = replace(play().typed, calls=CallCounts(0, 0, 0), in_progress=True, warnings=unfinished)
    assert "in progress" in answer(result) and "dialled" not in str(run_details(result))
