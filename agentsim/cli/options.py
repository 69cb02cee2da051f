"""The options that several commands share, and what they mean for a scenario."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from agentsim.errors import BadInput

if TYPE_CHECKING:
    from agentsim.planning.experiment import Experiment
    from agentsim.scenarios.schema import Device, Scenario

NO_SLO = "--check: there is no SLO to check; set one, as in --set slo.silence_p95=1200ms"

_STAGE_HELP = "An engine's name, a delay such as 400ms or '{median: 400ms, p95: 900ms}'"

ScenarioName = Annotated[
    str,
    Argument(
        metavar="SCENARIO",
        help="A scenario file, or a bundled one: callcenter, clinic, assistant, home-assistant.",
    ),
]
Concurrency = Annotated[
    str | None, Option(metavar="N", help="Calls at once. This replaces the scenario's whole load.")
]
Duration = Annotated[str | None, Option(metavar="60s", help="Score turns for exactly this long.")]
Turns = Annotated[str | None, Option(metavar="N", help="Score this many turns, however long they take.")]
Seed = Annotated[str | None, Option(metavar="N", help="The same seed plays the same calls.")]
Asr = Annotated[str | None, Option(metavar="ENGINE", help=f"{_STAGE_HELP}, or none.")]
Llm = Annotated[str | None, Option(metavar="ENGINE", help=f"{_STAGE_HELP}, or none.")]
Tts = Annotated[str | None, Option(metavar="ENGINE", help=f"{_STAGE_HELP}.")]
Agent = Annotated[
    str | None,
    Option(
        metavar="KIND:URL",
        help="Dial a running agent: twilio, pipecat, webrtc, livekit, realtime, pcm or sip, and its URL.",
    ),
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a dotted scenario key, or unset it with null. May be repeated.",
    ),
]
Profile = Annotated[
    str | None,
    Option(
        metavar="NAME_OR_FILE",
        help="Predict instead of measure: a card such as l4 (see `cards`), epyc-4vcpu, or a calibrated file.",
    ),
]
Budget = Annotated[str | None, Option(metavar="5m", help="Stop by then, with the best answer so far.")]
Check = Annotated[bool, Option("--check", help="Exit with 3 if the SLO is missed, and 4 if it is undecided.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Where results go. Default: a new folder in runs/.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace the result in --out. Other files there are left alone.")
]
Json = Annotated[bool, Option("--json", help="Print only the result's JSON on stdout.")]
Details = Annotated[bool, Option("--details", help="Print every table and note, and not only the summary.")]
Quote = Annotated[bool, Option("--quote", help="Put the five worst turns' words in the page.")]
UntilDecided = Annotated[
    bool,
    Option(
        "--until-decided", help="Lengthen each prediction, up to 100,000 turns, until it passes or fails."
    ),
]
Update = Annotated[
    bool, Option("--update", help="As --overwrite, but keep a plan that was made from these very inputs.")
]
Profiles = Annotated[
    list[str] | None,
    Option(
        metavar="A,B", help="Predict for each of these: cards such as l4 (see `cards`), or calibrated files."
    ),
]
MetricsPort = Annotated[
    str | None,
    Option(metavar="[HOST:]N", help="Serve live figures for Prometheus, on loopback unless a host is given."),
]


def _begin_junit(file: Path | None) -> Path | None:
    """Writes a failure at once, so that a command that never reaches its verdict leaves no older pass."""
    if file:
        from agentsim.reports.junit import JunitCase, write_junit

        write_junit(file, JunitCase("agentsim", "verdict", "inconclusive", "It ended without a result."))
    return file


Junit = Annotated[
    Path | None,
    Option(
        metavar="FILE", callback=_begin_junit, help="Write JUnit XML, with a test for each limit or figure."
    ),
]


@dataclass(frozen=True)
class ScenarioOptions:
    """These say what to play and on which machine. A command that redefines one subclasses this."""

    scenario: ScenarioName
    concurrency: Concurrency = None
    duration: Duration = None
    turns: Turns = None
    seed: Seed = None
    asr: Asr = None
    llm: Llm = None
    tts: Tts = None
    agent: Agent = None
    settings: Settings = None
    profile: Profile = None

    def experiment(self, **instead: str | None) -> "Experiment":
        """Loads the experiment with some options replaced, as a list by one value. Raises BadInput."""
        from agentsim.planning.experiment import Experiment
        from agentsim.profiles.files import load_profile

        flags: dict[str, Any] = vars(self) | instead
        name, settings, profile = flags.pop("scenario"), flags.pop("settings"), flags.pop("profile")
        costs = None if profile is None else load_profile(profile)
        return Experiment(scenario_from(name, settings, costs.devices if costs else None, **flags), costs)


@dataclass(frozen=True)
class OutputOptions:
    out: Out = None
    overwrite: Overwrite = False
    json: Json = False
    check: Check = False
    details: Details = False
    junit: Junit = None


@dataclass(frozen=True)
class PlanOptions:
    """These say how long a plan may go on, and where its predictions are played."""

    until_decided: UntilDecided = False
    budget: Budget = None
    workers: Annotated[
        int | None,
        Option(metavar="N", min=1, max=1024, help="Processes for predictions. Default: one a core."),
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run predictions on this Dask cluster.")
    ] = None
    metrics_port: MetricsPort = None


@dataclass(frozen=True)
class FleetOptions:
    """These give the demand to size a fleet for, and what its machines cost."""

    target_calls: Annotated[
        int | None, Option(metavar="N", min=1, max=10**9, help="Size a fleet for this many calls at once.")
    ] = None
    busy_hour_calls: Annotated[
        int | None,
        Option(metavar="N", min=1, max=10**9, help="Size a fleet for this many calls in the busiest hour."),
    ] = None
    blocking: Annotated[
        str | None,
        Option(
            metavar="1%", help="The share of calls that may find no line. Default: slo.blocked_rate, or 1%."
        ),
    ] = None
    call_length: Annotated[
        str | None,
        Option(metavar="3min", help="The mean length of the calls to size for. Default: the dialogues'."),
    ] = None
    spares: Annotated[
        int | None, Option(metavar="N", min=0, help="Machines to add to the fleet. Default: 1.")
    ] = None
    price: Annotated[
        list[str] | None,
        Option(metavar="X,Y", help="A whole machine's price for an hour, for each profile in order."),
    ] = None


@dataclass(frozen=True)
class HeaderOptions:
    """These give what a plan's page tells its readers besides the answer."""

    title: Annotated[
        str | None, Option(metavar="TEXT", help="Heads the page, in place of the scenario's name.")
    ] = None
    note: Annotated[str | None, Option(metavar="TEXT", help="Your own words, under the answer.")] = None
    currency: Annotated[
        str | None, Option(metavar="EUR", help="The currency of --price. Default: its own sign, or else $.")
    ] = None


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass of options as one parameter. Typer sees each of its fields."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: own[name].annotation for name in own if is_dataclass(own[name].annotation)
    }
    members: dict[str, Any] = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def with_groups(**given: Any) -> None:
        built = {name: groups[name](**{key: given.pop(key) for key in members[name]}) for name in groups}
        command(**built, **given)

    flat = [option for name in own for option in members.get(name, {name: own[name]}).values()]
    signature = inspect.Signature([option.replace(kind=option.KEYWORD_ONLY) for option in flat])
    with_groups.__dict__["__signature__"] = signature
    with_groups.__annotations__ = {option.name: option.annotation for option in flat}
    return with_groups


