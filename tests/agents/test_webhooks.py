"""Webhooks and redirects: only the host that was given is dialled, and keys go nowhere else."""

import asyncio
import base64
import hashlib
import hmac

import pytest
from aiohttp import web

from agentsim.agents.line import CallFailed
from agentsim.agents.playout import Playout
from agentsim.agents.transports.interface import Destination, transport
from agentsim.scenarios.agent import AgentSettings
from tests.agents.answering import Exchange

TOKEN = "auth-token-for-tests"


def connect(answer, scheme="http", path="/hook?a=1", **keys):
    """`answer` makes the webhook's, from its own port and another exchange's. Gives both, and any failure."""

    async def main():
        async with Exchange().open() as given, Exchange().open() as other:
            given.answer = lambda: answer(given.port, other.port)
            written = {name: value.format(other=other.port) for name, value in keys.items()}
            settings = AgentSettings(
                **{"kind": "twilio", "url": f"{scheme}://127.0.0.1:{given.port}{path}"} | written
            )
            try:
                async with transport(settings.kind)(Destination(settings, {"Key": "k"}, TOKEN), Playout()):
                    return given, other, None
            except CallFailed as failure:
                return given, other, str(failure)

    return asyncio.run(main())


def twiml(url):
    stream = f'<Stream url="{url}"><Parameter name="plan" value="gold"/></Stream>'
    return web.Response(text=f"<Response><Connect>{stream}</Connect></Response>")


@pytest.mark.parametrize("path", ["/hook?a=1", ""])
def test_the_webhook_gets_a_signed_form_and_its_twiml_gives_the_socket_and_its_parameters(path):
    given, _, failure = connect(
        lambda own, _: twiml(f"wss://127.0.0.1:{own}/twilio/answers?x=1"), path=path, from_number="+15550101"
    )
    ((url, headers, form),), (log,) = given.requests, given.calls["twilio", "answers"]
    signed = url + "".join(name + form[name] for name in sorted(form))
    signature = base64.b64encode(hmac.new(TOKEN.encode(), signed.encode(), hashlib.sha1).digest()).decode()
    assert (failure, headers["X-Twilio-Signature"], form["From"]) == (None, signature, "+15550101")
    start = log.messages[1]["start"]
    assert (start["callSid"], start["customParameters"]) == (form["CallSid"], {"plan": "gold"})
    assert (log.headers["Key"], log.headers["query"]) == ("k", "")


def test_a_socket_on_another_port_gets_no_key():
    _, other, failure = connect(lambda _, port: twiml(f"ws://127.0.0.1:{port}/twilio/answers"))
    assert failure is None
    assert not {"Key", "X-Twilio-Signature"} & other.calls["twilio", "answers"][0].headers.keys()


@pytest.mark.parametrize("kind", ["twilio", "pipecat"])
def test_a_socket_on_another_host_is_not_dialled_unless_the_scenario_names_it(kind):
    def elsewhere(_, port):
        url = f"ws://localhost:{port}/{kind}/answers"
        return twiml(url) if kind == "twilio" else web.json_response({"wsUrl": url})

    _, other, failure = connect(elsewhere, kind=kind)
    assert (other.calls, "Set agent.stream_url" in failure) == ({}, True)
    _, other, failure = connect(elsewhere, kind=kind, stream_url=f"ws://127.0.0.1:{{other}}/{kind}/greets")
    assert (failure, other.calls[kind, "greets"][0].headers["Key"]) == (None, "k")


@pytest.mark.parametrize("scheme", ["http", "ws"])
def test_a_redirect_is_not_followed(scheme):
    moved = lambda _, port: web.Response(status=307, headers={"Location": f"http://127.0.0.1:{port}/hook"})  # noqa: E731
    _, other, failure = connect(moved, scheme)
    assert (other.requests, failure) == ([], "it redirects (HTTP 307); give the final URL")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"status": 403}, "the webhook answered HTTP 403"),
        ({"text": '{"ok": true}'}, "is not TwiML"),
        ({"text": "<Response><Reject/></Response>"}, "has no <Connect><Stream>"),
        ({"text": "<Response><Hangup/><Connect><Stream/></Connect></Response>"}, "before its <Hangup>"),
        ({"text": '<Response><Say loop="0">Closed.</Say></Response>'}, "waits over 120 s"),
        ({"text": '<Response><Play loop="0">hold.mp3</Play></Response>'}, "waits over 120 s"),
        ({"text": '<Response><Pause length="long"/></Response>'}, "numbers for its lengths"),
    ],
)
def test_a_webhook_that_gives_no_socket_is_explained(answer, cause):
    assert cause in connect(lambda *_: web.Response(**answer))[2]
