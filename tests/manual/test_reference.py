import json
import re
import runpy

import pytest

from agentsim.authoring import json_schema
from agentsim.authoring.json_schema import AsWritten, Described, record_schema, scenario_schema
from agentsim.readers.document import data_file
from agentsim.records.journal import TURNS, append_turns
from agentsim.records.turn import RequestTiming, Turn
from agentsim.records.warnings import WARNINGS
from agentsim.results.model import Result
from tests.manual.pages import ROOT


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / "scripts/reference.py"))


@pytest.fixture(scope="module")
def pages(script):
    """Making them fails for any option, key, field or warning that lacks a description."""
    return script["pages"]()


def test_the_reference_is_current(pages):
    stored = {page.name: page.read_text() for page in (ROOT / "docs/reference").iterdir()}
    stale = [name for name in pages | stored if pages.get(name) != stored.get(name)]
    assert stale == [], "run `make reference`"


def test_a_key_with_no_description_is_named(script):
    section = script["Section"]("new", script["line_of"](Turn, {}, undreamt_of=int))
    with pytest.raises(script["Undescribed"], match=r"Turn\.undreamt_of in agentsim/authoring/fields\.yaml"):
        list(script["Tables"](Described, [section], {}).blocks())


@pytest.mark.parametrize(("generator", "file"), [(AsWritten, "keys.yaml"), (Described, "fields.yaml")])
def test_every_description_is_a_sentence_about_a_key_that_exists(script, pages, generator, file):
    table = data_file(json_schema.__file__, file)
    keys = {
        (name, key)
        for record, its_keys in script["DESCRIBED"][generator]
        for name in ["any", *(base.__name__ for base in record.__mro__)]
        for key in its_keys
    }
    entries = {(name, key): text for name, texts in table.items() for key, text in texts.items()}
    assert entries.keys() - keys == set()
    assert [entry for entry, text in entries.items() if not re.fullmatch(r"[A-Z`].*\.", text)] == []


def test_keys_are_described_only_in_the_tables():
    files = (ROOT / "agentsim").rglob("*.py")
    assert [file.name for file in files if re.search(r"\bdescription=[\"(]", file.read_text())] == []


def test_the_json_schemas_have_the_descriptions_of_the_reference(pages):
    of_a_key = scenario_schema()["$defs"]["Load"]["properties"]["lines"]["description"]
    of_a_field = record_schema(Result)["$defs"]["Tail"]["properties"]["cause"]["description"]
    assert f"| {of_a_key} |" in pages["scenario.md"]
    assert f"| {of_a_field} |" in pages["json.md"]


def test_every_field_in_the_schema_of_a_result_is_described():
    schema = record_schema(Result)
    fields = [field for form in [schema, *schema["$defs"].values()] for field in form["properties"].items()]
    assert [name for name, form in fields if "description" not in form] == []


def test_the_fields_of_a_turn_are_those_that_are_written(pages, tmp_path):
    job = RequestTiming("piper", "tts", 0, 0)
    append_turns(tmp_path, [Turn(0, 0, True, "Hello.", 0, 1, jobs=[job])], 0)
    line = json.loads((tmp_path / TURNS).read_text())
    section = pages["json.md"].partition("\n## turns.jsonl")[2].partition("\n## ")[0]
    assert sorted(re.findall(r"(?m)^\| `(\w+)`", section)) == sorted([*line, *line["jobs"][0]])


def test_every_warning_that_is_explained_exists(script):
    codes = {key.partition(":")[0] for wordings in WARNINGS.values() for key in wordings}
    assert script["WORDS"]["warnings"]["when"].keys() - codes == set()


def test_every_limit_in_the_code_is_on_the_page(script):
    package = ROOT / "agentsim"
    in_code = {
        ".".join((*path.relative_to(package).with_suffix("").parts, name))
        for path in package.rglob("*.py")
        for name in re.findall(r"(?m)^(MAX_\w+) = \d", path.read_text())
    }
    assert in_code - set(script["WORDS"]["limits"]["rows"]) == set(), "add it to scripts/reference.yaml"
