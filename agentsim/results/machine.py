"""How busy and how full this machine was, and whether anything but the engines slowed the run."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean

from agentsim.records.facts import DIALLED_AGENT, HOST_DEVICE, Sample
from agentsim.records.files import ms
from agentsim.records.run import Run
from agentsim.records.samples import engine_usage, merged
from agentsim.records.summaries import modelled_devices
from agentsim.records.warnings import RunWarning, warn
from agentsim.results.model import (
    AgentLoad,
    AgentUsage,
    GeneratorUsage,
    GpuUsage,
    HostUsage,
    OverTime,
    Result,
    Saturation,
    Usage,
)
from agentsim.results.statistics import ratio
from agentsim.results.tally import Tally
from agentsim.scenarios.turn_taking import FrameworkCosts
from agentsim.scenarios.units import parse_duration

FRAMEWORK_FIRST = "The framework gives out first"

_OTHER_LOAD = 0.1  # of the cores
_LEAST_OTHER_CORES = 0.15
_STEAL = 0.03
_NOISE = 3  # the most times longer that a noisy machine is taken to make a silence
_LAG, _DIALLER_LAG = (0.95, 10), (0.99, 20)  # at which percentile, and the most ms allowed
_LAG_SHARE = 0.01  # of the median silence
_LAGS_IN_A_TURN = 5  # the times that a turn passes through the event loop before its first sound
_GENERATOR_CORES = 0.85
_SYSTEM_GB = 2


def describe_usage(run: Run) -> Usage | None:
    """Gives None where no engine ran on this machine, whose load then says nothing about the engines'."""
    samples = run.scored_samples
    if not any(sample.engines for sample in samples):
        return None
    totals = [
        sample.generator.memory_mb + sum(engine.memory_mb for engine in sample.engines.values())
        for sample in run.samples
    ]
    mean = merged(samples)
    gpus = {name: GpuUsage(_rounded(gpu.load), gpu.memory_mb or None) for name, gpu in mean.gpus.items()}
    return Usage(run.cores, _rounded(mean.busy_cores), _rounded(mean.steal), round(max(totals), 1), gpus)


def describe_host(tally: Tally) -> HostUsage | None:
    """Sizes the cores by square-root staffing. An engine on the CPU was timed with all of them."""
    run = tally.run
    cpu = modelled_devices(run.scenario, run.profile).get(HOST_DEVICE, {})
    if run.basis != "predicted" or "cores" not in cpu or run.scored_until <= run.scored_from:
        return None
    on_cpu = [facts.name for facts in run.engines if facts.device == HOST_DEVICE]
    seconds = tally.host_seconds + sum(tally.engines[name].busy for name in on_cpu)
    cores, engines, framework = cpu["cores"], seconds / (run.ended - run.scored_from), framework_costs(run)
    busy = engines + framework.cores_per_call * (run.mean_calls or 0.0)
    needed = cores if on_cpu else min(cores, 1 + busy / framework.max_load + 2 * math.sqrt(busy))
    megabytes = sum(
        pool.needed for pool in run.memory if pool.name == cpu.get("shares_memory_with", HOST_DEVICE)
    )
    return HostUsage(cores, round(busy, 2), math.ceil(needed), math.ceil(megabytes / 1000 + _SYSTEM_GB))


def framework_saturation(run: Run, host: HostUsage | None) -> Saturation | None:
    """Finds the calls at which the framework fills its processes, or with the engines the host."""
    framework = framework_costs(run)
    if not (framework.cores_per_call and run.mean_calls and run.engines and run.played):
        return None
    calls, count = framework.calls_in_processes, framework.processes
    resource, key = f"its {count} process{'es' * (count != 1)}", "turn_taking.framework.processes"
    if host:
        on_host = min(
            framework.calls_on(host.cores), run.mean_calls * host.cores / max(host.busy_cores, 0.01)
        )
        if on_host < calls:
            calls, key = on_host, "devices.cpu.cores"
            resource = f"the host's {host.cores:g} core{'s' * (host.cores != 1)}"
    sentence = f"{FRAMEWORK_FIRST}: it fills {resource} at about {calls:.0f} calls. Raise {key}."
    return Saturation(sentence, resource, round(calls, 1), resource_kind="cpu")


def framework_is_overrun(run: Run, host: HostUsage | None, calls: float) -> bool:
    """True if those are more calls than it can serve. It then answers nobody, whatever the engines do."""
    framework, cores = framework_costs(run), host.cores if host else math.inf
    return bool(run.engines) and calls > min(framework.calls_in_processes, framework.calls_on(cores))


