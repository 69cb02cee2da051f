import json

import pytest

from agentsim.errors import BadInput
from tests.playing import scenario


@pytest.fixture
def load(tmp_path):
    def loaded(text, **keys):
        (path := tmp_path / "calls.csv").write_text(text.replace("|", "\n"), encoding="utf-8")
        return scenario(f"load.counts={json.dumps({'file': str(path), **keys}) if keys else path}")

    return loaded


@pytest.fixture
def read(load):
    return lambda text, **keys: load(text, **keys).resolved()["load"]["counts"]


def said(loaded):
    return " ".join(note for place in loaded.origin.places.values() for note in place.read)


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("time,calls|12:30,120|13:00,1250|13:30,0|14:00,7", "12:30"),
        ("Time,Calls|12:30 PM,120|1:00 PM,1250|2:00 PM,7", "12:30"),
        ("time,calls|14:00,7|13:30,-|13:00,1250|12:30,120", "12:30"),
        ("time,calls|13:00,1250|12:30,120|14:00,7", "12:30"),
        ('Calls||Interval,AHT,Offered,Calls answered|12:30-1:00 PM,3:10,120,9|1:00-1:30 PM,3:00,"1,250",9'
         '|2:00-2:30 PM,2:50,7,7|Total,3:01,"1,377",25|Generated on 3 March', "12:30"),
        ("Zeit;Anrufe|12.30 - 12.59;120,0|13.00 - 13.29;1.250,0|14.00 - 14.29;7,0|;1.377,0", "12:30"),
        ("start,end,calls|1230,1300,120|1300,1330,1250|1330,1400,0|1400,1430,7", "12:30"),
        ("time,team,calls|12:30,Sales,100|13:00,Sales,1250|Subtotal,,1350|12:30,IT,20|14:00,IT,7", "12:30"),
        ("start,count|2026-03-02T12:30:00-05:00,120|2026-03-02T13:00:00-05:00,1250|2026-03-02 14:00,7",
         "2026-03-02 12:30"),
        ("Datum;Uhrzeit;Anzahl|02.03.2026;12:30;120|;13:00;1 250|;14:00;7", "2026-03-02 12:30"),
        ('date,calls|"Mon, Mar 2, 2026 12:30 PM",120|"Mon, Mar 2, 2026 1:00 PM",1250|02-Mar-26 14:00,7',
         "2026-03-02 12:30"),
        ("date,calls|02/03/2026 12:30,120|02/03/2026 13:00,1250|02/03/2026 14:00,7", "12:30"),
        ("date,calls|03/02/2026 23:30,120|03/03/2026,1250|03/03/2026 1:00,7", "2026-03-02 23:30"),
        ("date,calls|02/03/2026 23:30,120|03/03/2026 0:00,1250|03/03/2026 1:00,7", "2026-03-02 23:30"),
        ("date,calls|46083.979167,120|46084,1250|46084.041667,7", "2026-03-02 23:30"),
        ("Time,ACD Calls,Aban Calls,% Aban Calls,Avg ACD Time|12:30,100,20,17,4:30|13:00,1200,50,4,4:30"
         "|14:00,7,0,0,4:30", "12:30"),
        ("StartInterval,Contacts abandoned,Contacts handled incoming,Contacts queued|12:30,1,2,120"
         "|13:00,1,2,1250|14:00,1,2,7", "12:30"),
        ("time,Media Type,Offered|12:30,Voice,120|12:30,E-Mail,9|13:00,Voice,1250|13:00,cobrowse,9"
         "|14:00,Voice,7", "12:30"),
        ("Queue,12:30,13:00,13:30,14:00,Total calls|A,100,1250,0,3,1353|B,20,-,0,4,24"
         "|Total,120,1250,0,7,1377",
         "12:30"),
        ("Date,12:30 PM,1:00 PM,2:00 PM|2 March 2026,120,1250,7", "2026-03-02 12:30"),
        ("time,calls|1772454600,120|1772456400,1250|1772460000,7", "2026-03-02 12:30"),
        ("Zeit;Anrufe|02.03.2026 12.30;120|02.03.2026 13.00;1250|02.03.2026 14.00;7", "2026-03-02 12:30"),
        ("time,Calls handled,Answered in SL,Abandoned,Transferred calls,Chats offered|12:30,119,1,1,1,1"
         "|13:00,1250,1,0,1,1|14:00,7,1,0,1,1", "12:30"),
        ("team,1230,1300,1400|A,120,1250,7", "12:30"),
        ("Interval,Offered|2026-03-02 12:30 - 2026-03-02 13:00,120|2026-03-02 13:00 - 2026-03-02 13:30,1250"
         "|2026-03-02 14:00 - 2026-03-02 14:30,7", "2026-03-02 12:30"),
        ("time,Answered,Not answered|12:30,100,20|13:00,1250,0|14:00,0,7", "12:30"),
        ("time,Type,Calls|12:30,Inbound,120|12:30,Outbound,9|13:00,Inbound,1250|14:00,Inbound,7", "12:30"),
        ("time,skill,calls|12:30,Sales,120|12:30,Outbound,9|13:00,Sales,1250|14:00,Sales,7", "12:30"),
        ("time,status,calls|12:30,Answered,100|12:30,Abandoned,20|13:00,Answered,1250|14:00,Lost,7", "12:30"),
        ("time,queue,calls|12:30,Maxwell,120|13:00,Internal Medicine,1250|14:00,Inbound,7", "12:30"),
        ("End time,Time,Calls|13:00,12:30,120|13:30,13:00,1250|14:30,14:00,7", "12:30"),
        ("Date,Time,Calls|2026-03-02 00:00,12:30,120|2026-03-02 00:00,13:00,1250|2026-03-02 00:00,14:00,7",
         "2026-03-02 12:30"),
        ("time,site,calls|12:30,A,120|12:30,All sites,120|13:00,A,1250|13:00,All sites,1250|14:00,A,7",
         "12:30"),
        ("Interval Start,Media Type,Offer,Answer,Answer %|12:30,voice,120,1,1|12:30,callback,9,1,1"
         "|13:00,voice,1250,1,1|14:00,voice,7,1,1", "12:30"),
        ("interval,nOffered|2026-03-02T12:30:00.000Z/2026-03-02T13:00:00.000Z,120"
         "|2026-03-02T13:00:00Z/2026-03-02T13:30:00Z,1250|2026-03-02T14:00:00Z/2026-03-02T14:30:00Z,7",
         "2026-03-02 12:30"),
        ("time,Calls taken,Calls dropped|12:30,100,20|13:00,1250,0|14:00,0,7", "12:30"),
        ("time,Voice,Chat,SMS|12:30,120,9,9|13:00,1250,9,9|14:00,7,9,9", "12:30"),
        ("time,channel,calls|12:30,Phone,120|12:30,Live Chat,9|13:00,Phone,1250|13:00,Voice Mail,9"
         "|14:00,Phone,7", "12:30"),
        ("time,method,calls|12:30,Phone,120|12:30,Email,9|13:00,Phone,1250|14:00,Phone,7", "12:30"),
        ("time,calls|23:30,120|00:00,1250|01:00,7", "23:30"),
        ("day,time,calls|Monday,23:30,120|Tuesday,00:00,1250|Tuesday,01:00,7", "23:30"),
    ],
)  # fmt: skip
def test_exports_as_people_save_them_read_alike(read, text, start):
    assert read(text) == {"calls": [120, 1250, 0, 7], "interval": "1800s", "start": start}


