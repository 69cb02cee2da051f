import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from agentsim.errors import BadInput
from agentsim.runtime.caller_speech import accent_warnings, caller_scripts, synthesised_speech
from agentsim.scenarios.calls import REHEARSED_CALLS, CallScripts
from agentsim.scenarios.voices import caller_voices, usual_voices
from tests.playing import play, scenario


def test_audio_is_made_only_for_the_calls_that_a_run_can_reach(tmp_path):
    (tmp_path / "a.csv").write_text(
        "call,caller,agent\n" + "".join(f"{n},Line {n},Yes.\n" for n in range(1000))
    )
    settings = f"calls.dialogues={tmp_path / 'a.csv'}", "load={concurrency: 10, ramp: 0s}", "duration=20s"
    loaded = scenario(*settings)
    scripts, whole = caller_scripts(loaded, scripted=True, heard=True), CallScripts(loaded)
    started = max(turn.call for turn in play(*settings).turns) + 1
    assert started < len(scripts.lines) - REHEARSED_CALLS < 3 * started
    assert all(scripts.call(number) == whole.call(number) for number in range(-REHEARSED_CALLS, started))
    assert {scripts.call(number).turns[0].line for number in range(-100, 400)} == set(scripts.lines)


def test_callers_speak_the_scenarios_language_unless_voices_are_chosen():
    assert caller_voices(scenario("language=pt_PT")) == ("pt_PT-tugão-medium",)
    assert caller_voices(scenario("language=de-AT")) == ("de_DE-thorsten-medium", "de_DE-kerstin-low")
    chosen = scenario("language=de", "calls.voices=[en_GB-cori-high]")
    assert caller_voices(chosen) == ("en_GB-cori-high",)
    assert [warning.code for warning in accent_warnings(chosen, {"a line": "its audio"})] == [
        "caller_language"
    ]
    with pytest.raises(BadInput, match=r"no default voice in 'German'.*calls.voices"):
        caller_voices(scenario("language=German"))


def test_every_default_voice_is_in_pipers_list_under_its_language():
    listed = json.loads((files(pytest.importorskip("wyoming_piper")) / "voices.json").read_bytes())
    for tag, voices in usual_voices().items():
        assert {listed[voice]["language"]["family"] for voice in voices} == {tag[:2].replace("nb", "no")}


@pytest.mark.slow
def test_a_line_is_synthesised_once_whatever_other_lines_it_comes_with(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTSIM_CACHE", str(tmp_path))
    talks = [{"turns": [{"caller": text, "agent": "Yes."}]} for text in ("Hello there.", "Goodbye.")]
    loaded = scenario(f"calls.dialogues={json.dumps(talks)}", "calls.voices=[en_US-john-medium]")
    lines = CallScripts(loaded).lines
    first = synthesised_speech(loaded, lines[:1])[lines[0]]
    [clip] = tmp_path.glob("*/*.wav")
    written = clip.stat().st_mtime_ns
    assert np.array_equal(synthesised_speech(loaded, lines)[lines[0]].samples, first.samples)
    assert (clip.stat().st_mtime_ns, len(list(tmp_path.glob("*/*.wav")))) == (written, 2)
    assert 0.3 < first.seconds < 2


def test_the_manual_lists_the_languages_that_have_voices():
    page = (Path(__file__).parents[2] / "docs/calls.md").read_text()
    assert [tag for tag in usual_voices() if f"`{tag}`" not in page] == []
