import json

import pytest

from agentsim.errors import BadInput
from agentsim.runtime.caller_speech import dialogue_warnings
from agentsim.scenarios.calls import CallScripts
from agentsim.scenarios.loading import Override, with_changes
from tests.playing import play, scenario

CALLS = [
    [("Hi, my café bill is wrong.", "Sorry. Which one?"), ("No", "Fine.")],
    [("10:30", "Booked for 10:30.")],
]
CLEAN = [{"turns": [{"caller": caller, "agent": agent} for caller, agent in call]} for call in CALLS]
SAID = [
    (number, role, text)
    for number, call in enumerate(CALLS, 1)
    for pair in call
    for role, text in zip(("user", "assistant"), pair, strict=True)
]
CHATS = [[{"role": role, "content": text} for own, role, text in SAID if own == call] for call in (1, 2)]


def json_lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def as_text(line, between="\n"):
    return between.join("".join(line.format(r, t) + "\n" for n, r, t in SAID if n == call) for call in (1, 2))


FORMATS = {
    "speakers.csv": "call_id,speaker,text\n" + "".join(f'{n},{role},"{text}"\n' for n, role, text in SAID),
    "semicolons.csv": "Export; März\n\nConversation ID;Time;ROLE;Utterance;Duration\n"
    + "".join(f"{n};09:00;{role.title()};{text};245\n;;;;\n" for n, role, text in SAID),
    "newest-first.csv": "call,timestamp,speaker,text\n"
    + "".join(
        f'{n},2026-03-01 09:00:0{at},{role},"{text}"\n'
        for at, (n, role, text) in sorted(enumerate(SAID), key=lambda row: (row[1][0], -row[0]))
    ),
    "bare-id.csv": "id,speaker,text\n" + "".join(f'{n},{role},"{text}"\n' for n, role, text in SAID),
    "named.txt": as_text("Dana Wu ({}): {}"),
    "merged-cells.tsv": "Call\tCustomer\tBot\n1\t{}\t{}\n\t{}\t{}\n2\t{}\t{}\n".format(
        *(t for *_, t in SAID)
    ),
    "spreadsheet.txt": "call\tspeaker\ttext\n" + "".join(f"{n}\t{role}\t{text}\n" for n, role, text in SAID),
    "chats.jsonl": json_lines({"id": 1, "messages": chat} for chat in CHATS),
    "lists.jsonl": json_lines(CHATS),
    "utterances.jsonl": json_lines({"callId": n, "Speaker": role, "text": text} for n, role, text in SAID),
    "own.jsonl": json_lines(CLEAN),
    "own.json": json.dumps({"dialogues": CLEAN}, indent="\t"),
    "chats.json": json.dumps(
        [{"conversations": [{"from": m["role"], "value": m["content"]} for m in c]} for c in CHATS]
    ),
    "parts.json": json.dumps(
        [
            [m | {"content": [{"type": "text", "text": word} for word in m["content"].split()]} for m in c]
            for c in CHATS
        ]
    ),
    "chats.yaml": "".join(
        "- messages:\n" + "".join(f"  - role: {m['role']}\n    content: {m['content']}\n" for m in chat)
        for chat in CHATS
    ),
    "plain.txt": as_text("{}: {}").replace("user", "Caller").replace("assistant", "Agent"),
    "spaced.txt": as_text("{}: {}\n"),
    "times.txt": as_text("[00:01:02.5] {}: {}", "-----\n"),
    "times-after.txt": as_text("{} (9:05 AM): {}", "Call 2\n"),
    "dates.log": as_text("2026-03-01 09:00:01 - {}:{}"),
    "bold.md": "# Monday\n" + as_text("- **{}:** {}", "## Tuesday\n"),
    "names-above.txt": as_text("{} 0:07\n{}\n", "===\n"),
    "cells.csv": "id,transcript\n" + "".join(f'7,"{call}"\n' for call in as_text("{}: {}", "|").split("|")),
    "exports.json": json.dumps([{"transcript": call} for call in as_text("{}: {}", "|").split("|")]),
    "pasted.csv": "```csv\nfrom,call,user,agent\n"
    + "".join(f'+1555,{n},"{caller}",{agent}\n' for n, call in enumerate(CALLS) for caller, agent in call)
    + "```\n",
    "colours.json": json.dumps(CHATS).replace("caf\\u00e9", "\\u001b[32mcafe\\u0301\\u001b[0m"),
    "pairs.json": json.dumps({"train": [{"original": [list(m.values()) for m in c]} for c in CHATS]}),
    "by-id.json": json.dumps({f"call-{n}": {"log": chat} for n, chat in enumerate(CHATS)}),
    "lines.json": json.dumps([{"id": 1, "lines": [": ".join(m.values()) for m in c]} for c in CHATS]),
    "escaped.csv": "id,transcript\n"
    + "".join(f'7,"{call}"\n' for call in as_text("{}: {}", "|").replace("\n", "\\n").split("|")),
    "json-cells.csv": "id,transcript\n"
    + "".join('7,"{}"\n'.format(json.dumps(chat).replace('"', '""')) for chat in CHATS),
    "pandas.csv": "id,text\n" + "".join(f'7,"{chat}"\n' for chat in CHATS),
    "padded.txt": as_text("[00:04] {:<12}{}"),
    "dashes.txt": as_text("00:04 - {} - {}"),
    "table.md": as_text("| 00:04 | {} | {} |", "---\n"),
    "by-file.csv": "File name,speaker,transcript,ground truth\n"
    + "".join(f'{n}.wav,{role},misheard,"{text}"\n' for n, role, text in SAID),
    "brackets.txt": as_text("0:04 [{}] {}"),
    "corpus.json": json.dumps(CHATS).replace("assistant", "SYSTEM"),
    "webhooks.jsonl": json_lines(
        {"message": {"call": {"id": f"c{n}"}, "messages": chat[:so_far]}}
        for n, chat in enumerate(CHATS)
        for so_far in (2, 4, 4, 2)
    ),
    "by-speaker.csv": "call,time,speaker,text\n"
    + "".join(
        f'{n},{at}:05,{role},"{text}"\n'
        for at, (n, role, text) in sorted(enumerate(SAID), key=lambda row: row[1][:2])
    ),
    "wrapped.txt": as_text("{}: {}").replace("café ", "café\n  "),
}


