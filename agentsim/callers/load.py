"""Who calls when: lines that are kept busy, calls that arrive by themselves, or bursts."""

import itertools
import math
from collections.abc import Callable, Coroutine, Iterable, Iterator

import anyio

from agentsim.records.run import Run
from agentsim.records.warnings import RunWarning, warn
from agentsim.scenarios.calls import Call, CallScripts, stream
from agentsim.scenarios.loads.traffic import Arrival, ClosedLoop, InBursts, OpenLoop
from agentsim.scenarios.schema import LEAST_SPREAD, Scenario
from agentsim.waiting import at

# It takes a call's number and start, and gives the next start on that line.
PlayCall = Callable[[int, float], Coroutine[None, None, float]]


def gap_after(call: Call, scenario: Scenario) -> float:
    """Gives the seconds until the next call on that call's line, which is the caller's last pause."""
    pause = call.turns[-1].think
    if not scenario.draws_gap_after(scenario.calls.dialogues[call.dialogue]):
        return pause
    return max(pause, LEAST_SPREAD) * stream(scenario.seed, call.number, "gap").expovariate(1)


async def offer_load(scenario: Scenario, run: Run, play: PlayCall) -> None:
    """Starts the calls, and notes those that are blocked. Returns once the last has ended, if any is last."""
    load, seed = scenario.load, scenario.seed
    free = load.lines or math.inf

    async def take_line(number: int, begins: float) -> None:
        nonlocal free
        await play(number, begins)
        free += 1

    async def admit(planned: Iterable[Arrival], origin: float) -> None:
        nonlocal free
        async with anyio.create_task_group() as calls:
            for number, offset in planned:
                await at(origin + offset)
                if free:
                    free -= 1
                    calls.start_soon(take_line, number, origin + offset)
                else:
                    run.blockings.append(origin + offset)

    match traffic := load.traffic:
        case ClosedLoop():
            await _hold_lines(scenario, traffic, run.origin, play)
        case InBursts():
            total, begins = load.last_call or 0, run.origin
            for first in range(0, total, traffic.calls):
                await admit(itertools.islice(traffic.burst(first, seed), total - first), begins)
                begins = anyio.current_time() + traffic.idle
        case OpenLoop():
            arrivals = traffic.arrivals(seed, scenario.scored_from)
            await admit(itertools.islice(arrivals, load.total_calls), run.origin)


async def _hold_lines(scenario: Scenario, held: ClosedLoop, origin: float, play: PlayCall) -> None:
    total = unplayed = scenario.load.total_calls or math.inf
    warmup, ramp = scenario.scored_from, scenario.ramp

    async def keep_busy(line: int) -> None:
        nonlocal unplayed
        # Numbering by line, not by order of starting, gives each line the same calls on any engine.
        number, begins = line, origin
        for opens, closes in held.shifts(line, warmup, ramp):
            begins = max(begins, origin + opens)
            while begins < origin + closes:
                if held.steps:  # its lines work unequal shifts, so they share one count
                    await at(begins)
                    if (unplayed := unplayed - 1) < 0:
                        return
                elif number >= total:
                    return
                begins = await play(number, begins)
                number += held.lines

    async with anyio.create_task_group() as calls:
        for line in range(held.lines):
            calls.start_soon(keep_busy, line)


def load_warnings(scenario: Scenario, scripts: CallScripts) -> Iterator[RunWarning]:
    """Warns of a warm-up that is too short for arriving calls to fill the lines."""
    load, warmup = scenario.load, scenario.scored_from
    endless = isinstance(load.traffic, OpenLoop) and not load.last_call
    if endless and warmup < (call := scripts.typical_seconds()):
        sign = f"a call lasts about {call:.0f} s, and the warm-up {warmup:g} s"
        yield warn("short_warmup", sign=sign, needed=2 * call)
