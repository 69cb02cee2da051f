"""Searches whose runs are drawn from a known curve, and judged as real ones are, so they take no time."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from agentsim.planning.capacity.load_axis import LoadAxis, SearchOptions
from agentsim.planning.capacity.max_load import lowest_miss, max_load, screen
from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.planning.run_spec import RunOutcome
from agentsim.records.run import Baseline
from agentsim.results.judge import judge, verdict_of
from agentsim.results.model import Saturation, Turns
from agentsim.results.turn_series import TurnSeries
from tests.planning.lockstep import lockstep
from tests.playing import play
from tests.profiles.test_ranges import WIDE

any_result = cache(lambda: play().typed)


@dataclass(frozen=True)
class KnownCurve(RunExecutor):
    """`p95` gives the true figure at a load, in seconds. The limit is 1 s."""

    p95: object = None
    tail: float = 0.0  # the scale of the silences' exponential tail
    saturation: object = lambda calls: None
    played: list = field(default_factory=list)  # the calls and the turns of each run

    def play(self, spec, announced=False):
        scenario, test, none = spec.experiment.scenario, spec.test, np.empty(0)
        calls, turns, profile = scenario.load.concurrency, scenario.turns, spec.experiment.profile
        calls = calls or 5 * scenario.load.arrival_rate
        luck = np.random.default_rng([scenario.seed, round(100 * calls)]).exponential(
            size=max(turns, test.most_turns)
        )
        true = self.p95(calls) * (0.6 if profile and spec.experiment.end != "slow" else 1)
        silences, alpha = true + self.tail * (luck + np.log(0.05)), test.alpha_at_each(turns)
        while True:
            seen = silences[:turns]
            series = TurnSeries(np.arange(turns), seen, seen, None, none, none, none)
            checks = judge(spec.experiment.slo, series, alpha=alpha)
            verdict = verdict_of(checks)
            if verdict != "inconclusive" or not (more := test.next_checkpoint(turns, checks.values())):
                break
            turns = more
        self.played.append((calls, turns))
        found = {"verdict": verdict, "slo": checks, "turns": Turns(turns, turns, 0, 0)}
        result = replace(any_result(), **found, saturation=Saturation("", calls=self.saturation(calls)))
        return RunOutcome(result, 5.0, 0.5, {}, [], Baseline())


def searched(executor, start=10, seed=0, uncertain=False, **options):
    experiment = lockstep(f"seed={seed}")
    if uncertain:
        experiment = Experiment(lockstep(f"seed={seed}", "asr=hearing", "tts=speaking").scenario, WIDE)
    axis = LoadAxis.of_lines(experiment, SearchOptions(**options))
    return lowest_miss(executor, max_load(executor, screen(executor, axis, start)))