def test_bare_hours_a_named_column_and_rows_with_no_times_are_read(read):
    assert read("hour,calls|9,5|10,6") == {"calls": [5, 6], "interval": "3600s", "start": "09:00"}
    assert read("kello,puhelut|9:00,5|9:15,6", column="Puhelut")["interval"] == "900s"
    assert read("calls|5|6", interval="5min") == {"calls": [5, 6], "interval": "300s"}


@pytest.mark.parametrize(
    ("keys", "calls", "start"),
    [
        ({"busiest": "1h"}, [8, 7], "2026-03-03 00:00"),
        ({"busiest": "1d"}, [9, 1, 8, 7, 2], "2026-03-02 23:00"),
        ({"since": "23:30", "until": "0:30"}, [1, 8], "2026-03-02 23:30"),
        ({"since": "0:30"}, [7, 2], "2026-03-03 00:30"),
        ({"until": "2026-03-03", "busiest": "30min"}, [9], "2026-03-02 23:00"),
    ],
)
def test_the_busy_hour_or_a_span_can_be_chosen(read, keys, calls, start):
    rows = "2026-03-02 23:00,9|2026-03-02 23:30,1|2026-03-03 00:00,8|2026-03-03 00:30,7|2026-03-03 01:00,2"
    assert read(f"time,calls|{rows}", **keys) == {"calls": calls, "interval": "1800s", "start": start}


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("9:00,5|9:30,6", {}, "found no header row"),
        ("time,sales calls,help calls|9:00,1,2", {}, r"several columns .*\(sales calls, help calls\)"),
        ("time,calls|9:00,1|9:30,2", {"column": "offered"}, "has no column offered"),
        ("time,calls|9:00,1|9:30,many", {}, "csv:3: calls: 'many' is not a number"),
        ("time,calls|9:00,1|9:30,-2", {}, "csv:3: -2 calls is negative"),
        ("time,calls|9:00,1|noon,2|9:30,4", {}, "csv:3: 'noon' is not a time"),
        ("time,calls|9:00,1|9:30,2|9:00,1", {}, "csv:4: 9:00 is also on line 2"),
        ("time,calls|9:00,1|9:30,2|10:00,1|10:40,1", {}, "csv:5: does not fit intervals of 30 min"),
        ("time,calls|12:00,1|12:30,2|1:00,1", {}, "csv:4: the time goes back here; add AM and PM"),
        ("time,calls|9:00,1|9:30,|10:00,2", {}, "csv:3: a count is empty.*load.counts.empty: zero"),
        ("time,channel,calls|9:00,chat,1|9:30,chat,2", {}, "has only rows whose channel is 'chat'"),
        ("what,9:00,9:30|Offered,5,6|Answered,4,4", {}, "count different things.*where: {what: offered}"),
        ("time,what,count|9:00,Answered,4|9:00,Offered,5", {}, "different things.*where: {what: offered}"),
        ("time,Answered,Abandoned,Missed|9:00,5,1,3", {}, r"several columns .*\(Abandoned, Missed\)"),
        ("time,Sales,Support,Total|9:00,1,2,3|9:30,1,2,3", {}, "found no header row.*load.counts.column"),
        ("date,time,calls|2026-03-02,12:30,1|2026-03-02,1:00,1", {}, "csv:3: the time goes back here"),
        ("time,calls|2026-03-02 1:00,1|2026-03-02 1:30,1|2026-03-02 1:00,1", {}, "is also on line 2"),
        ("time,n,duration|9:00,7,3|9:30,8,3", {}, "look like intervals.*load.counts.column"),
        ("time,site,calls|9:00,All Saints,1|9:00,A,2|9:30,All Saints,1|9:30,A,2", {}, "Saints' is a total"),
        ("time,skill,calls|9:00,Sales,1|9:00,Sales_Chat,2", {}, r"'sales_chat' are calls.*skill: \[sales\]"),
        ("Hora,Recibidas,Llamadas atendidas|9:00,5,4", {}, r"several .*\(Recibidas, Llamadas atendidas\)"),
        ("time,calls|9:00,1", {}, "set load.counts.interval"),
        ("time,calls|9:00,1|9:30,2", {"interval": "1h"}, "its intervals last 30 min"),
        ("time,calls|9:00,0|9:30,0", {}, "zero in every row"),
        ("time,calls|9:00,1|9:30,2", {"since": "11:00"}, "the counts run from 09:00 to 10:00"),
        ("time,calls|9:00,1|9:30,2", {"since": "soon"}, "load.counts.since: cannot read 'soon'"),
        ("time,calls|2026-03-02 9:00,1|2026-03-02 9:01,1|2062-03-02 9:02,1", {}, "over the limit of 600,000"),
    ],
)
def test_what_could_be_misread_is_refused_with_the_cause(read, text, keys, message):
    with pytest.raises(BadInput, match=message):
        read(text, **keys)


