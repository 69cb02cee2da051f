"""The ranking rule, on voices that no source file has heard of."""

from dataclasses import replace

import pytest

from agentsim.engines.interface import About
from agentsim.engines.resolved import engine_refs, resolve
from agentsim.errors import BadInput
from agentsim.planning.executor import Budget
from agentsim.planning.recommend.ratings import Ratings
from agentsim.planning.run_spec import RunSpec
from agentsim.scenarios.loading import load_scenario
from tests.engines.beeper import Beeper
from tests.planning.recommend.asking import advise
from tests.playing import scenario

CPU = "devices.cpu={kind: cpu, cores: 4, memory: 4GB}"
ONE_LINE = "calls.dialogues=[{turns: [{caller: Paid?, agent: It is due on Monday., duration: 1s}]}]"


def test_with_no_other_requirement_the_quickest_voice_wins(tmp_path):
    advice = advise(tmp_path)
    assert advice.summary["answer"] == (
        "Use plain for 1 call: as predicted, 95% of turns are answered within 400 ms (limit 1.00 s)."
    )
    assert advice.lost["warm"] == "slower"
    assert "--naturalness 9" in advice.warnings["more_natural_voice"]


def test_the_quickest_voice_that_is_natural_enough_wins(tmp_path):
    advice = advise(tmp_path, naturalness=7)
    assert (advice.summary["choice"], advice.lost["plain"]) == ("warm", "naturalness")


def test_a_voice_that_needs_a_cache_loses_to_one_that_does_not_though_it_is_then_quicker(tmp_path):
    advice = advise(tmp_path, naturalness=7)
    assert advice.lost["mimic + cache"] == "routing"
    assert [point["silence_ms"]["p95"] for point in advice.summary["points"]] == [600, 300]


def test_a_cloned_voice_speaks_live_where_it_can(tmp_path):
    advice = advise(tmp_path, "engines.mimic.fixed=600ms", clone=True, mixed_voices=True)
    assert (advice.summary["choice"], advice.first["cloned_share"]) == ("mimic", 1)
    assert advice.lost["plain + mimic cache"] == "cloning"
    assert "non_commercial" in advice.warnings


def test_the_scenarios_own_phrases_are_the_ones_rendered_and_their_share_is_told(tmp_path):
    own = "tts.cache.phrases=[It comes on Monday.]", "calls.order=listed"
    advice = advise(tmp_path, *own, clone=True, mixed_voices=True)
    assert advice.summary["choice"] == "plain + mimic cache"
    assert advice.first["cloned_share"] == pytest.approx(19 / (11 + 19 + 11 + 20), abs=0.001)
    assert advice.summary["answer"].endswith(
        "Only 31% of the speech is in the cloned voice. The voice changes inside 50% of replies. "
        "The licence of mimic does not allow commercial use."
    )
    assert load_scenario(advice.folder / "scenario.yaml").tts.cache.phrases == ["It comes on Monday."]


def test_the_voice_changes_inside_a_reply_only_where_that_is_allowed(tmp_path):
    advice = advise(tmp_path, "tts.cache.phrases=[It comes on Monday.]", clone=True)
    assert (advice.summary["choice"], advice.lost) == (
        None,
        {"plain + cache": "cloning", "warm + cache": "cloning", "mimic + cache": "slo"},
    )
    assert "--mixed-voices" in advice.summary["candidates"][-1]["lost"]["message"]


def test_the_greeting_is_in_the_cloned_voice_too(tmp_path):
    own = "tts.cache.phrases=[It comes on Monday.]", "turn_taking.greeting=Hello there. This is the shop."
    advice = advise(tmp_path, *own, clone=True, mixed_voices=True)
    routing = load_scenario(advice.folder / "scenario.yaml").tts
    assert (routing.engine, routing.cache.render_with) == ("plain", "mimic")
    assert routing.cache.phrases == ["It comes on Monday.", "Hello there.", "This is the shop."]


def test_a_greeting_that_cannot_be_rendered_beforehand_needs_a_voice_that_clones_live(tmp_path):
    advice = advise(tmp_path, "turn_taking.greeting=Hello {name}.", clone=True, mixed_voices=True)
    assert (advice.first["engine"], advice.lost["plain"]) == ("mimic", "cloning")


