"""What the same work takes with nothing else running. Contention is the difference from this."""

from dataclasses import replace

import anyio

from agentsim.agents.line import across_network
from agentsim.callers.call import Speech
from agentsim.callers.listening import Listening
from agentsim.engines.interface import Generate, Request
from agentsim.pipeline.agent import Pipeline
from agentsim.records.run import Baseline
from agentsim.records.turn import RequestTiming, Turn
from agentsim.runtime.timed_request import at_sizes, requests_by_call, time_request
from agentsim.scenarios.calls import Call
from agentsim.stages.stage import Stage

SIZES = (0.1, 0.5, 0.9)  # the smallest first, so that a slow engine is cut off with something to show

_MOST_ROUNDS = 4
_ENGINE_SECONDS = 5
_PROBING_SECONDS = 15
_MOST_SECONDS = 20


async def take_baseline(pipeline: Pipeline, call: Call, speech: Speech, baseline: Baseline) -> None:
    requests = requests_by_call(pipeline.scenario, speech)
    seconds = min(_ENGINE_SECONDS, _PROBING_SECONDS / len(pipeline.stages))
    with anyio.move_on_after(_MOST_SECONDS) as allowance:
        for stage in pipeline.stages:
            sized = at_sizes(requests[stage.engine.facts.stage], *SIZES)
            await _probe(stage, [_without_history(request) for request in sized], seconds, baseline.probes)
        await _play_alone(pipeline, call, speech, baseline.turns, until=allowance.deadline)
    with anyio.move_on_after(_MOST_SECONDS):  # an engine that is still busy by then will fail the run
        await pipeline.wait_until_idle()


def _without_history(request: Request) -> Request:
    """In a run an LLM reads only the caller's last words, having the rest in its cache."""
    if not isinstance(request, Generate):
        return request
    system = [message for message in request.messages if message.role == "system"]
    return replace(request, messages=(*system, request.messages[-1]))


async def _probe(stage: Stage, requests: list[Request], seconds: float, probes: list[RequestTiming]) -> None:
    until, first = anyio.current_time() + seconds, len(probes)
    for number in range(_MOST_ROUNDS):
        began = anyio.current_time()
        for request in requests:
            # A failure is in the job, and the run will show whether it recurs.
            probes.append((await time_request(stage, request)).timing)
            stage.end_call(request.call)
        if number == 1:  # a library allocates on first meeting each size, so that round was a warm-up
            del probes[first : first + len(requests)]
        if not _time_for_another(began, until):
            break


async def _play_alone(
    pipeline: Pipeline, call: Call, speech: Speech, turns: list[Turn], until: float
) -> None:
    """Nothing runs while the caller listens, or speaks to an ASR that waits, so that time is skipped."""
    rules, live = pipeline.scenario.turn_taking, pipeline.asr and pipeline.asr.engine.hears_live
    async with across_network(pipeline, rules.one_way).dial(call) as line:
        for number, script in enumerate(call.turns):
            began, words = anyio.current_time(), speech[script.line]
            waits = 0.0 if script.line.keys else rules.asr_waits
            spoke = began if live else began - waits - rules.one_way - words.seconds
            due = spoke + words.seconds
            turn = Turn(call.number, number, True, script.line.text, spoke, due, think=script.think)
            line.say(words, spoke, reply := Listening(turn, rules))
            await reply.until_over_or_cutting_in()
            reply.conclude()
            line.give_up()
            await pipeline.wait_until_idle()
            turns.append(turn)
            if not _time_for_another(began, until):
                break


def _time_for_another(last_began: float, until: float) -> bool:
    now = anyio.current_time()
    return now + (now - last_began) <= until
