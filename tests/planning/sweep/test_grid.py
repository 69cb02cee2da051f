import pytest

from agentsim.errors import BadInput
from agentsim.planning.experiment import Experiment
from agentsim.planning.sweep.grid import Axis, plan_points
from agentsim.scenarios.loading import split_values
from tests.playing import scenario


def points(*vary):
    return list(plan_points([Axis.parse(one) for one in vary], lambda _: Experiment(scenario())))


@pytest.mark.parametrize(
    "values",
    [
        ["1", "10", "50"],
        ["{median: 1s, p95: 2s}", "600ms"],
        ["[a, [b, c]]", "[]"],
        ['"Sure, one moment."', "'It''s here, now'", '"a \\", b"'],
        ["It's short", "It's long"],
        ['{cache: {phrases: ["Well}, no"]}}', "piper"],
        ["Hello {name}", "http://127.0.0.1:8000/v1?a=b"],
    ],
)
def test_values_split_only_at_commas_outside_quotes_and_brackets(values):
    assert split_values(",".join(values)) == split_values(" , ".join(values)) == values


def test_the_last_key_changes_fastest_and_short_names_reach_their_sections():
    grid = points("endpointing=100ms,200ms", "concurrency=1,2")
    played = [
        (one.experiment.scenario.turn_taking.endpointing, one.experiment.scenario.load.concurrency)
        for one in grid
    ]
    assert played == [(0.1, 1), (0.1, 2), (0.2, 1), (0.2, 2)]
    assert grid[1].varied == {"endpointing": "100ms", "concurrency": 2}


@pytest.mark.parametrize(
    "vary",
    [
        "calls.system_prompt=Ask Dana.,Ask Dana!",
        "greeting=Hi Dana.,Hi Dana!",
        "turn_taking={greeting: Hi Dana.},{greeting: Hi Dana!}",
        "calls.dialogues=[{turns: [{caller: Dana., agent: Yes.}]}],[{turns: [{caller: Dana!, agent: Yes.}]}]",
    ],
)
def test_varied_words_are_told_apart_and_not_shown(vary):
    one, other = (str(point.varied) for point in points(vary))
    assert one != other and "Dana" not in one + other


def test_the_name_of_a_file_of_words_is_shown():
    assert Axis.parse("calls.dialogues=a.csv").shown("a.csv", scenario()) == "a.csv"
    prompt = Axis.parse("calls.system_prompt={file: a.txt}")
    assert prompt.shown("{file: a.txt}", scenario()) == {"file": "a.txt"}


def test_a_key_survives_a_section_that_is_varied_after_it():
    [point] = points("load.ramp=3s", "load={concurrency: 4}")
    assert (point.experiment.scenario.load.ramp, point.experiment.scenario.load.concurrency) == (3, 4)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ([], "--vary is missing"),
        (["concurrency"], "write it as KEY=V1,V2"),
        (["concurrency=1,,2"], "a value is empty"),
        (["concurrency=1,1"], "given twice"),
        (["concurrency=1", "load.concurrency=2"], "varied twice"),
        (["concurrency=1", "arrival_rate=2/s"], "would replace concurrency"),
        (["load.concurency=1"], "did you mean concurrency"),
        (["seed=1,2", "tts=voice,vioce"], "That is at seed=1, tts=vioce"),
        (["calls.think_time={median: 1s,2s"], "not valid YAML"),
    ],
)
def test_a_grid_that_cannot_be_meant_is_refused(vary, message):
    with pytest.raises(BadInput, match=message):
        points(*vary)


def test_too_many_points_are_refused_before_the_scenario_is_read():
    axes = [Axis(f"key{number}", tuple("0123456789")) for number in range(12)]
    with pytest.raises(BadInput, match="1,000,000,000,000 points, over the limit of 2,000"):
        list(plan_points(axes, lambda _: pytest.fail("it was read")))


def test_a_login_in_a_varied_url_is_never_shown():
    server = "engines.cloud={kind: openai-llm, url: 'http://me:hunter2@127.0.0.1:1/v1'}"
    assert points(server)[0].varied["engines.cloud"]["url"] == "http://127.0.0.1:1/v1"
    with pytest.raises(BadInput) as refusal:
        points(server, "seed=x")
    assert "hunter2" not in str(refusal.value)