def test_no_kind_of_call_keeps_a_voice_that_is_not_cloned(tmp_path):
    routed = "calls.dialogues.0.kind=menu", "tts.by_kind={menu: warm}", "engines.mimic.fixed=200ms"
    assert advise(tmp_path, *routed, clone=True).first["speech"] == {"mimic": 1}


def test_when_nothing_fits_each_single_change_that_would_is_named(tmp_path):
    brains = [
        f"engines.{name}={{kind: modelled, stage: llm, fixed: {ms}ms}}"
        for name, ms in (("big", 200), ("small", 10))
    ]
    tool = "turn_taking.tool_calls={share: 100%, delay: 400ms}"
    advice = advise(tmp_path, ONE_LINE, *brains, "llm=big", tool, voices=["plain"])
    assert advice.summary["points"][0]["silence_ms"]["p95"] == 1200
    # 200 ms of endpointing would give 1,100 ms, so it is not offered.
    assert {one["key"]: one["silence_ms"] for one in advice.summary["changes"]} == {
        "turn_taking.tool_calls.filler": 600,
        "llm": 820,
        "slo.silence_p95": 1200,
    }
    assert "It would fit with a filler while tools run, or with small as the LLM" in advice.summary["answer"]


def test_when_the_requirements_rule_out_every_voice_each_gets_its_reason(tmp_path):
    advice = advise(tmp_path, clone=True, commercial=True)
    assert advice.lost == {"plain": "cloning", "warm": "cloning", "mimic": "licence"}
    assert advice.summary["answer"].startswith("Nothing fits")
    assert (advice.summary["choice"], advice.summary["scenario_file"]) == (None, None)


def test_what_is_not_known_does_not_count_as_good_enough(tmp_path):
    ratings = "plain: {naturalness: 9}\nwarm: {commercial: true}"
    advice = advise(tmp_path, ratings=ratings, voices=["plain", "warm"], naturalness=1, commercial=True)
    assert advice.lost == {"plain": "licence", "warm": "naturalness"}


def test_replicas_are_added_while_requests_wait_for_one(tmp_path):
    voice = "engines.plain={kind: modelled, stage: tts, fixed: 400ms, slots: 1, device: cpu}"
    advice = advise(tmp_path, CPU, voice, "load.concurrency=4", voices=["plain"])
    assert advice.first["settings"]["plain"]["replicas"] == 4
    assert advice.summary["points"][0]["silence_ms"]["p95"] == 700


def test_every_core_gets_a_replica_where_doubling_would_stop_short(tmp_path):
    voice = "engines.plain={kind: modelled, stage: tts, fixed: 600ms, slots: 1, device: cpu}"
    crowd = "load={concurrency: 19}", "calls.think_time={median: 1s, p95: 2s}", "warmup=null", "turns=400"
    three = "devices.cpu={kind: cpu, cores: 3}", "slo.silence_p95=2s"
    advice = advise(tmp_path, ONE_LINE, voice, *crowd, *three, voices=["plain"])
    assert (advice.summary["verdict"], advice.first["settings"]["plain"]["replicas"]) == ("pass", 3)


def test_the_winner_is_played_again_on_a_seed_that_the_search_did_not_use(tmp_path):
    summary = advise(tmp_path, "seed=4").summary
    assert (summary["points"][0]["scenario"]["seed"], summary["fresh_seed"]["scenario"]["seed"]) == (4, 7923)
    assert summary["fresh_seed"]["verdict"] == "pass"


def test_a_winner_that_passed_only_by_its_seeds_luck_loses(tmp_path, monkeypatch):
    def unlucky_on_any_other_seed(spec, *watching):
        if spec.experiment.scenario.seed:
            spec = replace(spec, experiment=spec.experiment.with_changes({"engines.plain.fixed": "2s"}))
        return play(spec, *watching)

    play = RunSpec.play
    monkeypatch.setattr(RunSpec, "play", unlucky_on_any_other_seed)
    advice = advise(tmp_path, ONE_LINE, voices=["plain", "warm"])
    assert (advice.summary["choice"], advice.lost) == ("warm", {"plain": "slo"})


