"""The rows are model-written, in the order of Asterisk's cdr_csv.c and FreeSWITCH's default template."""

import json

import pytest

from agentsim.errors import BadInput
from tests.playing import scenario

STARTS = "09:02:10", "09:05:41", "09:31:07"
ARRIVALS = [0, 211, 1737]
NINE = 1772442000  # 09:00 UTC on 2 March 2026


@pytest.fixture
def arrivals(tmp_path):
    def read(rows, **keys):
        (path := tmp_path / "records").write_text("\n".join(rows))
        return scenario(f"load.counts={json.dumps({'file': str(path), **keys})}").load.arrivals

    return read


def asterisk(at, channel, ending):
    times = f'"2026-03-02 {at}",,"2026-03-02 09:40:00",9,0'
    return f'"","55501","s","in","Al <55501>","{channel}","","Dial","a,9",{times},"BUSY","BILLING"{ending}'


@pytest.mark.parametrize(
    "ending",
    [
        ',"{own}","vip","","{linked}",7',
        ',"{own}","","{linked}",7',
        ',"","pbx-1-{linked}",7',
    ],
    ids=["every column", "no userfield", "no uniqueid"],
)
def test_asterisks_legs_are_one_call_wherever_its_options_put_the_linkedid(arrivals, ending):
    rows = [
        asterisk(at, f"PJSIP/{leg}", ending.format(own=f"{NINE}.{call}{leg}", linked=f"{NINE}.{call}0"))
        for call, at in enumerate(STARTS, 1)
        for leg in range(3)
    ]
    assert arrivals(rows) == ARRIVALS
    assert arrivals(["Switch 2", "", *rows]) == ARRIVALS


def test_with_no_linkedid_a_ring_groups_local_legs_are_no_calls(arrivals):
    trunk = [asterisk(at, f"PJSIP/trunk-{n}", f',"{NINE}.{n}",""') for n, at in enumerate(STARTS)]
    local = [asterisk(at, f"Local/20@ring-0{n};2", f',"{NINE}.1{n}",""') for n, at in enumerate(STARTS)]
    assert arrivals(local + trunk) == ARRIVALS
    assert arrivals(local) == ARRIVALS  # a dialler starts every call that way


def freeswitch(at, context, own, other=None):
    uuid, bleg = (f"{n:08}-aaaa-4bbb-8ccc-dddddddddddd" if n else "" for n in (own, other))
    times = f"2026-03-02 {at}", "", "2026-03-02 09:40:00"
    return "Al", "55501", "7000", context, *times, "9", "0", "NO_ANSWER", uuid, bleg, "", "PCMA", "PCMA"


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_freeswitchs_default_record_needs_no_header_and_its_bridged_legs_are_one_call(arrivals, delimiter):
    calls = [freeswitch(at, "public", n, n + 10) for n, at in enumerate(STARTS, 1)]
    legs = [freeswitch("09:35:00", "default", 11), freeswitch("09:36:00", "default", 12, 2)]
    inside = freeswitch("09:32:10", "default", 5)
    rows = [delimiter.join(f'"{cell}"' for cell in row) for row in (*legs, *calls, inside)]
    assert arrivals(rows) == [*ARRIVALS, 1800]
    assert arrivals(rows, where={"context": "public"}) == ARRIVALS


def test_an_answer_time_that_a_spreadsheet_saved_as_a_number_is_no_count_of_answered_calls(arrivals):
    rows = [list(freeswitch(at, "public", n)) for n, at in enumerate(STARTS, 1)]
    assert arrivals(",".join([*row[:5], "46083.4", *row[6:]]) for row in rows) == ARRIVALS


def test_a_placeholder_for_no_parent_joins_no_calls(arrivals):
    rows = [f"CA{n},2026-03-02 {at},N/A" for n, at in enumerate(STARTS)]
    assert arrivals(["Sid,StartTime,ParentCallSid", *rows, "CA9,2026-03-02 09:40:00,CA1"]) == ARRIVALS


QUEUE_LOG = [
    f"{NINE}|NONE|NONE|NONE|QUEUESTART|",
    f"{NINE + 5}|{NINE}.9|sales|PJSIP/20|ADDMEMBER|",
    f"{NINE + 130}|{NINE}.1|sales|NONE|ENTERQUEUE||55501|1",
    f"{NINE + 160}|{NINE}.1|sales|NONE|EXITWITHTIMEOUT|1|1|30",
    f"{NINE + 161}|{NINE}.1|spare|NONE|ENTERQUEUE||55501|1",
    f"{NINE + 341}|{NINE}.2|sales|NONE|ENTERQUEUE||55502|1",
    f"{NINE + 350}|{NINE}.2|sales|PJSIP/20|BLINDTRANSFER|30|inside|4|5|1",
    f"{NINE + 1867}|{NINE}.3|spare|NONE|ENTERQUEUE||55503|1",
]


def test_a_queue_log_has_a_call_for_each_caller_who_entered_a_queue(arrivals):
    assert arrivals(QUEUE_LOG) == ARRIVALS
    assert arrivals(["time|callid|queuename|agent|event|a|b|c|d|e", *QUEUE_LOG]) == ARRIVALS
    assert arrivals(QUEUE_LOG, where={"queuename": "spare"}) == [0, 1706]
    with pytest.raises(BadInput, match="has only rows whose event is not ENTERQUEUE"):
        arrivals(QUEUE_LOG[:2])


@pytest.mark.parametrize("column", [7, 9, 10], ids=["duration", "hangup_cause", "uuid"])
def test_a_first_record_with_a_damaged_cell_is_a_call_and_not_a_title(arrivals, column):
    rows = [list(freeswitch(at, "public", n)) for n, at in enumerate(STARTS, 1)]
    rows[0][column] = "#?"
    assert arrivals(map(",".join, rows)) == ARRIVALS
