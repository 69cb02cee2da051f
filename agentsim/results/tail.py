"""Why the slowest turns were slow. A percentile is explained by the turns beyond it, and not by the mean."""

from collections.abc import Mapping

import numpy as np

from agentsim.records.facts import names_in_sentences
from agentsim.records.files import ms
from agentsim.results.model import Check, Tail
from agentsim.results.statistics import PERCENTILES, ranked
from agentsim.results.tally import Tally

_APART = 1.2  # times the usual turn's silence, before the tail has a cause of its own
_LOST_AS = {"blocked": "refused_calls", "ungreeted": "lost_greetings"}
_LOST = {
    "refused_calls": "Calls that found every line busy",
    "lost_greetings": "Calls whose greeting never came",
    "lost_calls": "The turns that lost calls did not get",
}
_DOING = {
    "endpointing": "on endpointing",
    "leading_silence": "on the quiet that the reply's audio begins with",
    "network": "on the network",
    "tool": "waiting for a tool call",
    "other": "on what no timestamp explains",
}


def find_tail(tally: Tally, checks: Mapping[str, Check]) -> Tail | None:
    """Takes the first percentile that missed its limit, or else the last that has one, or else p95."""
    if not tally.scored:
        return None
    limited = {name: checks[key] for name in PERCENTILES if (key := f"silence_{name}") in checks}
    missed = [name for name, check in limited.items() if check.seems_missed]
    name = missed[0] if missed else [*limited][-1] if limited else "p95"
    fraction = PERCENTILES[name]
    tail, usual = tally.band(fraction, 1), tally.band(0.45, 0.55)
    unanswered = round(1 - tail.turns / (tally.scored * (1 - fraction)), 6)
    parts = {part: tail.mean(part) for part in tail.parts}
    usual_silence = sum(map(usual.mean, usual.parts))
    account = tally.losses.describe(series := tally.series())
    causes = account.causes if account else {}
    lost = [cause for cause in causes if cause != "blocked" or "blocked_rate" not in checks]
    bearable = limited[name].limit / 1000 if missed else sum(parts.values()) / _APART
    if unanswered > 0.5:
        cause = "no_reply"
    elif missed and lost and ranked(series.silences, fraction) <= bearable:
        cause = _LOST_AS.get(lost[0], "lost_calls")
    elif usual_silence > bearable:
        cause = max(parts, key=parts.__getitem__)  # the usual turn is slow too
    elif _set_by_tools(tally, fraction):
        cause = "tool"
    else:
        cause = max(parts, key=lambda part: parts[part] - usual.mean(part))
    breakdowns = ({part: ms(band.mean(part)) for part in band.parts} for band in (tail, usual))
    return Tail(name, cause, unanswered, *breakdowns)


def explain(tail: Tail, tally: Tally) -> str:
    """Words the tail's cause in a sentence, where the turns have parts to tell apart."""
    if tail.cause in _LOST:
        return f"{_LOST[tail.cause]} set the {tail.percentile}."
    slowest = f"the slowest {1 - PERCENTILES[tail.percentile]:.0%} of turns"
    if tail.cause == "no_reply":
        failed = tally.outcomes["failed"] > tally.outcomes["timed_out"] and tally.causes
        how = f"failed: {tally.causes.most_common(1)[0][0].rstrip('.')}" if failed else "timed out"
        return f"{'All' if tail.unanswered == 1 else 'Most'} of {slowest} {how}."
    if len(tail.breakdown_ms) < 2:
        return ""
    part, whole = tail.breakdown_ms.get(tail.cause) or 0.0, sum(filter(None, tail.breakdown_ms.values()))
    stage = tail.cause.removesuffix("_queue")
    names = names_in_sentences(tally.run.engines)
    engine = " or ".join(
        names[facts.name]
        for facts in tally.run.engines
        if facts.stage == stage and tally.engines[facts.name].requests
    )
    doing = _DOING.get(tail.cause) or f"in {'' if stage == tail.cause else 'the queue for '}{engine or stage}"
    blame = (
        f"Tool calls set the {tail.percentile}: {slowest}" if tail.cause == "tool" else slowest.capitalize()
    )
    return f"{blame} spend {part / 1000:.2f} s of their {whole / 1000:.2f} s {doing}."


def _set_by_tools(tally: Tally, fraction: float) -> bool:
    """A tool call also costs a second pass of the LLM, so its own part may not be the largest."""
    with_a_tool, without = tally.split_by("tool")
    percentile = ranked(np.concatenate([with_a_tool, without]), fraction)
    return bool(with_a_tool.size) and percentile > _APART * ranked(without, fraction)
