"""Fits measured runs into a budget, so that as much of it as can be goes to scored turns."""

import math
from collections.abc import Sequence

from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.reports.wording import format_eta

_SHORTEST_SECONDS = 15.0  # that a budget may cut a run's scoring to
_LEAST_SECONDS = 5.0  # and that of a last run, which has only what the others left
_WARMING = 0.2  # of a shortened run's scoring, at most


def within_budget(points: Sequence[Experiment], left: float) -> tuple[list[Experiment], str]:
    """Returns the points, which begin with the highest load, and a sentence on how long they take.

    The isolated runs are the first to give way, then the length of each run, and then the lowest loads.
    What gives way is still played if time is left.
    """
    measured = [point for point in points if point.on_wall_clock]
    bare = [point.with_changes({"baseline": False}) for point in measured]
    voices = len({point.scenario.tts.label for point in measured})  # each has one baseline
    baselines, playing = (
        voices * (measured[0].seconds - bare[0].seconds),
        sum(point.seconds for point in bare),
    )
    said = f"This takes about {format_eta(baselines + 2 * playing)}: {2 * len(bare)} runs, "
    said += "or longer if they overload the machine."
    if baselines + 2 * playing <= left:
        return [*points], said
    said += f" To end within {format_eta(left)}, "
    if baselines + playing <= left:
        return [*points], f"{said}some isolated runs may be left out."
    unwarmed = _shortened(bare[0], 1)
    for runs in range(len(bare), 0, -voices):
        if (
            seconds := unwarmed.scoring_within((left - baselines) / runs) / (1 + _WARMING)
        ) >= _SHORTEST_SECONDS:
            break
    seconds = max(seconds, _SHORTEST_SECONDS)
    shorter = [
        min(point, _shortened(point, seconds), key=lambda run: run.seconds) if point.on_wall_clock else point
        for point in points
    ]
    return (
        shorter,
        f"{said}each warms up briefly and scores at most {seconds:.0f} s, and some may be left out.",
    )


def scoring_left(point: Experiment, executor: RunExecutor) -> float:
    """Gives the seconds to which a run's scoring must be cut for it to end in time, or else infinity."""
    if point.scenario.tts.label in executor.baselines:
        point = point.with_changes({"baseline": False})
    left = executor.budget.left
    return max(_LEAST_SECONDS, point.scoring_within(left)) if point.seconds > left else math.inf


def _shortened(point: Experiment, seconds: float) -> Experiment:
    changes, scenario, warmup = {"duration": f"{seconds:.0f}s"}, point.scenario, _WARMING * seconds
    if point.is_steady and scenario.scored_from > warmup:
        changes["warmup"] = f"{warmup:.1f}s"
        if scenario.load.ramp > warmup:
            changes["load.ramp"] = changes["warmup"]
    return point.with_changes(changes)
