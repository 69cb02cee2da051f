"""What gives out first, and at about how many calls.

A resource that each turn holds for D seconds serves at most 1/D turns a second. A call that never waits
asks for a turn every C seconds. So C/D calls keep the resource always busy, and queues grow beyond that.

More calls than that can still meet an SLO in two ways. Batching shrinks D as the load grows. And each
second that callers may wait adds to C.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from operator import attrgetter

from agentsim.records.facts import HOST_DEVICE, EngineFacts, devices_in, names_in_sentences
from agentsim.records.run import Run
from agentsim.records.samples import merged
from agentsim.records.summaries import modelled_devices
from agentsim.records.turn import STAGES
from agentsim.results.engines import EngineAccount
from agentsim.results.model import ResourceKind, Saturation, Tail
from agentsim.results.tally import Tally

_NOTICEABLE = 0.1  # contention, as a share of the mean silence
_LENIENT = 0.1  # the wait that an SLO allows, as a share of a call's cycle; less adds only as many calls
_AMORTISED = 2.5  # times that a fuller batch is taken to shrink what a turn needs
_NEARLY = 0.8  # as busy as the busiest resource


@dataclass(frozen=True)
class ServiceDemand:
    """Says how much of one resource a turn takes."""

    kind: ResourceKind
    resource: str  # in words
    engine: str  # its heaviest user
    seconds: float  # of all of it that one turn takes
    users: Collection[str] = ()  # of a device


def find_saturation(
    tally: Tally, accounts: list[EngineAccount], alone: Tally, tail: Tail | None
) -> tuple[str | None, Saturation]:
    """Finds the bottleneck and what saturates. The baseline, `alone`, stands in for unanswered turns."""
    run, turns = tally.run, tally if tally.answered else alone
    if not run.fits:
        sums = "; ".join(pool.sum_in_words for pool in run.memory if not pool.fits)
        return None, Saturation(f"The stack does not fit: {sums}.", "memory", resource_kind="memory")
    if not (accounts and run.played):
        return None, Saturation("")
    most_delayed = max(accounts, key=lambda account: account.delay)
    if not (tally.scored and (turns.answered or most_delayed.delay)):
        return None, Saturation("No turn was answered, so nothing can be said of the bottleneck.")
    band, name, added = turns.band(), most_delayed.facts.name, most_delayed.delay / tally.scored
    contended = added > _NOTICEABLE * sum(map(band.mean, band.parts))
    demands = [*_demands(run, turns, accounts), *_on_cards(run, tally, accounts)] if turns.answered else []
    batching = {account.facts.name for account in accounts if account.facts.batches}
    limit = _first_to_fill(demands, batching, name if contended else None, bool(tally.host_seconds))
    called = names_in_sentences(run.engines)
    to_blame = not (tail and tail.cause == "tool")  # where tools set the tail, no engine is

    if contended and (limit is None or most_delayed.facts.server):
        seen = f"Load added {added:.2f} s to each turn in {called[name]}."
        return name if to_blame else None, Saturation(f"{seen} Run other loads to see where it saturates.")
    if limit is None:
        name = max(accounts, key=lambda user: (band.mean(user.facts.stage), user.tally.running)).facts.name
        return name if to_blame else None, Saturation("No engine is near a limit that can be seen here.")

    # Turns that wait for a device wait for whoever holds it, which may not be the engine that they are in.
    if not contended or name in limit.users:
        name = limit.engine
    silence = _unhindered_silence(turns, accounts, slowed=turns is tally)
    cycle = silence + turns.conversation / turns.answered
    calls = cycle / limit.seconds
    batches = any(
        user.facts.batches or user.facts.server for user in accounts if user.facts.name in limit.users
    )
    longest = min((wait for key, wait in run.slo.items() if key.startswith("silence")), default=math.inf)
    lenient = bool(run.slo) and longest - silence > _LENIENT * cycle
    lead = f"With more calls, {called[limit.engine]} gives out first"
    if contended and to_blame:
        lead = f"{called[name]} is the bottleneck" + ("" if name == limit.engine else f". {lead}")
    sentence = f"{lead}: {_in_words(run, limit.resource, calls, batches, lenient)}"
    if any(account.facts.server for account in accounts):
        sentence += " A server may give out sooner."
    if run.routing and run.routing.background:
        sentence += " That leaves out what background rendering takes."
    rate = round(1 / limit.seconds, 3)
    saturation = Saturation(
        sentence, limit.resource, round(calls, 1), rate, limit.engine, limit.kind, batches or lenient
    )
    return name if to_blame else None, saturation


def _first_to_fill(
    demands: list[ServiceDemand], batching: Collection[str], delayed: str | None, on_host: bool
) -> ServiceDemand | None:
    """Finds the greatest demand that more calls would not shrink. `delayed` is the engine that they slow."""
    ranked = sorted(
        (demand for demand in demands if demand.seconds > 0), key=attrgetter("seconds"), reverse=True
    )
    if ranked and delayed and delayed in batching and delayed in ranked[0].users:
        return ranked[0]
    # A batch keeps its device busy at any load, and a larger one takes little longer.
    limit = max(
        ranked,
        key=lambda demand: demand.seconds / (_AMORTISED if demand.engine in batching else 1),
        default=None,
    )
    if limit and limit.kind == "slots" and on_host:  # a request holds its slot as it waits for a core
        hosts = (demand for demand in ranked if demand.kind == "cpu")
        return next((host for host in hosts if host.seconds > _NEARLY * limit.seconds), limit)
    return limit


def _in_words(run: Run, resource: str, calls: float, batches: bool, lenient: bool) -> str:
    """Words the saturating load so that nobody takes it for the number of calls that the machine holds."""
    load = run.scenario["load"]
    offered = (load.get("concurrency") if "total_calls" not in load else None) or run.mean_calls or 0
    about = f"about {calls:.0f} call{'s' * (calls >= 1.5)}" if calls >= 0.75 else "under 1 call"
    resource = re.sub("^its", "the", resource)
    busy = f"{resource} would be fully busy at {about}"
    if offered > 1.2 * calls:
        return f"{busy}, so {offered:.0f} overload it {offered / calls:.1f} times over."
    if batches:
        return f"it would fill {resource}, but batching hides at how many calls."
    if lenient:
        return f"{busy}, and any more must queue."
    return f"{busy}. That is not a capacity, since callers wait too long well before it."


def _unhindered_silence(turns: Tally, accounts: list[EngineAccount], slowed: bool) -> float:
    """Gives a turn's mean silence, had it never waited."""
    band = turns.band()
    silence = sum(map(band.mean, ("endpointing", "leading_silence", "network", "tool")))
    for stage in STAGES:
        timed = [user for user in accounts if slowed and user.facts.stage == stage and user.slowdown]
        running = sum(user.tally.completed.running for user in timed)
        silence += band.mean(stage) * (sum(user.alone or 0.0 for user in timed) / running if timed else 1)
    return silence


