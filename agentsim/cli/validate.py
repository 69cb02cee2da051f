"""`agentsim validate`."""

from typing import Annotated

import typer

from agentsim.cli import options


def validate(
    scenario: options.ScenarioName,
    profile: Annotated[str, typer.Option(metavar="NAME_OR_FILE", help="The profile to test.")],
    concurrency: Annotated[str | None, typer.Option(metavar="N,M", help="The loads to compare at.")] = None,
    tts: Annotated[str | None, typer.Option(metavar="A,B", help="The TTS engines to compare on.")] = None,
    repeats: Annotated[int, typer.Option(metavar="N", min=2, max=100, help="Measured runs of each.")] = 2,
    duration: options.Duration = None,
    turns: options.Turns = None,
    seed: options.Seed = None,
    asr: options.Asr = None,
    llm: options.Llm = None,
    settings: options.Settings = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    details: options.Details = False,
) -> None:
    """Predict, then measure the same calls, and show the error."""
    from agentsim.cli.plans import answer
    from agentsim.planning.experiment import Experiment
    from agentsim.planning.validate.search import ValidationPlanner
    from agentsim.profiles.files import load_profile

    costs = load_profile(profile)
    flags = {"duration": duration, "turns": turns, "seed": seed, "asr": asr, "llm": llm}
    scenarios = [
        options.scenario_from(scenario, settings, costs.devices, tts=voice, concurrency=calls, **flags)
        for voice in options.listed(tts)
        for calls in options.listed(concurrency)
    ]
    planner = ValidationPlanner([Experiment(point, costs) for point in scenarios], repeats)
    answer(
        planner, options.PlanOptions(workers=1), options.OutputOptions(out, overwrite, json, details=details)
    )
