"""Sets a profile's predictions against measured runs of the same calls."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, product
from pathlib import Path
from statistics import fmean

import numpy as np

from agentsim.profiles.predict import predicted_setup
from agentsim.profiles.schema import Profile
from agentsim.records.files import FORMAT, ms, to_plain, write_json
from agentsim.records.folders import new_folder
from agentsim.reports.wording import counted, format_eta
from agentsim.results.model import Figures, Result
from agentsim.results.statistics import percentiles
from agentsim.runtime.baseline import SIZES
from agentsim.runtime.run import Played, play
from agentsim.runtime.setup import RunSetup
from agentsim.scenarios.schema import Scenario

COMPARED = ("p50", "p90", "p95")

# A short run's percentiles depend on the luck of its modelled costs. Pooling several draws of that luck,
# over the same calls, leaves the model's error rather than one draw's.
_DRAWS = 20
_LOADING_SECONDS = 20  # and the baseline


@dataclass(frozen=True)
class Comparison:
    """One percentile of the silence, in ms."""

    predicted: float | None
    low: float | None  # the 90% interval that `run --profile` gives
    high: float | None
    measured: float | None
    inside: bool | None  # None where the run is too short to have both bounds
    error: float | None
    between_repeats: float | None


@dataclass(frozen=True)
class ValidatedPoint:
    label: str
    concurrency: int | None
    tts: str
    turns: int
    silence_ms: dict[str, Comparison]
    drift: float | None
    predicted: Result
    measured: list[Result]


@dataclass(frozen=True, kw_only=True)
class Validation:
    """This is validation.json."""

    format: int = FORMAT
    interrupted: bool
    mean_absolute_error: Figures
    worst_absolute_error: Figures
    medians_inside: int  # of the points' measured medians, those that lie in their predicted intervals
    points: list[ValidatedPoint]


@dataclass
class Point:
    """One scenario at one load, and its runs so far."""

    scenario: Scenario
    profile: Profile
    remark: str = ""
    predictions: list[Played] = field(default_factory=list)
    runs: list[Played] = field(default_factory=list)

    @property
    def label(self) -> str:
        load = self.scenario.load
        calls = counted(load.concurrency or 1, "call") if load.kind == "concurrency" else load.kind
        return ", ".join(filter(None, (self.scenario.tts.label, calls, self.remark)))

    def predict(self) -> None:
        """The first draw is the whole prediction, with its range. Raises KeyboardInterrupt."""
        for draw in range(_DRAWS):
            profile = self.profile.at("middle") if draw else self.profile
            self.predictions.append(_played(predicted_setup(self.scenario, profile, draw)))

    def measure(self, folder: Path | None = None) -> None:
        """Raises KeyboardInterrupt."""
        self.runs.append(_played(RunSetup.of(self.scenario), folder))


def validate(
    points: Sequence[Point],
    repeats: int,
    out: Path | None,
    say: Callable[[str], None],
    overwrite: bool = False,
) -> tuple[Validation, Path]:
    """Predicts first. Repeats are interleaved across points, so that drift falls on all of them alike."""
    for point in points:
        say(f"Predicting {point.label}")
        point.predict()
    for point in points:
        RunSetup.of(point.scenario).prepared()  # so that no download comes between two runs
    folder = new_folder(out, "validation", overwrite)
    seconds = sum(point.predictions[0].result.clock.ended_ms / 1000 + _LOADING_SECONDS for point in points)
    say(f"Measuring for about {format_eta(repeats * seconds)}. Run nothing else meanwhile.")
    for repeat, (number, point) in product(range(1, repeats + 1), enumerate(points, 1)):
        say(f"{point.label}, run {repeat} of {repeats}")
        interrupted = False
        try:
            point.measure(new_folder(folder / f"point-{number}-run-{repeat}", ""))
        except KeyboardInterrupt:
            interrupted = True
        validation = compare(points, interrupted)
        write_json(folder / "validation.json", to_plain(validation))
        if interrupted:
            break
    return validation, folder


def compare(points: Sequence[Point], interrupted: bool = False) -> Validation:
    compared = [_compare(point) for point in points]
    errors = {name: [one.silence_ms[name].error for one in compared if one.measured] for name in COMPARED}
    return Validation(
        interrupted=interrupted,
        mean_absolute_error={name: _over(fmean, errors[name]) for name in COMPARED},
        worst_absolute_error={name: _over(max, errors[name]) for name in COMPARED},
        medians_inside=sum(bool(one.silence_ms["p50"].inside) for one in compared),
        points=compared,
    )


def _played(setup: RunSetup, folder: Path | None = None) -> Played:
    played = play(setup.prepared(), folder)
    if played.result.interrupted:
        raise KeyboardInterrupt
    return played


def _compare(point: Point) -> ValidatedPoint:
    prediction, results = point.predictions[0].result, [run.result for run in point.runs]
    predicted, measured = _pooled(point.predictions), _pooled(point.runs)

    def comparison(name: str) -> Comparison:
        truth, bounds = measured[name], prediction.silence_bounds_ms[name]
        repeats = [value for result in results if (value := result.silence_ms[name]) is not None]
        inside = spread = None
        if truth and bounds.low is not None and bounds.high is not None:
            inside = bounds.low <= truth <= bounds.high
        if truth and len(repeats) == len(results) > 1:
            spread = round((max(repeats) - min(repeats)) / truth, 4)
        error = _relative(predicted[name], truth)
        return Comparison(predicted[name], bounds.low, bounds.high, truth, inside, error, spread)

    return ValidatedPoint(
        label=point.label,
        concurrency=point.scenario.load.concurrency,
        tts=point.scenario.tts.label,
        turns=sum(result.turns.scored for result in results),
        silence_ms={name: comparison(name) for name in COMPARED},
        drift=_drift(point),
        predicted=prediction,
        measured=results,
    )


def _pooled(runs: Sequence[Played]) -> Figures:
    silences = np.concatenate([np.empty(0), *(run.tally.series().silences for run in runs)])
    return {name: ms(estimate.value) for name, estimate in percentiles(silences).items()}


def _drift(point: Point) -> float | None:
    """How much slower than the profile the engines were in the baselines, on the same requests alone."""
    expected: dict[tuple[str, int], list[float]] = {}
    for probe, seconds in (one for prediction in point.predictions for one in _probes(prediction)):
        expected.setdefault(probe, []).append(seconds)
    measured = (one for run in point.runs for one in _probes(run))
    pairs = [(seconds, fmean(expected[probe])) for probe, seconds in measured if probe in expected]
    return _relative(*map(sum, zip(*pairs, strict=True))) if pairs else None


def _probes(run: Played) -> Iterator[tuple[tuple[str, int], float]]:
    """The time of each request of the baseline, by its engine and size."""
    for engine, timings in groupby(run.tally.run.baseline.probes, key=lambda timing: timing.engine):
        for index, timing in enumerate(timings):
            if timing.error is None and not timing.cancelled:
                yield (engine, index % len(SIZES)), timing.running


def _relative(value: float | None, reference: float | None) -> float | None:
    return round(value / reference - 1, 4) if value is not None and reference else None


def _over(combine: Callable[[Iterable[float]], float], errors: list[float | None]) -> float | None:
    """None if any point has no error, since leaving that point out would flatter the model."""
    known = [abs(error) for error in errors if error is not None]
    return round(combine(known), 4) if known and len(known) == len(errors) else None
