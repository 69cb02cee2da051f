import re
from itertools import takewhile

import anyio
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from agentsim.engines.interface import Duty, Generate, Message
from agentsim.engines.remote.chat import ScriptedReply
from agentsim.engines.remote.chat_stream import ChatStream
from tests.engines.asking import Answer, ask, opened
from tests.engines.remote.loopback import DONE, delta, event, http_server, sends, served, streaming, works

pytestmark = pytest.mark.anyio

HELLO = (Message("user", "Hello?"),)
SCRIPT = "It left on Tuesday. It arrives tomorrow."


def codes(engine):
    return [warning.code for warning in engine.warnings]


@pytest.mark.parametrize(
    "preamble",
    [
        [
            delta(role="assistant"),
            delta(""),
            delta("\n\n"),
            delta(" "),
            b": keep alive\n\n",
            event({"choices": []}),
        ],
        [delta(reasoning_content="Hm."), delta(reasoning="Well.")],
        [delta("<think>"), delta("Hm."), delta("</think>"), delta("\n")],
        [delta("\n<th"), delta("ink>Hm.</"), delta("think"), delta(">\n")],
        [delta([{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}])],
    ],
)
async def test_the_first_chunk_is_the_first_spoken_word(preamble):
    async with served("openai-llm", sends(*preamble, delta(" Yes"), delta(" "), delta("sir"), DONE)) as (
        engine,
        _,
    ):
        answer = await ask(engine, Generate(1, HELLO))
    assert (answer.chunks, answer.report.error) == (["Yes", " ", "sir"], None)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_events_are_read_wherever_they_are_cut(newline):
    text = 'event: x\ndata:{"choices":\ndata: [{"delta": {"content": "Grüße 好"}}]}\n\ndata: [DONE]'
    stream = ChatStream()
    words = [stream.feed(bytes([byte])) for byte in text.replace("\n", newline).encode()]
    assert "".join(words) + stream.close() == "Grüße 好"


async def test_a_generated_reply_sends_the_conversation_the_limit_and_the_options():
    async with served("openai-llm", model="m", max_tokens=3, options={"temperature": 0}) as (engine, server):
        answer = await ask(engine, Generate(1, HELLO))
    assert (answer.text, answer.report.tokens, engine.warnings) == ("word word word", 3, [])
    assert server.requests[0].pop("messages")[0]["content"].endswith("Hello?")
    assert server.requests == [
        {
            "model": "m",
            "max_tokens": 3,
            "temperature": 0,
            "stream": True,
            "stream_options": {"include_usage": True, "continuous_usage_stats": True},
        }
    ]


async def test_the_servers_own_count_of_tokens_is_preferred():
    usage = {"completion_tokens": 5, "prompt_tokens": 30, "prompt_tokens_details": {"cached_tokens": 18}}
    handler = sends(delta("Two words"), delta(finish="stop"), event({"choices": [], "usage": usage}), DONE)
    async with served("openai-llm", handler) as (engine, _):
        report = (await ask(engine, Generate(1, HELLO))).report
    assert (report.tokens, report.prompt_tokens) == (5, 12)


async def test_with_no_count_of_cached_tokens_the_prompts_work_is_unknown():
    usage = event({"choices": [], "usage": {"completion_tokens": 1, "prompt_tokens": 30}})
    async with served("openai-llm", sends(delta("Hi", "stop"), usage, DONE)) as (engine, _):
        assert (await ask(engine, Generate(1, HELLO))).report.prompt_tokens == 0


def test_content_may_be_a_list_of_parts():
    parts = [{"type": "text", "text": "Yes"}, {"type": "reference"}, {"type": "text", "text": ", sir"}]
    assert ChatStream().feed(delta(parts)) == "Yes, sir"


def test_a_reply_that_only_begins_like_a_think_tag_is_spoken():
    assert ChatStream().feed(delta("<") + delta("3 days")) == "<3 days"


UNOPENED = delta("Hm."), delta(" Well."), delta("</th"), delta("ink>\n"), delta("Yes.", "stop"), DONE