@pytest.fixture
def read(tmp_path):
    def loaded(name, text, *settings, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return scenario(f"calls.dialogues={tmp_path / name}", *settings)

    return loaded


def dialogues(loaded):
    return loaded.resolved()["calls"]["dialogues"]


def notes(loaded, code="transcripts"):
    return " ".join(one.message for one in dialogue_warnings(loaded, heard=True) if one.code == code)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_dialogues_however_it_was_saved(read, name):
    for encoding, ending in ("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r"):
        loaded = read(name, FORMATS[name].replace("\n", ending), encoding=encoding)
        assert (dialogues(loaded), notes(loaded)) == (CLEAN, "")


def test_an_untidy_call_keeps_its_greeting_and_lines_and_says_what_cannot_be_played(read, tmp_path):
    text = (
        "Date: Monday\nKind: menu\nBot: Welcome.\nBot: Yes?\nCustomer: Um.\nCustomer: A {widget}, {{name}}.\n"
        "Agent 2:\nAgent 2: Sure.\nAgent (Dana): Done.\nCustomer: Bye.\n---\nBot: Anyone there?\n"
    )
    loaded = read("a.txt", text)
    call = CallScripts(loaded).call(0)
    assert (call.kind, call.greeting) == ("menu", "Welcome. Yes?")
    [turn] = call.turns
    assert (turn.line.text, turn.reply) == ("Um. A {widget}, {{name}}.", "Sure. Done.")
    for what, line in ("nobody's words", 1), ("empty utterances", 7), ("no reply", 10), ("answered", 12):
        assert f"{what} (1, first at {tmp_path}/a.txt:{line}" in notes(loaded)
    assert notes(with_changes(loaded, [Override.parse("seed=2")])) == notes(loaded)


def test_a_stray_empty_line_does_not_part_a_question_from_its_answer(read):
    assert dialogues(read("a.txt", FORMATS["plain.txt"].replace("No\n", "No\n\n"))) == CLEAN


def test_a_wrapped_line_that_looks_like_a_heading_is_speech(read):
    [dialogue] = dialogues(read("a.txt", "Caller: Should I\ncall 911\nAgent: Yes.\nCall 911."))
    assert dialogue["turns"] == [{"caller": "Should I call 911", "agent": "Yes. Call 911."}]


WITH_TOOLS = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Where is it?"}, {"type": "image_url"}]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "a"}]},
    {"role": "tool", "content": '{"day": "Friday"}'},
    {"role": "assistant", "content": "It comes on Friday."},
    {"role": "user", "content": 42},
    {"role": "assistant", "content": [{"type": "text", "text": "Wait."}, {"type": "tool_use"}]},
    {"role": "user", "content": [{"type": "tool_result", "content": "ok"}]},
    {"role": "assistant", "content": "Done."},
    {"role": "user", "content": "Thanks."},
    {"role": "assistant", "content": "Bye."},
]


