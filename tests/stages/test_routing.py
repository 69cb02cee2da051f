"""On the example, whose first sentence is ready at 670 ms and its second at 710."""

import json

import pytest

from agentsim.cli.options import scenario_from
from agentsim.errors import BadInput, CannotRun
from agentsim.reports.run_summary import run_details
from tests.playing import dialogue, play, scenario, together

FIRST = "It left on Tuesday."
ENGINES = (
    "engines.voice={kind: modelled, stage: tts, fixed: 500ms, slots: 1}",
    "engines.quick={kind: modelled, stage: tts, fixed: 50ms}",
    "engines.clone={kind: modelled, stage: tts, fixed: 2s, slots: 1}",
)


def routed(*settings, **policy):
    return play(*ENGINES, f"tts={json.dumps({'engine': 'voice'} | policy)}", *settings)


def dialogues(*calls):
    """One call after another, each a kind and its only reply."""
    listed = [
        {"kind": kind, "turns": [{"caller": "Hi", "agent": say, "duration": "2s"}]} for kind, say in calls
    ]
    return f"calls.dialogues={json.dumps(listed)}", "calls.order=listed", f"load.total_calls={len(calls)}"


def test_each_kind_of_call_has_its_engine():
    played = routed(
        *dialogues(("menu", "Yes."), ("agent", "Yes."), (None, "Yes.")), by_kind={"Menu": "quick"}
    )
    assert played.silences == [640, 1090, 1090]
    routing = played.result["routing"]
    assert {name: voice["share"] for name, voice in routing["voices"].items()} == {
        "quick": 0.3333,
        "voice": 0.6667,
    }
    assert routing["kinds"]["menu"]["silence_ms"]["p50"] == 640


def test_a_phrase_plays_at_once_in_the_voice_that_rendered_it_before_the_run():
    played = routed(cache={"phrases": [f"Hello.  {FIRST}"], "render_with": "clone"})
    assert played.silences == [670]
    routing = played.result["routing"]
    assert routing["cache"]["hit_rate"] == 0.5 and routing["cache"]["rendering_ms"] == 4000
    assert routing["changed_voice"] == 1 and routing["voices"]["clone"]["cached_sentences"] == 1
    assert {name: one["requests"] for name, one in played.result["engines"].items()} == {
        "ear": 1,
        "brain": 1,
        "voice": 1,
    }


def test_phrases_in_the_live_voice_are_no_change_of_voice():
    assert routed(cache={"phrases": [FIRST]}).result["routing"]["changed_voice"] == 0


def test_an_engine_that_only_renders_phrases_needs_no_memory_beside_the_others():
    placed = [f"engines.{name}.{key}" for name in ("voice", "clone") for key in ("device=gpu", "memory=3GB")]
    settings = (*placed, "devices.gpu={kind: gpu, memory: 4GB}")
    cache = {"phrases": [FIRST], "render_with": "clone"}
    assert routed(*settings, cache=cache).silences == [670]
    assert routed(*settings, cache=cache | {"learn": 5}).result["verdict"] == "does_not_fit"
    assert routed(*settings, "engines.clone.memory=5GB", cache=cache).result["verdict"] == "does_not_fit"


def test_a_learning_cache_keeps_the_most_recently_played():
    played = routed(
        *dialogues(*[(None, say) for say in ("A.", "B.", "A.", "C.", "A.", "B.")]), cache={"learn": 2}
    )
    assert played.silences == [1090, 1090, 590, 1090, 590, 1090]
    assert [played.result["routing"]["cache"][key] for key in ("learned", "evicted", "hits")] == [2, 2, 2]
    assert "replayed_cache_hits" not in played.warnings


@pytest.mark.parametrize("cache", [{"learn": 10}, {"learn": 10, "render_with": "clone"}])
def test_playing_one_dialogue_again_gives_no_hits(cache):
    played = routed("load.total_calls=4", cache=cache)
    assert played.silences == [1170] * 4
    assert (played.result["routing"]["cache"]["hits"], played.result["routing"]["background"]) == (0, None)


def test_a_sentence_that_recurs_within_a_dialogue_is_a_hit():
    assert routed(dialogue("Yes.", "Yes."), cache={"learn": 10}).silences == [1090, 590]


def test_the_baseline_teaches_the_cache_nothing():
    assert routed("baseline=true", cache={"learn": 10}).silences == [1170]


def test_a_sentence_that_recurs_is_rendered_in_the_background_for_later_calls():
    played = routed(*dialogues(*[(None, "Yes.")] * 3), cache={"learn": 5, "render_with": "clone"})
    assert [(turn.jobs[-1].engine, turn.jobs[-1].cached) for turn in played.turns] == [
        ("voice", False),
        ("voice", False),
        ("clone", True),
    ]
    assert played.result["routing"]["background"]["engines"]["clone"]["renderings"] == 1


def test_work_that_has_waited_too_long_overflows():
    played = routed(*together(3), dialogue("Yes."), overflow={"engine": "quick", "after": "700ms"})
    assert played.silences == [1090, 1590, 590 + 700 + 50]
    result = played.result
    assert result["routing"]["overflowed"] == 1
    assert result["breakdown_ms"]["tts_queue"] == (500 + 700) / 3
    assert (result["engines"]["voice"]["requests"], result["engines"]["voice"]["cancelled"]) == (2, 0)
    assert result["engines"]["quick"]["first_audio_ms"]["p50"] == pytest.approx(750, abs=1)