def test_the_report_says_which_columns_and_rows_were_counted(load):
    text = "time,Channel,Answered,Abandoned|9:00,phone,4,1|9:00,chat,7,0|9:30,phone,2,0|10:30,phone,1,0"
    assert said(load(text)) == (
        "calls.csv gave 8 calls, from Answered + Abandoned, in intervals of 30 min. "
        "Rows whose Channel is 'chat' are left out (1). Intervals with no row (1) have no calls."
    )
    assert "more may have been offered" in said(load(text, column="answered"))


def test_each_guess_has_a_key(read):
    text = "time,channel,a,b|02/03/2026 9:00,phone,4,1|02/03/2026 9:00,chat,7,|02/03/2026 9:30,chat,2,3"
    counts = read(text, column=["a", "b"], where={"channel": "chat"}, empty="zero", day_first=False)
    assert counts == {"calls": [7, 5], "interval": "1800s", "start": "2026-02-03 09:00"}


def test_hours_or_days_may_run_across_the_columns(read):
    assert read("team,8,9,10,11|A,1,2,3,4|B,1,1,1,1")["calls"] == [2, 3, 4, 5]
    calls = read(",Mon,Tue|0:00,1,3|12:00,2,4")
    assert (calls["calls"], calls["interval"]) == ([1, 2, 3, 4], "43200s")


