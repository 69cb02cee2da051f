"""What --profile, --price and the options of a demand mean, for `capacity` and `recommend`."""

import math

from agentsim.cli.options import FleetOptions, HeaderOptions, ScenarioOptions, listed, quantity
from agentsim.errors import BadInput
from agentsim.planning.capacity.search import Machine
from agentsim.planning.capacity.sizing import Demand
from agentsim.planning.plan import DOLLARS, ReportHeader
from agentsim.scenarios.schema import Slo
from agentsim.scenarios.units import PositiveSeconds, Share

_SIGNS = "$€£¥₹"


def machines_from(
    asked: ScenarioOptions, profiles: list[str] | None, fleet: FleetOptions, **instead: str | None
) -> list[Machine]:
    names = list(dict.fromkeys(listed(",".join(profiles) if profiles else None)))
    experiments = [asked.experiment(profile=name, **instead) for name in names]
    own_names_differ = len(
        {experiment.profile and experiment.profile.name for experiment in experiments}
    ) == len(experiments)
    return [
        Machine(experiment, price, None if own_names_differ else name)
        for experiment, price, name in zip(experiments, _prices(fleet.price, len(names)), names, strict=True)
    ]


def demand_from(fleet: FleetOptions, slo: Slo) -> Demand:
    spares = Demand.spares if fleet.spares is None else fleet.spares
    if fleet.target_calls and fleet.busy_hour_calls:
        raise BadInput("--target-calls and --busy-hour-calls each say what to size for; give one of them")
    if fleet.spares and not (fleet.target_calls or fleet.busy_hour_calls):
        raise BadInput("--spares: there is no fleet to add them to; add --target-calls or --busy-hour-calls")
    if not fleet.busy_hour_calls:
        for flag, written in (("--blocking", fleet.blocking), ("--call-length", fleet.call_length)):
            if written is not None:
                raise BadInput(
                    f"{flag}: describes the busy hour's calls; add --busy-hour-calls, or remove it"
                )
        return Demand(fleet.target_calls, spares=spares)
    share = slo.blocked_rate if fleet.blocking is None else quantity("--blocking", fleet.blocking, Share)
    if share == 0:
        raise BadInput("--blocking: no number of lines turns away no calls at all; use a share such as 0.1%")
    length = fleet.call_length
    seconds = None if length is None else quantity("--call-length", length, PositiveSeconds)
    return Demand(None, fleet.busy_hour_calls, share or Demand.blocking, seconds, spares)


def header_from(header: HeaderOptions, fleet: FleetOptions) -> ReportHeader:
    if header.currency and not fleet.price:
        raise BadInput("--currency: there are no prices; add --price, or remove it")
    signs = {sign for sign in _SIGNS if sign in "".join(fleet.price or ())}
    if len(signs) > 1:
        raise BadInput("--price: the prices are in different currencies; give them all in one")
    currency = (header.currency or next(iter(signs), DOLLARS)) if fleet.price else None
    return ReportHeader(title=header.title, note=header.note, currency=currency)


def _prices(written: list[str] | None, machines: int) -> list[float | None]:
    if not written:
        return [None] * machines
    prices: list[float | None] = []
    for part in ",".join(written).split(","):
        try:
            prices.append(price := float(part.strip().strip(_SIGNS)))
        except ValueError:
            price = math.nan
        if not 0 <= price < 1e12:
            raise BadInput(f"--price: cannot read {part!r}; write a machine-hour's price like 0.45")
    if len(prices) != machines:
        fix = "give one for each --profile, in the same order, with a point for decimals"
        raise BadInput(f"--price: the number of prices is {len(prices)}, and of machines {machines}; {fix}")
    return prices