def test_chat_messages_give_the_system_prompt_and_the_turns_that_call_tools(read):
    loaded = read("a.json", json.dumps(WITH_TOOLS), "turn_taking.tool_calls.delay=700ms")
    assert loaded.calls.system_prompt == "Be brief."
    assert [(turn.line.text, turn.reply, turn.tool) for turn in CallScripts(loaded).call(0).turns] == [
        ("Where is it?", "It comes on Friday.", pytest.approx(0.7)),
        ("42", "Wait. Done.", pytest.approx(0.7)),
        ("Thanks.", "Bye.", None),
    ]
    assert "not text (1, first at" in notes(loaded)
    assert "system prompt" not in notes(loaded)


def test_the_scenarios_own_prompt_wins_and_the_report_says_so(read):
    loaded = read("a.json", json.dumps(WITH_TOOLS), "calls.system_prompt=Mine")
    assert loaded.calls.system_prompt == "Mine"
    assert "differs from that in 1 of" in notes(loaded)


def test_a_results_scenario_holds_the_transcripts_and_loads_again(read):
    resolved = read("a.json", json.dumps(WITH_TOOLS).replace("Thanks.", "Thanks \\ud83d\\ude00")).resolved()
    assert scenario(text=json.dumps(resolved)).resolved() == resolved


def test_other_names_for_the_speakers_can_be_given(read):
    text = "Speaker 1: Hallo?\nSpeaker 2: Ja.\n"
    named = "calls.speakers={speaker 1: caller, SPEAKER_2: agent}"
    assert dialogues(read("a.txt", text, named)) == [{"turns": [{"caller": "Hallo?", "agent": "Ja."}]}]


def test_columns_give_a_calls_kind_and_a_turns_pause_and_recordings(read, tmp_path):
    for name in "a.wav", "b.wav":
        (tmp_path / name).touch()
    text = "speaker;text;kind;audio;think\nuser;One;menu;a.wav;\nuser;two;;b.wav;\nbot;Three;;bot.wav;1,2 s\n"
    audio = [str(tmp_path / "a.wav"), str(tmp_path / "b.wav")]
    turn = {"caller": "One two", "agent": "Three", "audio": audio, "think": "1.2s"}
    assert dialogues(read("a.csv", text)) == [{"kind": "menu", "turns": [turn]}]


def test_callers_lines_alone_are_turns_for_an_llm_to_answer(read):
    loaded = read("a.txt", "Caller: One.\nCaller: Two.\n")
    assert (dialogues(loaded), notes(loaded)) == ([{"turns": [{"caller": "One."}, {"caller": "Two."}]}], "")


