"""`agentsim.load`, `run`, `capacity` and `recommend`. docs/python.md describes them for users."""

import asyncio
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

from agentsim.errors import BadInput
from agentsim.planning.capacity.load_axis import SearchOptions
from agentsim.planning.capacity.schedule import Billing
from agentsim.planning.capacity.search import CapacityPlanner, Machine
from agentsim.planning.capacity.sizing import Demand
from agentsim.planning.executor import Budget, RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.planning.plan import DOLLARS, Planner, ReportHeader
from agentsim.planning.recommend.planner import RecommendOptions, RecommendPlanner
from agentsim.planning.recommend.ratings import Requirements
from agentsim.planning.run_spec import prepared_to_decide
from agentsim.planning.runner import run_plan
from agentsim.planning.sweep.grid import full_key
from agentsim.planning.what_if import check_can_change, with_changes_ranked
from agentsim.profiles.files import load_profile
from agentsim.records.files import to_plain
from agentsim.records.folders import check_unused, new_folder
from agentsim.runtime.run import play
from agentsim.runtime.setup import RunObserver
from agentsim.scenarios.checking import check_option
from agentsim.scenarios.loading import Override, load_scenario
from agentsim.scenarios.units import PositiveSeconds

FileName = str | os.PathLike[str]
Changes = Mapping[str, Any] | None

_LISTENING_SECONDS = 0.2  # a signal that comes just as an endless wait begins would never be handled


class Loaded:
    """Holds a checked scenario, and the profile that it is to be predicted with, if any."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment

    def as_dict(self) -> dict[str, Any]:
        """Gives the scenario as a result records it, with its defaults and its other files filled in."""
        return self._experiment.scenario.resolved()

    def __repr__(self) -> str:
        profile = self._experiment.profile
        return f"<scenario {self._experiment.scenario.name!r}{f' on {profile.name!r}' if profile else ''}>"


def load(
    scenario: FileName | Loaded, changes: Changes = None, *, profile: FileName | None = None, **keys: Any
) -> Loaded:
    """Reads and checks a scenario file, or a bundled scenario by its name. No model is fetched or loaded.

    `changes` are by dotted key, as with --set; `concurrency=20` and the like are the same in short.
    With a `profile`, its runs are predicted. Raises BadInput.
    """
    wanted = {full_key(key): _plain(key, value) for key, value in {**(changes or {}), **keys}.items()}
    costs = None if profile is None else load_profile(Path(profile))
    if isinstance(scenario, Loaded):
        loaded = scenario._experiment
        experiment = replace(loaded, profile=costs or loaded.profile).with_changes(wanted, "changes")
    else:
        overrides = [Override.of(key, value, "changes") for key, value in wanted.items()]
        devices = costs.devices if costs else None
        experiment = Experiment(load_scenario(Path(scenario), overrides, devices), costs)
    experiment.setup()
    return Loaded(experiment)


def run(
    scenario: FileName | Loaded,
    changes: Changes = None,
    *,
    profile: FileName | None = None,
    out: FileName | None = None,
    what_if: bool = False,
    **keys: Any,
) -> dict[str, Any]:
    """Plays one run, and returns result.json's data. Only `out` gets files. Raises BadInput, CannotRun."""
    experiment, folder = load(scenario, changes, profile=profile, **keys)._experiment, _unused(out)
    if what_if:
        check_can_change(experiment)

    def run_once(stop: Event) -> dict[str, Any]:
        setup, observer = prepared_to_decide(experiment), RunObserver(cancelled=stop.is_set)
        played = play(setup, folder and new_folder(folder, ""), observer)
        executor = RunExecutor(interrupted=stop)
        result = with_changes_ranked(executor, experiment, played, folder) if what_if else played.result
        return to_plain(result) | {"interrupted": result.interrupted or stop.is_set()}

    return _to_its_end(run_once)


def capacity(
    scenario: FileName | Loaded,
    changes: Changes = None,
    *,
    profile: FileName | None = None,
    budget: str | None = None,
    target_calls: int | None = None,
    price: float | None = None,
    hosted_price: float | None = None,
    start_up: str | None = None,
    spares: int = Demand.spares,
    call_length: str | None = None,
    currency: str = DOLLARS,
    out: FileName | None = None,
    **keys: Any,
) -> dict[str, Any]:
    """Finds the most calls that meet the SLO, as capacity.json holds it. Raises BadInput and CannotRun.

    As in the command, `turns` or `duration` limits the longest run of the search.
    """
    experiment, folder = load(scenario, changes, profile=profile, **keys)._experiment, _unused(out)
    _check_ranges(
        target_calls=(target_calls, 1), price=(price, 0), hosted_price=(hosted_price, 0), spares=(spares, 0)
    )
    given = {*(changes or {}), *keys}
    limits = SearchOptions(
        turns=experiment.scenario.turns if "turns" in given else None,
        seconds=experiment.scenario.duration if "duration" in given else None,
    )
    seconds = None if call_length is None else check_option(PositiveSeconds, call_length, "call_length")
    blocking = experiment.slo.get("blocked_rate") or Demand.blocking
    demand = Demand(target_calls, None, blocking, seconds, spares)
    billing = Billing.read(start_up, hosted_price)
    planner = CapacityPlanner([Machine(experiment, price)], demand, limits, billing)
    return _answer(planner, budget, folder, None if price is None else currency)


