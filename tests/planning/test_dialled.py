"""Plans whose runs dial an agent, which the test starts on loopback."""

import json

import pytest
import soundfile

from agentsim.planning.experiment import Experiment
from agentsim.planning.inputs import Inputs
from agentsim.scenarios.loading import Override, load_scenario
from tests.agents.answering import SILENCE, exchange_in_a_thread, tone
from tests.reports.saving import command

SCENARIO = """\
load: {concurrency: 1, ramp: 0s}
calls: {think_time: 0s, dialogues: [{turns: [{audio: line.wav, agent: Hi.}]}]}
slo: {silence_p50: 100ms}
"""


@pytest.fixture
def dialled(tmp_path):
    soundfile.write(tmp_path / "line.wav", tone(0.2, 16_000, hz=500), 16_000)
    (tmp_path / "s.yaml").write_text(SCENARIO)
    with exchange_in_a_thread() as exchange:
        agent = ["--agent", f"pcm:{exchange.agent('pcm')['url']}", "--set=agent.greeting_wait=0s"]
        options = [*agent, "--set=agent.reply_ends_after=100ms", "--json", "--out", tmp_path / "out"]
        yield lambda plan, *more: json.loads(command(plan, tmp_path / "s.yaml", *options, *more).stdout)


def test_a_sweep_dials_each_point(dialled):
    points = dialled("sweep", "--vary", "load.total_calls=1,2", "--concurrency", "2")["points"]
    assert [(point["basis"], point["calls"]["dialled"]) for point in points] == [
        ("measured", 1),
        ("measured", 2),
    ]
    assert all(point["silence_ms"]["p50"] > 900 * SILENCE for point in points)


def test_a_point_that_is_reused_is_in_doubt_since_the_agent_may_have_changed(dialled):
    first, again = (dialled("sweep", "--vary", "load.total_calls=1")["warnings"] for _ in range(2))
    assert [one["code"] for one in again if one not in first] == ["server_points_reused"]


def test_agents_that_differ_only_in_their_urls_query_are_not_one_point(tmp_path):
    soundfile.write(tmp_path / "line.wav", tone(0.2, 16_000, hz=500), 16_000)
    (file := tmp_path / "s.yaml").write_text(SCENARIO)
    agents = ({"kind": "pcm", "url": f"ws://127.0.0.1/?model={name}"} for name in "ab")
    experiments = (
        Experiment(load_scenario(file, [Override.of("agent", agent, "--set")])) for agent in agents
    )
    assert len({*map(Inputs().digest, experiments)}) == 2


def test_capacity_dials_and_claims_nothing_of_an_agent_that_is_too_slow(dialled):
    plan = dialled("capacity", "--duration", "2s", "--ceiling", "1")
    (point,) = plan["points"]
    assert (plan["basis"], plan["max_calls"], plan["likely_calls"]) == ("measured", 0, 0)
    assert point["turns"]["answered"] == point["turns"]["scored"] > 0
    assert point["silence_ms"]["p50"] > 900 * SILENCE
