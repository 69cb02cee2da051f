"""Calls that begin together on one shared core stay in step, so N of them wait 300 + 100 N ms."""

from typer.testing import CliRunner

from agentsim.cli.app import app
from agentsim.errors import AgentsimError
from agentsim.planning.experiment import Experiment
from tests.playing import scenario

LOCKSTEP = """\
name: lockstep
load: {concurrency: 4, ramp: 0s}
calls:
  think_time: 1s
  variants: 1
  dialogues:
    - turns: [{caller: "Hello?", agent: It left on Monday., duration: 2s}]
asr: none
llm: none
tts: voice
devices:
  cpu: {kind: cpu, cores: 1, memory: 10GB}
engines:
  voice: {kind: modelled, stage: tts, fixed: 100ms, device: cpu, chars_per_second: 18}
slo: {silence_p95: 1s}
"""


def lockstep(*settings):
    return Experiment(scenario(*settings, text=LOCKSTEP))


def command(tmp_path, name, *arguments, scenario=None, text=LOCKSTEP):
    """In this process, with its results in `out`."""
    (path := tmp_path / "lockstep.yaml").write_text(text)
    done = CliRunner().invoke(app, [name, str(scenario or path), "--out", str(tmp_path / "out"), *arguments])
    if done.exception and not isinstance(done.exception, SystemExit | AgentsimError):
        raise done.exception
    return done
