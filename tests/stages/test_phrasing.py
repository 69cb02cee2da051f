import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsim.stages.phrasing import FirstClauseSplitter


def cut(pieces, shortest=0, first_clause=None):
    phrasing = FirstClauseSplitter("en", shortest, first_clause)
    return [*(out for piece in pieces for out in phrasing.push(piece)), *phrasing.flush()]


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("Hi. Yes. That is all done now. Bye.", {"shortest": 20}, ["Hi. Yes. That is all done now.", "Bye."]),
        ("Well, of course, it is, yes.", {"first_clause": 8}, ["Well, of course,", "it is, yes."]),
        ("It is $1,200 at 10:30 sharp.", {"first_clause": 3}, ["It is $1,200 at 10:30 sharp."]),
        ("Yes. Of course, it is.", {"first_clause": 3}, ["Yes.", "Of course, it is."]),
        ("Yes. Of course, it is.", {"first_clause": 3, "shortest": 20}, ["Yes. Of course,", "it is."]),
        ("好的，我来查。", {"first_clause": 2}, ["好的，", "我来查。"]),
    ],
)
def test_a_reply_is_cut_as_the_rules_say(text, settings, expected):
    assert cut([text], **settings) == expected


@given(st.lists(st.text("ab ,.!，", max_size=6), max_size=12), st.integers(0, 8), st.integers(1, 8))
def test_the_cuts_lose_nothing_and_do_not_depend_on_the_tokens(pieces, shortest, first_clause):
    text, spoken = "".join(pieces), cut(pieces, shortest, first_clause)
    assert spoken == cut([text], shortest, first_clause)
    assert "".join(spoken).replace(" ", "") == text.replace(" ", "")
