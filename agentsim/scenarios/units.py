"""Reads quantities as people write them ("300ms", "24GB", "12/min", "1%"), and keeps them as floats."""

import math
import re
from dataclasses import dataclass
from random import Random
from typing import Annotated, Any

from pydantic import AfterValidator, PlainSerializer, PlainValidator, WithJsonSchema

from agentsim.scenarios.checking import mapping, quantity

_SECONDS = {"us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_MEGABYTES = {"b": 1e-6, "kb": 1e-3, "mb": 1, "gb": 1e3, "tb": 1e6} | {
    "kib": 2**10 / 1e6,
    "mib": 2**20 / 1e6,
    "gib": 2**30 / 1e6,
}
_PER_SECOND = {"/s": 1, "/min": 1 / 60, "/h": 1 / 3600}
_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)([^\d.,]*)")
_Z95 = 1.6448536269514722


def _quantity(value: Any, units: dict[str, float], example: str) -> float:
    match = _QUANTITY.fullmatch("".join(str(value).lower().split()))
    if match is None:
        comma = ", with a point for decimals" if isinstance(value, str) and "," in value else ""
        raise ValueError(f"cannot read {value!r}; write it like {example}{comma}")
    number, unit = float(match[1]), match[2]
    if number < 0:
        raise ValueError(f"{value} is negative; use zero or more, like {example}")
    if not unit and number != 0:
        raise ValueError(f"{value} has no unit; write it like {example}")
    if unit and unit not in units:
        raise ValueError(f"{value} has an unknown unit; write it like {example}")
    if number > 1e12:
        raise ValueError(f"{value} is too large; write it like {example}")
    return number * units.get(unit, 0)


def parse_duration(value: Any) -> float:
    """Converts a written duration to seconds. Raises ValueError."""
    return _quantity(value, _SECONDS, "300ms, 60s or 5min")


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.9g}ms" if 0 < seconds < 1 else f"{seconds:.9g}s"


def _share(value: Any) -> float:
    share = _quantity(value, {"%": 0.01}, "1%")
    if share > 1:
        raise ValueError(f"{value} is over 100%")
    return share


def _positive(value: float) -> float:
    if value <= 0:
        raise ValueError("must be more than zero")
    return value


@dataclass(frozen=True, slots=True)
class Spread:
    """Holds a duration that is exact, or lognormal."""

    median: float = 0.0
    sigma: float = 0.0

    @classmethod
    def parse(cls, value: Any) -> "Spread":
        if isinstance(value, Spread):
            return value
        if not isinstance(value, dict):
            return cls(parse_duration(value))
        if set(value) != {"median", "p95"}:
            raise ValueError("write a duration, or {median: 600ms, p95: 2s}")
        median, p95 = parse_duration(value["median"]), parse_duration(value["p95"])
        if median == p95:
            return cls(median)
        if not 0 < median < p95:
            raise ValueError("the median must be more than zero, and p95 at least the median")
        return cls(median, math.log(p95 / median) / _Z95)

    def written(self) -> str | dict[str, str]:
        if not self.sigma:
            return format_duration(self.median)
        p95 = self.median * math.exp(self.sigma * _Z95)
        return {"median": format_duration(self.median), "p95": format_duration(p95)}

    def draw(self, random: Random) -> float:
        return self.median * random.lognormvariate(0, self.sigma) if self.sigma else self.median


DURATION = quantity("duration", _SECONDS, "300ms, 60s or 5min")
_SPREAD = {"$anchor": "spread", "anyOf": [DURATION, mapping(median=DURATION, p95=DURATION)]}

Seconds = Annotated[
    float, PlainValidator(parse_duration), PlainSerializer(format_duration), WithJsonSchema(DURATION)
]
PositiveSeconds = Annotated[Seconds, AfterValidator(_positive)]
SpreadSeconds = Annotated[
    Spread, PlainValidator(Spread.parse), PlainSerializer(Spread.written), WithJsonSchema(_SPREAD)
]
Megabytes = Annotated[
    float,
    PlainValidator(lambda value: _quantity(value, _MEGABYTES, "300MB or 24GB")),
    PlainSerializer(lambda megabytes: f"{megabytes:.9g}MB"),
    WithJsonSchema(quantity("size", _MEGABYTES, "300MB or 24GB")),
]
Rate = Annotated[
    float,
    PlainValidator(lambda value: _quantity(value, _PER_SECOND, "12/min, 2/s or 600/h")),
    PlainSerializer(lambda rate: f"{rate * 60:.9g}/min"),
    WithJsonSchema(quantity("rate", _PER_SECOND, "12/min, 2/s or 600/h")),
]
PerSecond = Annotated[Rate, AfterValidator(_positive)]
Share = Annotated[
    float,
    PlainValidator(_share),
    PlainSerializer(lambda share: f"{share * 100:.9g}%"),
    WithJsonSchema(quantity("share", "%", "1%")),
]