def test_replicas_are_given_up_to_fit_the_memory(tmp_path):
    voice = "engines.plain={kind: modelled, stage: tts, slots: 1, device: cpu, memory: 1GB, replicas: 4}"
    advice = advise(tmp_path, CPU, voice, voices=["plain"], memory_mb=2500)
    assert (advice.summary["choice"], advice.first["settings"]["plain"]["replicas"]) == ("plain", 2)


def test_a_sentence_too_short_to_cover_the_next_is_joined_to_it(tmp_path):
    stutters = "calls.dialogues=[{turns: [{caller: Paid?, agent: No. It is due on Monday., duration: 1s}]}]"
    advice = advise(tmp_path, stutters, "slo.underrun_rate=10%", voices=["warm"])
    assert (advice.summary["verdict"], advice.first["shortest_sentence"]) == ("pass", 10)


@pytest.mark.parametrize(
    ("naturalness", "mixed", "choice"),
    [(5, True, "warm + overflow to plain"), (7, True, None), (5, False, None)],
)
def test_a_plainer_voice_takes_the_overflow_only_if_allowed_and_natural(tmp_path, naturalness, mixed, choice):
    crowded = "engines.warm.slots=1", "load.concurrency=14", "calls.think_time={median: 1s, p95: 2s}"
    advice = advise(
        tmp_path, ONE_LINE, *crowded, voices=["warm", "plain"], naturalness=naturalness, mixed_voices=mixed
    )
    assert advice.summary["choice"] == choice


def test_an_undecided_verdict_is_run_for_longer(tmp_path):
    advice = advise(tmp_path, ONE_LINE, "slo.underrun_rate=0.5%", voices=["plain"], own_length=False)
    assert advice.summary["verdict"] == "pass"
    assert advice.summary["points"][0]["turns"]["scored"] > 600


def test_a_spent_budget_still_gives_an_answer_and_says_what_was_not_run(tmp_path):
    advice = advise(tmp_path, budget=Budget(1e-9))
    assert (advice.summary["choice"], advice.lost) == ("plain", {"warm": "not_run", "mimic": "not_run"})
    assert "search_cut_short" in advice.warnings
    assert "no time for warm, mimic" in advice.warnings["engines_left_out"]


def test_a_search_that_was_cut_short_does_not_claim_that_nothing_fits(tmp_path):
    summary = advise(tmp_path, voices=["mimic", "plain"], budget=Budget(1e-9)).summary
    assert (summary["verdict"], summary["closest"]) == ("inconclusive", "mimic")
    assert summary["answer"].startswith("The search ended early, with no fit for 1 call.")


@pytest.mark.parametrize(
    ("engine", "commercial"),
    [
        ("{kind: piper, voice: en_US-ljspeech-medium}", True),
        ("{kind: piper, voice: en_US-ryan-high}", None),
        ("{kind: estimated, stage: tts, model: hexgrad/Kokoro-82M}", True),
        ("{kind: estimated, stage: tts, model: xtts}", False),
        ("{kind: estimated, stage: tts, model: magpie}", None),
        ("{kind: xtts, model: mine/tuned}", False),
        ("{kind: 'tests.planning.recommend.test_choice:Studious'}", None),
    ],
)
def test_a_voice_is_commercial_only_where_its_terms_are_known(engine, commercial):
    loaded = scenario(f"engines.voice={engine}")
    assert Ratings().traits(resolve(loaded, engine_refs(loaded)[-1])).commercial is commercial


class Studious(Beeper):
    about = About(licence="for academic use")


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"ratings": "plain: {naturalness: 11}"}, r"ratings.yaml:1: plain.naturalness: .* 10"),
        ({"ratings": "plian: {naturalness: 1}"}, "did you mean plain"),
        ({"ratings": "- plain"}, "ratings go by engine"),
        ({"voices": ["wram"]}, "--tts: unknown engine 'wram'; did you mean warm"),
        ({"voices": ["whisper"]}, "not a TTS engine"),
        ({"confirm": True}, "nothing to measure"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, asked, words):
    with pytest.raises(BadInput, match=words):
        advise(tmp_path, **asked)
    assert not (tmp_path / "out").exists()
