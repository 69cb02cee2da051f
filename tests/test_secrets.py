"""A secret reaches no output, wherever it was typed."""

import json

import pytest
from typer.testing import CliRunner

from agentsim.cli.app import app
from agentsim.errors import BadInput
from agentsim.records.files import as_json, write_text
from agentsim.reports.wording import printable
from agentsim.scenarios.loading import Override, load_scenario
from agentsim.secrets import conceal, hide, hide_in_error


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({"options": {"api_key": "abc", "top_k": 5}}, {"options": {"api_key": "***", "top_k": 5}}),
        ({"options": {"x": "a1b2c3d4e5f6"}}, {"options": {"x": "***"}}),
        ({"agent": "twilio:ws://me:pw@host/ws"}, {"agent": "twilio:ws://host/ws"}),
        ({"login": {"Password": 1234}}, {"login": {"Password": "***"}}),
        ({"accessToken": ["abc"]}, {"accessToken": ["***"]}),
        ({"user": "sk-proj-abcdefgh12345678"}, {"user": "***"}),
        ({"headers": {"X-Team": "blue"}}, {"headers": {"X-Team": "***"}}),
        ({"headers": {"api-key": {"env": "pasted-key"}}}, {"headers": {"api-key": {"env": "***"}}}),
        ({"api_key_env": "pasted-key"}, {"api_key_env": "***"}),
        ({"api_key_env": "A1B2C3D4E5F60718293A4B5C"}, {"api_key_env": "***"}),
        ({"endpoint": "wss://me:pw@host:1/ws?code=abc"}, {"endpoint": "wss://host:1/ws"}),
        ({"url": "ws://host/stream/4b7c9d2e81f0a6b3c5d7/ws"}, {"url": "ws://host/stream/***/ws"}),
        ({"url": "wss://host/550e8400-e29b-41d4-a716-446655440000"}, {"url": "wss://host/***"}),
        ({"stream_url": "wss://host/in/xKq_PzWv"}, {"stream_url": "wss://host/in/***"}),
        ({"url": "me:p/w@host/v1"}, {"url": "host/v1"}),
        ({"url": "sip:bot:pw@host:5060"}, {"url": "sip:bot@host:5060"}),
    ],
)
def test_a_setting_is_shown_without_its_secrets(settings, shown):
    assert conceal(settings) == shown


def test_settings_that_only_look_like_secrets_are_shown():
    settings = {
        "max_tokens": 96,
        "per_prompt_token": "1ms",
        "keywords": ["refund"],
        "voice": "hf_alpha",
        "model": "sk_SK-lili-medium",
        "url": "sip:bot@host",
        "places": ["https://host/v1beta1/deployments/gpt-4o-mini/Llama-3.1-8B/", "unix:///run/a1b2c3/x.sock"],
        "options": {
            "voice_id": "21m00Tcm4TlvDq8ikWAM",
            "reasoning_effort": "minimal",
            "seed": 123456789012345,
        },
        "api_key_env": "OPENAI_API_KEY",
        "headers": {"api-key": {"env": "AZURE_KEY"}},
    }
    assert conceal(settings) == settings


def test_a_secret_that_was_read_is_in_no_file_or_message(tmp_path):
    secret = 'hunter"2/in-options'
    load_scenario("callcenter", [Override.of("engines.x.options", {"api_key": secret}, "--set")])
    write_text(tmp_path / "page", f"{secret} {json.dumps(secret)}")
    outputs = (tmp_path / "page").read_text(), as_json([secret]), printable(secret), str(BadInput(secret))
    assert outputs == ('*** "***"', '[\n  "***"\n]\n', "***", "***")


@pytest.mark.parametrize(
    "arguments", [("--tts", "http://me:pw1@host/v1"), ("--set", "engines.x.api_key pw1")]
)
def test_a_mistyped_command_is_refused_without_its_secret(arguments):
    refusal = CliRunner().invoke(app, ["run", "callcenter", *arguments]).exception
    assert isinstance(refusal, BadInput) and "pw1" not in str(refusal)


def test_a_name_of_the_users_own_is_not_taken_for_a_secrets():
    changes = {"engines.turnkey": {"kind": "piper", "voice": "en_US-john-1"}, "tts": "turnkey"}
    load_scenario("callcenter", [Override.of(key, value, "--set") for key, value in changes.items()])
    assert hide("en_US-john-1") == "en_US-john-1"


def test_a_secret_that_is_an_ordinary_word_is_hidden_in_errors_and_damages_no_file():
    conceal({"password": "underruns"})
    assert hide('{"underruns": 1}') == '{"underruns": 1}'
    assert hide_in_error("bad password: underruns") == "bad password: ***"


def test_a_saved_scenario_whose_url_lost_its_token_asks_for_it_back():
    agent = {"kind": "pcm", "url": "ws://127.0.0.1:9/stream/***"}
    with pytest.raises(BadInput, match="a token was left out"):
        load_scenario("callcenter", [Override.of("agent", agent, "--set")])
