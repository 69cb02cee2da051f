"""What users stored with a release must open in every later one. The files beside this are never edited."""

import json
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import agentsim
from agentsim.cli.app import app
from agentsim.records.journal import read_turns

STORED = Path(__file__).parent / "1"
RESULTS = ["measured", "predicted", "predicted-exact", "dialled", "imported"]
# The plans of a scenario whose engines are modelled, which is stored beside each.
MODELLED_PLANS = [
    "capacity-demand/capacity.json",
    "capacity-busy-hour/capacity.json",
    "compare/compare.json",
    "recommend/recommend.json",
    "recommend-fleet/recommend.json",
    "sweep/sweep.json",
]
PLANS = [*MODELLED_PLANS, "capacity/capacity.json", "capacity-range/capacity.json"]
SUMMARIES = [*(f"{name}/result.json" for name in RESULTS), *PLANS, "diff/diff.json"]
SUMMARIES += ["bench/bench.json", "validation/validation.json"]
# What a prediction finds. Its wording, its intervals and its verdict may improve, and these may not move.
FIGURES = [
    "turns",
    "silence_ms",
    "answer_ms",
    "breakdown_ms",
    "underrun_rate",
    "underruns",
    "engines",
    "load",
]


def stored(name):
    return json.loads((STORED / name).read_text())


def lines(folder):
    return [json.loads(line) for line in (folder / "turns.jsonl").read_text().splitlines()]


def fields(value, above=""):
    """Every dotted key, through lists too."""
    if isinstance(value, list):
        return {field for item in value for field in fields(item, above)}
    if not isinstance(value, dict):
        return set()
    return {field for key, item in value.items() for field in (above + key, *fields(item, f"{above}{key}."))}


def changed(new, old, key=""):
    """Lists each stored value that is missing or different, by its dotted key. New keys are allowed."""
    if isinstance(old, dict) and isinstance(new, dict):
        inside = [(new.get(name, "missing"), value, name) for name, value in old.items()]
    elif isinstance(old, list) and isinstance(new, list) and len(new) == len(old):
        inside = zip(new, old, range(len(old)), strict=True)
    else:
        return [] if new == old else [f"{key}: {old!r} is now {new!r}"]
    return [change for now, then, name in inside for change in changed(now, then, f"{key}.{name}")]


def markdown(folder):
    (page,) = folder.glob("*.md")
    return page.read_text()


def figures(result):
    return {name: result[name] for name in FIGURES}


def report(folder, *options):
    done = CliRunner().invoke(app, ["report", str(folder), *map(str, options)])
    assert done.exit_code == 0, done.exception
    return done.stdout


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.iterdir() if path.is_dir()))
def test_a_saved_folder_is_drawn_again_and_left_as_it_was(name, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    report(folder)
    assert re.search("silence|p95|Callers hear", markdown(folder))
    for file in filter(Path.is_file, (STORED / name).rglob("*")):
        assert (tmp_path / file.relative_to(STORED)).read_bytes() == file.read_bytes()


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_summary_opens_with_every_value_that_it_had(name, tmp_path):
    opened = json.loads(report(STORED / name, "--json", "--out", tmp_path))
    assert changed(opened, stored(name)) == []


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("capacity-demand", ["40 calls", "5 machines", "7.50", "13 | undecided", "15 | undecided"]),
        ("capacity-busy-hour", ["A shop", "For the spring.", "3,000 calls", "2 machines", "4.00 EUR"]),
        ("compare", ["950 ms", "850 ms", "300 ms", "0.248"]),
        ("recommend", ["plain", "850 ms", "1.01 s"]),
        ("recommend-fleet", ["3 machines", "$3.00", "$2,190", "$4.00", "1.88 s"]),
        ("sweep", ["1.04 s", "1.24 s"]),
        ("imported", ["1.46 s", "409 ms"]),
        ("dialled", ["1.00 s", "3 calls dialled"]),
        ("bench", ["308 ms on piper", "0.117", "piper is smooth at 1"]),
        ("validation", ["1 of 1 measured medians", "521 ms", "510 ms", "22% quicker"]),
        ("diff", ["789 ms", "+27.0%"]),
    ],
)
def test_a_page_that_is_drawn_again_shows_the_stored_figures(name, said, tmp_path):
    report(STORED / name, "--out", tmp_path)
    page = markdown(tmp_path).replace("\\", "")
    assert [figure for figure in said if figure not in page] == []


