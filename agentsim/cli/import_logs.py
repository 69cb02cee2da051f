"""`agentsim import`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from agentsim.cli import options
from agentsim.errors import BadInput


@options.grouped
def import_logs(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="Logs or call reports from LiveKit, Pipecat, Vapi, Retell, ElevenLabs, Dograh, Bolna or "
            "Home Assistant, or folders of them.",
        ),
    ],
    redact: Annotated[
        bool, typer.Option("--redact", help="Replace all words with filler of the same length.")
    ] = False,
    latency_field: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For any other platform: the field or column with each turn's latency. End it with "
            ":ms or :s to give the unit.",
        ),
    ] = None,
    settings: options.Settings = None,
    *,
    output: options.OutputOptions,
) -> None:
    """Turn production logs into a result and a scenario."""
    from agentsim.cli.output import say, show_result
    from agentsim.importers.importing import SCENARIO, Import
    from agentsim.importers.logs import read_logs
    from agentsim.records.folders import check_unused, new_folder
    from agentsim.scenarios.loading import Override

    overrides = [Override.parse(setting) for setting in settings or ()]
    if output.check and not any(override.key[0] == "slo" for override in overrides):
        raise BadInput("--check: a log has no SLO of its own; give one, as in --set slo.silence_p95=1200ms")
    check_unused(output.out, output.overwrite, editable=True)
    imported = Import(read_logs(files, redact, latency_field), overrides)
    folder = new_folder(output.out, imported.scenario.name, output.overwrite, editable=True)
    result = imported.save(folder)
    show_result(result, output, folder)
    run = f"agentsim run {shlex.quote(str(folder / SCENARIO))}"
    say(f"\nReplay these calls with the log's delays:\n  {run}")
    say("Predict five times this traffic on an M5 Max, with open models in their place:")
    say(f"  {run} --set load.scale=5 --profile m5-max --asr whisper --llm smollm --tts kokoro")
    if output.check:
        raise typer.Exit(options.check_status(result.verdict))
