import json

import pytest

from agentsim.errors import BadInput
from agentsim.profiles.files import load_profile
from agentsim.profiles.predict import predicted_setup
from agentsim.runtime.setup import RunSetup
from agentsim.scenarios.calls import CallScripts
from agentsim.scenarios.loading import bundled_folder, load_scenario
from tests.playing import EXAMPLE, play, scenario


def refusal(*settings, text=EXAMPLE):
    with pytest.raises(BadInput) as caught:
        RunSetup.of(scenario(*settings, text=text))
    return str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("warmup:", "warmpu:", 2, "did you mean warmup?"),
        ("ramp:", "rmap:", 4, "did you mean ramp?"),
        ("duration: 2s", "duraton: 2s", 10, "did you mean duration?"),
        ("per_char", "per_chr", 17, "did you mean per_char?"),
        ("warmup: 0s", "warmup: 10", 2, "has no unit; write it like 300ms"),
        ("warmup: 0s", "warmup: 1,5s", 2, "a point for decimals"),
        ("fixed: 150ms", "fixed: -150ms", 15, "is negative"),
        ("concurrency: 1", "concurrency: -1", 4, "greater than or equal to 1"),
        ("concurrency: 1", "concurrency: 1000000", 4, "less than or equal to 20000"),
        ("concurrency: 1", "concurrency: 1, arrival_rate: 1/s", 4, "remove one of them"),
        ("tts: voice", "tts: pipr", 13, "did you mean piper?"),
        ("tts: voice", "tts: ear", 13, "is an engine for asr"),
        ("tts: voice", "tts: none", 13, "cannot be left out"),
        ("llm: brain", "llm: 400", 12, "has no unit"),
        ("kind: modelled, stage: tts", "kind: pipper", 17, "did you mean piper?"),
        ("kind: modelled, stage: tts", "kind: modelled", 17, "needs its stage"),
        ("stage: tts", "stage: tts, device: gpu", 17, "not under `devices`"),
        ("duration: 2s", "audio: gone.wav", 10, "there is no file"),
        ("calls:\n", "calls:\n  system_prompt: {file: gone.txt}\n", 6, "there is no file"),
        ("          agent: It left on Tuesday. It arrives tomorrow.\n", "", 8, "agent: is missing"),
        ("baseline: false", "baseline:", 3, "is empty"),
        ("baseline: false", "name: again", 3, "given twice"),
        ("caller: Where is", "caller: Tell me: where is", 8, "not valid YAML"),
        ("engines:\n", "engines:\n  spare: {kind: piper, thraeds: 2}\n", 15, "did you mean threads?"),
    ],
)
def test_a_fault_is_named_with_its_file_line_and_fix(old, new, line, words):
    assert old in EXAMPLE
    message = refusal(text=EXAMPLE.replace(old, new, 1))
    assert f"example.yaml:{line}: " in message
    assert words in message