@pytest.mark.parametrize("name", RESULTS)
def test_stored_turns_give_the_silences_that_they_did(name):
    silences = [turn.silence and turn.silence * 1000 for turn in read_turns(STORED / name)]
    assert silences == pytest.approx([line["silence_ms"] for line in lines(STORED / name)], abs=0.002)


@pytest.mark.parametrize("name", ["measured", "predicted"])
def test_a_scenario_that_an_older_result_holds_opens_whole(name, tmp_path):
    scenario = stored(f"{name}/result.json")["scenario"]
    (tmp_path / "scenario.json").write_text(json.dumps(scenario))
    assert changed(agentsim.load(tmp_path / "scenario.json").as_dict(), scenario) == []


@pytest.mark.parametrize("file", sorted(STORED.glob("*/scenario.json")), ids=lambda file: file.parent.name)
def test_a_scenario_in_a_saved_folder_opens_whole(file):
    assert changed(agentsim.load(file).as_dict(), stored(file)) == []


def test_the_scenario_that_an_import_wrote_means_what_it_did():
    opened = agentsim.load(STORED / "imported/scenario.yaml").as_dict()
    assert changed(opened, stored("imported/scenario.json")) == []


def test_a_scenario_predicts_the_figures_and_turns_that_it_did(tmp_path):
    uncounted = "transport", "long_wait.share", "framework.cores_per_call"  # a preset had none of these then
    uncounted += "framework.memory", "framework.memory_per_call"
    changes = {f"turn_taking.{key}": 0 for key in uncounted}
    now = agentsim.run(STORED / "scenario.yaml", changes, extend_to=0, out=tmp_path)
    assert changed(figures(now), figures(stored("predicted-exact/result.json"))) == []
    assert changed(lines(tmp_path), lines(STORED / "predicted-exact")) == []


@pytest.mark.parametrize("name", MODELLED_PLANS)
def test_a_plans_scenario_predicts_the_figures_of_its_points(name):
    points = [point for point in stored(name)["points"] if not point["stopped_early"]]
    for point in (points[0], points[-1]):
        settings = {key: point["scenario"][key] for key in ("load", "tts", "seed", "warmup", "turns")}
        settings["load"] = settings["load"] | {"exact_gaps": True}  # the upgrade step for fixed lines
        now = agentsim.run((STORED / name).with_name("scenario.json"), settings)
        assert changed(figures(now), figures(point)) == []


def test_a_stored_sweep_is_a_base_for_a_new_one(tmp_path):
    new = ["--vary", "concurrency=2,12", "--turns", "60", "--workers", "1", "--out", str(tmp_path / "new")]
    new += ["--set", "load.exact_gaps=true"]
    assert CliRunner().invoke(app, ["sweep", str(STORED / "sweep/scenario.json"), *new]).exit_code == 0
    gate = json.loads(report(STORED / "sweep", tmp_path / "new", "--json", "--out", tmp_path / "gate"))
    assert [point["verdict"] for point in gate["sweep"]] == ["pass", "pass"]
    assert {change["change"] for change in gate["changes"] if "silence" in change["figure"]} == {0}


def test_a_stored_sweep_whose_gaps_were_exact_is_no_base_for_one_whose_gaps_are_drawn(tmp_path):
    new = ["--vary", "concurrency=2,12", "--turns", "60", "--workers", "1", "--out", str(tmp_path / "new")]
    assert CliRunner().invoke(app, ["sweep", str(STORED / "sweep/scenario.json"), *new]).exit_code == 0
    gate = json.loads(report(STORED / "sweep", tmp_path / "new", "--json", "--out", tmp_path / "gate"))
    assert "pass" not in [point["verdict"] for point in gate["sweep"]]
    assert "load.exact_gaps" in gate["warnings"][0]["message"]


def test_a_scenario_means_what_it_did_and_its_result_has_every_field_that_it_had(tmp_path):
    then = stored("predicted/result.json")
    now = agentsim.run(STORED / "scenario.yaml", extend_to=0, out=tmp_path)
    now["scenario"] = json.loads((tmp_path / "scenario.json").read_text())
    assert changed(now["scenario"], then["scenario"]) == []
    assert fields(then) - fields(now) == set()
    assert fields(lines(STORED / "predicted")) - fields(lines(tmp_path)) == set()


def test_a_profile_still_predicts_with_its_own_costs():
    result = agentsim.run("callcenter", profile=STORED / "profile.json", concurrency=2, duration="30s")
    assert result["turns"]["answered"] == result["turns"]["scored"] > 0
    for engine in result["profile"]["engines"].values():
        assert changed(engine["costs"], stored("profile.json")["engines"][engine["name"]]["costs"]) == []
