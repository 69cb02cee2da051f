"""What an engine's work takes with nothing beside it, fitted to the baseline as fixed cost plus slope."""

from dataclasses import dataclass

import numpy as np

from agentsim.records.run import Baseline
from agentsim.records.turn import RequestTiming
from agentsim.results.tally import Work


@dataclass(frozen=True)
class AloneFit:
    """An engine's time alone, where work is tokens generated, or seconds of speech heard or made."""

    fixed: float
    per_work: float
    per_prompt_token: float

    def seconds(self, work: Work) -> float:
        return (
            self.fixed * work.jobs
            + self.per_work * _amount(work)
            + self.per_prompt_token * work.prompt_tokens
        )


def _amount(work: RequestTiming | Work) -> float:
    """A sentence's cost follows its audio far better than its characters, of which "$43.20" has few."""
    return work.audio or work.work


def baseline_jobs(baseline: Baseline, engine: str) -> list[RequestTiming]:
    """Gives an engine's jobs that ran to their end alone. In a call, only the ASR's are alone."""
    jobs = [*baseline.probes, *(job for turn in baseline.turns for job in turn.jobs if job.stage == "asr")]
    return [job for job in jobs if job.engine == engine and not job.cancelled and job.error is None]


def fit_alone(jobs: list[RequestTiming]) -> AloneFit | None:
    from scipy.optimize import nnls

    if not jobs:
        return None
    rows = [((1.0, _amount(job), job.prompt_tokens), job.running) for job in jobs]
    # Long prompts may have come with long replies. The first token's time is what tells their costs apart.
    rows += [
        ((1.0, 1.0, job.prompt_tokens), job.first_chunk - job.started)
        for job in jobs
        if job.prompt_tokens and job.first_chunk is not None and job.started is not None
    ]
    features, seconds = zip(*rows, strict=True)
    return AloneFit(*map(float, nnls(np.array(features), np.array(seconds))[0]))
