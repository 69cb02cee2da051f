import csv
import json
import shutil
import socket
import sys

import pytest
from filelock import FileLock
from typer.testing import CliRunner

from agentsim.cli.app import app
from agentsim.planning.run_spec import RunSpec
from agentsim.profiles.files import bundled_profiles
from tests.planning.sweep.sweeping import p50s, sweep
from tests.playing import EXAMPLE, play

VOICES = "--vary", "engines.voice.fixed=80ms,180ms"


def test_each_point_is_the_run_with_its_values(example, out):
    done = sweep(example, out, *VOICES, "--vary", "endpointing=300ms,500ms", "--json")
    assert (done.exit_code, p50s(done)) == (0, [788, 988, 888, 1088])
    assert json.loads(done.stdout) == done.summary
    first = done.summary["points"][0]
    assert (first["concurrency"], first["tts"]) == (1, "voice")
    assert first["engines"] == play().result["engines"]
    with (out / "sweep.csv").open() as file:
        rows = [(row["engines.voice.fixed"], float(row["silence_p50_ms"])) for row in csv.DictReader(file)]
    assert rows == [("80ms", 788), ("80ms", 988), ("180ms", 888), ("180ms", 1088)]


def test_options_that_list_values_are_varied_and_the_answer_names_the_most_calls_that_pass(example, out):
    steady = "--set", "load.total_calls=null", "--turns", 60, "--set", "slo.silence_p50=900ms"
    done = sweep(example, out, *steady, "--tts", "voice,900ms", "--concurrency", "1,3", "--check")
    assert done.summary["vary"] == {"tts": ["voice", "900ms"], "concurrency": [1, 3]}
    assert done.summary["answer"] == (
        "The SLO is met at 2 of 4 points; the most calls that meet it are at tts=voice, concurrency=3."
    )
    assert (done.exit_code, done.summary["verdict"]) == (3, "fail")


def test_a_point_that_does_not_fit_is_no_miss_of_an_slo_that_was_never_set(example, out):
    card = "--set", "devices.gpu={kind: gpu, memory: 2GB}", "--set", "engines.voice.device=gpu"
    summary = sweep(example, out, *card, "--vary", "engines.voice.memory=1GB,3GB").summary
    assert (summary["verdict"], summary["answer"][:14]) == ("does_not_fit", "No SLO was set")


def test_text_that_a_spreadsheet_would_run_stays_text(example, out):
    sweep(example, out, "--vary", "name==cmd(),@SUM(A1),a;=cmd()", "--vary", "seed=-1")
    starts = [line.partition(",1,")[0] for line in (out / "sweep.csv").read_text().splitlines()[1:]]
    assert starts == ['"\'=cmd()",-1', '"\'@SUM(A1)",-1', '"a;=cmd()",-1']


def test_one_bad_point_stops_the_sweep_before_anything_is_run_or_written(example, out):
    done = sweep(example, out, "--vary", "engines.voice.fixed=80ms,80")
    assert "80 has no unit" in str(done.exception)
    assert not out.exists()


def test_a_second_sweep_runs_only_the_points_that_are_new_or_damaged(example, out):
    first = sweep(example, out, *VOICES)
    written = (out / "sweep.json").stat().st_mtime_ns
    assert "Reusing 2 runs; nothing is left" in sweep(example, out, *VOICES).stderr
    assert (out / "sweep.json").stat().st_mtime_ns == written
    next((out / "points").glob("*.json")).write_text('{"format": 1, "na')
    wider = sweep(example, out, "--vary", "engines.voice.fixed=80ms,180ms,280ms")
    assert "Reusing 1 run; the rest follow" in wider.stderr
    assert wider.summary["points"][:2] == first.summary["points"]


def test_a_changed_dialogue_file_is_run_again(example, out):
    for reply, silence in (("Yes.", 698), ("Oh yes.", 724)):
        example.with_name("calls.yaml").write_text(f"- turns: [{{caller: Hi, agent: {reply}, duration: 4s}}]")
        files = "--set", f"calls.dialogues={example.with_name('calls.yaml')}"
        assert p50s(sweep(example, out, *files, "--vary", "seed=1")) == [silence]


def test_a_changed_recording_is_run_again(example, out, record):
    record(2)
    assert p50s(sweep(example, out, "--vary", "seed=1")) == [788]
    record(3)
    assert p50s(sweep(example, out, "--vary", "seed=1")) == [798]


