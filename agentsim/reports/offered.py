"""A result's load in a few words, and a moment of it."""

from agentsim.reports.wording import counted, format_seconds, number
from agentsim.results.model import Result
from agentsim.scenarios.loads.schema import Load, write_moment
from agentsim.scenarios.loads.traffic import ClosedLoop, InBursts, OpenLoop, SteadyRate


def offered_load(result: Result) -> str:
    if result.imported:  # its scenario may hold a part of the calls, or have been changed
        calls = counted(result.load.calls_started, "call")
        return f"{calls} in {format_seconds(result.clock.ended_ms / 1000)}{_at_once(result)}"
    load = Load.model_validate(result.scenario.get("load", {}))
    words = _plan(load)
    if load.scale and load.scale != 1:
        words += f" at scale {load.scale:g}"
    if load.lines:
        words += f" on {counted(load.lines, 'line')}"
    return words + _at_once(result) if isinstance(load.traffic, OpenLoop) else words


def is_steady(result: Result) -> bool:
    return not (result.imported or result.scenario.get("load", {}).keys() & {"steps", "counts", "arrivals"})


def moment(result: Result, milliseconds: float) -> str:
    """Words a moment as the time of day if the counts have one, or else as the time since scoring began."""
    seconds = round((milliseconds - result.clock.scored_from_ms) / 1000)
    if start := result.scenario.get("load", {}).get("counts", {}).get("start"):
        hour, minute = map(int, start.split()[-1].split(":")[:2])
        day, minutes = divmod(60 * hour + minute + seconds // 60, 24 * 60)
        clock = f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds % 60:02}" if seconds % 60 else "")
        return f"{clock}, day {day + 1}" if day else clock
    return format_seconds(seconds)


def _at_once(result: Result) -> str:
    alone = result.load.mean_calls is None or result.load.calls_started == 1
    return "" if alone else f" ({number(result.load.mean_calls, '{:.1f}')} calls at once)"


def _plan(load: Load) -> str:
    match traffic := load.traffic:
        case SteadyRate():
            return f"{_per_minute(traffic.rate)}/min"
        case ClosedLoop():
            calls = counted(traffic.lines, "call")
            return f"{counted(len(traffic.steps), 'step')} up to {calls}" if traffic.steps else calls
        case InBursts():
            return f"{counted(traffic.count, 'burst')} of {counted(traffic.calls, 'call')}"
    if traffic.planned_calls is None:
        top = max(step.level for step in traffic.steps)
        return f"{counted(len(traffic.steps), 'step')} up to {_per_minute(top)}/min"
    calls = counted(traffic.planned_calls, "call")
    start = f" from {write_moment(load.counts.start)}" if load.counts and load.counts.start else ""
    alone = traffic.last_call == 1 or not traffic.span
    return calls if alone else f"{calls} in {format_seconds(traffic.span)}{start}"


def _per_minute(rate: float) -> str:
    return f"{float(f'{rate * 60:.4g}'):,.10g}"