def test_a_folder_or_a_list_is_read_in_order(tmp_path):
    for name in "10.txt", "2.txt", ".hidden.txt", "notes.pdf":
        (tmp_path / name).write_text(f"Caller: {name}\nAgent: Yes.")
    folder = scenario(f"calls.dialogues={tmp_path}")
    assert [dialogue.turns[0].caller for dialogue in folder.calls.dialogues] == ["2.txt", "10.txt"]
    assert "hold no call (1, first at" in notes(folder)
    listed = scenario(f"calls.dialogues=[{tmp_path}/2.txt, {tmp_path}/10.txt]")
    assert dialogues(listed) == dialogues(folder)


def test_a_run_of_transcripts_has_their_silences_and_their_warnings(tmp_path):
    (tmp_path / "a.txt").write_text(
        f"User: {'x' * 30}\nBot: It left on Tuesday. It arrives tomorrow.\nUser: Ta."
    )
    played = play(f"calls.dialogues={tmp_path / 'a.txt'}")
    assert played.silences == [788]
    assert "a.txt:3" in played.warnings["transcripts"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "speaker,text\nuser,Hi\nDana,Yes", r"a.csv:3: cannot tell whether 'Dana'.*calls.speakers"),
        ("a.csv", "speaker,text\nuser,Hi, you\nbot,Yes", r"a.csv:2: has more cells.*quotes"),
        ("a.csv", "call,speaker,kind\n1,caller,agent\n1,agent,agent", r"no header row"),
        ("a.csv", "a,b\nuser,Hi", r"no header row.*speaker and text, or caller and agent"),
        ("a.csv", "caller,agent,audio\nHi,Yes,x.wav", r"a.csv:2: .*there is no file"),
        ("a.csv", f"caller,agent\nHi,Yes\n{'x' * 20_001},No", r"a.csv:3: .*at most 20000 characters"),
        ("a.txt", "Caller: Hi\nAgent: Yes\nSupervisor: No", r"a.txt:3: cannot tell whether 'Supervisor'"),
        ("a.txt", "Dana: Hi\nLee: Yes", r"no caller's line in .*a.txt.*calls.speakers"),
        ("a.txt", "Agent: Hello?", r"no caller's line in .*a.txt"),
        ("a.jsonl", '{"role": "user", "content": "Hi"}\n\n{"role": }', r"a.jsonl:3: not valid JSON"),
        (
            "a.json",
            '[{"speaker": 0, "text": "A"}, {"speaker": 1, "text": "B"}]',
            r"{'0': caller, '1': agent}",
        ),
        ("a.txt", "CALLER  Hi\nAGENT  Yes\nBOSS  No", r"a.txt:3: cannot tell whether 'BOSS'"),
        ("a.json", '[{"user": "user", "text": "A"}, {"user": "Dana", "text": "B"}]', r"whether 'Dana'"),
        ("a.csv", "speaker,text,Text\nuser,Hi,Ho", r"two columns are named text"),
        ("a.json", '[{"q": "Hi"}]', r"Its keys are q.*calls.fields"),
        ("a.json", "[" * 101 + "]" * 101, r"a.json:1: is nested over the limit of 100 levels"),
        ("a.json", "[" * 100_000, r"a.json:1: is nested over the limit of 100 levels"),
        ("a.yaml", "- turns:\n  - caller: Hi\n    agnet: Yes", r"a.yaml:3: .*did you mean agent"),
        ("a.csv", "a\n" * 250_001, r"a.csv: over the limit of 250,000 lines"),
        ("a.xlsx", "PK", r"save it as CSV"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_refused_with_its_place_and_cause(read, name, text, message):
    with pytest.raises(BadInput, match=message):
        read(name, text)


def test_files_that_are_too_large_together_are_refused_unread(tmp_path):
    for name in "a.txt", "b.txt":
        with (tmp_path / name).open("wb") as file:
            file.truncate(10_000_001)
    with pytest.raises(BadInput, match="over the limit of 20 MB"):
        scenario(f"calls.dialogues={tmp_path}")


HELLO, ASKED, TOLD = "Bike shop.", "Is it ready?", "Yes, it is."
VAPI = [
    {"role": "bot", "message": HELLO},
    {"role": "user", "message": ASKED},
    {"role": "tool_calls", "message": "", "toolCalls": [{"id": "a"}]},
    {"role": "tool_call_result", "result": "ready"},
    {"role": "bot", "message": TOLD},
]
RETELL = [
    {"role": "agent", "content": HELLO, "words": [{"word": "Bike", "start": 0.1}]},
    {"role": "user", "content": ASKED},
    {"role": "node_transition"},
    {"role": "tool_call_invocation", "name": "find"},
    {"role": "tool_call_result", "content": "ready"},
    {"role": "agent", "content": TOLD},
]
ELEVENLABS = [
    {"role": "agent", "message": HELLO, "tool_calls": []},
    {"role": "user", "message": ASKED},
    {"role": "agent", "message": None, "tool_calls": [{"tool_name": "find"}]},
    {"role": "agent", "message": None, "tool_results": [{"tool_name": "find"}]},
    {"role": "agent", "message": TOLD},
]
SPOKEN = list(zip(("AGENT", "CUSTOMER", "AGENT"), (HELLO, ASKED, TOLD), strict=True))
LENS = [{"ParticipantId": who, "Content": text, "BeginOffsetMillis": 0} for who, text in SPOKEN]
WORDS = [
    [{"speaker": n % 2, "punctuated_word": w} for w in text.split()] for n, (_, text) in enumerate(SPOKEN)
]
UTTERED = [{"speaker": n % 2, "transcript": text, "words": WORDS[n]} for n, (_, text) in enumerate(SPOKEN)]
CHANNELS = [{"alternatives": [{"transcript": "x", "words": [word for words in WORDS for word in words]}]}]
# Each side on a channel of its own, in which it is speaker 0.
STEREO = [
    {"channel": n % 2, "speaker": 0, "start": 5 * n, "transcript": one[1]} for n, one in enumerate(SPOKEN)
]
TIMED = [
    [
        {"word": word, "speaker": 0, "start": said["start"] + at / 2, "end": said["start"] + at / 2 + 0.4}
        for said in STEREO[channel::2]
        for at, word in enumerate(said["transcript"].split())
    ]
    for channel in (0, 1)
]
INTERIM = {"role": "user", "transcript": "Is it", "transcriptType": "partial"}
VENDORS = {
    "Vapi": ({"message": {"artifact": {"messages": VAPI, "transcript": "AI: x"}, "messages": VAPI}}, True),
    "Retell": ({"call": {"transcript_object": RETELL[:2], "transcript_with_tool_calls": RETELL}}, True),
    "ElevenLabs": ({"type": "post_call_transcription", "data": {"transcript": ELEVENLABS}}, True),
    "Contact Lens": (
        {"Channel": "VOICE", "Participants": [{"ParticipantId": "A"}], "Transcript": LENS},
        None,
    ),
    "Contact Lens, by id": (
        {
            "Participants": [{"ParticipantId": who[:2], "ParticipantRole": who} for who, _ in SPOKEN],
            "Transcript": [{"ParticipantId": who[:2], "Content": text} for who, text in SPOKEN],
        },
        None,
    ),
    "LiveKit": ({"items": [*RETELL[:2], {"type": "function_call", "call_id": "a"}, RETELL[-1]]}, True),
    "Contact Lens, live": ({"Segments": [{"Transcript": said} for said in LENS]}, None),
    "Deepgram": ({"results": {"channels": CHANNELS, "utterances": UTTERED}}, None),
    "Deepgram, words": ({"results": {"channels": CHANNELS}}, None),
    "Deepgram, stereo": ({"results": {"utterances": STEREO}}, None),
    "Deepgram, side by side": ({"results": {"utterances": STEREO[::2] + STEREO[1::2]}}, None),
    "Deepgram, stereo words": ({"channels": [{"alternatives": [{"words": one}]} for one in TIMED]}, None),
    "Twilio": ([{"media_channel": one["channel"], "transcript": one["transcript"]} for one in STEREO], None),
    "interim results": ([{"message": one} for one in (VAPI[0], INTERIM, *VAPI[1:2], VAPI[-1])], None),
    "pandas": ({"transcript": repr(STEREO)}, None),
    "user names the speaker": ({"transcripts": [{"user": who, "text": text} for who, text in SPOKEN]}, None),
    "one line": ({"transcript": f"AI: {HELLO} User: {ASKED} AI: {TOLD}"}, None),
}


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_vendors_export_is_one_call_with_its_greeting_and_tools(read, vendor):
    export, calls_tool = VENDORS[vendor]
    loaded = read("a.json", json.dumps(export), "calls.speakers={0: agent, 1: caller}")
    [dialogue] = loaded.calls.dialogues
    assert dialogue.greeting == HELLO and notes(loaded) == ""
    assert [(one.caller, one.agent, one.calls_tool) for one in dialogue.turns] == [(ASKED, TOLD, calls_tool)]


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (["3/1/2026 9:00:08 AM", "3/1/2026 9:00:09 AM", "3/1/2026 9:00:10 AM"], -1),
        (["2026-03-01 09:00:01", "2026-03-01 09:00:02", "2026-03-01 09:00:03"], -1),
        (["0:58", "0:59", "1:02"], -1),
        (["23:59", "23:59", "00:00"], 1),
    ],
)
def test_rows_that_run_backwards_are_turned_round_however_their_times_are_written(read, times, step):
    rows = [f'{at},{who},"{text}"\n' for at, (who, text) in zip(times, SPOKEN, strict=True)]
    loaded = read("a.csv", "time,speaker,text\n" + "".join(rows[::step]))
    assert dialogues(loaded) == [{"greeting": HELLO, "turns": [{"caller": ASKED, "agent": TOLD}]}]


