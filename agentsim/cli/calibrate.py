"""`agentsim calibrate`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from agentsim.cli import options
from agentsim.errors import BadInput

_MOST_THREAD_COUNTS = 8


def calibrate(
    scenario: options.ScenarioName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The profile to write or replace.")] = Path(
        "profile.json"
    ),
    benchmarks: Annotated[
        list[Path] | None,
        typer.Option(
            "--from",
            metavar="FILE",
            help="Measure nothing, and fit to these results of vllm bench serve, SGLang's benchmark, "
            "guidellm, AIPerf, llama-bench or bench. Repeat it for each file.",
        ),
    ] = None,
    tts: Annotated[
        str | None, typer.Option(metavar="A,B", help="TTS engines to measure beside the scenario's own.")
    ] = None,
    threads: Annotated[
        str | None, typer.Option(metavar="1,2", help="Measure every local engine at each of these counts.")
    ] = None,
    asr: options.Asr = None,
    llm: options.Llm = None,
    concurrency: Annotated[
        str | None, typer.Option(metavar="N", help="The most calls that you will predict for.")
    ] = None,
    duration: Annotated[
        str,
        typer.Option(metavar="TIME", help="How long to measure; each further voice or count adds 80%."),
    ] = "200s",
    card: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The card that the servers run on, to estimate other engines on."),
    ] = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    json: options.Json = False,
) -> None:
    """Make a profile from this machine, or from your benchmarks."""
    from agentsim.cli.output import say, show
    from agentsim.profiles.calibration.from_files import calibrate_from, fitted_report
    from agentsim.profiles.calibration.rounds import calibrate as measure
    from agentsim.profiles.calibration.writing import profile_report
    from agentsim.profiles.estimates.cards import find_card
    from agentsim.profiles.files import check_writable
    from agentsim.records.files import write_json

    seconds = options.measuring_time(duration)
    counts = _thread_counts(threads) if threads is not None else []
    flags = {"asr": asr, "llm": llm, "concurrency": concurrency, "seed": seed}
    loaded = [
        options.scenario_from(scenario, settings, tts=voice, **flags)
        for voice in (None, *options.listed(tts))
    ]
    check_writable(out)
    card = card and find_card(card)[0]
    if benchmarks and counts:
        raise BadInput("--threads: with --from nothing is measured; remove one of them")
    if benchmarks:
        fitted, engines = calibrate_from(loaded, benchmarks, out.stem, card)
        profile, report = fitted.model_dump(mode="json", exclude_none=True), fitted_report(fitted, engines)
    else:
        report = profile_report(profile := measure(loaded, out.stem, seconds, say, counts, card=card))
    write_json(out, profile)
    show(profile, report, json, out)


def _thread_counts(written: str) -> list[int]:
    parts = [part.strip() for part in written.split(",")]
    if len(parts) > _MOST_THREAD_COUNTS or not all(re.fullmatch(r"[1-9][0-9]{0,3}", part) for part in parts):
        raise BadInput(f"--threads: write up to {_MOST_THREAD_COUNTS} whole numbers above zero, like 1,2")
    return sorted(set(map(int, parts)))