def recommend(
    scenario: FileName | Loaded,
    changes: Changes = None,
    *,
    profile: FileName | Sequence[FileName] | None = None,
    price: float | Sequence[float] | None = None,
    currency: str = DOLLARS,
    target_calls: int | None = None,
    busy_hour_calls: int | None = None,
    spares: int = Demand.spares,
    voices: Sequence[str] = (),
    naturalness: float | None = None,
    clone: bool = False,
    commercial: bool = False,
    mixed_voices: bool = False,
    ratings: FileName | None = None,
    budget: str | None = None,
    out: FileName | None = None,
    **keys: Any,
) -> dict[str, Any]:
    """Chooses a voice and settings, and for a demand the cheapest fleet, as recommend.json holds them.

    `profile` and `price` may be lists, in the same order. Raises BadInput and CannotRun.
    """
    profiles, folder = _as_list(profile), _unused(out)
    prices = [None] * len(profiles) if price is None else _as_list(price)
    if not profiles or len(prices) != len(profiles):
        raise BadInput("profile and price: give one profile or more, and a price for each or for none")
    if target_calls and busy_hour_calls:
        raise BadInput("target_calls and busy_hour_calls each say what to size for; give one of them")
    _check_ranges(target_calls=(target_calls, 1), busy_hour_calls=(busy_hour_calls, 1), spares=(spares, 0))
    machines = []
    for its_profile, its_price in zip(profiles, prices, strict=True):
        _check_ranges(price=(its_price, 0), naturalness=(naturalness, 0))
        machines.append(Machine(load(scenario, changes, profile=its_profile, **keys)._experiment, its_price))
    if folder is None and machines[0].experiment.on_wall_clock:
        raise BadInput("out: with no profile this machine is calibrated first, so name a folder for that")
    blocking = machines[0].experiment.slo.get("blocked_rate") or Demand.blocking
    options = RecommendOptions(
        Requirements(naturalness, clone, commercial, mixed_voices=mixed_voices),
        _as_list(voices),
        None if ratings is None else Path(ratings),
        own_length=bool({"turns", "duration"} & {*(changes or {}), *keys}),
        demand=Demand(target_calls, busy_hour_calls, blocking, None, spares),
    )
    return _answer(RecommendPlanner(machines, options), budget, folder, None if price is None else currency)


def _answer(
    planner: Planner, budget: str | None, folder: Path | None, currency: str | None
) -> dict[str, Any]:
    allowance, header = Budget.read(budget, "budget"), ReportHeader(currency=currency)

    def search(stop: Event) -> dict[str, Any]:
        executor = RunExecutor(allowance, interrupted=stop)
        answered = run_plan(planner, executor, folder, header, saving=folder is not None)
        if answered.unsaved:
            raise answered.unsaved
        return to_plain(answered.plan) | {"interrupted": stop.is_set()}

    return _to_its_end(search)


def _as_list(given: Any) -> list[Any]:
    return [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _check_ranges(**numbers: tuple[float | None, int]) -> None:
    """Checks each number against the least that it may be. Raises BadInput."""
    for name, (number, least) in numbers.items():
        if number is not None and not least <= number < math.inf:
            raise BadInput(f"{name}: must be {least or 'zero'} or more")


def _to_its_end(work: Callable[[Event], dict[str, Any]]) -> dict[str, Any]:
    """Does work that needs its own event loop, in a thread if this one has a loop, as in a notebook."""
    stop = Event()
    if not _loop_is_running():
        summary = work(stop)
    else:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(int)  # starts it, since Ctrl-C during its start would leave the run unawaited
            try:
                running = thread.submit(work, stop)
                while not wait([running], _LISTENING_SECONDS).done:
                    pass
                summary = running.result()
            finally:
                stop.set()  # Ctrl-C comes to this thread, and the run must still end its engines
    if summary["interrupted"]:
        raise KeyboardInterrupt
    return summary


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _unused(out: FileName | None) -> Path | None:
    folder = None if out is None else Path(out)
    check_unused(folder)
    return folder


def _plain(key: str, value: Any) -> Any:
    """Converts paths to text, and numpy's numbers and arrays to Python's."""

    def convert(other: Any) -> Any:
        if isinstance(other, os.PathLike):
            return os.fspath(other)
        if hasattr(other, "tolist"):
            return other.tolist()
        raise BadInput(f"changes: {key}: cannot take a {type(other).__name__}; give it as a scenario would")

    return json.loads(json.dumps(value, default=convert))
