from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from agentsim.engines.batching import Scheduler, common_prefix, fit_prompt
from agentsim.engines.interface import Message


def fed(scheduler):
    return [("".join(feed.tokens), feed.position, feed.yields) for feed in scheduler.next_step()]


def turn(scheduler, call, prompt):
    """The part of the prompt that had to be fed."""
    generation = scheduler.admit(call, list(prompt))
    ((tokens, _, _),) = fed(scheduler)
    scheduler.finish(generation)
    return tokens


def test_replies_go_first_and_a_long_prompt_is_fed_in_the_room_left():
    scheduler = Scheduler(3, step_tokens=4)
    first = scheduler.admit(1, list("ab"))
    scheduler.admit(2, list("cdefghi"))
    scheduler.admit(3, list("jk"))
    assert fed(scheduler) == [("ab", 0, True), ("cd", 0, False)]
    scheduler.advance(first, "X")
    assert fed(scheduler) == [("X", 2, True), ("efg", 2, False)]
    scheduler.finish(first)
    assert fed(scheduler) == [("hi", 5, True), ("jk", 0, True)]


def test_a_call_pays_only_for_what_its_sequence_lacks():
    scheduler = Scheduler(1, 100, shared=list("sys"))
    assert turn(scheduler, 1, "sysabc") == "abc"
    assert turn(scheduler, 1, "sysabcde") == "de"
    assert turn(scheduler, 1, "sysaXc") == "Xc"


def test_the_last_token_is_fed_even_if_it_is_cached():
    scheduler = Scheduler(1, 100)
    assert [turn(scheduler, 1, "abc") for _ in range(2)] == ["abc", "c"]


def test_calls_with_the_same_words_share_only_the_system_prompt():
    scheduler = Scheduler(1, 100, shared=list("sys"))
    assert [turn(scheduler, call, "sysabc") for call in range(3)] == ["abc"] * 3


def test_the_longest_idle_call_is_evicted_and_pays_again():
    scheduler = Scheduler(2, 100)
    for call, prompt in [(1, "a"), (2, "b"), (1, "aa"), (3, "c")]:
        turn(scheduler, call, prompt)
    assert turn(scheduler, 1, "aaa") == "a"
    assert turn(scheduler, 2, "bb") == "bb"


def test_a_call_that_ends_in_mid_reply_frees_its_sequence_before_another_is_evicted():
    scheduler = Scheduler(2, 100)
    turn(scheduler, 1, "a")
    leaving = scheduler.admit(2, list("b"))
    scheduler.end_call(2)
    scheduler.finish(leaving)
    turn(scheduler, 3, "c")
    assert turn(scheduler, 1, "aa") == "a"


PROMPTS = ["sysa", "sysab", "sysabaabba", "sysb", "sys", "sya", "ab"]
moves = st.sampled_from(list(product(["admit", "step", "cancel", "end"], range(5), PROMPTS)))


@given(st.integers(1, 4), st.lists(moves, min_size=20, max_size=80))
def test_every_token_is_sampled_from_its_own_calls_text_and_nothing_else(sequences, moves):
    scheduler = Scheduler(sequences, step_tokens=5, shared=list("sys"))
    caches = [[(token, None) for token in "sys"] for _ in range(sequences)]  # with the call that fed each
    texts, calls = {}, {}
    for move, call, prompt in moves:
        if move == "admit" and len(scheduler.running) < sequences:
            generation = scheduler.admit(call, list(prompt))
            texts[generation], calls[generation] = prompt, call
        elif move == "cancel" and scheduler.running:
            scheduler.finish(scheduler.running[call % len(scheduler.running)])
        elif move == "end":
            scheduler.end_call(call)
        elif move == "step":
            feeds = scheduler.next_step()
            assert bool(feeds) == bool(scheduler.running)
            assert sum(len(feed.tokens) for feed in feeds) <= 5
            assert len({feed.generation.sequence for feed in feeds}) == len(feeds)
            for generation, tokens, position, _, yields in feeds:
                cache = caches[generation.sequence]
                assert tokens and position <= len(cache)
                cache[position:] = [(token, calls[generation]) for token in tokens]
                if yields:
                    assert "".join(token for token, _ in cache) == texts[generation]
                    own = cache[common_prefix(list(texts[generation]), list("sys")) :]
                    assert {owner for _, owner in own} <= {calls[generation]}
                    texts[generation] += "a"
                    scheduler.advance(generation, "a")


@given(st.integers(0, 1000), st.text("ax", max_size=100), st.text("ay", max_size=100))
def test_a_common_prefix_is_found_however_far_it_is_from_the_end(shared, first, second):
    a, b = "a" * shared + first, "a" * shared + second
    assert common_prefix(list(a), list(b)) == min(len(a.partition("x")[0]), len(b.partition("y")[0]))


def letters(messages):
    return list("".join(message.content for message in messages))


def conversation(*said):
    history = [Message("assistant" if index % 2 else "user", words) for index, words in enumerate(said)]
    return [Message("system", "S"), *history]


def test_a_prompt_loses_whole_exchanges_oldest_first_and_keeps_the_system_prompt():
    fitted = [fit_prompt(conversation("a", "A", "b", "B", "c"), letters, room) for room in (6, 5, 4, 3, 2, 1)]
    assert [prompt and "".join(prompt) for prompt in fitted] == ["SaAbBc", "SbBc", "SbBc", "Sc", "Sc", None]


@given(st.lists(st.text("xy", max_size=5), max_size=8), st.text("z", max_size=5), st.integers(-2, 40))
def test_a_prompt_fits_whenever_the_callers_last_words_do(earlier, last, room):
    prompt = fit_prompt(conversation(*earlier[len(earlier) % 2 :], last), letters, room)
    if 1 + len(last) > room:
        assert prompt is None
    else:
        assert len(prompt) <= room
        assert prompt[0] == "S" and "".join(prompt).endswith(last)
