import json
import shutil
from pathlib import Path

import pytest

from agentsim.errors import BadInput
from agentsim.records.files import from_plain, to_plain
from agentsim.reports.diff.regression import Margin, SavedRun, logged_twins
from agentsim.reports.diff.summary import summarise_diff
from agentsim.results.model import Result
from tests.playing import EXAMPLE, play
from tests.reports.saving import OVERLOADED, STEADY, command, result_in, save

NOISY = (*STEADY, "engines.ear.fixed={median: 300ms, p95: 1500ms}")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    settings = {
        "base": (*STEADY, "slo.silence_p95=800ms"),
        "slightly": (*STEADY, "slo.silence_p95=800ms", "turn_taking.endpointing=350ms"),
        "slower": (*STEADY, "turn_taking.endpointing=400ms"),
        "short": ("slo.silence_p95=800ms",),
        "overloaded": OVERLOADED,
    }
    return {name: save(root / name, *changes) for name, changes in settings.items()}


def diff(base, new, margin=0.1):
    runs = [(Path("base"), from_plain(Result, base)), (Path("new"), from_plain(Result, new))]
    return to_plain(summarise_diff(runs, None if margin is None else Margin(margin)))


def turns(scored, answered):
    return {"scored": scored, "answered": answered, "timed_out": scored - answered, "failed": 0}


def codes(summary):
    return {warning["code"] for warning in summary["warnings"]}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_drawing_again_gives_the_same_pages_and_changes_nothing_else(runs, tmp_path):
    folder = shutil.copytree(runs["base"], tmp_path / "run")
    for name in ("report.html", "report.md", "silence.hlog"):
        (folder / name).unlink()
    done = command("report", folder, "--json")
    assert json.loads(done.stdout) == result_in(folder)
    assert contents(folder) == contents(runs["base"])


def test_a_result_kept_without_its_turns_is_drawn_to_another_folder(runs, tmp_path):
    (tmp_path / "kept").mkdir()
    kept = shutil.copy(runs["base"] / "result.json", tmp_path / "kept")
    assert "788 ms" in command("report", kept, "--out", tmp_path / "pages").stdout
    assert list(contents(tmp_path / "kept")) == ["result.json"]
    assert "turns.jsonl is missing" in (tmp_path / "pages" / "report.md").read_text()


def test_another_runs_turns_are_not_drawn_as_this_ones(runs, tmp_path):
    folder = shutil.copytree(runs["base"], tmp_path / "run")
    shutil.copy(runs["slower"] / "turns.jsonl", folder)
    command("report", folder)
    assert "888 ms" not in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("names", "options", "status"),
    [
        ("base", "--check", 0),
        ("slightly", "--check", 3),
        ("slightly", "", 0),
        ("short", "--check", 4),
        ("slightly base", "--check", 0),
        ("base short slightly", "--check", 3),
        ("base base", "--check --max-regression 0%", 0),
        ("base slightly", "--check --max-regression 10%", 0),
        ("base slightly", "--check --max-regression 5%", 3),
        ("base slower", "--check --max-regression 10%", 3),
        ("base slower", "--check --max-regression 100ms", 0),
        ("base slower", "--check --max-regression 0.099s", 3),
        ("base slower", "--max-regression 10%", 0),
        ("slower base", "--check --max-regression 10%", 0),
        ("base slower base", "--check --max-regression 10%", 3),
        ("base short", "--check --max-regression 10%", 4),
        ("short base", "--check --max-regression 10%", 4),
        ("base overloaded", "--check --max-regression 1000%", 3),
        ("overloaded overloaded", "--check --max-regression 10%", 4),
    ],
)
def test_the_exit_status(runs, tmp_path, names, options, status):
    folders = [runs[name] for name in names.split()]
    assert command("report", *folders, *options.split(), "--out", tmp_path).exit_code == status


def test_a_saved_sweep_is_checked_by_its_worst_point(tmp_path):
    (tmp_path / "example.yaml").write_text(EXAMPLE + "slo: {silence_p50: 1s}\n")
    varied = ["--vary", "turn_taking.endpointing=300ms,2s", "--set", "load.total_calls=8", "--workers", "1"]
    assert command("sweep", tmp_path / "example.yaml", *varied, "--out", tmp_path / "grid").exit_code == 0
    assert command("report", tmp_path / "grid", "--check").exit_code == 3