@pytest.mark.parametrize(("stay", "voices"), [(False, ["quick", "voice"]), (True, ["quick", "quick"])])
def test_a_reply_that_overflowed_may_stay_in_its_new_voice(stay, voices):
    calls = dialogues((None, "Yes. No."), (None, "Yes. " + "Very " * 90 + "well."))
    played = routed(*calls, *together(2), overflow={"engine": "quick", "after": "100ms", "stay": stay})
    second = next(turn for turn in played.turns if turn.call == 1)
    assert [job.engine for job in second.jobs if job.audio] == voices
    assert played.result["routing"]["changed_voice"] == (not stay)


def test_a_reply_that_stays_in_its_new_voice_passes_over_the_cache():
    overflow = {"engine": "quick", "after": "100ms", "stay": True}
    played = routed(*together(2), dialogue("Yes. No."), overflow=overflow, cache={"phrases": ["No."]})
    voices = {turn.call: [job.engine for job in turn.jobs if job.audio] for turn in played.turns}
    assert voices == {0: ["voice", "voice"], 1: ["quick", "quick"]}


def test_a_phrase_that_never_comes_ends_the_run_before_it_begins():
    with pytest.raises(CannotRun, match=r"phrase 'No\.': clone had not finished in 150 s"):
        routed("engines.clone.fixed=1h", cache={"phrases": ["No."], "render_with": "clone"})


def test_by_deadline_a_first_sentence_goes_before_one_whose_caller_has_audio_left():
    def silences(order):
        long = dialogue("It left the warehouse on Tuesday. " * 3)
        return routed("load={arrivals: [0s, 100ms, 700ms]}", long, order=order).silences

    # The first call's second sentence is queued at 1210 ms, before the third call's first at 1410.
    assert silences("arrival") == [1210, 1610, 2010]
    assert silences("deadline") == [1210, 1610, 1510]


def test_by_deadline_a_caller_about_to_run_dry_goes_before_a_later_first_sentence():
    played = routed("load={arrivals: [0s, 100ms, 900ms]}", dialogue("Ok. Ok."), order="deadline")
    first, _, third = sorted(played.turns, key=lambda turn: turn.call)
    assert first.jobs[-1].started < third.jobs[2].started


def test_background_rendering_shows_what_it_costs_the_live_calls():
    placed = (
        "engines.voice.device=gpu",
        "engines.clone.device=gpu",
        "devices.gpu={kind: gpu, sharing: sliced}",
    )
    settings = (*placed, "engines.clone.fixed=20s", "load.total_calls=40", dialogue("Yes."))
    played = routed(*settings, background={"engine": "clone", "pause": "20s"})
    background = played.result["routing"]["background"]
    assert background["during"]["silence_ms"]["p50"] == 1590
    assert background["otherwise"]["silence_ms"]["p50"] == 1090
    assert background["busy"] == pytest.approx(0.55, abs=0.05)
    assert played.result["engines"]["clone"]["device_busy"] > 0.3
    assert "during background rendering" in str(run_details(played.typed))


def test_background_work_that_takes_no_time_does_not_stop_the_clock():
    assert routed(background={"engine": "0ms"}).silences == [1170]


def test_overflow_from_an_engine_with_no_queue_is_warned_of():
    assert "quick" in routed(engine="quick", overflow={"engine": "voice"}).warnings["no_queue_to_route"]


def test_a_policy_is_predicted_with_a_profiles_engines():
    policy = "{engine: kokoro, cache: {phrases: [Of course.], render_with: xtts}, overflow: {engine: piper}}"
    result = play("duration=20s", f"tts={policy}", bundled="callcenter", profile="m5-max").result
    assert list(result["engines"]) == ["whisper", "smollm", "kokoro", "piper"]
    assert result["routing"]["cache"]["phrases"] == 1


def test_set_turns_a_name_into_a_policy_and_a_name_replaces_one():
    policy = scenario("tts.overflow.engine=piper").tts
    assert (policy.engine, policy.overflow.engine) == ("voice", "piper")
    assert scenario("tts.overflow.engine=piper", "tts=kokoro").resolved()["tts"] == "kokoro"


def test_set_builds_on_the_engine_that_the_tts_option_names():
    policy = scenario_from("callcenter", ["tts.overflow.engine=piper"], tts="kokoro").tts
    assert policy.label == "kokoro + overflow to piper"


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"overflow": {"engine": "pipr"}}, "tts.overflow.engine: unknown engine 'pipr'; did you mean piper"),
        ({"overflow": {"engine": "ear"}}, "ear is an engine for asr"),
        ({"by_kind": {"menu": "quick"}}, "no dialogue has `kind: menu`"),
        ({"cache": {"render_with": "clone"}}, "tts.cache.phrases: is missing"),
        ({"overfow": {}}, "did you mean overflow"),
    ],
)
def test_a_wrong_policy_is_named(policy, message):
    with pytest.raises(BadInput, match=message):
        routed(**policy)
