"""What every engine must do, local, remote or modelled.

An engine's test file subclasses the contract of its stage, and supplies a class- or module-scoped
async fixture `engine`. Class attributes say what cannot be expected of that engine.
"""

import re
from functools import cache
from itertools import count

import anyio
import numpy as np
import pytest
import soxr

from agentsim.audio.clips import CALLER_RATE, Audio
from agentsim.engines.interface import Generate, Message, Speak, Transcribe
from tests.engines.asking import Answer, ask, opened

ENDLESS = ("and then we walked on past the old mill by the river " * 40)[:2000]
AWKWARD = {"emoji": "Thanks 😀 and 👍🏽", "only emoji": "😀", "brackets": "Say [[x]] now."}
NOTHING_TO_SAY = {"empty": "", "blank": " \n", "punctuation": "?!..."}

_calls = count(1000)  # clear of those that a subclass's own tests use


def each_of(texts):
    return pytest.mark.parametrize("text", list(texts.values()), ids=list(texts))


def seconds_of(answer):
    return sum(chunk.seconds for chunk in answer.chunks)


async def ask_together(engine, requests):
    """As many at once as the engine has slots, as a stage would. The answers are in the same order."""
    slots, answers = anyio.Semaphore(engine.facts.slots or len(requests)), {}

    async def one(index):
        async with slots:
            answers[index] = await ask(engine, requests[index])

    async with anyio.create_task_group() as tasks:
        for index in range(len(requests)):
            tasks.start_soon(one, index)
    assert [answer.report.error for answer in answers.values()] == [None] * len(requests)
    return [answers[index] for index in range(len(requests))]


async def cancel_after_first_chunk(engine, request):
    answer = Answer(engine, request)
    await answer.began.wait()
    answer.cancel()
    await answer.ended.wait()
    return answer


def assert_sound(answer):
    """No error, no empty chunk, and a report that agrees with itself."""
    report = answer.report
    assert report.error is None
    assert all(chunk.seconds > 0 if isinstance(chunk, Audio) else chunk for chunk in answer.chunks)
    if report.started is not None and report.ended is not None:
        assert report.started <= min([report.ended, *answer.arrivals])
        assert report.ended <= anyio.current_time()
    assert report.device_seconds is None or report.device_seconds >= 0


class _Contract:
    pytestmark = pytest.mark.anyio

    async def test_it_states_its_stage_and_replicas(self, engine):
        assert engine.facts.stage == self.stage
        assert engine.facts.replicas == len(engine.replicas) >= 1


@cache
def _spoken(lines):
    async def speak():
        async with opened("piper") as piper:
            return [(await ask(piper, Speak(0, line))).audio for line in lines]

    return [
        Audio.of(soxr.resample(clip.samples, clip.rate, CALLER_RATE), CALLER_RATE)
        for clip in anyio.run(speak)
    ]


