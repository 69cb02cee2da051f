"""Kokoro on PyTorch, with the trained weights that scripts/rebuild-kokoro.py takes from its ONNX export."""

import json
import sys

import numpy as np
import pytest
from kokoro_onnx.trim import trim

from agentsim.engines.interface import Duty, Speak, Transcribe
from agentsim.engines.local.adapters.kokoro_torch import trimmed
from agentsim.errors import BadInput, CannotRun
from tests.engines.asking import Answer, ask, opened
from tests.engines.contract import TtsContract
from tests.engines.local.test_speech import as_caller, lead_in, likeness
from tests.engines.local.untrained.folders import ROOT, torch_python, variant

pytestmark = pytest.mark.anyio

FRAME = 0.025  # seconds
TWO_PASSES = "Go on. " + "no " * 127
FASTEST = {"speed": 100}  # at which every phoneme takes one frame


@pytest.fixture(scope="module")
def model():
    folder = ROOT / ".cache/models/hexgrad/Kokoro-82M"
    if not (folder / ".recipe").exists():
        pytest.skip("no PyTorch checkpoint of Kokoro; run scripts/rebuild-kokoro.py")
    return folder


@pytest.fixture(scope="module")
def settings(model):
    return {"model": str(model), "python": torch_python()}


@pytest.fixture(scope="module")
async def engine(settings):
    async with opened("kokoro-torch", **settings) as engine:
        yield engine


@pytest.fixture(scope="module")
async def hurried(settings):
    """Speaks whole passes in a third of the time, since its time goes by the length of its speech."""
    async with opened("kokoro-torch", **settings, options=FASTEST) as engine:
        yield engine


@pytest.mark.torch
class TestContract(TtsContract):
    slow = True
    texts = ("Your order left on Tuesday.", "Yes.", "One moment.")

    @pytest.mark.slow
    async def test_2000_characters_with_no_full_stop_are_spoken(self, hurried):
        await super().test_2000_characters_with_no_full_stop_are_spoken(hurried)


async def spoken(engine, text):
    answer = await ask(engine, Speak(0, text))
    assert answer.report.error is None
    return answer


async def refused(error, words, duty=None, **settings):
    with pytest.raises(error, match=words):
        async with opened("kokoro-torch", duty, **settings):
            pass


@pytest.mark.parametrize(("before", "after"), [(7680, 12000), (0, 0), (100, 5000), (3333, 1)])
def test_trimming_cuts_where_the_onnx_build_does(before, after):
    noise = np.random.default_rng(0).standard_normal
    speech = noise(9000) * np.hanning(9000) / 5
    samples = np.concatenate([noise(before) / 1e5, speech, noise(after) / 1e5]).astype(np.float32)
    assert np.array_equal(trimmed(samples), trim(samples)[0])


@pytest.mark.torch
async def test_whisper_understands_it_and_it_takes_as_long_to_say_as_the_onnx_build(engine):
    line = "Thank you for calling. Your order left on Tuesday."
    audio = (await spoken(engine, line)).audio
    async with opened("faster-whisper") as whisper, opened("kokoro", trim=False) as onnx:
        assert likeness((await ask(whisper, Transcribe(0, as_caller(audio)))).text, line) == 1
        assert audio.seconds == pytest.approx((await spoken(onnx, line)).audio.seconds, rel=0.1)
    assert 0.25 < lead_in(audio) < 0.45
    assert engine.facts.device == "cpu"


@pytest.mark.torch
async def test_long_text_is_spoken_whole(hurried):
    first, second = (await spoken(hurried, TWO_PASSES)).chunks
    assert first.seconds == pytest.approx(len("^ɡˌO ˈɔn.$") * FRAME)
    assert second.seconds == pytest.approx(127 * len("nˈO ") * FRAME, abs=2 * FRAME)


@pytest.mark.torch
async def test_trimming_cuts_the_lead_in_and_leaves_a_pause_between_passes(settings):
    async with opened("kokoro-torch", **settings, trim=True) as engine:
        await (answer := Answer(engine, Speak(0, TWO_PASSES))).began.wait()
    first = answer.chunks[0]
    assert lead_in(first) < 0.15
    assert first.samples[-7000:-6000].any() and not first.samples[-6000:].any()


@pytest.mark.torch
async def test_language_and_options_reach_the_library_and_nothing_is_trimmed(settings):
    chosen = {"voice": "af_heart", "options": FASTEST}
    async with opened("kokoro-torch", Duty(language="es-MX"), **settings, **chosen) as engine:
        answer = await spoken(engine, "15")
    assert answer.audio.seconds == pytest.approx(len("^kˈinθe$") * FRAME)


@pytest.mark.torch
async def test_an_empty_checkpoint_is_an_error(model, settings, tmp_path):
    variant(model, tmp_path, without=["kokoro-v1_0.pth"])
    (tmp_path / "kokoro-v1_0.pth").symlink_to(model / "empty.pth")
    await refused(CannotRun, r"lacks \d+ tensors", **settings | {"model": str(tmp_path)})


@pytest.mark.torch
async def test_a_checkpoint_of_another_shape_is_an_error(model, settings, tmp_path):
    variant(model, tmp_path, without=["config.json"])
    config = json.loads((model / "config.json").read_text()) | {"max_dur": 2}
    (tmp_path / "config.json").write_text(json.dumps(config))
    await refused(CannotRun, "failed to load .*size mismatch", **settings | {"model": str(tmp_path)})


@pytest.mark.torch
async def test_a_missing_voice_or_language_is_found_before_loading(settings):
    await refused(CannotRun, "has no voices/am_nobody.pt", **settings, voice="am_nobody")
    await refused(CannotRun, "has no voices/ef_dora.pt", Duty(language="es-MX"), **settings)
    await refused(BadInput, "does not know the language de", Duty(language="de"), **settings)


@pytest.mark.torch
async def test_a_device_that_is_not_there_is_an_error(settings):
    absent = "cuda" if sys.platform == "darwin" else "mps"
    await refused(CannotRun, f"{absent} was asked for, but PyTorch finds", **settings, device=absent)
