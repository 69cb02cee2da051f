"""The `agent` keys and `--agent`, as far as they are checked before anything is dialled."""

import pytest

from agentsim.cli.options import scenario_from
from agentsim.errors import BadInput, CannotRun
from agentsim.profiles.files import load_profile
from agentsim.profiles.predict import predicted_setup
from agentsim.runtime.setup import RunSetup
from tests.agents.peers import EXAMPLE


def example(*settings, agent=None):
    return scenario_from(str(EXAMPLE / "scenario.yaml"), settings, agent=agent)


@pytest.mark.parametrize(
    ("flag", "kind", "url"),
    [
        ("realtime:wss://127.0.0.1/v1/realtime?model=m", "realtime", "wss://127.0.0.1/v1/realtime?model=m"),
        ("SIP:bot@127.0.0.1:5060", "sip", "sip:bot@127.0.0.1:5060"),
        ("sip:sip:bot@[::1]", "sip", "sip:bot@[::1]"),
    ],
)
def test_the_flag_sets_the_kind_and_the_url_and_keeps_the_other_keys(flag, kind, url):
    agent = example("agent.greeting_wait=1s", agent=flag).agent
    assert (agent.kind, agent.url, agent.greeting_wait, agent.reply_ends_after) == (kind, url, 1, 1)


@pytest.mark.parametrize(
    ("settings", "flag", "message"),
    [
        ([], "ws://127.0.0.1/ws", "should be KIND:URL"),
        ([], "twillio:ws://127.0.0.1/ws", "did you mean twilio"),
        ([], "pcm:http://127.0.0.1/ws", "should begin with ws:// or wss://"),
        ([], "twilio:127.0.0.1:7860", "should begin with ws://"),
        ([], "twilio:ws://127.0.0.1:99999/", "port cannot be read"),
        ([], "sip:bot:hunter22@127.0.0.1", "should be like sip:bot@"),
        ([], "webrtc:ws://127.0.0.1/ws", "like http://127.0.0.1:7860/api/offer"),
        (["agent.headers={A: b}"], "livekit:ws://127.0.0.1:7880", "cannot be sent by LiveKit's SDK"),
        (["agent.agent_name=shop"], None, "is for livekit"),
        (["agent.sample_rate=16000"], None, "is for pipecat and pcm"),
        (["agent.auth_token=hunter22"], None, "is a secret; export it"),
        (["agent.auth_token={env: NOT_SET_ANYWHERE}"], None, "NOT_SET_ANYWHERE is not set"),
        (["calls.dialogues=[{turns: [{press: 1}]}]"], "pcm:ws://127.0.0.1/", "press: pcm has no way to send"),
        (["calls.dialogues=[{turns: [{press: one}]}]"], None, "press: should be digits"),
        (["calls.dialogues=[{turns: [{press: 1, caller: Hi}]}]"], None, "press: needs a turn of its own"),
        (["calls.dialogues=[{turns: [{press: 1, agent: ...}]}]"], None, "that is answered"),
        (["agent.process=[1, 2]"], None, "one process's id or name"),
        (["agent.reply_ends_after=0s"], None, "must be more than zero"),
    ],
)
def test_a_wrong_setting_names_its_fix(settings, flag, message):
    with pytest.raises(BadInput, match=message) as error:
        RunSetup.of(example(*settings, agent=flag))
    assert "hunter22" not in str(error.value)


@pytest.mark.parametrize(("kind", "library"), [("webrtc", "aiortc"), ("livekit", "livekit")])
def test_a_missing_extra_is_installed_by_its_pinned_libraries(monkeypatch, kind, library):
    monkeypatch.setattr("agentsim.engines.libraries.find_spec", lambda module: module in ("numpy", "pip"))
    with pytest.raises(CannotRun, match=f"pip install .*'{library}[<>]"):
        RunSetup.of(example(agent=f"{kind}:http://127.0.0.1:7880"))


def test_livekit_needs_its_key_in_the_environment(monkeypatch):
    monkeypatch.delenv("LIVEKIT_API_KEY", raising=False)
    with pytest.raises(BadInput, match="LIVEKIT_API_KEY is not set"):
        RunSetup.of(example(agent="livekit:ws://127.0.0.1:7880"))


def test_a_dialled_agent_cannot_be_predicted():
    with pytest.raises(BadInput, match="is dialled, so there are no engines to predict"):
        predicted_setup(example(), load_profile("rtx-3090"))


def test_recorded_callers_need_no_voice_and_no_engine(monkeypatch):
    monkeypatch.setattr("agentsim.engines.libraries.find_spec", lambda module: None)
    setup = RunSetup.of(example()).prepared()
    assert all(speech.samples is not None for speech in setup.speech.values())


def test_a_result_gives_the_agent_without_its_secrets():
    scenario = example("agent.headers={Key: k3y-in-clear}", agent="twilio:ws://me:pa55word@127.0.0.1/ws?t=1")
    agent = scenario.resolved()["agent"]
    assert (agent["url"], agent["headers"]) == ("ws://127.0.0.1/ws", {"Key": "***"})