def check_status(verdict: str | None) -> int:
    """Gives the exit status of --check. A gate that cannot fail is bad input."""
    if verdict is None:
        raise BadInput(NO_SLO)
    return {"fail": 3, "does_not_fit": 3, "inconclusive": 4}.get(verdict, 0)


def quantity(flag: str, written: str, unit: Any) -> float:
    """Reads an option's value as a scenario's key of that unit would be read."""
    from agentsim.scenarios.checking import check_option

    return check_option(unit, written, flag)


def listed(written: str | None) -> list[str | None]:
    """Splits "a,b". Without the option it gives one None, which keeps the scenario's own value."""
    from agentsim.scenarios.loading import split_values

    return [None] if written is None else [*split_values(written)]


def measuring_time(written: str) -> float:
    """Reads a --duration that is not a scenario's. Raises BadInput."""
    from agentsim.scenarios.units import Seconds

    if not 0 < (seconds := quantity("--duration", written, Seconds)) <= 3600:
        raise BadInput(f"--duration: {written} is out of range; use more than zero and at most 1h")
    return seconds


def scenario_from(
    name: str,
    settings: Sequence[str] | None,
    devices: "Mapping[str, Device] | None" = None,
    /,
    **flags: str | None,
) -> "Scenario":
    """Each flag sets the scenario key of its name, after any --set but those that build on --tts."""
    from agentsim.scenarios.agent import split_kind
    from agentsim.scenarios.loading import Override, load_scenario

    if flags.get("duration") and flags.get("turns"):
        raise BadInput("--duration and --turns each say when to stop; give one of them")
    overrides = [Override.parse(setting) for setting in settings or ()]
    if (agent := flags.pop("agent", None)) is not None:
        overrides += [Override(("agent", key), value, "--agent") for key, value in split_kind(agent).items()]
    for flag, value in flags.items():
        if value is not None:
            key = ("load", flag) if flag == "concurrency" else (flag,)
            overrides.append(Override(key, value.strip() or '""', f"--{flag}"))
    if flags.get("tts") is not None:
        overrides.sort(key=lambda override: override.key[0] == "tts" and len(override.key) > 1)
    return load_scenario(name, overrides, devices)
