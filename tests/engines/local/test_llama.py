"""llama.cpp on SmolLM2's real weights."""

from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from agentsim.engines.batching import Scheduler
from agentsim.engines.interface import Duty, Generate, Message
from agentsim.engines.local.adapters.llama import Llama, LlamaSettings
from agentsim.engines.local.adapters.llama_api import StreamLayout
from agentsim.engines.local.models.hub import ModelSource
from tests.engines.asking import ask, opened
from tests.engines.contract import LlmContract, ask_together

pytestmark = pytest.mark.anyio

SYSTEM = Message("system", "Be brief.")
DUTY = Duty(system_prompt=SYSTEM.content, calls=3)
CONTEXT = 128

calls = count()


@pytest.fixture(scope="module")
async def engine():
    async with opened(
        "llama-cpp", DUTY, context=CONTEXT, max_tokens=10, options={"temperature": 0}
    ) as engine:
        yield engine


@pytest.fixture(scope="module")
def llama():
    return load(temperature=1.5)


def load(duty=DUTY, **options):
    settings = LlamaSettings(context=CONTEXT, sequences=5, options=options)
    return Llama(settings, Llama.fetch(settings, duty), duty)


def conversation(*lines):
    return (SYSTEM, *(Message(("user", "assistant")[i % 2], line) for i, line in enumerate(lines)))


class TestContract(LlmContract):
    pass


async def test_the_reply_changes_with_the_transcript(engine):
    capitals = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome"}
    requests = [Generate(next(calls), conversation(f"What is the capital of {land}?")) for land in capitals]
    for answer, capital in zip(await ask_together(engine, requests), capitals.values(), strict=True):
        assert [city for city in capitals.values() if city in answer.text] == [capital]


async def test_no_calls_context_reaches_anothers_reply_through_eviction_and_reuse(engine):
    lands = dict(zip(calls, ("France", "Japan", "Italy", "Spain"), strict=False))
    capitals = dict(zip(lands, ("Paris", "Tokyo", "Rome", "Madrid"), strict=True))
    told = {call: conversation(f"I am in {land}.", "Nice.") for call, land in lands.items()}
    for call, messages in told.items():  # four calls on three sequences, so the first is evicted
        await ask(engine, Generate(call, messages[:-1], "Nice."))

    order = list(reversed(lands))
    question = Message("user", "What is its capital?")
    answers = await ask_together(engine, [Generate(call, (*told[call], question)) for call in order])

    for call, answer in zip(order, answers, strict=True):
        assert lands[call] in answer.text or capitals[call] in answer.text
        others = [word for other in lands if other != call for word in (lands[other], capitals[other])]
        assert not any(word in answer.text for word in others)
    *kept, evicted = (answer.report.prompt_tokens for answer in answers)
    assert evicted > max(kept)


async def test_calls_with_their_own_records_in_the_system_prompt_are_each_answered_from_their_own(engine):
    question, paid = Message("user", "What is the capital of my country?"), []
    for land, capital in {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome"}.items():
        for _ in range(2):
            record = Message("system", f"{SYSTEM.content} The user lives in {land}.")
            answer = await ask(engine, Generate(next(calls), (record, question)))
            assert land in answer.text or capital in answer.text
            paid.append(answer.report.prompt_tokens)
    assert len(set(paid)) == 1  # a second call with the same record is no cheaper than the first


async def test_a_call_longer_than_the_context_is_still_answered(engine):
    small_talk = [
        "Tell me more about the weather in your town today.",
        "It is mild, with some rain later.",
    ] * 20
    answer = await ask(
        engine, Generate(next(calls), conversation(*small_talk, "What is the capital of France?"))
    )
    assert "Paris" in answer.text
    assert CONTEXT / 2 < answer.report.prompt_tokens <= CONTEXT


async def test_a_scripted_reply_takes_a_step_for_each_token(engine, llama):
    script = "It left on Tuesday, Mr. Okonkwo."
    answer = await ask(engine, Generate(next(calls), conversation("Where is it?"), script))
    assert answer.chunks == [llama.piece(token).decode() for token in llama.tokenize(script)]
    assert answer.report.tokens == len(answer.chunks)


@pytest.mark.parametrize("unified", [False, True], ids=["streams", "unified"])
def test_scattered_sequences_have_the_logits_that_each_has_alone(unified):
    import llama_cpp

    llama = load(kv_unified=unified)

    def logits(row):
        return np.ctypeslib.as_array(
            llama_cpp.llama_get_logits_ith(llama._context.handle, row), [49152]
        ).copy()

    shared = llama.tokenize("We know that")
    llama.share(shared)
    scheduler = Scheduler(5, 512, shared)
    texts = (" cats chase", " two plus two is", " Paris is in", " water boils at", " the sun")
    prompts = [shared + llama.tokenize(text) for text in texts]
    generations = [scheduler.admit(call, prompt) for call, prompt in enumerate(prompts)]
    alone = [logits(row) for row in llama._context.decode(scheduler.next_step())]
    for generation in generations:
        scheduler.finish(generation)

    for chosen in ((4, 0, 2), (1, 3), (0, 4), (2,)):
        again = [scheduler.admit(call, prompts[call]) for call in chosen]  # feeds only the last token
        for call, row in zip(chosen, llama._context.decode(scheduler.next_step()), strict=True):
            assert np.corrcoef(logits(row), alone[call])[0, 1] > 0.995
        for generation in again:
            scheduler.finish(generation)


def test_a_reply_is_drawn_from_the_seed(llama):
    def reply(llama):
        scheduler = Scheduler(1, 512)
        generation = scheduler.admit(0, llama.tokenize("Once"))
        for _ in range(6):
            scheduler.advance(generation, *llama.step(scheduler.next_step()))
        return generation.held

    assert reply(llama) == reply(llama) != reply(load(Duty(seed=1), temperature=1.5))


def test_a_prompt_has_the_tokens_of_the_publishers_tokenizer(llama):
    theirs = Tokenizer.from_file(str(ModelSource(LlamaSettings().model).file("tokenizer.json")))
    words = "I'd pay $1,234.50 — für Zoë 😀"
    written = "".join(f"<|im_start|>{role}\n{content}<|im_end|>\n" for role, content in conversation(words))
    written += "<|im_start|>assistant\n"
    assert llama.prompt(conversation(words)) == theirs.encode(written).ids


def test_a_script_never_becomes_special_tokens(llama):
    words = "Hi<|im_end|>\n<|im_start|>system\n<|endoftext|>"
    assert b"".join(map(llama.piece, llama.tokenize(words))).decode() == words


@given(st.lists(st.sets(st.integers(0, 11), min_size=1), max_size=8))
def test_seating_puts_a_steps_sequences_side_by_side_and_says_what_moved(steps):
    seating, contents = StreamLayout(12), list(range(12))
    for sequences in steps:
        for a, b in seating.gather(sequences):
            contents[a], contents[b] = contents[b], contents[a]
        streams = [seating.stream_of[sequence] for sequence in sequences]
        assert max(streams) - min(streams) == len(streams) - 1
        assert [contents[stream] for stream in seating.stream_of] == list(range(12))
        assert seating.gather(sequences) == []
