import pytest

from agentsim.errors import BadInput
from agentsim.readers.tables import read_table
from agentsim.readers.text import read_text

CLEAN = "time,calls\n09:00,12\n09:30,1500\n"


def table_of(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "t.csv"
    path.write_bytes(text.encode(encoding))
    return read_table(
        path, read_text(path), "time and calls", lambda cells: len(cells) == 2 and cells[0].lower() == "time"
    )


def numbers_of(tmp_path, cells):
    return table_of(tmp_path, "time;calls\n" + "".join(f"9;{cell}\n" for cell in cells)).numbers(1)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("Anrufe im März, Köln\n\n" + CLEAN.replace(",", ";"), "cp1252"),
        ("sep=:\ntime:calls\n" + '"09:00":12\n"09:30":1500', "utf-8"),
        (' Time , "CALLS",,\n,,\n09:00, 12 ,,\n\n09:30,"1,500"\n,,\n', "utf-8"),
        (CLEAN.replace("09:30", "time,calls\n09:30"), "utf-8"),
        ("time,calls,,\n09:00,12,,\n,,,ask Jo\n09:30,1500,storm,email sent\n", "utf-8"),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(tmp_path, text, encoding):
    table = table_of(tmp_path, text, encoding)
    assert table.names == ("time", "calls")
    assert [row.cells[0] for row in table.rows] == ["09:00", "09:30"]
    assert table.numbers(1) == [12, 1500]


def test_rows_know_their_lines_past_titles_and_cells_of_several_lines(tmp_path):
    table = table_of(tmp_path, 'sep=,\nTitle\n\ntime,calls\n"a\nb",1\n\nc\n')
    assert [(row.line, row.cells) for row in table.rows] == [(5, ("a\nb", "1")), (8, ("c", ""))]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["12,5", "1,234", ""], [12.5, 1.234, None]),
        (["12.5", "1,234"], [12.5, 1234]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["850", "1.234"], [850, 1234]),
        (["0.500", "1.234"], [0.5, 1.234]),
        (["1 234", "1\u202f234,5", "1'234", "1E3"], [1234, 1234.5, 1234, 1000]),
    ],
)
def test_the_whole_column_settles_the_decimal_mark(tmp_path, cells, numbers):
    assert numbers_of(tmp_path, cells) == numbers


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["3", "1.234"], r"t.csv:3: calls: 1.234 can be read in two ways; write 1234 "),
        (["1.5", "2,5"], r"t.csv:3: 2,5 has another decimal mark"),
        (["nan"], r"t.csv:2: calls: 'nan' is not a number"),
        (["1;2"], r"t.csv:2: has more cells than the header"),
        (['"1', "2", "3"], r"t.csv:2: a quote opens here"),
        ([], r"t.csv:1: there are no rows"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_line(tmp_path, cells, message):
    with pytest.raises(BadInput, match=message):
        numbers_of(tmp_path, cells)


@pytest.mark.parametrize(
    "text", ["time,calls,\n09:00,12,late\n09:30,1,500,\n", "time,calls,\n09:00,12\n09:30,1,500\n"]
)
def test_an_unnamed_column_does_not_hide_a_cell_that_a_comma_split(tmp_path, text):
    with pytest.raises(BadInput, match=r"t.csv:3: has more cells than the header's 2"):
        table_of(tmp_path, text)


def test_a_table_with_no_header_is_told_what_to_name(tmp_path):
    with pytest.raises(BadInput, match=r"no header row.*time and calls"):
        table_of(tmp_path, "09:00,12\n")
