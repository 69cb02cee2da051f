"""Scenarios for tests, and ways to run them."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agentsim.profiles.files import load_profile
from agentsim.profiles.predict import predicted_setup
from agentsim.records.files import to_plain
from agentsim.results.model import Result
from agentsim.runtime import run
from agentsim.runtime.setup import RunSetup
from agentsim.scenarios.loading import Override, load_scenario

AGENTSIM = [sys.executable, "-m", "agentsim"]

# The transcript is ready 470 ms after the caller stops, the first sentence at 670, and its audio at 788.
EXAMPLE = """\
name: example
warmup: 0s
baseline: false
load: {concurrency: 1, ramp: 0s, total_calls: 1}
calls:
  dialogues:
    - turns:
        - caller: Where is my order?
          agent: It left on Tuesday. It arrives tomorrow.
          duration: 2s
asr: ear
llm: brain
tts: voice
engines:
  ear: {kind: modelled, stage: asr, fixed: 150ms, per_audio_second: 10ms}
  brain: {kind: modelled, stage: llm, fixed: 100ms, per_token: 20ms}
  voice: {kind: modelled, stage: tts, fixed: 80ms, per_char: 2ms}
"""


@dataclass
class Played:
    typed: Result
    turns: list

    @cached_property
    def result(self):
        """As result.json has it."""
        return to_plain(self.typed)

    @property
    def silences(self):
        """In ms, in the order of their calls."""
        ordered = sorted(self.turns, key=lambda turn: (turn.call, turn.turn))
        return [turn.silence and round(turn.silence * 1000, 3) for turn in ordered]

    @property
    def warnings(self):
        return {warning["code"]: warning["message"] for warning in self.result["warnings"]}


def scenario(*settings, text=EXAMPLE, bundled=None, devices=None):
    overrides = [Override.parse(setting) for setting in settings]
    if bundled:
        return load_scenario(bundled, overrides, devices)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "example.yaml")
        path.write_text(text, encoding="utf-8")
        return load_scenario(path, overrides, devices)


def play(*settings, profile=None, **source):
    """The example, or another scenario, with `--set` changes."""
    costs = profile and load_profile(profile)
    loaded = scenario(*settings, **source, devices=costs and costs.devices)
    return play_setup(predicted_setup(loaded, costs) if costs else RunSetup.of(loaded))


def play_setup(setup, folder=None, save_call=None, **observer):
    turns = []
    played = run.play(setup.prepared(), folder, run.RunObserver(turns.append, **observer), save_call)
    return Played(played.result, turns)


def together(calls):
    """Settings for that many calls, all begun at once."""
    return f"load.concurrency={calls}", f"load.total_calls={calls}"


def dialogue(*replies):
    turns = [{"caller": "Hello?", "agent": reply, "duration": "2s"} for reply in replies]
    return f"calls.dialogues={json.dumps([{'turns': turns}])}"


def agentsim(*arguments, **options):
    command = [*AGENTSIM, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def read_turns(folder):
    return [json.loads(line) for line in (folder / "turns.jsonl").read_text().splitlines()]
