import os
import shlex
import subprocess

import pytest

from agentsim.errors import BadInput
from tests.playing import AGENTSIM, EXAMPLE
from tests.reports.saving import command

NAME = "Jo's $HOME #1.yaml"


@pytest.fixture
def make(tmp_path):
    (tmp_path / NAME).write_text(EXAMPLE.replace(", total_calls: 1", "") + "turns: 80\n")
    command("init", tmp_path / NAME, "--makefile")
    own = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    words = ["make", "-C", tmp_path, f"AGENTSIM={shlex.join(AGENTSIM)}", "VARY=--vary seed=1 --workers 1"]
    return lambda *more: subprocess.run([*words, *more], capture_output=True, text=True, env=own, check=False)


@pytest.mark.slow
def test_its_gate_fails_a_slower_stack(make):
    assert make("baseline").returncode == 0
    slower = make("gate", "ARGS=--llm 2s")
    assert "Error 3" in slower.stderr
    assert "p50 silence went from 788 ms" in " ".join(slower.stdout.split())


def test_neither_a_scenario_nor_a_makefile_is_replaced(make, tmp_path):
    with pytest.raises(BadInput, match="Makefile exists"):
        command("init", tmp_path / "other.yaml", "--makefile")
    assert {path.name for path in tmp_path.iterdir()} == {NAME, "Makefile"}
    assert (tmp_path / NAME).read_text().startswith("name: example")