def test_a_check_with_no_slo_is_refused_since_it_could_not_fail(runs, tmp_path):
    with pytest.raises(BadInput, match="no SLO to check"):
        command("report", runs["slower"], "--check")
    with pytest.raises(BadInput, match="no SLO to check"):
        command("run", runs["slower"] / "scenario.json", "--check", "--out", tmp_path / "never")
    assert not (tmp_path / "never").exists()


def test_a_small_sure_change_is_found_by_pairing_the_turns_of_one_seed(tmp_path):
    slower = "turn_taking.endpointing=420ms"
    base, same, other = (
        save(tmp_path / name, *NOISY, "turns=200", *settings)
        for name, settings in {"base": (), "same": (slower,), "other": (slower, "seed=1")}.items()
    )

    def gate(new, margin):
        done = command(
            "report",
            base,
            new,
            "--max-regression",
            margin,
            "--json",
            "--out",
            tmp_path / f"{new.name}{margin}",
        )
        summary = json.loads(done.stdout)
        p95 = summary["changes"][1]
        return summary["verdict"], p95["finding"], p95["paired"]

    assert gate(same, "5%") == ("fail", "worse", True)
    assert gate(same, "30%") == ("pass", "worse", True)
    assert gate(other, "5%")[1:] == ("within_noise", False)


def test_other_dialogues_are_noticed_though_no_summary_holds_them(runs, tmp_path):
    other = save(tmp_path / "other", *STEADY, "calls.system_prompt=Be brief.")
    done = command("report", runs["base"], other, "--json", "--out", tmp_path / "both")
    assert "different_calls" in codes(json.loads(done.stdout)) and "Be brief" not in done.stdout


def test_runs_side_by_side_are_saved_and_name_what_moved(runs, tmp_path):
    done = command("report", runs["base"], runs["slower"], "--max-regression", "10%", "--out", tmp_path)
    summary = json.loads((tmp_path / "diff.json").read_text())
    assert summary["answer"].startswith(
        "slower is worse than base by more than 10%: p50 silence went from 788 ms"
    )
    assert summary["changes"][1] == {
        "label": "slower",
        "figure": "silence_p95",
        "base": {"value": 788, "low": 788, "high": 788},
        "new": {"value": 888, "low": 888, "high": 888},
        "change": pytest.approx(100 / 788, abs=1e-6),
        "finding": "worse",
        "regression": True,
        "paired": False,
    }
    assert "turn_taking.endpointing" in done.stdout
    assert not any(code.startswith("different") for code in codes(summary))
    assert command("report", tmp_path, "--check").exit_code == 3


@pytest.mark.parametrize(("limit", "verdict"), [(["slo.answer_p95=9s"], "fail"), ([], "inconclusive")])
def test_a_filler_does_not_hide_a_slower_answer_from_the_gate(limit, verdict):
    tools = "turn_taking.tool_calls={share: 100%, filler: One moment., delay: DELAY}"
    base, new = (play(*STEADY, *limit, tools.replace("DELAY", delay)).result for delay in ("2s", "4s"))
    assert base["silence_ms"] == new["silence_ms"]
    assert (diff(base, base)["verdict"], diff(base, new)["verdict"]) == ("pass", verdict)


