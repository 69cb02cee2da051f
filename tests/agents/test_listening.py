"""What ends a dialled silence: speech, and not typing, tunes, ambience or the agent's opening."""

import anyio
import numpy as np
import pytest
import soundfile
import soxr

from agentsim.agents.dialled import Opening
from agentsim.agents.dialler import Dialler
from agentsim.audio.clips import Audio
from agentsim.audio.voice_activity import VoiceDetector
from agentsim.errors import CannotDial
from agentsim.runtime.clocks import on_virtual_clock
from agentsim.runtime.dialling import Dialling
from agentsim.runtime.setup import RunSetup
from agentsim.scenarios.loading import load_scenario
from tests.agents import peers, test_replies
from tests.agents.answering import tone
from tests.agents.test_replies import RATE, Scripted, noise, quiet, replying

GREETING, ANSWER = (
    soundfile.read(peers.EXAMPLE / f"bot/{name}.flac", dtype="int16")[0] for name in ("greeting", "answer")
)


def typing(seconds):
    key = np.concatenate([noise(0.12, -25) * np.exp(-np.arange(960) / 500), quiet(0.07)])
    return np.resize(key, round(seconds * RATE))


def tune(seconds):
    fading = np.exp(-np.arange(RATE // 2) / RATE * 2)
    notes = [tone(0.5, RATE, 6000, hz) * fading for hz in (392, 523, 440, 330)]
    return np.resize(np.concatenate(notes), round(seconds * RATE))


def traffic(seconds):
    rumble = np.convolve(noise(seconds, 0), np.hanning(40), "same")
    swell = 6 * np.sin(2 * np.pi * 1.7 * np.arange(rumble.size) / RATE)
    return rumble / rumble.std() * 32768 * 10 ** ((swell - 36) / 20)


def dial(script, bed=None, keys=None, **caller):
    keys = {"detect": "speech", "greeting_wait": "1s"} | (keys or {})
    return test_replies.dial(script, bed, keys=keys, **caller)


def test_on_a_clean_line_speech_is_timed_as_any_sound_is():
    script = replying(quiet(0.237), ANSWER)
    (spoken,), (sounded,) = (
        dial(script, keys={"detect": rule}, turns=1).turns for rule in ("speech", "sound")
    )
    assert spoken.silence == pytest.approx(0.737, abs=0.005)
    assert (spoken.silence, spoken.received) == pytest.approx((sounded.silence, sounded.received), abs=0.001)
    assert spoken.first_sound == pytest.approx(spoken.audible)


@pytest.mark.parametrize("rate", [16_000, 22_050, 48_000])
def test_speech_is_found_at_any_rate(rate):
    sound = soxr.resample(np.concatenate([typing(1), quiet(0.3), ANSWER]) / 32768, RATE, rate)
    assert VoiceDetector().hear(Audio.of(sound, rate), 10)[0].began == pytest.approx(11.3, abs=0.015)


@pytest.mark.parametrize("sound", [typing, tune])
def test_other_sound_neither_ends_the_silence_nor_lengthens_the_reply(sound):
    heard = dial(replying(sound(2), ANSWER, sound(2)), turns=1)
    (turn,) = heard.turns
    assert (turn.silence, turn.first_sound - turn.due) == pytest.approx((2.5, 0.5), abs=0.04)
    assert turn.received == pytest.approx(ANSWER.size / RATE, abs=0.3)
    assert heard.agent.doubts["spoke_out_of_turn"] == 0


def test_ambience_is_no_greeting_and_no_reply():
    heard = dial(replying(ANSWER, after=1.19), bed=traffic(30))
    assert heard.silences == pytest.approx([1200, 1200], abs=15)
    assert (heard.greeting, heard.agent.doubts.keys() - {"padded"}) == (None, set())


def crowd(seconds, dbfs):
    """Mixes a dozen voices, each at its own pitch."""
    rng, size = np.random.default_rng(0), round(seconds * RATE)
    talk = np.concatenate([GREETING, ANSWER]) / 32768
    voices = (soxr.resample(talk, RATE * rng.uniform(0.8, 1.25), RATE) for _ in range(12))
    mixed = sum(np.resize(np.roll(voice, rng.integers(voice.size)), size) for voice in voices)
    return mixed / mixed.std() * 32768 * 10 ** (dbfs / 20)


@pytest.mark.parametrize(
    ("background", "clear"), [(crowd(4, -32), True), (crowd(4, -22), False), (2 * tune(4), False)]
)
def test_a_background_as_loud_as_the_voice_times_out_or_is_doubted(background, clear):
    sound = background + np.pad(ANSWER, (background.size - ANSWER.size, 0))
    heard = dial(replying(sound), turns=1, timeout="6s")
    trusted = heard.outcomes == ["answered"] and not heard.agent.doubts["loud_background"]
    assert trusted == clear
    assert not trusted or heard.turns[0].silence == pytest.approx(4.5 - ANSWER.size / RATE, abs=0.04)


@pytest.mark.parametrize("first", [0.15, 0.8])
def test_a_gap_is_an_underrun_however_little_was_said_before_it(first):
    async def script(agent):
        await agent.after_the_caller(0.5)
        agent.say(ANSWER[: round(first * RATE)])
        await anyio.sleep(first + 0.3)
        agent.say(ANSWER[round(first * RATE) :])

    (turn,) = dial(script, turns=1).turns
    assert (turn.silence, *turn.underruns) == pytest.approx((0.5, 0.3), abs=0.005)


def test_a_gap_that_is_filled_with_typing_keeps_the_limit_on_underruns_from_passing():
    assert dial(replying(GREETING, typing(0.8), ANSWER), turns=1).agent.doubts["padded"] == 1


def test_the_time_to_stop_runs_to_the_last_speech_and_a_quick_reply_may_follow():
    async def script(agent):
        await agent.after_the_caller(0.5)
        agent.say(ANSWER, ANSWER)
        await agent.after_the_caller(0.02)
        agent.playout.clear()
        await anyio.sleep(0.3)
        agent.say(ANSWER)

    first, second = dial(script, cut_in=1.0, speech=0.3).turns
    assert (first.ended - first.barged_in, second.silence) == pytest.approx((0.32, 0.32), abs=0.015)


def opening(*parts, idle=None):
    """Says each part at its time, whatever the caller does, and then answers after 2 s."""

    async def script(agent):
        async def open_the_call():
            began = anyio.current_time()
            for at, seconds in parts:
                await anyio.sleep_until(began + at)
                agent.say(tone(seconds, RATE))

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(open_the_call)
            await agent.after_the_caller(0.02)
            agent.playout.clear()
            await anyio.sleep(1.98)
            agent.say(tone(1, RATE), *([quiet(idle), tone(1, RATE)] if idle else []))

    return script


@pytest.fixture
def learn(tmp_path):
    """Makes the real trial call to a script, and gives the opening that it learns."""
    soundfile.write(tmp_path / "line.wav", tone(0.3, 16_000, hz=500), 16_000)

    def trial(script, detect="sound"):
        (file := tmp_path / "s.yaml").write_text(
            f"agent: {{kind: pcm, url: 'ws://127.0.0.1:1/', detect: {detect}}}\n"
            "calls: {dialogues: [{turns: [{audio: line.wav}]}]}"
        )
        setup = RunSetup.of(load_scenario(file))

        async def call():
            dialling = Dialling(setup.scenario, setup.destination, None)
            async with anyio.create_task_group() as calls:
                lines = dialling.agent.lines
                dialling.agent.diallers = [
                    Dialler(Scripted(script).connect, setup.destination, calls, lines.get)
                ]
                try:
                    await dialling.make_trial_call(setup.scripts.call(-1), setup.speech)
                except CannotDial as error:
                    return error
            return dialling.agent.opening

        return on_virtual_clock(call)

    return trial


@pytest.mark.slow
@pytest.mark.parametrize(
    ("at_the_trial", "under_load"),
    [
        ([(5, 1)], [(5, 1)]),
        ([(5, 1)], [(9, 1)]),
        ([(0.3, 2), (6, 1)], [(0.3, 2), (9, 1)]),
        ([(0.3, 12), (14, 1)], [(0.3, 12), (17, 1)]),
        ([(0.3, 2), (4, 1)], [(2, 2), (4.2, 1)]),
        ([(0.3, 3)], [(0.3, 1), (3.3, 2)]),
        ([(0.3, 3)], [(0.3, 1)]),
    ],
    ids=["late", "later", "notice", "long notice", "joined", "cut in two", "other words"],
)
def test_callers_hear_out_the_opening_that_the_trial_call_heard(learn, at_the_trial, under_load):
    learned = learn(opening(*at_the_trial))
    heard = test_replies.dial(opening(*under_load), greets=learned, turns=1)
    assert learned.parts == len(at_the_trial)
    assert (heard.greeting.outcome, heard.silences) == ("answered", [2000])
    assert (heard.greeting.silence, heard.greeting.ended) == pytest.approx(
        (under_load[0][0], sum(under_load[-1])), abs=0.011
    )


def test_a_part_that_comes_after_the_caller_stopped_waiting_loses_the_call_and_is_no_reply(learn):
    learned = learn(opening((0.3, 1), (3, 0.2)))
    heard = test_replies.dial(opening((0.3, 1), (8.6, 0.2)), greets=learned, turns=1)
    assert heard.turns[0].due < 8.6
    assert (heard.greeting.outcome, heard.silences) == ("failed", [2000])


@pytest.mark.slow
@pytest.mark.parametrize("greeting", [[], [(0.3, 1)]])
def test_a_prompt_to_a_silent_caller_is_no_part_of_the_opening(learn, greeting):
    prompt = (sum(*greeting or [()]) + 6, 1)
    assert learn(opening(*greeting, prompt, idle=6)).parts == len(greeting)


def test_an_agent_that_makes_sound_and_never_speaks_is_an_error_at_the_trial_call(learn):
    assert "`detect: sound`" in str(learn(opening((0.3, 1)), detect="speech"))


@pytest.mark.slow
def test_an_agent_that_is_silent_or_types_for_long_is_for_the_run_to_judge(learn):
    for sounds in ([quiet(1)], [typing(1), quiet(12), ANSWER]):
        assert learn(replying(*sounds), detect="speech") == Opening()