class AsrContract(_Contract):
    stage = "asr"
    lines = (
        "Good morning.",
        "Where is my order?",
        "I would like to pay the bill for my house and my car today.",
    )

    @pytest.fixture
    async def speech(self):
        """Audio for each of `lines`. An engine that does not listen can supply something cheaper."""
        return await anyio.to_thread.run_sync(_spoken, self.lines)

    def request(self, speech, index):
        return Transcribe(next(_calls), speech[index], self.lines[index])

    def assert_heard(self, answer, index):
        assert_sound(answer)
        heard = set(re.findall(r"\w+", answer.text.lower()))
        scores = [len(heard & set(re.findall(r"\w+", line.lower()))) for line in self.lines]
        assert scores[index] > max(scores[:index] + scores[index + 1 :]), answer.text

    async def test_concurrent_requests_each_get_their_own_transcript(self, engine, speech):
        order = (2, 0, 1)
        answers = await ask_together(engine, [self.request(speech, index) for index in order])
        for index, answer in zip(order, answers, strict=True):
            self.assert_heard(answer, index)

    async def test_a_cancelled_request_ends_and_the_next_is_served(self, engine, speech):
        cancelled = Answer(engine, self.request(speech, 2))
        cancelled.cancel()
        await cancelled.ended.wait()
        cancelled.cancel()
        assert_sound(cancelled)
        self.assert_heard(await ask(engine, self.request(speech, 1)), 1)

    async def test_a_moment_of_quiet_is_no_error(self, engine):
        quiet = Audio.of(np.zeros(CALLER_RATE // 10, np.int16), CALLER_RATE)
        assert_sound(await ask(engine, Transcribe(next(_calls), quiet)))


class LlmContract(_Contract):
    stage = "llm"
    generates = True  # False for a model of an LLM, which has no words but the script's
    scripts = (
        "It left on Tuesday, and it should be with you by noon tomorrow at the latest.",
        "Yes.",
        "Das macht 3,50 €, Frau Müller.",
    )

    def request(self, words="Where is my order?", script=None):
        return Generate(next(_calls), (Message("user", words),), script)

    async def test_a_scripted_reply_streams_and_is_exactly_the_script(self, engine):
        answer = await ask(engine, self.request(script=self.scripts[0]))
        assert_sound(answer)
        assert answer.text == self.scripts[0]
        assert len(answer.chunks) > 1
        assert answer.report.tokens > 1

    async def test_a_generated_reply_ends(self, engine):
        answer = await ask(engine, self.request())
        assert_sound(answer)
        assert bool(answer.text.strip()) == self.generates

    async def test_concurrent_requests_each_get_their_own_reply(self, engine):
        answers = await ask_together(engine, [self.request(script=script) for script in self.scripts])
        assert tuple(answer.text for answer in answers) == self.scripts

    async def test_a_call_goes_on_after_a_cancelled_reply(self, engine):
        first = self.request(script=ENDLESS[:400])
        cancelled = await cancel_after_first_chunk(engine, first)
        assert_sound(cancelled)
        assert ENDLESS.startswith(cancelled.text)
        assert 0 < len(cancelled.text) < 400

        messages = (*first.messages, Message("assistant", cancelled.text), Message("user", "Sorry?"))
        assert (await ask(engine, Generate(first.call, messages, "Tomorrow."))).text == "Tomorrow."
        engine.replicas[0].end_call(first.call)

    async def test_a_request_cancelled_at_once_ends_and_the_next_is_served(self, engine):
        cancelled = Answer(engine, self.request(script=self.scripts[0]))
        cancelled.cancel()
        await cancelled.ended.wait()
        cancelled.cancel()
        assert_sound(cancelled)
        assert (await ask(engine, self.request(script="Yes."))).text == "Yes."

    @each_of(AWKWARD | NOTHING_TO_SAY)
    async def test_awkward_text_is_heard_and_said(self, engine, text):
        answer = await ask(engine, self.request(words=text, script=text))
        assert_sound(answer)
        assert answer.text == text or not text.strip()

    async def test_a_caller_who_never_stops_is_answered_or_told_of_the_context(self, engine):
        answer = await ask(engine, self.request(words=ENDLESS, script="I see."))
        assert answer.text == "I see." or "context" in answer.report.error


class TtsContract(_Contract):
    stage = "tts"
    texts = ("Your order left on Tuesday and arrives tomorrow.", "Yes.", "One moment, please.")
    trained = True  # False for random weights, whose speech is no longer for a longer text
    streams = False  # True if two sentences come as more than one chunk
    slow = False  # True to take only the first chunk of 2,000 characters, and cancel the rest

    def request(self, text):
        return Speak(next(_calls), text)

    async def test_speech_comes_as_mono_audio_at_one_rate(self, engine):
        answer = await ask(engine, self.request("Hello. Go on."))
        assert_sound(answer)
        assert len(answer.chunks) >= (2 if self.streams else 1)
        assert len({chunk.rate for chunk in answer.chunks}) == 1
        for chunk in answer.chunks:
            if chunk.samples is not None:
                assert (chunk.samples.dtype, chunk.samples.ndim) == (np.int16, 1)
                assert chunk.seconds == pytest.approx(chunk.samples.size / chunk.rate)

    async def test_concurrent_requests_each_get_their_own_audio(self, engine):
        answers = await ask_together(engine, [self.request(text) for text in self.texts])
        long, short, middling = map(seconds_of, answers)
        assert min(long, short, middling) > 0
        if self.trained:
            assert short < middling < long
        else:
            alone = [await ask(engine, self.request(text)) for text in self.texts]
            assert all(
                np.array_equal(a.audio.samples, b.audio.samples) for a, b in zip(answers, alone, strict=True)
            )

    async def test_a_cancelled_request_ends_and_the_next_is_served(self, engine):
        cancelled = Answer(engine, self.request("Hello. Go on."))
        cancelled.cancel()
        await cancelled.ended.wait()
        cancelled.cancel()
        assert_sound(cancelled)
        assert cancelled.chunks == []
        assert seconds_of(await ask(engine, self.request("Yes."))) > 0

    @each_of(NOTHING_TO_SAY)
    async def test_text_with_nothing_to_pronounce_gives_no_audio_and_no_error(self, engine, text):
        answer = await ask(engine, self.request(text))
        assert_sound(answer)
        assert answer.chunks == []

    @each_of(AWKWARD)
    async def test_awkward_text_is_no_error(self, engine, text):
        answer = await ask(engine, self.request(text))
        assert_sound(answer)
        assert answer.chunks or text == AWKWARD["only emoji"]

    @pytest.mark.slow
    async def test_2000_characters_with_no_full_stop_are_spoken(self, engine):
        answer = await (cancel_after_first_chunk if self.slow else ask)(engine, self.request(ENDLESS))
        assert_sound(answer)
        # Nobody speaks 40 characters a second, so less audio than that means that text was dropped.
        assert seconds_of(answer) > (len(ENDLESS) / 40 if not self.slow else 0)
