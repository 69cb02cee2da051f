"""Runs `agentsim import` in this process, on the logs that the real frameworks wrote or on edits of them."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml
from typer.testing import CliRunner

from agentsim.cli.app import app

LOGS = Path(__file__).with_name("logs")
REPORTS = sorted(LOGS.glob("livekit-?.json"))
OTLP, CONSOLE = LOGS / "pipecat-otlp.jsonl", LOGS / "pipecat-console.log"
LATENCY = "turn.user_bot_latency_seconds"


@dataclass
class Imported:
    folder: Path
    status: int
    printed: str

    @property
    def result(self):
        return json.loads((self.folder / "result.json").read_text())

    @property
    def turns(self):
        turns = map(json.loads, (self.folder / "turns.jsonl").read_text().splitlines())
        return sorted(turns, key=lambda turn: (turn["call"], turn["turn"]))

    @property
    def scenario(self):
        return yaml.safe_load((self.folder / "scenario.yaml").read_text())

    @property
    def silences(self):
        return [turn["silence_ms"] for turn in self.turns]

    @property
    def skipped(self):
        return self.result["import"]["skipped"]

    @property
    def warnings(self):
        return [warning["code"] for warning in self.result["warnings"]]

    @property
    def everything(self):
        return self.printed + "".join(path.read_text() for path in self.folder.iterdir())


def agentsim(command, tmp_path, *arguments):
    folder = Path(tempfile.mkdtemp(dir=tmp_path), "out")
    arguments = [command, *map(str, arguments), "--out", str(folder)]
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return Imported(folder, done.exit_code, done.output)


def imported(tmp_path, *arguments):
    return agentsim("import", tmp_path, *arguments)


def report(number):
    return json.loads(REPORTS[number].read_text())


def messages(session, role):
    return [item for item in session["chat_history"]["items"] if item.get("role") == role]


def console_spans():
    return json.loads("[" + CONSOLE.read_text().replace("\n}\n{", "\n},{") + "]")


def saved(tmp_path, *records, name="log.jsonl"):
    (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return tmp_path / name
