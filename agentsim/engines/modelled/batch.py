"""A modelled batch takes the requests at hand, runs one step for them all, and repeats.

As in the real worker, new requests and cancellations are seen between steps.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from random import Random

from agentsim.engines.interface import EngineReport, Listener
from agentsim.engines.modelled.costs import Costs
from agentsim.engines.modelled.devices import Host, ModelledDevice, Tenant
from agentsim.scenarios.calls import stream
from agentsim.scenarios.units import Spread

_UNUSED = Random(0)  # the same for all calls, so that the steps of costs with no spread can be cached


class RandomStreams:
    """There is one stream for each call and stage, so a call draws the same costs in any order of arrival."""

    def __init__(self, costs: Costs, seed: int) -> None:
        self._seed, self._stage, self._scale, self._jitter = seed, costs.stage, costs.scale, costs.jitter
        self.has_spreads = any(isinstance(value, Spread) and value.sigma for _, value in costs)
        self._streams: dict[int, Random] = {}

    def draw(self, call: int) -> tuple[Random, float]:
        """Returns the stream to draw a request's costs from, and the factor on all of them."""
        if not (self.has_spreads or self._jitter):
            return _UNUSED, self._scale
        if call not in self._streams:
            self._streams[call] = stream(self._seed, call, self._stage)
        random = self._streams[call]
        factor = self._scale * random.lognormvariate(0, self._jitter)
        return (random if self.has_spreads else _UNUSED), factor

    def forget(self, call: int) -> None:
        self._streams.pop(call, None)


@dataclass(frozen=True, slots=True)
class Placement:
    """Says where a replica's steps run, and what it costs to run them together."""

    device: ModelledDevice
    tenant: Tenant
    batch_cost: Callable[[int], float]  # by its size, over one request's
    busy: float  # the cores or cards that a step keeps busy
    host: Host


@dataclass(slots=True, eq=False)
class ActiveRequest:
    """Keeps the account of a request while it is inside an engine."""

    listener: Listener
    factor: float  # on all of its costs
    placement: Placement
    _: KW_ONLY
    admission: float = 0.0  # from its submission, or its speech, until it joined
    started: float | None = None
    alone: float = 0.0
    device_seconds: float = 0.0
    host_seconds: float = 0.0
    over: bool = False  # done or cancelled, so that it is given nothing more

    def report(self, tokens: int = 0, prompt_tokens: int = 0) -> None:
        times = self.device_seconds * self.placement.busy, self.alone, False, self.host_seconds
        self.listener.end(EngineReport(None, self.started, None, tokens, prompt_tokens, *times))

    def on_host(self, process: object | None, now: float, seconds: float) -> float:
        """Returns when its host time ends. In a Python `process`, that follows the others'."""
        self.host_seconds += seconds
        return self.placement.host.spend(process or self, now, seconds) if seconds else now


class Batch(ABC):
    def __init__(self, placement: Placement) -> None:
        self._placement, self._device = placement, placement.device
        self._stepping = False

    @abstractmethod
    def _plan_step(self) -> tuple[float, float] | None:
        """Chooses who is in the next step. Returns its time on the host and on the device, if anyone is."""

    @abstractmethod
    def _deliver(self) -> None:
        """Hands out what the step made, and ends the requests that are done or cancelled."""

    def _wake(self) -> None:
        if not self._stepping:
            self._stepping = True
            self._step(self._device.ending or self._device.loop.time())

    def _step(self, now: float) -> None:
        if planned := self._plan_step():
            placement = self._placement
            arrives = placement.host.spend(self, now, planned[0]) if planned[0] else now
            self._device.run(arrives, planned[1], placement.tenant, self._end_step)
        else:
            self._stepping = False

    def _end_step(self, due: float) -> None:
        self._device.ending = due
        self._deliver()
        self._step(due)
        self._device.ending = None
