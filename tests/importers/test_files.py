"""The forms in which logs are saved."""

import base64
import gzip
import json
import re
from datetime import datetime

import pytest

from agentsim.errors import BadInput
from agentsim.importers.logs import MAX_LOG_BYTES, read_logs
from agentsim.readers.fields import MAX_DAMAGED_RECORDS, MAX_JSON_DEPTH
from tests.importers.importing import CONSOLE, LOGS, OTLP, REPORTS, console_spans, imported, report, saved


def heard(*paths):
    return [
        (turn.said.text, turn.reply and round(turn.reply.latency, 5), turn.think and round(turn.think, 3))
        for one in read_logs(paths).conversations
        for turn in one.exchanges
    ]


def as_jaeger(span):
    began, ended = (datetime.fromisoformat(span[key]).timestamp() for key in ("start_time", "end_time"))
    return {
        "traceID": span["context"]["trace_id"][2:],
        "spanID": span["context"]["span_id"][2:],
        "operationName": span["name"],
        "references": [{"refType": "CHILD_OF", "spanID": span["parent_id"][2:]}] if span["parent_id"] else [],
        "startTime": round(began * 1e6),
        "duration": round((ended - began) * 1e6),
        "tags": [{"key": key, "value": value} for key, value in span["attributes"].items()],
    }


def test_every_form_of_a_trace_gives_the_same_calls(tmp_path):
    jaeger = saved(tmp_path, {"data": [{"spans": [as_jaeger(span) for span in console_spans()]}]})
    assert heard(OTLP) == heard(CONSOLE) == heard(jaeger) == heard(OTLP, CONSOLE, jaeger)


def test_spans_may_have_protobufs_own_spelling(tmp_path):
    snake = re.sub(r'"[a-z]\w*":', lambda key: re.sub("([A-Z])", r"_\1", key[0]).lower(), OTLP.read_text())
    (tmp_path / "log").write_text(snake)
    assert "start_time_unix_nano" in snake and heard(tmp_path / "log") == heard(OTLP)


@pytest.mark.parametrize(
    "prefix",
    [
        "Mar  2 09:00:01 box python3[77]: ",
        "2026-03-02T09:00:01+0000 box bot[77]: ",
        "\x1b[36mbot-1  | \x1b[0m",
        "bot-1  | 2026-03-02T09:00:01.123456789Z ",
        "2026-03-02T09:00:01.123456789Z ",
        "2026-03-02T09:00:01.1Z stdout F ",
    ],
)
def test_spans_are_read_behind_a_supervisors_prefix(tmp_path, prefix):
    (tmp_path / "log").write_text("".join(prefix + line for line in CONSOLE.read_text().splitlines(True)))
    assert heard(tmp_path / "log") == heard(OTLP)