def test_the_hour_that_repeats_is_played_twice_and_later_times_keep_their_names(read):
    clocks = "0:30", "1:00", "1:30", "1:00", "1:30", "2:00", "2:30"
    text = "date,time,calls|" + "|".join(f"2026-10-25,{clock},{n}" for n, clock in enumerate(clocks, 1))
    assert read(text)["calls"] == [1, 2, 3, 4, 5, 6, 7]
    assert read(text.replace("2026-10-25", "11/01/2026"))["calls"] == [1, 2, 3, 4, 5, 6, 7]
    assert read(text, since="2:00") == {"calls": [6, 7], "interval": "1800s", "start": "2026-10-25 02:00"}


STARTS = "09:02:10", "09:05:41", "09:31:07"
ASTERISK = (
    '"","100","s","in","Al <100>","SIP/1","","Queue","x","2026-03-02 {}","","",9,5,"BUSY","BILLING","{}"'
)


@pytest.mark.parametrize(
    "text",
    [
        "Call Id,Date,Time,Answered (Y/N)|" + "|".join(f"{at},2026-03-02,{at},Y" for at in STARTS),
        "From,Direction,StartTime,Duration|1001,Outgoing Dial,09:00:00 UTC 2026-03-02,5|"
        + "|".join(f"1001,Incoming,{at} UTC 2026-03-02,5" for at in reversed(STARTS)),
        "sid,start_time|" + "|".join(f'CA{at},"Mon, 02 Mar 2026 {at} +0000"' for at in STARTS),
        "|".join(ASTERISK.format(at, f"1772442130.{n % 3}") for n, at in enumerate([*STARTS, "09:40:00"])),
        "Sid,StartTime,Direction|CA1,2026-03-02 09:00:00,trunking-terminating|"
        + "|".join(f"CA{at},2026-03-02 {at},trunking-originating" for at in STARTS),
        "Contact ID,Initiation method,Initiation timestamp|1,OUTBOUND,2026-03-02 09:00:00|"
        + "|".join(f"{at},INBOUND,2026-03-02 {at}" for at in STARTS),
        "Call ID,Call Time,Time|" + "|".join(f"{at},00:03:10,{at}" for at in STARTS),
    ],
    ids=["spreadsheet", "Twilio's console", "Twilio's API", "Asterisk", "a trunk", "Connect", "lengths"],
)
def test_a_row_for_each_call_gives_the_arrivals_themselves(load, text):
    loaded = load(text)
    assert (loaded.load.kind, loaded.load.arrivals) == ("arrivals", [0, 211, 1737])
    assert "gave 3 calls, one in each row" in said(loaded)
    assert load(text, busiest="10min").load.arrivals == [0, 211]


@pytest.mark.parametrize(
    "starts",
    [
        ("2026-11-01T01:10:00-04:00", "2026-11-01T01:10:00-05:00", "2026-11-01T06:11:00Z"),
        ("01:10:00 PDT 2026-11-01", "01:10:00 PST 2026-11-01", "01:11:00 PST 2026-11-01"),
    ],
)
def test_calls_in_the_hour_that_repeats_do_not_arrive_together(load, starts):
    text = "sid,start_time|" + "|".join(f"CA{number},{at}" for number, at in enumerate(starts))
    assert load(text).load.arrivals == [0, 3600, 3660]