def test_chance_alone_fails_no_check_and_passes_none_that_is_beyond_the_margin():
    first, *others = (play(*NOISY, f"seed={seed}").result for seed in range(6))
    summaries = [diff(*pair, margin=0.0) for other in others for pair in ((first, other), (other, first))]
    beyond = [any((change["change"] or 0) > 0 for change in summary["changes"]) for summary in summaries]
    assert [summary["verdict"] for summary in summaries] == [
        "inconclusive" if up else "pass" for up in beyond
    ]
    assert "may be worse" in summaries[beyond.index(True)]["answer"]
    assert diff(first, play(*NOISY, "turn_taking.endpointing=900ms").result)["verdict"] == "fail"


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"turns": turns(1000, 980)}, "fail"),
        ({"turns": turns(1000, 999)}, "inconclusive"),
        ({"underrun_rate": 0.05}, "fail"),
        ({"lines": {"limit": 9, "offered": 100, "blocked": 30, "blocked_rate": 0.3}}, "fail"),
        ({"interrupted": True}, "inconclusive"),
        ({"warnings": [{"code": "short_reply", "message": ""}]}, "inconclusive"),
        ({"turns": turns(0, 0), "underrun_rate": None}, "inconclusive"),
        ({"turns": turns(0, 0), "underrun_rate": None, "verdict": "does_not_fit"}, "fail"),
    ],
)
def test_the_same_percentiles_do_not_excuse_what_else_went_wrong(runs, change, verdict):
    base = result_in(runs["base"]) | {"turns": turns(1000, 1000)}
    assert diff(base, base | change)["verdict"] == verdict


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ("load.concurrency=1", 4),
        ("calls.think_time=5s", 4),
        ('calls.dialogues=[{"turns": [{"caller": "Hi?", "agent": "It left on Tuesday."}]}]', 4),
        ("devices.spare={kind: gpu}", 4),
        ("seed=9", 0),
        ("calls.system_prompt=Be brief.", 0),
        ("load.ramp=2s", 0),
        ("load.ramp=0s", 4),
    ],
)
def test_a_gate_passes_only_runs_that_had_the_same_work_on_the_same_machine(tmp_path, change, status):
    base = save(tmp_path / "base", *STEADY, "load={concurrency: 4, ramp: 1s}")
    new = save(tmp_path / "new", *STEADY, "load={concurrency: 4, ramp: 1s}", change)
    done = command("report", base, new, "--check", "--max-regression", "10%", "--out", tmp_path / "gate")
    assert (done.exit_code, "cannot be held against" in done.stdout) == (status, status == 4)


def test_a_prediction_does_not_pass_a_gate_against_a_measurement_but_is_shown_beside_it(runs):
    predicted = result_in(runs["base"])
    measured = predicted | {"basis": "measured"}
    assert diff(measured, predicted)["verdict"] == "inconclusive"
    assert diff(measured, predicted, margin=None)["answer"] == "new and base do not differ beyond the noise."


def test_a_silence_of_zero_is_paired_as_an_answered_turn(tmp_path):
    instant = (*STEADY, "asr=0ms", "llm=0ms", "tts=0ms", "turn_taking.endpointing=0ms")
    folder = save(tmp_path / "run", *instant)
    run = SavedRun(**vars(from_plain(Result, result_in(folder))), label="run", folder=str(folder))
    assert run.silence_ms.max == 0
    assert {silence for twin in logged_twins(run, run) for silence in twin["p95"]} == {0}


def test_runs_that_were_not_alike_are_warned_of(runs):
    base = result_in(runs["base"])
    machine = {"cpu": "N100", "cores": 4, "memory_mb": 16000, "gpus": [], "os": "Linux 6"}
    measured = base | {"basis": "measured", "machine": machine}
    assert "different_basis" in codes(diff(base, measured))
    assert "different_calls" in codes(diff(base, base | {"scenario": base["scenario"] | {"seed": 99}}))
    assert "cores: 4 against 2" in str(
        diff(measured, measured | {"machine": machine | {"cores": 2}})["warnings"]
    )
    updated = machine | {"os": "Linux 7", "memory_mb": 15990}
    assert "different_machines" not in codes(diff(measured, measured | {"machine": updated}))


@pytest.mark.parametrize("margin", ["0.1", "ten%", "-5%", "nan%", "", "-5ms", "5%ms"])
def test_a_margin_must_be_a_share_or_a_time(runs, margin):
    with pytest.raises(BadInput, match="write it as 10%"):
        command("report", runs["base"], runs["base"], f"--max-regression={margin}")


def test_what_cannot_be_reported_is_refused_and_nothing_is_written(runs, tmp_path):
    edited, plan, out = tmp_path / "edited", tmp_path / "plan", tmp_path / "out"
    for folder, name in ((edited, "result.json"), (plan, "sweep.json")):
        folder.mkdir()
        (folder / name).write_text(json.dumps(result_in(runs["base"]) | {"silence_ms": []}))
    for arguments, cause in [
        ([tmp_path / "nowhere"], "is not a folder"),
        ([edited], "damaged"),
        ([plan], "damaged"),
        ([runs["base"], edited], "damaged"),
        ([runs["base"], plan], "only runs, or two sweeps, go side by side"),
        ([runs["base"], "--max-regression", "10%"], "needs two folders"),
    ]:
        with pytest.raises(BadInput, match=cause):
            command("report", *arguments, "--out", out)
    assert not out.exists()
    with pytest.raises(BadInput, match="already holds a result"):
        command("report", runs["base"], runs["slower"], "--out", runs["slower"])
