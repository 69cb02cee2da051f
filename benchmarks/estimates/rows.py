"""The published measurements in rows.csv, and what the modelled engines make of each.

`source` names a row of sources.csv. `cards` counts those of a tensor-parallel LLM. With `threads`, the engine
ran on the CPU, and `card` says only whether that was Apple's. `dated` marks a build from before 2025, or
vLLM's old engine (up to 0.7). The times are as `agentsim cards` gives them, and published rates have been
turned into times.

| load    | meaning                                                      |
|---------|--------------------------------------------------------------|
| closed  | `streams` requests are kept in flight                        |
| batch   | `streams` requests come once, together                       |
| poisson | `streams` requests arrive in a second, on average            |
| kernels | one request's layers were timed, and not the work around them |
| warm    | as closed, with texts that repeat, so that no length is new  |

For a voice, `output_tokens` counts its denoiser's steps.

Rows whose set-up was not stated or looked faulty were left out, and so were runtimes that are not estimated.
"""

import csv
import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from random import Random

from agentsim.engines.resolved import ResolvedEngine
from agentsim.profiles.estimates.alone import MedianTimes, Workload, play_drifting
from agentsim.profiles.estimates.cards import find_card
from agentsim.profiles.estimates.deployments import deploy
from agentsim.profiles.estimates.estimator import EstimatedEngine, estimate_with
from agentsim.profiles.estimates.runtimes import Efficiency, efficiency_key
from agentsim.profiles.estimates.speech_models import SPEECH_MODELS

FIGURES = ("first", "token", "request")
_ARRIVALS = 200  # of a Poisson load


@dataclass(frozen=True, eq=False)
class Row:
    cells: dict[str, str]

    @property
    def source(self) -> str:
        return self.cells["source"]

    @property
    def stage(self) -> str:
        return self.cells["stage"]

    @cached_property
    def key(self) -> str:
        """Of the efficiency that it bears on."""
        backend = "cpu" if self.cells["threads"] else find_card(self.cells["card"])[1].backend
        return efficiency_key(self.stage, self.cells["runtime"], backend) + " dated" * self.is_superseded

    @property
    def is_superseded(self) -> bool:
        """True for an LLM runtime's old build, which is not what is estimated."""
        return self.stage == "llm" and bool(self.cells["dated"])

    @property
    def family(self) -> str:
        return "llm" if self.stage == "llm" else SPEECH_MODELS[self.cells["model"]].family

    @property
    def speaks_by_tokens(self) -> bool:
        return self.stage == "tts" and SPEECH_MODELS[self.cells["model"]].speaks_by_tokens

    @property
    def measured(self) -> dict[str, float]:
        """In seconds, by figure."""
        return {name: float(cell) / 1000 for name in FIGURES if (cell := self.cells[f"{name}_ms"])}

    @property
    def fitted_figures(self) -> list[str]:
        """Among several streams, an LLM's first token says more of how the client bunches its requests."""
        bunched = self.stage == "llm" and self.cells["load"] == "closed" and self.cells["streams"] != "1"
        return [figure for figure in self.measured if not (bunched and figure == "first")]

    def play(self, efficiency: Efficiency) -> MedianTimes:
        return play_drifting(*self._set_up(efficiency), "middle")

    def play_range(self, efficiency: Efficiency) -> list[MedianTimes]:
        estimated, workload = self._set_up(efficiency)
        return [play_drifting(estimated, workload, end) for end in ("fast", "middle", "slow")]

    def _set_up(self, efficiency: Efficiency) -> tuple[EstimatedEngine, Workload]:
        cells, load = self.cells, self.cells["load"]
        streams = int(cells["streams"])
        tokens = int(cells["prompt_tokens"] or 1), int(cells["output_tokens"] or 1)
        workload = Workload(streams, *tokens, float(cells["audio_s"] or 1))
        settings = {key: cells[key] for key in ("stage", "model", "runtime", "quantisation") if cells[key]}
        settings |= workload.settings(self.stage)
        if cells["cards"]:
            settings["tensor_parallel"] = cells["cards"]
        if cells["threads"]:
            settings |= {"device": "cpu", "threads": cells["threads"]}
        if load == "batch" and streams > 1:  # all the prompts are read before any reply goes on
            settings["step_tokens"] = 1 << 16
        if self.stage == "tts" and cells["output_tokens"]:
            settings["steps"] = cells["output_tokens"]
        if load == "warm":
            efficiency = replace(efficiency, middle=replace(efficiency.middle, planning=0))
        if load == "kernels":
            efficiency = replace(efficiency, middle=replace(efficiency.middle, request=0, output=0))
        entry = ResolvedEngine(self.source, "estimated", settings)
        _, sheet = find_card(cells["card"])
        estimated = estimate_with(efficiency, deploy(entry, sheet, seen=True), sheet)
        random = Random(0)
        arrivals = {
            "batch": [0.0] * streams,
            "poisson": list(itertools.accumulate(random.expovariate(streams) for _ in range(_ARRIVALS))),
        }
        return estimated, replace(workload, arrivals=arrivals.get(load))


def read_rows() -> list[Row]:
    with Path(__file__).with_name("rows.csv").open(encoding="utf-8", newline="") as file:
        return [Row(cells) for cells in csv.DictReader(file)]
