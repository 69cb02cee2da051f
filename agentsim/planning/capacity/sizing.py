"""From one machine's capacity to a fleet: the lines that a demand needs, the machines, and their cost."""

import math
from dataclasses import dataclass, replace
from itertools import count

from agentsim.errors import BadInput
from agentsim.planning.capacity.load_curve import LoadCurve
from agentsim.planning.capacity.max_load import max_load, screen
from agentsim.planning.executor import RunExecutor
from agentsim.planning.plan import Point
from agentsim.records.files import moment_ms

MAX_ERLANGS = 1_000_000

_RESOLUTION = 1.02  # fleets that are closer in size than this are not told apart


@dataclass(frozen=True)
class Demand:
    """It is either calls at once, or calls in the busy hour. With neither, one full machine is priced."""

    target_calls: int | None = None
    busy_hour_calls: int | None = None
    blocking: float = 0.01
    call_seconds: float | None = None  # else the runs'
    spares: int = 1

    @property
    def is_given(self) -> bool:
        return bool(self.target_calls or self.busy_hour_calls)

    def erlangs(self, call_seconds: float) -> float:
        """Returns the busy hour's calls at once, on average, were none turned away. Raises BadInput."""
        erlangs = (self.busy_hour_calls or 0) * (self.call_seconds or call_seconds) / 3600
        if erlangs > MAX_ERLANGS:
            problem = f"means {erlangs:,.0f} calls at once, over the limit of {MAX_ERLANGS:,}; lower it"
            raise BadInput(f"--busy-hour-calls: {problem}")
        return erlangs

    def lines(self, call_seconds: float) -> int:
        return self.target_calls or lines_needed(self.erlangs(call_seconds), self.blocking)[0]


@dataclass(frozen=True)
class BusyHour:
    calls: int
    call_ms: float
    erlangs: float
    blocking: float
    calls_per_machine: float | None = None  # in the hour, at random, as they were played
    lines_per_machine: int | None = None  # the lowest cap that keeps that blocking, if each has its own


@dataclass(frozen=True, kw_only=True)
class Fleet:
    """The costs of a minute and of audio are those while the demand lasts."""

    lines: int
    busy_hour: BusyHour | None = None
    machines: int
    spares: int
    price: float | None = None
    cost_per_hour: float | None
    cost_per_call_minute: float | None = None
    cost_per_audio_hour: float | None = None

    @property
    def outlay(self) -> float:
        """Without prices, the number of machines stands for the cost."""
        return self.machines if self.cost_per_hour is None else self.cost_per_hour


def lines_needed(erlangs: float, blocking: float) -> tuple[int, float]:
    """Returns the fewest lines that turn away no more than that share of calls, and the share that they do.

    It uses Erlang B's recurrence, since the formula's factorials overflow at 171 lines.
    """
    blocked = 1.0
    for lines in count(1):
        if (blocked := erlangs * blocked / (lines + erlangs * blocked)) <= blocking:
            break
    return lines, blocked


def size_fleet(
    executor: RunExecutor, curve: LoadCurve, demand: Demand, price: float | None, group: int = 1
) -> tuple[Fleet | None, Point | None]:
    """Returns the smallest fleet that is shown to carry the demand, and one machine's run in a busy hour.

    `curve` is of lines on a `group` of machines that carry calls together.
    """
    if not ((held := curve.held) and held.outcome.turn_seconds):
        return None, None
    call_seconds = held.outcome.turn_seconds * curve.axis.turns_per_call
    lines = demand.lines(call_seconds) if demand.is_given else int(held.load)
    groups, carried, busy_hour, heard = math.ceil(lines / held.load), float(lines), None, None
    if calls := demand.busy_hour_calls:
        # Calls that come at random bunch up, and do not hold back when the machine is slow, as lines do.
        erlangs = demand.erlangs(call_seconds)
        sizes = {lines, *(round(_RESOLUTION**power) for power in range(int(math.log(lines, _RESOLUTION))))}
        axis = replace(curve.axis, loads=sorted(erlangs / size for size in sizes), call_seconds=call_seconds)
        if share := (at_random := max_load(executor, screen(executor, axis, erlangs / groups))).held:
            groups = round(erlangs / share.load)
            heard = Point.of(axis.under(share.load).scenario, share.result)
        elif at_random.missed == axis.loads[0]:  # a machine with one line has no calls to bunch up
            groups = lines
        else:
            return None, None
        blocked = lines_needed(erlangs, demand.blocking)[1]
        own_lines = lines_needed(erlangs / groups, demand.blocking)[0] if share else 1
        carried, call_ms = erlangs * (1 - blocked), moment_ms(demand.call_seconds or call_seconds)
        busy_hour = BusyHour(
            calls, call_ms, round(erlangs, 3), round(blocked, 6), round(calls / groups, 3), own_lines
        )
    spares = demand.spares if demand.is_given else 0
    machines = groups * group + spares  # a spare can take the place of any machine of a group

    def cost(an_hour: float) -> float | None:
        return None if price is None or not an_hour else float(f"{machines * price / an_hour:.6g}")

    fleet = Fleet(
        lines=lines,
        busy_hour=busy_hour,
        machines=machines,
        spares=spares,
        price=price,
        cost_per_hour=cost(1),
        cost_per_call_minute=cost(60 * carried),
        cost_per_audio_hour=cost(carried * held.outcome.speaking),
    )
    return fleet, heard
