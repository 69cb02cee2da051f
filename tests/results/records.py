"""Results of made-up records, for what no modelled run can be made to do."""

import math

from agentsim.records.run import Run
from agentsim.records.turn import Turn
from agentsim.results.summary import summarise
from agentsim.results.tally import Tally


def made_up(load=None, machine=None, slo=None, **fields):
    scenario = {"name": "made up", "load": load or {}, "engines": {}, "turn_taking": {"timeout": "30s"}}
    return Run("measured", scenario, machine, slo or {}, {}, **fields)


def result_of(turns, run=None, lags=(), **fields):
    tally = Tally(run or made_up(**fields))
    for seconds in lags:
        tally.lags.add(seconds)
    for turn in turns:
        tally.add(turn)
    return summarise(tally.run, tally)


def one_a_second(silences, **fields):
    """The result of one-turn calls with those silences."""
    turns = [
        Turn(due, 0, True, "", due, due, "answered" if math.isfinite(one) else "timed_out", audible=due + one)
        for due, one in enumerate(silences)
    ]
    return result_of(turns, scored_until=len(silences), **fields)


def codes(result):
    return {warning.code for warning in result.warnings}