def framework_costs(run: Run) -> FrameworkCosts:
    return FrameworkCosts.model_validate(run.scenario.get("turn_taking", {}).get("framework", {}))


def describe_generator(tally: Tally) -> GeneratorUsage:
    cores = [sample.generator.cpu_cores for sample in tally.run.scored_samples]
    lags = {name: ms(tally.lags.percentile(at)) for name, at in {"p50": 0.5, "p95": 0.95, "max": 1}.items()}
    return GeneratorUsage(lags, ratio(sum(cores), len(cores)))


def machine_warnings(tally: Tally, result: Result) -> Iterator[RunWarning]:
    """Warns of lag and other load, each only as a note beside a miss that is too large for it to explain."""
    run, misses = tally.run, list(_sure_misses(result))
    fraction, allowed = _DIALLER_LAG if run.calls else _LAG
    lag, longest = (ms(tally.lags.percentile(at)) or 0.0 for at in (fraction, 1))
    cores = result.generator.cpu_cores or 0.0
    full = cores > _GENERATOR_CORES and not run.calls  # diallers have a core each
    if tally.lags.count and (lag > max(allowed, _LAG_SHARE * (result.silence_ms.p50 or 0)) or full):
        warning = warn("generator_lag", lag=lag, rank=round(100 * fraction), cores=cores)
        added = max(_LAGS_IN_A_TURN * lag, longest)
        yield warning.as_note() if any(least - added > limit for least, limit in misses) else warning
    samples = run.scored_samples
    if len(samples) >= 3 and run.cores and any(sample.engines for sample in samples):
        servers = any(engine.server for engine in run.engines)
        for warning in disturbances(samples, run.cores, began=run.scored_from, servers=servers):
            # What else runs beside a dialled agent may well be its own engines.
            too_large = any(least > _NOISE * limit for least, limit in misses)
            yield warning.as_note() if too_large or run.calls else warning


def disturbances(
    samples: Sequence[Sample], cores: float, *, began: float = 0.0, servers: bool = False
) -> Iterator[RunWarning]:
    """Warns of what else had the CPU. A sample stands for the time since the last."""
    spans = [later - earlier for earlier, later in pairwise([began, *(sample.at for sample in samples)])]
    others = fmean([_other_cores(sample) for sample in samples], spans)
    steal = fmean([sample.steal or 0.0 for sample in samples], spans)
    if others > max(_LEAST_OTHER_CORES, _OTHER_LOAD * cores):
        unless = " If that is a server under test, set its `process`." if servers else ""
        yield warn("other_load", cores=others, unless=unless)
    if steal > _STEAL:
        yield warn("cpu_steal", share=steal)


def _sure_misses(result: Result) -> Iterator[tuple[float, float]]:
    """Gives each missed limit on silence, after the least that its figure can be."""
    # A lagging run can time a turn out, but does not make one fail.
    timed_out = result.turns.timed_out > result.turns.failed
    no_reply = 1000 * parse_duration(result.scenario["turn_taking"]["timeout"]) if timed_out else math.inf
    for name, check in result.slo.items():
        if check.verdict == "fail" and not name.endswith("_rate"):
            yield no_reply if check.low is None else check.low, check.limit


def _other_cores(sample: Sample) -> float:
    processes = sample.generator, *sample.engines.values()
    return sample.busy_cores - sum(process.cpu_cores for process in processes)


def _rounded(reading: float | None) -> float | None:
    return reading and round(reading, 3)


def describe_agent(run: Run, over_time: OverTime | None) -> AgentUsage | None:
    """Gives what a dialled agent used at each of its loads, if the scenario names its process."""
    if not (run.calls and (whole := engine_usage(run.scored_samples, DIALLED_AGENT))):
        return None
    by_load = []
    for step in over_time.steps if over_time else ():
        began, ended = (run.origin + moment / 1000 for moment in (step.from_ms, step.until_ms))
        if used := engine_usage([each for each in run.samples if began < each.at <= ended], DIALLED_AGENT):
            by_load.append(AgentLoad(step.mean_calls, used.cpu_cores, used.memory_mb))
    overall = AgentLoad(run.mean_calls and round(run.mean_calls, 2), whole.cpu_cores, whole.memory_mb)
    return AgentUsage(whole.cpu_cores, whole.memory_mb, by_load or [overall])
