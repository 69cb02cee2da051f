import pytest

from agentsim.stages.phrasing import without_markup
from tests.playing import play


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("## Your **order**, _not_ ~~mine~~ `A1`", "Your order, not A1"),
        ("- See [the page](https://example.com/a).\n> Or *call*.", "See the page. Or call."),
        ("**It begins here.", "It begins here."),
        ("It costs **20**.", "It costs 20."),
        ("Thanks 👍🏽 and 👨‍👩‍👧 ❤️", "Thanks and"),
        ("---", ""),
        ("😀", ""),
        ("▶️ Press 1️⃣ ↔️ ❤️‍🔥", "Press 1"),
    ],
)
def test_markdown_and_emoji_are_dropped(written, spoken):
    assert without_markup(written) == spoken


@pytest.mark.parametrize(
    "text", ["2 * 3 is 2*3.", "Mail a_b@c.io.", "-5 °C, #1 of ~10.", "Say [[x]] now.", "क्‍ष [1]", "1. Done."]
)
def test_other_signs_are_left_for_the_voice(text):
    assert without_markup(text) == text


def test_tts_gets_the_words_and_the_turn_keeps_what_was_written():
    (turn,) = play("calls.dialogues=[{turns: [{caller: Hi., agent: '**Yes** 😀'}]}]").turns
    assert [job.work for job in turn.jobs if job.stage == "tts"] == [len("Yes")]
    assert turn.reply == "**Yes** 😀"