async def test_thoughts_with_no_opening_tag_are_found_in_the_warm_up_and_not_spoken():
    async with http_server(sends(*UNOPENED)) as server, opened("openai-llm", url=server.url) as engine:
        assert (await ask(engine, Generate(1, HELLO))).text == "Yes."
        server.handler = sends(delta("No"), delta(" need.", "stop"), DONE)
        assert (await ask(engine, Generate(1, HELLO))).text == "No need."
    assert engine.warnings == []


async def test_such_thoughts_that_first_show_in_the_run_forbid_a_pass_and_are_spoken_only_once():
    async with served("openai-llm", sends(*UNOPENED)) as (engine, _):
        first, second = [(await ask(engine, Generate(call, HELLO))).text for call in (1, 2)]
    assert first.startswith("Hm.") and second == "Yes."
    assert [(warning.code, warning.effect) for warning in engine.warnings] == [
        ("spoken_reasoning", "no_pass")
    ]


async def test_a_generated_reply_that_is_all_reasoning_fails_with_the_fix():
    async with served("openai-llm", sends(delta(reasoning="Hm."), delta(finish="length"), DONE)) as (
        engine,
        _,
    ):
        assert "raise `max_tokens`" in (await ask(engine, Generate(1, HELLO))).report.error


async def test_a_reply_ends_at_done_though_the_body_stays_open():
    async def lingers(request):
        await (await streaming(request)).write(delta("Hi") + DONE)
        await anyio.sleep_forever()

    async with served("openai-llm", lingers) as (engine, _):
        answer = await ask(engine, Generate(1, HELLO))
    assert (answer.text, answer.report.error) == ("Hi", None)


async def test_a_script_is_released_as_its_tokens_come():
    async def waits_for_each_to_be_heard(request):
        response = await streaming(request)
        for sent in range(1, 10):
            await response.write(delta("x"))
            while len(answer.chunks) < sent:
                await anyio.sleep(0.001)
        await response.write(delta(finish="length") + DONE)
        return response

    async with served("openai-llm", waits_for_each_to_be_heard) as (engine, server):
        answer = Answer(engine, Generate(1, HELLO, SCRIPT))
        with anyio.fail_after(20):
            await answer.ended.wait()
    assert answer.chunks == ["It", " left", " on", " Tuesday", ".", " It", " arrives", " tomorrow", "."]
    assert (server.requests[0]["max_tokens"], server.requests[0]["ignore_eos"]) == (9, True)
    assert (answer.report.tokens, codes(engine)) == (9, ["estimated_tokens"])


def counted(content, tokens):
    return event({"choices": [{"delta": {"content": content}}], "usage": {"completion_tokens": tokens}})


@pytest.mark.parametrize("merged", [delta(" one two three four five"), counted(" antidisestablishment", 5)])
async def test_a_delta_of_several_tokens_releases_as_much_of_the_script(merged):
    async with served("openai-llm", sends(merged, then_drop=True)) as (engine, _):
        assert (await ask(engine, Generate(1, HELLO, SCRIPT))).chunks == ["It left on Tuesday."]


async def test_a_script_that_the_server_cuts_short_goes_on_at_its_pace_and_forbids_a_pass():
    async def stops_at_two(request):
        response = await streaming(request)
        await response.write(delta("x"))
        await answer.began.wait()
        await anyio.sleep(0.02)
        await response.write(delta("x", "length") + DONE)
        return response

    async with served("openai-llm", stops_at_two) as (engine, server):
        answer = Answer(engine, Generate(1, HELLO, SCRIPT))
        await answer.ended.wait()
        assert answer.text == SCRIPT and answer.arrivals[-1] - answer.arrivals[0] > 8 * 0.015
        assert engine.warnings[-1].effect == "no_pass" and "only 22%" in engine.warnings[-1].message
        server.handler = works
        for call in range(7):
            await ask(engine, Generate(call, HELLO, SCRIPT))
    assert "short_reply" not in codes(engine), "under a tenth of all the tokens were missing by then"


async def test_a_script_fails_where_the_server_generates_nothing():
    async with served("openai-llm", sends(delta(finish="length"), DONE)) as (engine, _):
        assert "generated nothing" in (await ask(engine, Generate(1, HELLO, SCRIPT))).report.error