def test_a_fault_on_the_command_line_names_the_option():
    assert refusal("load.concurency=2").startswith(
        "--set: load.concurency: unknown key; did you mean concurrency?"
    )
    assert "dotted.key=value" in refusal("seed")
    assert "has no entry '3'" in refusal("calls.dialogues.3.turns=[]")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "- a list",
        "a: " + "[" * 100_000,
        "a: &a [*a]",
        "a: &a {<<: *a}",
        "a: \x01",
        "x0: &x0 [a, a]\n" + "".join(f"x{n}: &x{n} [{f'*x{n - 1}, ' * 9}]\n" for n in range(1, 12)),
    ],
    ids=["empty", "list", "deep", "cycle", "merge cycle", "control", "aliases"],
)
def test_what_is_no_scenario_is_refused(text):
    assert "example.yaml:" in refusal(text=text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = EXAMPLE.replace("Where is my order?", "Où est ma commande à 5 €?")
    (tmp_path / "saved.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load_scenario(tmp_path / "saved.yaml").resolved() == scenario(text=text).resolved()


def test_an_old_code_page_is_recognised_and_named(tmp_path):
    words = "Здравствуйте, когда приедет курьер? Я жду свой заказ уже вторую неделю."
    (tmp_path / "saved.yaml").write_bytes(EXAMPLE.replace("Where is my order?", words).encode("cp1251"))
    loaded = load_scenario(tmp_path / "saved.yaml")
    assert loaded.calls.dialogues[0].turns[0].caller == words
    assert "read as Windows-1251" in loaded.origin.place.read[0]


def test_aliases_may_not_expand_to_more_text_than_a_file_may_hold():
    assert "over the limit of 20 MB" in refusal(text=f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 2001}]")


def test_a_scenario_pasted_from_a_page_reads_like_a_typed_one():
    pasted = "```yaml\n" + EXAMPLE.replace("  ", "\xa0\xa0").replace("warmup: ", "warmup:\xa0") + "```\n"
    assert scenario(text=pasted).resolved() == scenario().resolved()


@pytest.mark.parametrize("words", ["No", "10:30", "007", "3.50", "true", "2026-03-04"])
def test_a_callers_unquoted_words_stay_words(words):
    assert (
        scenario(text=EXAMPLE.replace("Where is my order?", words)).calls.dialogues[0].turns[0].caller
        == words
    )


@pytest.mark.parametrize("written", ["1.2 s", "1200ms", "1200 MS", "0.02min"])
def test_a_duration_may_be_spelt_in_several_ways(written):
    assert scenario(f"warmup={written}").warmup == pytest.approx(1.2)


def test_an_override_replaces_its_rival_and_keeps_text_whole():
    changed = scenario(
        "load.arrival_rate=12/min", "turns=5", "calls.system_prompt=Rule: be #1", bundled="callcenter"
    )
    assert (changed.load.concurrency, changed.load.arrival_rate) == (None, pytest.approx(0.2))
    assert (changed.duration, changed.calls.system_prompt) == (None, "Rule: be #1")


def test_unsetting_the_long_wait_switches_a_presets_off():
    preset = "turn_taking.preset=pipecat"
    assert scenario(preset).turn_taking.long_wait.share == 0.25
    assert scenario(preset, "turn_taking.long_wait=null").turn_taking.long_wait.share == 0
    # In a file, an empty key may be a slip, and would flatter the agent.
    assert "long_wait: is empty" in refusal(text=f"{EXAMPLE}turn_taking: {{preset: pipecat, long_wait: }}")


def test_a_key_that_is_unset_has_its_default_or_its_presets_value():
    text = f"{EXAMPLE}slo: {{silence_p95: 1s}}\nturn_taking: {{preset: pipecat, endpointing: 1s}}"
    keys = "slo", "baseline", "load.ramp", "turn_taking.endpointing", "turn_taking.asr_after"
    unset = scenario(*(f"{key}=null" for key in keys), text=text)
    assert (unset.slo.silence_p95, unset.baseline, unset.load.ramp) == (None, True, 10)
    assert (unset.turn_taking.endpointing, unset.turn_taking.asr_after) == (pytest.approx(0.43), None)
    assert "calls: is missing" in refusal("calls=null")
    assert "did you mean baseline?" in refusal("baselin=null")


def test_paths_are_relative_to_the_file_that_names_them(tmp_path):
    (tmp_path / "talk").mkdir()
    (tmp_path / "talk/hi.wav").touch()
    (tmp_path / "talk/all.yaml").write_text(
        "dialogues:\n- turns: [{caller: Hi, agent: Hello, audio: hi.wav}]"
    )
    (tmp_path / "prompt.txt").write_text("Be brief.\n")
    (tmp_path / "s.yaml").write_text("calls: {dialogues: talk/all.yaml, system_prompt: {file: prompt.txt}}")
    calls = load_scenario(tmp_path / "s.yaml").calls
    assert (calls.system_prompt, calls.dialogues[0].turns[0].audio) == ("Be brief.", tmp_path / "talk/hi.wav")
    with pytest.raises(BadInput, match=r"hi\.wav: cannot be read as audio"):
        RunSetup.of(load_scenario(tmp_path / "s.yaml"))


def test_a_results_scenario_plays_the_same_run_again():
    settings = "calls.think_time={median: 600ms, p95: 2s}", "engines.ear.jitter=20%", "load.total_calls=9"
    assert play(text=json.dumps(scenario(*settings).resolved())).silences == play(*settings).silences


def test_a_results_scenario_holds_no_secret():
    url = "http://me:hunter2@127.0.0.1:9/v1?key=swordfish"
    server = f"engines.far={{kind: openai-llm, url: '{url}', api_key_env: sk-1}}"
    shown = scenario(server).resolved()["engines"]["far"]
    assert shown == {"kind": "openai-llm", "url": "http://127.0.0.1:9/v1", "api_key_env": "***"}


@pytest.mark.parametrize("path", sorted(bundled_folder().glob("*.yaml")), ids=lambda path: path.stem)
def test_every_bundled_scenario_is_sound_and_found_by_name_from_anywhere(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    card = load_profile("l40s")
    assert predicted_setup(load_scenario(path.stem, devices=card.devices), card).fits
    assert load_scenario(f"scenarios/{path.name}").name == path.stem


def test_callcenter_has_varied_calls_and_a_bounded_pool_of_callers():
    scripts = CallScripts(load_scenario("callcenter"))
    calls = [scripts.call(number) for number in range(500)]
    turns = [turn for call in calls for turn in call.turns]
    assert len({call.turns[0].line.text for call in calls[:24]}) >= 20
    assert {len(call.turns) for call in calls} == {3, 4, 5, 6}
    assert {turn.line for turn in turns} == set(scripts.lines)
    assert len({turn.reply for turn in turns}) > 2 * len(scripts.lines)
    assert not any("{" in turn.reply + turn.line.text for turn in turns)


@pytest.mark.parametrize(
    "setting",
    [
        "seed=1",
        "calls.think_time=9s",
        "calls.dialogues.0.turns.0.agent=Soon.",
        "turn_taking.greeting=Hello.",
        "turn_taking.tool_calls.share=100%",
        "turn_taking.barge_in.share=100%",
    ],
)
def test_runs_share_their_calls_unless_a_setting_changes_them(setting):
    CallScripts(scenario()).call(0)  # a call is kept only once it recurs
    call = CallScripts(scenario()).call(0)
    assert CallScripts(scenario("load.concurrency=9", "turn_taking.endpointing=1s")).call(0) is call
    assert CallScripts(scenario(setting)).call(0) != call


def test_a_slot_keeps_its_value_through_a_call_and_other_braces_are_text():
    talk = 'calls.dialogues=[{turns: [{caller: "{name} in {city}", agent: "{name} in {city} {x}"}]}]'
    [turn] = CallScripts(scenario(talk, "calls.slots.city=[Graz, Linz]")).call(3).turns
    assert turn.reply == turn.line.text + " {x}"
    assert turn.line.text.endswith(("in Graz", "in Linz")) and "{" not in turn.line.text


def test_an_override_reaches_into_a_file_of_dialogues():
    dialogues = scenario("calls.dialogues.1.turns.0.agent=Hi", bundled="callcenter").calls.dialogues
    assert (len(dialogues), dialogues[1].turns[0].agent) == (24, "Hi")


@pytest.mark.parametrize("path", ["x" * 300, "~nobody-here/talk.yaml"], ids=["too long", "no such home"])
def test_a_path_that_cannot_exist_is_refused(path):
    assert refusal(f"calls.dialogues={path}").startswith("--set: calls.dialogues: ")
