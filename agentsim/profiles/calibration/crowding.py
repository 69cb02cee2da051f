"""Works out from the mixes how engines share hardware: each one's device, its threads, and its crowding.

Fair shares explain only part of a slowdown. Caches and memory are shared too, and threads that spin at a
barrier collapse once one of them is descheduled. What fair shares leave unexplained is the crowding.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from agentsim.engines.modelled.curve import Curve
from agentsim.profiles.calibration.fitting import Fit, relative_error
from agentsim.profiles.calibration.trials import Mix, TimedEngine
from agentsim.runtime.timed_request import TimedRequest

SHARED_BY_SERVERS = "servers"
_SHARING_ABOVE = 1.25  # a busy server's slowdown when the others get busy too


@dataclass(frozen=True)
class DeviceUse:
    device: str
    cores: float  # of that device
    threads: float  # that a request keeps busy there


def device_uses(fits: Mapping[TimedEngine, Fit], cores: float, card: str | None) -> dict[str, DeviceUse]:
    """Says what each engine takes of its device. `card` is the one that the servers are said to run on.

    Seen from outside, a server is as if it had as many cores as the throughput that it reached. Where servers
    share hardware, a request takes the matching part of that one device.
    """
    uses = {engine.facts.name: _local_use(engine, cores) for engine in fits if not engine.facts.server}
    for server, fit in ((engine, fit) for engine, fit in fits.items() if engine.facts.server):
        name, (most, slowdown) = server.facts.name, _busiest(server, fit)
        reached = round(max(1.0, most / slowdown), 2)
        beside_others = [_slowdown(mix, fit) for mix in server.timings.mixes if len(mix.loops) > 1]
        if fmean(beside_others) / slowdown > _SHARING_ABOVE if beside_others else card:
            uses[name] = DeviceUse(card or SHARED_BY_SERVERS, 1.0, round(1 / reached, 4))
        else:
            uses[name] = DeviceUse(f"{name}-server", reached, 1.0)
    return uses


def fit_crowding(
    engine: TimedEngine, fit: Fit, uses: Mapping[str, DeviceUse]
) -> tuple[dict[str, Any], float | None]:
    """Gives the `crowding` key of an engine's costs, and the error that is left in single mixes."""
    use = uses[engine.facts.name]

    def others(mix: Mix) -> float:
        beside = [uses[name].threads * n for name, n in mix.loops.items() if uses[name].device == use.device]
        return round(sum(beside) - use.threads, 6)

    def fair(mix: Mix) -> float:
        return max(1.0, (others(mix) + use.threads) / use.cores)

    crowded = [mix for mix in engine.timings.mixes if others(mix) > 0]
    if not crowded:
        return {}, None
    alike: dict[int, list[Mix]] = {}  # by the other threads, to the nearest half of one, or of a request
    for mix in sorted(crowded, key=others):
        alike.setdefault(round(others(mix) * 2 / min(1.0, use.threads)), []).append(mix)
    points = {
        round(fmean(map(others, mixes)), 3): sum(_running(mix.trials) for mix in mixes)
        / sum(fair(mix) * _if_alone(mix, fit) for mix in mixes)
        for mixes in alike.values()
    }
    expected = [fair(mix) * Curve(points).level(others(mix)) for mix in crowded]
    error = relative_error(expected, [_slowdown(mix, fit) for mix in crowded])
    return {"crowding": {f"{threads:g}": round(loss, 3) for threads, loss in points.items()}}, error


def _local_use(engine: TimedEngine, cores: float) -> DeviceUse:
    facts = engine.facts
    if facts.device != "cpu":
        return DeviceUse("gpu" if facts.device in ("mps", "coreml") else facts.device or "gpu", 1.0, 1.0)
    # Few libraries keep all their threads busy, so count the CPU time that was really used.
    trials = engine.timings.alone
    used = sum(trial.timing.device_seconds or 0.0 for trial in trials) / _running(trials)
    return DeviceUse("cpu", cores, round(min(max(1.0, used), facts.threads or 1.0, cores), 2))


def _busiest(server: TimedEngine, fit: Fit) -> tuple[int, float]:
    """Gives the most requests that a server had while the others were idle, and its slowdown then."""
    name, mixes = server.facts.name, [mix for mix in server.timings.mixes if len(mix.loops) == 1]
    most = max((mix.loops[name] for mix in mixes), default=1)
    return most, fmean([_slowdown(mix, fit) for mix in mixes if mix.loops[name] == most] or [1.0])


def _slowdown(mix: Mix, fit: Fit) -> float:
    return _running(mix.trials) / _if_alone(mix, fit)


def _if_alone(mix: Mix, fit: Fit) -> float:
    """Gives what a mix's requests would take alone in its round, since the fit averages all the rounds."""
    drift = _running(mix.alone) / sum(map(fit.alone, mix.alone))
    return drift * sum(map(fit.alone, mix.trials))


def _running(trials: list[TimedRequest]) -> float:
    return sum(trial.timing.running for trial in trials)