async def test_a_script_begins_only_after_the_models_reasoning():
    async def reasons(request):
        limit = (await request.json()).get("max_tokens", 0)
        pieces = [*[delta(reasoning="x")] * 20, *[delta("x")] * 12][:limit]
        return await sends(b"".join(pieces), delta(finish="length"), DONE)(request)

    async with http_server(reasons) as server, opened("openai-llm", url=server.url) as engine:
        answer = await ask(engine, Generate(1, HELLO, SCRIPT))
    assert answer.text == SCRIPT and answer.report.tokens >= 20 + 9
    assert "short_reply" not in codes(engine)


@pytest.mark.parametrize("script", [SCRIPT, None])
async def test_a_server_that_ignores_the_limit_is_hung_up_on(script):
    async def rambles(request):
        response = await streaming(request)
        while True:
            await response.write(delta("x"))
            await anyio.sleep(0.001)

    async with served("openai-llm", rambles, max_tokens=5) as (engine, _):
        answer = await ask(engine, Generate(1, HELLO, script))
    assert answer.text.startswith(script or "xxxxx") and answer.report.error is None


async def test_fields_that_a_strict_server_rejects_are_left_out():
    async def strict(request):
        if request.path == "/v1/chat/completions" and {"ignore_eos", "stream_options"} & set(
            await request.json()
        ):
            raise web.HTTPBadRequest
        return await works(request)

    async with http_server(strict) as server, opened("openai-llm", url=server.url) as engine:
        answer = await ask(engine, Generate(1, HELLO, SCRIPT))
    assert (answer.text, answer.report.error) == (SCRIPT, None)


async def test_a_server_that_refuses_max_tokens_gets_the_newer_field():
    async def newer(request):
        body = await request.json()
        if "max_tokens" in body or "continuous_usage_stats" in body.get("stream_options", ()):
            raise web.HTTPBadRequest
        return await sends(delta("Hi", "stop"), DONE)(request)

    async with http_server(newer) as server, opened("openai-llm", url=server.url, max_tokens=7) as engine:
        assert (await ask(engine, Generate(1, HELLO))).text == "Hi"
    sent = server.requests[-1]
    assert (sent["max_completion_tokens"], sent["stream_options"]) == (7, {"include_usage": True})


@pytest.mark.parametrize(
    ("prefix_cache", "within_a_call", "between_calls"),
    [("shared", True, "Be brief."), ("per_call", True, ""), ("none", False, "")],
)
async def test_prompts_match_only_as_far_as_the_cache_should_reach(
    prefix_cache, within_a_call, between_calls
):
    messages = Message("system", "Be brief. It is noon."), *HELLO
    duty = Duty(system_prompt="Be brief.")
    async with served("openai-llm", duty=duty, prefix_cache=prefix_cache) as (engine, server):
        for call in (1, 1, 2):
            await ask(engine, Generate(call, messages))
    first, again, other = (" ".join(one["content"] for one in sent["messages"]) for sent in server.requests)

    def shared(*prompts):
        words = zip(*map(str.split, prompts), strict=True)
        return " ".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], words))

    assert shared(first, again) == (first if within_a_call else "")
    assert shared(first, other) == between_calls
    assert re.sub(r"\[\w+\]", "", first).split() == ["Be", "brief.", "It", "is", "noon.", "Hello?"]


async def test_the_servers_tokenizer_is_asked_only_before_the_run():
    async def a_token_per_character(request):
        if request.path == "/tokenize":
            return web.json_response({"tokens": list((await request.json())["content"])})
        return await works(request)

    duty = Duty(scripts=(SCRIPT,))
    async with (
        http_server(a_token_per_character) as server,
        opened("openai-llm", duty, url=server.url) as engine,
    ):
        server.requests.clear()
        await ask(engine, Generate(1, HELLO, SCRIPT))
        await ask(engine, Generate(1, HELLO, "Not counted before."))
    assert [request["max_tokens"] for request in server.requests] == [40, round(4 * 40 / 9)]
    assert engine.warnings == []


@given(st.text(max_size=60), st.integers(1, 80))
def test_every_script_is_released_whole_by_its_last_token(text, tokens):
    script = ScriptedReply(text, tokens)
    assert "".join(script.release(k) for k in range(1, tokens + 1)) == text
