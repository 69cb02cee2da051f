"""Keeps the load on an agent until every scored turn has ended."""

from collections.abc import Callable

import anyio

from agentsim.agents.line import Agent
from agentsim.agents.network import across_network
from agentsim.callers.call import Caller
from agentsim.callers.call_recording import Recorder
from agentsim.callers.load import LoadGenerator
from agentsim.runtime.scoring import ScoringWindow
from agentsim.runtime.setup import RunSetup
from agentsim.waiting import at, clock

_TICK_SECONDS = 0.5


async def play_calls(
    setup: RunSetup,
    agent: Agent,
    window: ScoringWindow,
    recorder: Recorder,
    on_tick: Callable[[], None],
    goes_on: Callable[[], bool],
) -> None:
    scenario, rules = setup.scenario, setup.scenario.turn_taking
    distant, now = across_network(agent, rules.network), clock()

    async def play_call(number: int, begins: float) -> float:
        call = setup.scripts.call(number)
        await at(begins)
        if call.dialled:  # only the quiet after a call shows that it has ended, and by then this one is late
            begins = now()
        with window.on_the_line(), recorder.recording(number):
            # A dialled line records all that it carries.
            recorded = None if call.dialled else recorder.of(number)
            async with distant.dial(call) as line:
                ended = await Caller(line, call, setup.speech, rules, window, recorded).talk(begins)
        return ended + call.turns[-1].think

    async def offer_load() -> None:
        with load:
            await LoadGenerator(scenario, window.origin, play_call, window.arrive).offer_load()
        window.end_load()

    load = anyio.CancelScope()
    async with anyio.create_task_group() as calls:
        calls.start_soon(offer_load)
        try:
            while not window.complete or goes_on():
                on_tick()
                if window.idle and not setup.on_wall_clock:  # a predicted idle day needs no ticks
                    await window.wait_for_a_call()
                await at(now() + _TICK_SECONDS)
                window.settle()
                if window.backlogged:
                    load.cancel()  # or the backlog might never be worked off
        finally:
            window.finish()
        calls.cancel_scope.cancel()
