import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from agentsim.cli.listings import engines
from agentsim.engines import libraries
from agentsim.engines.interface import Duty, Speak
from agentsim.engines.kinds import KINDS, import_kind
from agentsim.engines.libraries import built_for, install_command, usable_devices
from agentsim.engines.resolved import ResolvedEngine
from agentsim.engines.stack import stack_of
from agentsim.errors import BadInput, CannotRun
from agentsim.plugin import About
from agentsim.readers.document import Document
from agentsim.scenarios.loading import load_scenario
from tests.engines.asking import ask, opened
from tests.engines.contract import TtsContract

pytestmark = pytest.mark.anyio

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "custom-engine"


def planned(scenario, name):
    document = Document.read(scenario)
    settings = document.data["engines"][name]
    return ResolvedEngine(name, settings.pop("kind"), settings, document.origin.at("engines", name)).spec()


@pytest.fixture(scope="module")
async def engine():
    async with planned(EXAMPLE / "scenario.yaml", "beeper").open(Duty()) as engine:
        yield engine


@pytest.fixture
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("mine", None)


@pytest.fixture
def registered(tmp_path, monkeypatch):
    """A package, as pip would leave it."""
    record = tmp_path / "toys-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: toys\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(
        "[agentsim.engines]\n"
        "hummer = tests.engines.toys:Hummer\n"
        "wanting = tests.engines.toys:Wanting\n"
        "broken[red] = no_such_module:Voice\n"
        "piper = tests.engines.toys:Hummer\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


class TestTheExample(TtsContract):
    streams = True

    async def test_its_setting_reaches_the_worker(self, engine):
        audio = (await ask(engine, Speak(0, "fourteenletter"))).audio
        assert (audio.seconds, np.abs(np.fft.rfft(audio.samples)).argmax()) == (1, 660)


def test_the_docs_show_the_example_as_it_is():
    assert (EXAMPLE / "beeper.py").read_text() in (ROOT / "docs" / "custom-engines.md").read_text()


