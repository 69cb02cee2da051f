import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import agentsim
from agentsim.engines.interface import Duty, Generate, Message
from agentsim.engines.local.worker.batched import cut_like
from agentsim.errors import BadInput
from tests.engines.asking import Answer, ask, opened
from tests.engines.contract import LlmContract, ask_together

pytestmark = pytest.mark.anyio

PARROT = "tests.engines.toys:Parrot"
SYSTEM = Message("system", "Be brief.")
OPENING = "<s>Be brief.<u>"
WHOLE = [f"{OPENING}hi<a>", f"{OPENING}hi<a>HI<u>go<a>"]


@pytest.fixture(scope="module")
async def engine():
    duty = Duty(system_prompt=SYSTEM.content, calls=3)
    async with opened(PARROT, duty, context=1000, max_tokens=20, step_tokens=256) as engine:
        yield engine


def reply(call, *said, script=None):
    history = [Message("assistant" if index % 2 else "user", words) for index, words in enumerate(said)]
    return Generate(call, (SYSTEM, *history), script)


class TestParrot(LlmContract):
    pass


async def test_it_has_a_slot_for_each_call(engine):
    assert engine.facts.slots == 3


async def test_a_generated_reply_stops_at_the_end_token_with_its_characters_whole(engine):
    answer = await ask(engine, reply(1, "a é"))
    assert (answer.chunks, answer.report.tokens) == (["A", " ", "é"], 4)


async def test_a_generated_reply_stops_at_max_tokens(engine):
    assert (await ask(engine, reply(2, "x" * 50))).text == "X" * 20


async def test_a_scripted_reply_takes_a_step_for_each_token_and_drops_the_leading_space(engine):
    answer = await ask(engine, reply(3, "hi", script="Né."))
    assert (answer.chunks, answer.report.tokens) == (["N", "é", "."], 5)


async def test_only_the_system_prompt_is_free_however_alike_the_calls(engine):
    for call in range(10, 15):
        assert (await ask(engine, reply(call, "hello"))).report.prompt_tokens == len("hello<a>")


async def test_a_call_pays_only_for_its_new_words_until_it_ends(engine):
    await ask(engine, reply(4, "one"))
    second = reply(4, "one", "ONE", "two")
    assert (await ask(engine, second)).report.prompt_tokens == len("<u>two<a>")
    engine.replicas[0].end_call(4)
    assert (await ask(engine, second)).report.prompt_tokens == len("one<a>ONE<u>two<a>")


async def test_more_calls_than_sequences_stay_apart(engine):
    words = [f"call {call}" + "!" * call for call in range(8)]
    answers = await ask_together(engine, [reply(20 + call, text) for call, text in enumerate(words)])
    assert [answer.text for answer in answers] == [text.upper() for text in words]


async def test_a_new_request_joins_a_reply_that_is_under_way(engine):
    long = Answer(engine, reply(5, "go", script="x" * 900))
    await long.began.wait()
    short = await ask(engine, reply(6, "hi"))
    assert (short.text, long.report) == ("HI", None)
    long.cancel()
    await long.ended.wait()
    assert long.report.started < short.report.started < short.report.ended < long.report.ended
    assert long.report.device_seconds > 0


async def test_a_long_call_forgets_its_oldest_exchange(engine):
    answer = await ask(engine, reply(7, "a" * 700, "ok", "b" * 400))
    assert (answer.text, answer.report.prompt_tokens) == ("B" * 20, 403)


async def test_a_failed_step_fails_its_request_and_the_call_goes_on(engine):
    assert (await ask(engine, reply(8, "RAISE"))).report.error == "ValueError: told to raise"
    assert (await ask(engine, reply(8, "again"))).text == "AGAIN"


@pytest.mark.parametrize(
    ("prefix_cache", "paid"),
    [("shared", ["hi<a>", "<u>go<a>"]), ("per_call", [f"{OPENING}hi<a>", "<u>go<a>"]), ("none", WHOLE)],
)
async def test_prefix_cache_says_what_each_turn_of_a_call_pays_for(prefix_cache, paid):
    async with opened(PARROT, Duty(system_prompt=SYSTEM.content), prefix_cache=prefix_cache) as engine:
        for call in (1, 2):
            answers = [await ask(engine, reply(call, *said)) for said in (["hi"], ["hi", "HI", "go"])]
            assert [answer.report.prompt_tokens for answer in answers] == list(map(len, paid))
            assert [answer.text for answer in answers] == ["HI", "GO"]


async def test_a_calls_own_part_of_the_system_prompt_is_paid_once_and_never_by_another_call(engine):
    own = Message("system", f"{SYSTEM.content} Ann owes 5.")
    first = (own, Message("user", "hi"))
    second = (*first, Message("assistant", "HI"), Message("user", "go"))
    for call in range(40, 45):  # more than there are sequences, so they take over each other's
        paid = [(await ask(engine, Generate(call, said))).report.prompt_tokens for said in (first, second)]
        assert paid == [len(" Ann owes 5.<u>hi<a>"), len("<u>go<a>")]


async def test_a_system_prompt_that_begins_with_the_time_is_paid_for_on_every_turn(engine):
    for clock, said in (("1:00", ["hi"]), ("2:00", ["hi", "HI", "go"])):
        messages = (Message("system", f"{clock} {SYSTEM.content}"), *reply(50, *said).messages[1:])
        answer = await ask(engine, Generate(50, messages))
        assert answer.text == said[-1].upper()
        assert answer.report.prompt_tokens == len(f"{clock} " + WHOLE[len(said) > 1].removeprefix("<s>"))


@pytest.mark.parametrize(
    ("prompt", "caller", "agent"), [(200, 1, 1), (60, 60, 1), (60, 1, 60)], ids=["system", "caller", "reply"]
)
def test_a_turn_that_overflows_the_context_is_refused_before_any_call(tmp_path, prompt, caller, agent):
    turns = [{"caller": "Hi", "agent": "Yes."}, {"caller": "y" * caller, "agent": "z" * agent}]
    scenario = {
        "calls": {"system_prompt": "x" * prompt, "dialogues": [{"turns": turns}]},
        **{"asr": "none", "llm": "brain", "tts": "10ms"},
        "engines": {"brain": {"kind": PARROT, "context": 128}},
    }
    (path := tmp_path / "s.yaml").write_text(json.dumps(scenario))
    with pytest.raises(BadInput, match=r"brain.context: 128 tokens cannot hold the longest turn"):
        agentsim.run(path)


@given(st.text(), st.lists(st.binary(max_size=4), min_size=1))
def test_a_script_is_cut_into_a_part_for_each_token_whatever_the_tokens_spell(script, pieces):
    parts = cut_like(script, pieces)
    assert ("".join(parts), len(parts)) == (script, len(pieces))