def _demands(run: Run, turns: Tally, accounts: list[EngineAccount]) -> Iterator[ServiceDemand]:
    devices: defaultdict[tuple[ResourceKind, str], dict[str, float]] = defaultdict(dict)
    for facts in (account.facts for account in accounts):
        work = turns.engines[facts.name].answered
        batches = facts.stage == "llm" and not facts.is_modelled and not facts.server
        per_call = run.scenario["engines"].get(facts.name, {}).get("replicas") == "per_call"
        name, on_host = names_in_sentences(run.engines)[facts.name], work.host_seconds / turns.answered
        if facts.python and facts.slots != 1 and not per_call:
            resource = f"the one core that Python gives {'each replica of ' * (facts.replicas > 1)}{name}"
            yield ServiceDemand("cpu", resource, facts.name, on_host / facts.replicas, [facts.name])
        if facts.slots and not batches and not per_call:
            slots = facts.slots * facts.replicas
            resource = f"{name}'s {slots} slots" if slots > 1 else f"{name}'s one slot"
            yield ServiceDemand("slots", resource, facts.name, work.running / turns.answered / slots)
        for device, share in _device_shares(run, facts).items():
            devices[device][facts.name] = share * work.device_seconds / turns.answered
        if on_host and (cores := run.capacity.get(HOST_DEVICE)):
            users = devices["cpu", _host_in_words(run)]
            users[facts.name] = users.get(facts.name, 0.0) + on_host / cores
    for (kind, resource), users in devices.items():
        yield ServiceDemand(kind, resource, max(users, key=users.__getitem__), sum(users.values()), users)


def _host_in_words(run: Run) -> str:
    if any(engine.device == HOST_DEVICE for engine in run.engines):
        return f"its {HOST_DEVICE}"
    return f"its host's {(cores := run.capacity[HOST_DEVICE]):g} core{'s' * (cores != 1)}"


def _device_shares(run: Run, engine: EngineFacts) -> dict[tuple[ResourceKind, str], float]:
    """Gives what a second of an engine's device time takes of each whole device that it runs on."""
    if not engine.is_modelled:
        cores = run.cores
        return {("cpu", f"its {cores:g} CPU core{'s' * (cores != 1)}"): 1 / cores} if cores else {}
    names, devices = devices_in(engine.device, run.capacity), modelled_devices(run.scenario, run.profile)
    return {(devices[name]["kind"], f"its {name}"): 1 / run.capacity[name] / len(names) for name in names}


def _on_cards(run: Run, turns: Tally, accounts: list[EngineAccount]) -> Iterator[ServiceDemand]:
    """A real card's time is not counted for each request, so its sampled load stands in."""
    for card, gpu in merged(run.scored_samples).gpus.items() if run.scored_samples else ():
        users = {
            user.facts.name: user.tally.completed.running for user in accounts if user.facts.device == card
        }
        if users and gpu.load is not None:
            seconds = gpu.load * (run.scored_until - run.scored_from) / turns.scored
            yield ServiceDemand("gpu", f"its card {card}", max(users, key=users.__getitem__), seconds, users)