@pytest.mark.slow
def test_the_example_scenario_runs(tmp_path):
    agentsim = Path(sys.executable).with_name("agentsim")
    command = [agentsim, "run", EXAMPLE / "scenario.yaml", "--duration", "1.5s", "--json", "--out", "out"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    assert result["turns"]["answered"] == result["turns"]["scored"] > 0
    assert result["engines"]["beeper"]["requests"] > 0


def test_the_public_names_need_no_library_but_numpy():
    script = (
        "import sys; before = set(sys.modules); import agentsim.plugin; print(*set(sys.modules) - before)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    packages = {module.partition(".")[0] for module in modules if not module.startswith(("_", "cython"))}
    assert packages - sys.stdlib_module_names == {"agentsim", "numpy"}


async def test_an_entry_point_is_a_kind(registered):
    async with opened("hummer") as engine:
        assert (await ask(engine, Speak(0, "one"))).chunks
        assert engine.facts.kind == "hummer"


ADAPTER = "from agentsim.plugin import *\nclass Voice(TtsAdapter):\n    def speak(self, text): ...\n"


@pytest.mark.parametrize(
    ("kind", "source", "problem"),
    [
        ("pipper", "", "unknown kind 'pipper'; did you mean piper"),
        ("absent:Voice", "", "there is no module absent; install"),
        ("mine.py:Voice", "", "write mine:Voice"),
        ("mine:", "", "write mine:Voice"),
        ("mine:Vioce", ADAPTER, "has no Vioce; did you mean Voice"),
        ("mine:Voice", "\nimport no_such_library", "mine.py:2 .*no_such_library.*inside the method"),
        ("mine:Voice", "def (", "SyntaxError.*line 1"),
        ("mine:Voice", "raise SystemExit", "mine.py:1 .*SystemExit"),
        ("mine:Voice", "class Voice: ...", "is not an adapter"),
        ("mine:Voice", "Voice = 3", "is not an adapter"),
        ("mine:Voice", ADAPTER.replace("speak", "say"), "incomplete; give it speak"),
        ("mine:Voice", ADAPTER + "    class Settings(Settings):\n        pitch: int = 1", "@dataclass"),
    ],
)
def test_a_kind_that_cannot_be_used_names_its_line_and_the_fix(tmp_path, own_imports, kind, source, problem):
    (tmp_path / "mine.py").write_text(source)
    (tmp_path / "s.yaml").write_text(f"engines:\n  voice:\n    kind: '{kind}'")
    with pytest.raises(BadInput, match=f"s.yaml:3: engines.voice.kind: .*{problem}"):
        planned(tmp_path / "s.yaml", "voice")


def test_the_list_has_every_kind_and_what_it_lacks(registered, capsys):
    engines(as_json=True)
    listed = {row["kind"]: row for row in json.loads(capsys.readouterr().out)["engines"]}
    assert listed.keys() >= {*KINDS, "modelled", "hummer"}
    assert all(listed[kind]["stage"] for kind in KINDS)
    assert all(one["licence"] for one in listed.values() if one["runs"] == "local")
    assert "cpu" in listed["piper"]["devices"]
    assert "GPL" in listed["piper"]["licence"]
    assert listed["xtts"]["clones"]
    assert listed["supertonic"]["names"] == ["supertonic-2", "supertonic-5", "supertonic"]
    assert (listed["openai-tts"]["runs"], listed["openai-tts"]["available"]) == ("server", True)
    assert not listed["wanting"]["available"]
    assert listed["wanting"]["install"].endswith("no-such-library")


def test_the_table_keeps_commands_whole_and_names_as_text(registered, capsys):
    engines()
    table = capsys.readouterr().out
    assert f"  {install_command(About(), ['no-such-library'])}\n" in table
    assert "broken[red]: there is no module no_such_module" in table


def test_an_extra_is_installed_by_its_libraries_and_never_by_agentsims_name():
    about = About(packages={"wyoming": "wyoming"}, extra="wyoming")
    assert install_command(about, ["wyoming"]).endswith(" 'wyoming>=1.7'")
    assert install_command(about, ["wyoming", "numpy"], "py") == "py -m pip install 'wyoming>=1.7' numpy"


def test_a_card_is_of_no_use_to_a_library_that_was_not_built_for_it():
    about = About(packages={"onnxruntime": "onnxruntime"}, devices=("cpu", "cuda"))
    assert "cpu" in built_for("onnxruntime")
    assert ("cuda" in usable_devices(about, {"cpu", "cuda"})) == ("cuda" in built_for("onnxruntime"))
    assert usable_devices(about, {"cpu"}) == ("cpu",)


def test_a_library_that_would_break_another_gets_an_environment_of_its_own():
    command = install_command(About(extra="wyoming", apart=True), ["wyoming"])
    assert " -m venv wyoming-env && wyoming-env/bin/python -m pip install 'wyoming>=1.7'" in command
    assert command.endswith("`python` to wyoming-env/bin/python")


def test_a_plug_in_that_no_stage_uses_is_not_imported(tmp_path, own_imports):
    (tmp_path / "mine.py").write_text("raise SystemExit('imported')")
    stack = {"asr": "none", "llm": "none", "tts": "10ms", "engines": {"spare": {"kind": "mine:Voice"}}}
    (path := tmp_path / "s.yaml").write_text(
        json.dumps({"calls": {"dialogues": [{"turns": [{"caller": "Hi", "agent": "Yes."}]}]}, **stack})
    )
    assert list(stack_of(load_scenario(path)).specs) == [("tts", "10ms")]
    path.write_text(
        json.dumps(
            {
                "calls": {"dialogues": [{"turns": [{"caller": "Hi", "agent": "Yes."}]}]},
                **stack,
                "tts": "spare",
            }
        )
    )
    with pytest.raises(BadInput, match="imported"):
        stack_of(load_scenario(path))


def test_a_stack_that_lacks_several_extras_gets_one_command_for_them_all(monkeypatch):
    absent = {"faster_whisper", "llama_cpp", "piper"}
    monkeypatch.setattr(libraries, "find_spec", lambda module: module not in absent)
    with pytest.raises(
        CannotRun,
        match=r"faster-whisper, llama-cpp-python, piper-tts, not .* install .*'llama-cpp-python[<>]",
    ):
        stack_of(load_scenario("callcenter")).prepare()


def test_each_engines_extra_installs_its_libraries():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for kind in map(import_kind, KINDS):
        if kind.runs == "local":
            first = next(iter(kind.about.packages.values()))
            assert any(line.startswith(first) for line in extras[kind.about.extra]), kind


def test_a_library_that_this_python_is_too_new_for_gets_an_environment_of_an_older_one():
    about = About({"old": "old"}, newest_python=(3, 10))
    assert install_command(about, ["old"]).startswith(
        "python3.10 -m venv engine-env && engine-env/bin/python"
    )