def as_node(value, key=""):
    """With camelCase keys, and its options and all but the speaking times in milliseconds."""
    if isinstance(value, dict):
        camel = {name: re.sub("_([a-z])", lambda part: part[1].upper(), name) for name in value}
        return {camel[name]: as_node(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(as_node, value))
    scaled = key in ("created_at", "timestamp") or re.match("m(in|ax)_.*_(delay|duration)", key)
    return value * 1000 if scaled and value else value


@pytest.mark.parametrize(
    "changed",
    [
        as_node,
        lambda session: {"room": "a", "report": session},
        lambda session: [{"data": {"session": session}}],
    ],
)
def test_a_report_may_be_wrapped_or_come_from_node(tmp_path, changed):
    path = saved(tmp_path, changed(report(0)))
    assert heard(path) == heard(REPORTS[0])
    assert imported(tmp_path, path).scenario == imported(tmp_path, REPORTS[0]).scenario


def test_spans_may_be_in_any_order_and_any_file(tmp_path):
    spans = console_spans()[::-1]
    assert heard(saved(tmp_path, *spans[::2], name="a"), saved(tmp_path, *spans[1::2], name="b")) == heard(
        OTLP
    )


def test_spans_are_found_among_a_bots_other_output(tmp_path):
    noise = "\n}\n[INFO] {'a': 1}\n2026-01-01 | DEBUG | said {\"b\"\n{"
    (tmp_path / "bot.log").write_text("Starting\n" + CONSOLE.read_text().replace("\n}\n{", noise))
    assert heard(tmp_path / "bot.log") == heard(OTLP)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reports_saved_on_windows_are_read(tmp_path, encoding):
    text = json.dumps([report(number) for number in range(3)], indent=2)
    (tmp_path / "all.json").write_text(text, encoding, newline="\r\n")
    assert heard(tmp_path / "all.json") == heard(*REPORTS)


def test_a_folder_may_hold_both_frameworks_gzip_and_other_things(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/traces.jsonl.gz").write_bytes(gzip.compress(OTLP.read_bytes()))
    saved(tmp_path, report(0), {"level": "info"})
    (tmp_path / "notes.txt").write_text("Monday's calls")
    traffic = read_logs([tmp_path])
    assert sorted(one.framework for one in traffic.conversations) == ["livekit", *["pipecat"] * 3]
    assert traffic.skipped == {"not_a_log": 1, "empty_file": 1}


def test_nothing_counts_twice_and_the_fuller_report_is_kept(tmp_path):
    early = report(0) | {"events": [], "timestamp": None}
    del early["chat_history"]["items"][-2:]
    paths = [saved(tmp_path, early), REPORTS[0], REPORTS[0], LOGS / ".." / "logs" / REPORTS[0].name]
    assert heard(*paths) == heard(REPORTS[0])
    assert read_logs(paths).skipped == {"duplicate": 2}


def test_a_span_is_known_again_with_its_ids_in_base64(tmp_path):
    def encoded(found):
        return f'{found[1]}"{base64.b64encode(bytes.fromhex(found[2])).decode()}"'

    again = tmp_path / "again.jsonl"
    again.write_text(re.sub(r'(Id":)"([0-9a-f]+)"', encoded, OTLP.read_text()))
    assert again.read_text() != OTLP.read_text()
    assert heard(OTLP, again) == heard(OTLP)


def test_numbers_that_were_saved_as_text_are_read(tmp_path):
    assert heard(saved(tmp_path, json.loads(REPORTS[0].read_text(), parse_float=str))) == heard(REPORTS[0])


def test_a_chat_history_alone_is_read(tmp_path):
    history = report(0)["chat_history"]
    for form in history, history["items"], {"transcript": history}:
        assert heard(saved(tmp_path, form)) == heard(REPORTS[0])


def test_a_line_cut_short_is_counted_and_the_rest_are_read(tmp_path):
    (tmp_path / "log").write_text(REPORTS[0].read_text()[:900] + "\n" + REPORTS[1].read_text())
    assert heard(tmp_path / "log") == heard(REPORTS[1])
    assert read_logs([tmp_path / "log"]).skipped == {"damaged": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "log: no turn can be scored, since no latency was found; name LiveKit"),
        ('{"a": 1}', "neither a report nor a trace"),
        ('\n{"a":' + "[" * MAX_JSON_DEPTH + "]" * MAX_JSON_DEPTH + "}", "log:2: is nested over the limit"),
        ('{"a":' + "[" * 100_000, "log:1: is nested over the limit"),
        ('{"a" 1}\n' * (MAX_DAMAGED_RECORDS + 1), "log:1001: over 1,000 records are not JSON"),
    ],
    ids=["empty", "other JSON", "deep", "very deep", "damaged"],
)
def test_what_is_no_log_is_refused_and_leaves_no_folder(tmp_path, content, message):
    (tmp_path / "log").write_text(content)
    with pytest.raises(BadInput, match=message):
        imported(tmp_path, tmp_path / "log")
    assert not list(tmp_path.glob("*/out"))


def test_a_file_that_is_absent_or_too_large_is_refused(tmp_path):
    with pytest.raises(BadInput, match="cannot be read"):
        read_logs([tmp_path / "log"])
    with (tmp_path / "log").open("wb") as sparse:
        sparse.truncate(MAX_LOG_BYTES + 1)
    with pytest.raises(BadInput, match="over the limit of 250 MB"):
        read_logs([tmp_path / "log"])