def test_profiles_can_be_varied_and_a_changed_one_is_run_again(example, out, tmp_path):
    mine = shutil.copy(bundled_profiles()["m5-max"], tmp_path / "mine.json")
    options = "--tts", "piper", "--vary", f"profile=m5-max,{mine}"
    bundled, copied = p50s(sweep(example, out, *options))
    profile = json.loads(mine.read_text())
    profile["engines"]["piper"]["costs"]["fixed"] = "2s"
    mine.write_text(json.dumps(profile))
    again = p50s(sweep(example, out, *options))
    assert again[0] == bundled == copied < again[1]


def test_a_sweep_that_dies_leaves_no_pass_of_the_earlier_settings(example, out, monkeypatch):
    steady = "--set", "load.total_calls=null", "--turns", 60, "--set", "slo.silence_p50=900ms"
    assert sweep(example, out, *steady, "--vary", "seed=1,2", "--check").exit_code == 0
    monkeypatch.setattr(RunSpec, "play", lambda *_: sys.exit(9))
    sweep(example, out, *steady, "--vary", "seed=1,2", "--set", "engines.voice.fixed=5s")
    shown = CliRunner().invoke(app, ["report", str(out), "--check"])
    assert (shown.exit_code, "it was killed" in " ".join(shown.stdout.split())) == (4, True)


def test_memory_is_shown_beside_the_silence(example, out):
    card = "--set", "devices.gpu={kind: gpu, memory: 8GB}", "--set", "engines.voice.device=gpu"
    assert "3.0 GB" in sweep(example, out, *card, "--vary", "engines.voice.memory=1GB,3GB").stdout
    with (out / "sweep.csv").open() as file:
        assert [float(row["memory_mb"]) for row in csv.DictReader(file)] == [1000, 3000]


def test_word_errors_are_shown_beside_the_silence_and_an_unused_engine_cannot_be_varied(example, out):
    assert "no point uses voice" in str(sweep(example, out, *VOICES, "--tts", "50ms").exception)
    summary = sweep(example, out, *VOICES).summary
    summary["points"][0]["word_error_rate"] = 0.25
    (out / "sweep.json").write_text(json.dumps(summary))
    assert "25%" in CliRunner().invoke(app, ["report", str(out)]).stdout


def test_a_budget_ends_the_sweep_and_the_rest_can_follow(example, out):
    cut = sweep(example, out, *VOICES, "--budget", "1us")
    assert (cut.exit_code, cut.summary["complete"], len(cut.summary["missing"])) == (0, False, 2)
    assert sweep(example, out, *VOICES).summary["complete"]


def test_a_point_that_cannot_run_is_listed_while_the_others_go_on(example, out, tmp_path):
    (tmp_path / "empty").mkdir()
    example.write_text(EXAMPLE + "  hollow: {kind: llama-cpp, model: ./empty}\n")
    done = sweep(example, out, "--vary", "llm=hollow,brain")
    [missing] = done.summary["missing"]
    assert (done.exit_code, p50s(done), missing["varied"]) == (1, [788], {"llm": "hollow"})
    assert "empty has no" in missing["problem"]


def test_a_folder_that_holds_a_run_or_a_running_sweep_is_refused(example, out, tmp_path):
    (tmp_path / "result.json").write_text("{}")
    assert "already holds" in str(sweep(example, tmp_path, *VOICES).exception)
    sweep(example, out, *VOICES)
    with FileLock(out / ".lock"):
        assert "another plan is being made" in str(sweep(example, out, *VOICES).exception)


@pytest.fixture
def deaf_scheduler():
    """A port of the test's own, on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield "--scheduler", f"tcp://127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--scheduler", " "], "is empty"),
        (["--workers", 2], "has its own"),
        (["--asr", "whisper"], "only predictions"),
        pytest.param(["--scheduler", "tcp://127.0.0.1:port"], "cannot read", marks=pytest.mark.slow),
        pytest.param(["--budget", "1s"], "no Dask scheduler answers", marks=pytest.mark.slow),
    ],
)
def test_a_scheduler_that_could_not_be_used_is_refused(example, out, deaf_scheduler, options, message):
    assert message in str(sweep(example, out, *VOICES, *deaf_scheduler, *options, workers=None).exception)