def test_a_bare_ampersand_is_spoken_and_a_models_thoughts_are_not(read):
    parts = [{"text": "Let me see.", "thought": True}, {"text": "Yes."}]
    chat = [{"role": "user", "parts": ["Terms&notes?"]}, {"role": "model", "parts": parts}]
    assert dialogues(read("a.json", json.dumps(chat))) == [
        {"turns": [{"caller": "Terms&notes?", "agent": "Yes."}]}
    ]


@pytest.mark.parametrize("cue", ["<v.loud {}>{}</v>", "{}: <i>{}</i>"])
def test_subtitles_lose_their_ids_times_notes_and_tags(read, cue):
    cues = [cue.format(*said) for said in (*SPOKEN[:2], ("AGENT", "Yes,"))] + ["it is &amp; was."]
    times = "00:00:01.000 --> 00:00:02.000 align:start"
    text = "WEBVTT - Monday\n\nNOTE by\nDana\n" + "".join(
        f"\nc/{n}\n{times}\n{c}\n" for n, c in enumerate(cues)
    )
    loaded = read("a.vtt", text)
    turn = {"caller": ASKED, "agent": "Yes, it is & was."}
    assert (dialogues(loaded), notes(loaded)) == ([{"greeting": HELLO, "turns": [turn]}], "")


