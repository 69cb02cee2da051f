"""Recommendations made in this process."""

from dataclasses import dataclass
from pathlib import Path

from agentsim.planning.capacity.search import Machine
from agentsim.planning.executor import Budget, RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.planning.recommend.planner import RecommendOptions, RecommendPlanner
from agentsim.planning.recommend.ratings import Requirements
from agentsim.profiles.files import load_profile
from agentsim.records.files import to_plain
from agentsim.scenarios.loading import load_scenario
from tests.planning.asking import answered, result_of
from tests.playing import scenario

# Silence is 300 ms of endpointing plus a voice's fixed cost, and 60 turns bound a p95.
SHOP = """\
name: shop
warmup: 0s
turns: 60
baseline: false
load: {concurrency: 1, ramp: 0s}
calls:
  dialogues:
    - turns: [{caller: Where is it?, agent: One moment. It comes on Monday., duration: 1s}]
    - turns: [{caller: Is it paid?, agent: One moment. It was paid in full., duration: 1s}]
asr: none
llm: none
tts: plain
engines:
  plain: {kind: modelled, stage: tts, fixed: 100ms}
  warm: {kind: modelled, stage: tts, fixed: 300ms}
  mimic: {kind: modelled, stage: tts, fixed: 900ms}
slo: {silence_p95: 1s}
"""
RATINGS = """\
plain: {naturalness: 4, commercial: true}
warm: {naturalness: 7, commercial: true}
mimic: {naturalness: 9, clones: true, commercial: false}
"""


@dataclass
class Advice:
    summary: dict
    folder: Path

    @property
    def first(self):
        return self.summary["candidates"][0]

    @property
    def lost(self):
        return {one["tts"]: one["lost"]["code"] for one in self.summary["candidates"] if one["lost"]}

    @property
    def warnings(self):
        return {warning["code"]: warning["message"] for warning in self.summary["warnings"]}

    def rerun(self, profile=None):
        """The scenario file that it wrote."""
        costs = profile and load_profile(profile)
        written = load_scenario(self.folder / "scenario.yaml", (), costs and costs.devices)
        return to_plain(result_of(Experiment(written, costs)))


def advise(tmp_path, *settings, text=SHOP, bundled=None, profile=None, ratings=None, budget=None, **asked):
    costs = profile and load_profile(profile)
    experiment = Experiment(
        scenario(*settings, text=text, bundled=bundled, devices=costs and costs.devices), costs
    )
    tmp_path.mkdir(exist_ok=True)
    if ratings := ratings or (RATINGS if text is SHOP and not bundled else None):
        (tmp_path / "ratings.yaml").write_text(ratings)
    brief = {key: asked.pop(key) for key in ("voices", "confirm", "own_length") if key in asked}
    brief = RecommendOptions(
        Requirements(**asked), ratings=ratings and tmp_path / "ratings.yaml", **{"own_length": True} | brief
    )
    return Advice(
        answered(
            RecommendPlanner([Machine(experiment)], brief), RunExecutor(budget or Budget()), tmp_path / "out"
        ),
        tmp_path / "out",
    )
