"""How far an engine's speed at another time may be from what calibration found."""

import math
from collections.abc import Sequence
from statistics import fmean

from scipy.special import stdtrit

from agentsim.profiles.calibration.fitting import Fit
from agentsim.runtime.timed_request import TimedRequest

_CONFIDENCE = 0.95  # at each end
_NARROWEST = 0.02
_FEWEST_ROUNDS = 3
_UNSEEN_DRIFT = 0.2  # the width where there were too few rounds to show any
_WIDEST = math.log(3)
_MEAN_ERROR_TO_SIGMA = math.sqrt(math.pi / 2)


def range_width(rounds: Sequence[Sequence[TimedRequest]], fit: Fit, mix_error: float) -> float:
    """The log of the factor from the middle to either end: a prediction interval for one more round.

    Rounds differ by the machine's drift, and also by the luck of their few trials. That luck is `jitter`,
    which a prediction plays anyway, so it is taken out, as in a one-way analysis of variance.
    """
    count = len(rounds)
    if count < _FEWEST_ROUNDS:
        return _UNSEEN_DRIFT
    errors = [[math.log(trial.timing.running / fit.alone(trial)) for trial in one] for one in rounds]
    trials, means = sum(map(len, errors)), [fmean(one) for one in errors]
    overall = fmean(means, [len(one) for one in errors])
    paired = list(zip(errors, means, strict=True))
    within = sum((error - mean) ** 2 for one, mean in paired for error in one) / max(1, trials - count)
    between = sum(len(one) * (mean - overall) ** 2 for one, mean in paired) / (count - 1)
    drift = max(0.0, between - within) / (trials / count)
    fit_error = drift / count + within / trials + (mix_error * _MEAN_ERROR_TO_SIGMA) ** 2 / count
    width = float(stdtrit(count - 1, _CONFIDENCE)) * math.sqrt(drift + fit_error)
    return min(_WIDEST, max(_NARROWEST, width))