def test_a_persons_transcript_wins_and_the_report_says_what_was_read(read):
    text = "who,transcript,Human Transcript\nclient,my will,my wheel\nbot,yes,\n"
    loaded = read("a.csv", text)
    assert dialogues(loaded) == [{"turns": [{"caller": "my wheel", "agent": "yes"}]}]
    assert notes(loaded, "files_read") == (
        "The transcripts gave 1 call and 1 turn. They name the caller as client, and the agent as bot. "
        "The fields read were {text: human_transcript or transcript, speaker: who}."
    )
    assert read("a.csv", text, "calls.fields.text=transcript").calls.dialogues[0].turns[0].caller == "my will"


def test_notes_in_brackets_and_replies_without_words_are_not_spoken(read):
    text = "User: One <unk>\nBot: [silence]\nUser: two.\nBot: ...\nUser: Three?\nBot: Yes. [score: 0.9]"
    loaded = read("a.txt", text)
    assert dialogues(loaded) == [{"turns": [{"caller": "One two. Three?", "agent": "Yes."}]}]
    assert "would speak (3, first at" in notes(loaded)
    assert read("a.txt", text, "calls.keep_brackets=true").calls.dialogues[0].turns[0].agent == "[silence]"


def test_a_written_dialogue_goes_on_past_a_reply_without_words():
    played = play("calls.dialogues=[{turns: [{caller: One., agent: '...'}, {caller: Two., agent: Yes.}]}]")
    assert [(turn.caller_text, turn.outcome) for turn in played.turns] == [("One. Two.", "answered")]


def test_a_caller_who_asks_for_an_agent_is_not_a_speakers_name(read, tmp_path):
    (tmp_path / "a.wav").touch()
    assert read("a.csv", "audio,transcript\na.wav,Agent").calls.dialogues[0].turns[0].caller == "Agent"


def test_variations_of_a_scenario_share_its_dialogues_and_read_no_file_again(tmp_path):
    (path := tmp_path / "a.txt").write_text(FORMATS["plain.txt"])
    inline = scenario()
    read_in = with_changes(inline, [Override.parse(f"calls.dialogues={path}")])
    path.unlink()
    for base, settings in (inline, []), (read_in, []), (inline, [f"calls.dialogues={path}"]):
        varied = with_changes(base, [*map(Override.parse, ["calls.think_time=2s", *settings])])
        assert varied.calls.dialogues[0] is (read_in if settings else base).calls.dialogues[0]
    assert varied.origin.at("calls", "dialogues", 1, "turns", 0).place.label == f"{path}:6"


@pytest.mark.parametrize("under", ["\n", "-----\n"])
def test_a_header_that_names_the_two_sides_is_not_their_speech(read, under):
    header = "Date: 2 March 2026\nAgent: Dana Wu\nCustomer: +1 555 0100\nKind: menu\n"
    [call] = dialogues(read("a.txt", f"{header}{under}Customer: hello\nAgent: yes\n"))
    assert (call.get("greeting"), call["turns"]) == (None, [{"caller": "hello", "agent": "yes"}])


def test_a_list_of_who_called_whom_is_not_played_as_words(read):
    with pytest.raises(BadInput, match="is a phone number"):
        read("a.csv", "call,caller,agent\n1,+1 555 0100,Dana\n2,(555) 010-0199,Lee\n")


@pytest.mark.parametrize("line", ["{}: {}", "{}  0:07\n{}\n", "00:01.000 --> 00:02.000\n<v {}>{}\n"])
def test_a_text_in_which_nobody_is_known_names_its_speakers(read, line):
    text = as_text(line, "").replace("user", "Speaker 2").replace("assistant", "Dana Wu")
    with pytest.raises(BadInput, match=r"calls.speakers: \{'Speaker 2': \w+, 'Dana Wu': \w+\}"):
        read("call.txt", text)
    named = read("call.txt", text, "calls.speakers={Speaker 2: caller, Dana Wu: agent}")
    assert len(named.calls.dialogues[0].turns) == 3


def test_round_brackets_are_a_note_unless_they_may_hold_speech(read):
    text = "👤 User: (clears throat) Ring (555) 0100 (coughs) please.\n🤖 Bot: Ten pounds (with tax).\n"
    (turn,) = read("call.txt", text).calls.dialogues[0].turns
    assert (turn.caller, turn.agent) == ("Ring (555) 0100 please.", "Ten pounds (with tax).")


def test_a_very_long_call_may_be_several(read):
    assert "If it is several calls" in notes(read("all.txt", "Caller: Hi\nAgent: Yes\n" * 201))
    assert not notes(read("one.txt", "Caller: Hi\nAgent: Yes\n" * 200))
